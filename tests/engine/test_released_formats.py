"""What the first release stored. These fixtures are a promise to users: never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
import xarray as xr

import claimcube

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def released(project, monkeypatch, tmp_path_factory):
    # One cache for these tests, since each of its cells imports Dask through xarray.
    monkeypatch.setenv("CLAIMCUBE_CACHE", str(tmp_path_factory.getbasetemp() / "released-cache"))
    shutil.copytree(STORED / "project", project.root, dirs_exist_ok=True)
    return project


def test_a_record_of_format_1_still_agrees_with_its_claims(project):
    project.write("stored/stored.toml", (STORED / "stored.toml").read_text())
    for name in ("scores.csv", "stored.record.json"):
        shutil.copy(STORED / name, project.root / "stored")
    results = claimcube.check(claims="stored")
    assert results.exit_code == 0 and len(results) == 4 and all(r.record for r in results)
    # Its ranks are of equal numbers, which that release told apart by their rounding.
    assert [(r.id, r.estimate) for r in results if r.drifted] == [("stored/exact", 0.5)]
    assert not any(r.outdated for r in claimcube.list_claims(claims="stored"))


def test_a_released_project_passes_check_diff_and_bisect_unchanged(released):
    before = (released.root / "claims/t.record.json").read_bytes()
    good = released.commit()
    assert released("check", "--strict").code == released("diff", good, "--exit-code").code == 0
    assert "of 2 combinations: 2 hold" in released("explain", "t/better").text
    released.edit("trial.py", "GAIN = 1.0", "GAIN = -1.0")
    culprit = released.commit()
    released.commit()
    assert released("bisect", "t/better", "--good", good).out == f"{culprit}\n"
    assert (released.root / "claims/t.record.json").read_bytes() == before
    released("record")
    assert [c["id"] for c in released("diff", good, "--json").json["claims"] if c["changed"]] == [
        "t/better"
    ]


def test_the_migration_loses_nothing(released):
    path = released.root / "claims/t.record.json"
    old = json.loads(path.read_text())
    released("record", "t/better")
    new = json.loads(path.read_text())
    rests_on = new["claims"]["better"].pop("rests_on")
    assert (old["format"], new["format"], rests_on["settings"]["steps"]) == (1, 2, [1, 2, 4])
    assert (new["claims"]["rises"], new["robustness"]) == (
        old["claims"]["rises"],
        old["robustness"],
    )
    assert (
        new["claims"]["better"]["points"][0]["values"]
        == (old["claims"]["better"]["points"][0]["values"])
    )


def test_a_released_cube_opens_and_equals_todays(released):
    old, new = claimcube.load("trial.nc"), claimcube.run("t/trial")
    xr.testing.assert_equal(old, new)
    before, now = (json.loads(cube.attrs["provenance"]) for cube in (old, new))
    assert before.keys() <= now.keys() and before["format"] == now["format"] == 1
