"""Results in JSON."""

import json

import pytest


def test_json_rows_may_lie_under_a_key_have_names_and_hold_lists(on):
    tasks = {"eval": {"results": {"arc": {"acc,none": 0.5}, "piqa": {"acc,none": 0.75}}}}
    keys = 'dims = ["task"]\nrecords = "eval.results"'
    assert on(json.dumps(tasks), '"acc,none".sum("task")', keys, "r.json").estimate == 1.25
    assert "did you mean 'results'" in on(None, "x", keys.replace("lts", "lt"), "r.json").reason
    assert (
        "add records = 'rows'" in on('{"rows": [{"k": 1}]}', "x", 'dims = ["k"]', "r.json").reason
    )
    rows = [{"id": "1", "params": None, "t": [1, 2]}, {"id": "2", "params": {"n": 5}, "t": [3, 9]}]
    keys = 'dims = ["id", "round"]'
    assert on(json.dumps(rows), 't.sel(id="2", round=1)', keys, "r.json").estimate == 9
    assert on(None, '"params.n".sel(id="2")', 'dims = ["id"]', "r.json").estimate == 5
    assert "record 1: t = '[1, 2]' is no number" in on(None, "t", 'dims = ["id"]', "r.json").reason


@pytest.mark.parametrize(
    ("last", "told"),
    [('{"q": 3, "x"', "line 4 is not JSON"), ("[1]", "line 4 is not an object")],
)
def test_a_bad_json_line_is_named(on, last, told):
    text = '{"q": 1, "x": true}\n\n{"q": 2, "x": "1"}\n'
    assert on(text, 'x.sum("q")', 'dims = ["q"]', "r.jsonl").estimate == 2
    assert told in on(text + last, "x", 'dims = ["q"]', "r.jsonl").reason
