"""check, record and the outputs that carry their verdicts."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from projects import CLAIM, EXPERIMENT, LEAD

import claimcube

FAILING = f"[claim.worse]\nvalue = {LEAD}\nbelow = 0"
RECORD = "claims/t.record.json"


def test_differences_are_paired_and_the_json_has_the_documented_fields(project):
    ran = project.check()
    assert (ran.code, ran.json["cells"]) == (0, {"run": 10, "cached": 0})
    expected = {"id": "t/better", "kind": "finding", "verdict": "holds", "recorded": None}
    expected |= {"changed": False, "drifted": False, "reason": None, "basis": "5 seeds"}
    assert ran.claim.items() >= expected.items()
    assert 0.99 < ran.claim["low"] < ran.claim["estimate"] < ran.claim["high"] < 1.02


def test_a_claim_that_fails_passes_the_gate_once_it_is_recorded(project):
    project.claims(EXPERIMENT, FAILING)
    assert [project(command).code for command in ("check", "record", "check")] == [1, 0, 0]
    assert project("replicate").code == 0


def test_a_change_fails_and_drift_fails_only_when_strict(project):
    project("record")
    project.edit("trial.py", "gain=1.0", "gain=1.5")
    drifted = project("check")
    assert (drifted.code, project("check", "--strict").code) == (0, 1)
    assert "drifted: recorded 1.008, now 1.508 (+0.500)" in drifted.text
    project.edit("trial.py", "gain=1.5", "gain=-1.0")
    ran = project.check()
    assert (ran.code, ran.claim["changed"], ran.claim["drifted"]) == (1, True, False)
    assert ran.claim["recorded"] == pytest.approx(1.008)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("above = 0", "above = -1"),
        ("above = 0", "at_least = 0"),
        ("above = 0", "above = 0\nevery = true"),
        ("above = 0", "above = 0\nskip = 'too slow'"),
        ("2, 3, 4]", "2, 3]"),
        ("2, 3, 4]", "2, 3, 7]"),
        ('"old")', '"old") + 0'),
    ],
)
def test_an_edited_claim_fails_until_it_is_recorded(project, old, new):
    project.claims(EXPERIMENT, CLAIM, "[claim.other]\nvalue = 'score'\nabove = -99")
    project("record")
    project.edit("claims/t.toml", old, new)
    assert [project(command).code for command in ("check", "record", "check")] == [1, 0, 0]


def test_editing_a_published_number_edits_the_claims_that_are_bound_to_it(project):
    rows = "published = [{arm = 'old', score = 0}, {arm = 'new', score = 1.0}]"
    project.claims(
        EXPERIMENT, rows, f"[claim.c]\nvalue = {LEAD}\nabout = 'published'\nwithin = 0.5"
    )
    project("record")
    project.edit("claims/t.toml", "score = 1.0", "score = 1.1")
    assert project("check").code == 1


def test_rewording_and_reordering_are_no_edit(project):
    project("record")
    project.claims(EXPERIMENT.replace("0, 1, 2", "2, 1, 0"), CLAIM, "says = 'Better.'")
    assert project("check", "--strict").code == 0


def test_a_claim_that_is_gone_fails_until_it_is_recorded(project):
    project.claims(EXPERIMENT, CLAIM, FAILING)
    project("record")
    project.claims(EXPERIMENT, CLAIM)
    ran = project("check")
    assert ran.code == 1 and "t/worse" in ran.text and "gone from the claim file" in ran.text
    assert project("check", "t/better").code == 0
    assert [project(command).code for command in ("record", "check")] == [0, 0]


def test_a_claim_file_that_is_gone_fails(project):
    project("record")
    (project.root / "claims/t.toml").rename(project.root / "claims/u.toml")
    assert project("check").code == 1


def test_recording_some_claims_keeps_the_others_and_refuses_an_error(project):
    project.claims(EXPERIMENT, CLAIM, FAILING)
    project("record", "t/worse")
    project("record", "t/better")
    before = (project.root / RECORD).read_text()
    assert set(json.loads(before)["claims"]) == {"better", "worse"}
    project.write("trial.py", "def measure(arm, seed): return {'score': float('nan')}")
    assert project("record").code == 2
    assert (project.root / RECORD).read_text() == before


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", '{"format": 99}', '{"format": 1, "claims": 3}'])
def test_a_record_that_cannot_be_read_is_never_overwritten(project, text):
    project.write(RECORD, text)
    ran = project("record")
    assert ran.code == 2 and "t.record.json" in ran.text
    assert (project.root / RECORD).read_text() == text


def test_nothing_judged_is_never_success(project):
    assert "did you mean 't/better'" in project("check", "t/beter").text
    assert project("check", "t/beter").code == project("check", "--kind", "audit").code == 2
    project.claims(EXPERIMENT, CLAIM, "[claim.far]\nskip = 'no data'")
    assert (project("check").code, project("check", "t/far").code) == (0, 2)


@pytest.mark.parametrize("command", ["check", "record", "diff HEAD", "bisect t/x --good HEAD"])
def test_the_gate_never_falls_back_on_the_bundled_claims(project, command):
    shutil.rmtree(project.root / "claims")
    ran = project(*command.split())
    assert ran.code == 2 and "no claims/ folder" in ran.text


def test_list_falls_back_on_the_bundled_claims_and_says_so(project):
    shutil.rmtree(project.root / "claims")
    ran = project("list", "growth")
    assert "claimcube's own claims" in ran.text and "growth/growable-at-10m" in ran.text
    assert max(map(len, project("list").out.splitlines())) <= 80


def test_list_runs_nothing_and_shows_the_recorded_verdict(project):
    assert project("list", "--json").claim["verdict"] is None
    project("record")
    project.write("trial.py", "broken")
    assert project("list", "--json").claim["verdict"] == "holds"


def test_a_setting_is_tried_and_never_recorded(project):
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM)
    assert project.check("--set", "gain=-2").claim["verdict"] == "fails"
    for flags in ([], ["--markdown"]):
        assert "gain = -2 (set for this run)" in project("check", "--set", "gain=-2", *flags).out
    assert "did you mean 'gain'" in project("check", "--set", "gian=2").text
    assert project("record", "--set", "gain=2").code == 2
    assert not (project.root / RECORD).exists()


@pytest.mark.parametrize(
    ("body", "verdict", "told"),
    [
        ("return {'score': float('nan') if seed == 3 else 1}", "error", "arm=new, seed=3"),
        ("return {'score': 1} if (arm == 'new') == (seed < 3) else {'x': 1}", "error", "missing"),
        ("return 0.5", "error", "must return a mapping"),
        ("return {'score': 'high'}", "error", "a number or a DataArray"),
        ("import numpy; return {'score': numpy.ones(3)}", "error", "named dimensions"),
        ("return {'score': 1, 'seed': 1}", "error", "name of a dimension"),
        ("raise ValueError('first\\n last')", "error", "ValueError: first"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("import claimcube; raise claimcube.Skip('no GPU')", "skipped", "no GPU"),
    ],
)
def test_a_cell_that_gives_no_number_never_passes(project, body, verdict, told):
    project.write("trial.py", f"def measure(arm, seed):\n    {body}")
    ran = project.check()
    assert (ran.code, ran.claim["verdict"]) == (2, verdict)
    assert told in ran.claim["reason"]


def test_json_is_alone_on_stdout_whatever_a_cell_prints(project):
    project.edit(
        "trial.py", "def measure", "import os; print('a'); os.system('echo b')\ndef measure"
    )
    ran = project.process("check", "--json")
    assert ran.claim["verdict"] == "holds" and "a" in ran.err and "b" in ran.err
    assert "no claim matches" in project.check("nothing").json["error"]


def test_users_text_stays_text(project, monkeypatch):
    hostile = "<script>[red]a|b*c*\x1b[2J"
    project.claims(
        EXPERIMENT.replace('"old"', json.dumps(hostile)),
        f"[claim.c]\nsays = {json.dumps(hostile)}\nvalue = 'score'\nabove = 100",
    )
    monkeypatch.setenv("FORCE_COLOR", "1")
    terminal = project("check", "--junit", "junit.xml").out
    assert "<script>[red]a|b*c*" in terminal and "\x1b[2J" not in terminal
    assert r"&lt;script&gt;\[red\]a\|b\*c\*" in project("check", "--markdown").out
    failure = ElementTree.parse(project.root / "junit.xml").find(".//testcase[@name='c']/failure")
    assert failure.text.startswith("<script>[red]a|b")
    assert "<script>" not in claimcube.check()._repr_html_()


def test_junit_tells_a_change_from_an_error_and_a_skip(project):
    broken = "[claim.broken]\nvalue = 'nothing'\nabove = 0"
    project.claims(EXPERIMENT, CLAIM, FAILING, broken, "[claim.far]\nskip = 'no data'")
    assert project("check", "--junit", "out/junit.xml").code == 2
    suite = ElementTree.parse(project.root / "out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")


def test_the_starter_works_and_is_never_written_over(project):
    assert project("init", "fresh").code == 0
    assert project("check", "--claims", "fresh/claims").code == 0
    assert project("init").code == 2
    assert "gain" in (project.root / "trial.py").read_text()


def test_replicate_runs_and_shows_the_headlines_first(project):
    big = "[experiment.big]\nextends = 'trial'\ngrid.seed = [5, 6, 7, 8, 9, 10, 11, 12]"
    headline = f"[claim.main]\nexperiment = 'big'\nvalue = {LEAD}\nabove = 0\nheadline = true"
    project.claims(EXPERIMENT, big, CLAIM, "experiment = 'trial'", headline)
    told = project("replicate").text
    assert told.index("t/main") < told.index("t/better") and "26 run, 0 cached" in told
