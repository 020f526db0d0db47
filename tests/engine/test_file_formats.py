"""Every kind of result file gives the same numbers, or the cause of a refusal."""

import sys

import numpy as np
import pandas as pd
import pytest
from result_files import ACC, WRITERS

import claimcube
from claimcube import UsageError
from claimcube.results.files import formats


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_numbers(project, on, name):
    WRITERS[name](project.root / "claims" / name)
    result = on(None, "acc", 'dims = ["arm", "seed"]\nreplicate = "seed"', name)
    assert [point.values for point in result.judgement.points] == ACC
    cube = claimcube.run("t/e")
    assert cube.acc.values.tolist() == ACC and cube.seed.values.tolist() == [0, 1]


@pytest.mark.parametrize("name", ["r.csv.gz", "r.csv.zip", "r.parquet", "r.xlsx", "r.json"])
def test_a_file_that_was_cut_short_is_refused(project, on, name):
    WRITERS[name](path := project.root / "claims" / name)
    path.write_bytes(path.read_bytes()[:-30])
    result = on(None, "acc", 'dims = ["arm", "seed"]', name)
    assert result.verdict == "error" and name in result.reason


def test_two_sheets_that_fit_are_not_chosen_between(project, on):
    with pd.ExcelWriter(project.root / "claims/r.xlsx") as book:
        for title, x in (("Draft", 1), ("Final", 2)):
            pd.DataFrame({"k": ["a"], "x": [x]}).to_excel(book, sheet_name=title, index=False)
    assert "under 'Draft' and 'Final'" in on(None, "x", 'dims = ["k"]', "r.xlsx").reason
    assert on(None, "x", 'dims = ["k"]\nrecords = "final"', "r.xlsx").estimate == 2


def test_parquet_keeps_its_types_and_without_pyarrow_says_what_to_install(project, on, monkeypatch):
    frame = pd.DataFrame({"x": np.float32([0.9, 0.9]), "took": pd.to_timedelta([2, 3], "h")})
    frame.assign(s=[{"a": 1}, {"a": 2}]).rename_axis("seed").to_parquet("claims/r.parquet")
    keys = 'dims = ["seed"]'
    assert on(None, '(x >= 0.9).sum("seed")', keys, "r.parquet").estimate == 2
    assert on(None, '(took * "s.a").sum("seed")', keys, "r.parquet").estimate == 28_800
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "claimcube[parquet]" in on(None, "x", keys, "r.parquet").reason


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl.xz", "r.parquet"])
def test_a_table_past_the_limit_is_refused(project, on, monkeypatch, name):
    monkeypatch.setattr(formats, "MAX_ROWS", 3)
    WRITERS[name](project.root / "claims" / name)
    assert "more than 3 rows" in on(None, "acc", 'dims = ["arm", "seed"]', name).reason


def test_a_huge_file_is_refused_before_it_is_read(project, on):
    with (project.root / "claims/r.csv").open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 4 GiB"):
        on(None, "x", 'dims = ["k"]')
