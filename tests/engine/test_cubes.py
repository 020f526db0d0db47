"""Cubes from cells and from files, and cubes as netCDF."""

import json

import numpy as np
import pytest
import xarray as xr
from projects import EXPERIMENT

import claimcube

CURVES = """
import xarray as xr
def measure(arm, seed):
    steps = [20, 10] if arm == "old" else [10, 20, 30]
    return xr.Dataset({"loss": ("step", [seed + 100 / s for s in steps]), "n": 1}, {"step": steps})
"""
TABLE = "dataset,method,acc\nwine,ours,0.9\nwine,base,0.8\niris,ours,0.7\niris,base,0.75\n"
TABLE += "cars,ours,0.6\ncars,base,0.5\n"
ON_TABLE = """
[experiment.paper]
file = "paper.csv"
dims = ["dataset", "method"]
[claim.rank]
value = '(-acc).rank("method").sel(method="ours").mean("dataset")'
below = 1.5
[claim.wins]
value = '(acc.sel(method="ours") > acc.sel(method="base")).sum("dataset")'
at_least = 2
"""


def test_inner_dimensions_join_the_cube_and_other_claims_do_not_widen_a_claim(project):
    project.write("trial.py", CURVES)
    last = "[claim.{0}]\nvalue = 'loss.sel(arm=\"{0}\").isel(step=-1)'\nabove = 0"
    project.claims(EXPERIMENT, "isolate = false", last.format("old"), last.format("new"))
    assert [v.estimate for v in claimcube.check()] == pytest.approx([2 + 5, 2 + 100 / 30])
    cube = claimcube.run("t/trial")
    assert cube.loss.dims == ("arm", "seed", "step") and cube.step.values.tolist() == [10, 20, 30]
    np.testing.assert_equal(cube.loss.sel(arm="old", seed=0).values, [10, 5, np.nan])
    assert claimcube.run("t/trial", {"step": 20}).loss.shape == (2, 5, 1)


def test_run_saves_a_part_with_its_provenance(project):
    commit = project.commit()
    project.edit("trial.py", "gain=1.0", "gain=2.0")
    ran = project("run", "t/trial", "--sel", "arm=new", "--sel", "seed=3,0", "-o", "a.nc", "--json")
    assert ran.cells_run == 2
    cube = xr.load_dataset("a.nc")
    assert cube.score.sel(arm="new").values.tolist() == [2, 32]
    provenance = json.loads(cube.attrs["provenance"])
    assert (provenance["commit"], provenance["dirty"]) == (commit, True)
    assert "did you mean 'new'" in project("run", "t/trial", "--sel", "arm=nwe").text


def test_replicate_writes_cubes_that_can_be_checked_in_turn(project):
    estimate = claimcube.replicate(output="out")[0].estimate
    experiment = '[experiment.trial]\nfile = "../out/t/trial.nc"\nreplicate = "seed"\n'
    project.edit("claims/t.toml", EXPERIMENT.strip(), experiment)
    assert project.check().claim["estimate"] == estimate


def test_a_cube_that_is_open_elsewhere_is_replaced_whole(project):
    project("run", "t/trial", "-o", "a.nc")
    with xr.open_dataset("a.nc") as notebook:
        assert project("run", "t/trial", "--sel", "seed=1", "-o", "a.nc").code == 0
        assert notebook.score.shape == (2, 5) and notebook.score.sum() > 0
    assert xr.load_dataset("a.nc").score.shape == (2, 1)


def test_a_longer_label_survives_saving_a_loaded_cube(tmp_path):
    short = xr.Dataset({"x": ("arm", [1.0])}, {"arm": ["a"]})
    short.to_netcdf(tmp_path / "a.nc", encoding={"arm": {"dtype": "S1"}})
    loaded = xr.load_dataset(tmp_path / "a.nc")
    claimcube.save(loaded.reindex(arm=["a", "much longer"]), tmp_path / "a.nc")
    assert xr.load_dataset(tmp_path / "a.nc").arm.values.tolist() == ["a", "much longer"]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace("dataset,method,acc", "Dataset,METHOD,Acc"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        "Table 2: accuracy, by data set\n\n" + TABLE + "\n,,\n",
        TABLE.replace("\n", ',"a note, with a comma"\n'),
        TABLE.replace("0.9", "9e-1").replace("0.8", "+.80"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(project, saved):
    project.claims(ON_TABLE)
    (project.root / "claims/paper.csv").write_bytes(saved.encode())
    assert [v.estimate for v in claimcube.check()] == pytest.approx([4 / 3, 2])


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            "0.9",
            "68.4(7.1)",
            "line 2: acc = '68.4(7.1)' is no number: it holds a value and its spread",
        ),
        ("0.9", '"0,9"', "write decimals with a point"),
        ("0.9", "0,9", "line 2 has more cells than the header"),
        (TABLE, "dataset,method,acc\na,x,1\nb,x,1\nMean,x,1\na,y,1\nMean,y,1", "line 4: dataset"),
        ("0.9", "90%", "no unit"),
        ("0.9", "", "acc is missing or NaN at dataset=wine, method=ours"),
        ("wine,base,0.8\n", "", "missing"),
        ("iris,ours", "wine,ours", "line 4 repeats dataset=wine, method=ours"),
        ("iris,ours", ",ours", "line 4 has no dataset"),
        ("method", "methods", "did you mean 'methods'"),
        ("0.5\n", "0.5\nAverage,ours,0.7\nAverage,base,0.6\n", "line 8: dataset = 'Average'"),
    ],
)
def test_a_table_that_is_unclear_is_refused_with_the_cause(project, old, new, told):
    project.claims(ON_TABLE)
    project.write("claims/paper.csv", TABLE.replace(old, new))
    ran = project("check")
    assert ran.code == 2 and told in ran.text


def test_published_rows_may_be_a_table(project):
    project.write("claims/paper.csv", "arm,score\nold,20\nnew,21.5\nunbuilt,3\n")
    project.edit("claims/t.toml", "replicate =", "published = 'paper.csv'\nreplicate =")
    claim = project.check().claim
    assert (claim["published"], claim["on_published"]) == (1.5, "holds")


def test_a_published_table_may_have_booleans_and_capitals(project):
    project.write("trial.py", "def measure(on): return {'score': 1 + on}")
    project.write("claims/paper.csv", "On,Score\nFALSE,1\nTRUE,2\n")
    project.claims(
        "[experiment.e]\nrun = 'trial:measure'\ngrid.on = [true, false]\npublished = 'paper.csv'",
        "[claim.c]\nvalue = 'score'\nabout = 'published'\nwithin = 0",
    )
    assert project.check().claim["verdict"] == "holds"


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ("arm = 'new', scroe = 9", "did you mean 'score'"),
        ("amr = 'new', score = 20", "did you mean 'arm'"),
        ("arm = 'new', seconds = 9", "published rows cover 1 of its 2 points"),
    ],
)
def test_a_point_is_never_left_out_of_a_published_bound_in_silence(project, row, told):
    rows = f"published = [{{arm = 'old', score = 20}}, {{{row}}}]"
    project.claims(EXPERIMENT, rows, "[claim.c]\nvalue = 'score'\nabout = 'published'\nwithin = 99")
    assert told in project.check().claim["reason"]


def test_a_cube_is_never_saved_over_the_file_that_it_was_read_from(project):
    source = project.root / "results/t/e.nc"
    source.parent.mkdir(parents=True)
    xr.Dataset({"x": 1.0, "note": "keep me"}).to_netcdf(source)
    before = source.read_bytes()
    project.claims('[experiment.e]\nfile = "../results/t/e.nc"\n[claim.c]\nvalue = "x"\nabove = 0')
    assert (project("replicate").code, project("run", "t/e", "-o", source).code) == (0, 2)
    assert source.read_bytes() == before


def test_a_file_of_another_kind_is_named_with_the_kinds_that_are_read(project):
    project.claims('[experiment.e]\nfile = "../trial.py"\n[claim.c]\nvalue = "x"\nabove = 0')
    xr.Dataset({"x": 1}).to_netcdf("a.nc")  # which changes the library's code for the next failure
    project.edit("trial.py", "def", "#" * 600 + "\ndef")
    ran = project("check")
    assert ran.code == 2 and "trial.py: is of no kind" in ran.text and ".parquet" in ran.text
