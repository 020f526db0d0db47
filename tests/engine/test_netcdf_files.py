"""netCDF files that other programs wrote."""

import tracemalloc

import netCDF4
import numpy as np
import pytest
import xarray as xr

import claimcube
from claimcube.results.files import reader


def judged(project, value, bound="above = 0", file="r.nc"):
    project.claims(f"[experiment.e]\nfile = '../{file}'\n[claim.c]\nvalue = '{value}'\n{bound}")
    return claimcube.check()[0]


@pytest.mark.parametrize(
    ("dtype", "attributes"), [("f8", {}), ("f4", {}), ("i4", {}), ("i2", {"scale_factor": 0.5})]
)
def test_numbers_that_were_never_written_are_missing(project, dtype, attributes):
    with netCDF4.Dataset("r.nc", "w") as file:
        file.createDimension("seed", 5)
        file.createVariable("x", dtype, "seed").setncatts(attributes)
        file["x"][:3] = [1, 2, 3]
    result = judged(project, "abs(x)", "above = 0\nreplicate = 'seed'\nevery = true")
    assert "x is missing or NaN at seed=3" in result.reason
    assert judged(project, 'x.dropna("seed").sum("seed")').estimate == 6


def test_a_duration_is_in_seconds_and_a_plain_number_stays_as_it_is(project):
    took = np.array([7200, 10_800, "NaT"], "timedelta64[s]").astype("timedelta64[ns]")
    cube = xr.Dataset({"took": ("run", took), "budget": ("run", [2.0, 3, 4], {"units": "hours"})})
    cube.to_netcdf("r.nc")
    result = judged(project, 'took.dropna("run")', "below = 60")
    assert (result.verdict, result.estimate) == ("fails", 10_800)
    assert judged(project, 'budget.sum("run")').estimate == 9


def test_variables_that_no_claim_reads_do_not_matter(project):
    with netCDF4.Dataset("r.nc", "w") as file:
        for dim, size in {"seed": 2, "big": 20_000, "day": 2, "moon": 2, "twice": 2}.items():
            file.createDimension(dim, size)
        file.createVariable("x", "f8", "seed")[:] = [1, 2]
        file.createVariable("huge", "f8", ("big", "big"), chunksizes=(100, 100))
        for dim, units in {"day": "days since 2000-02-28", "moon": "months since 2000-1-1"}.items():
            file.createVariable(dim, "i4", dim).setncatts({"units": units, "calendar": "noleap"})
            file[dim][:] = [0, 1]
        file.createVariable("twice", "i4", "twice")[:] = [7, 7]
        for dim in ("day", "moon", "twice"):
            file.createVariable(f"by_{dim}", "f8", dim)[:] = [3, 4]
    assert judged(project, "by_day.isel(day=1)").estimate == 4
    tracemalloc.start()
    assert judged(project, 'x.sum("seed")').estimate == 3
    assert tracemalloc.get_traced_memory()[1] < 20e6
    tracemalloc.stop()
    ran = project("run", "t/e", "-o", "a.nc")
    assert "huge is left out" in ran.text and set(claimcube.load("a.nc")) == {"x", "by_day"}
    assert "at most 100,000,000" in judged(project, "huge").reason
    assert "7 is listed twice" in judged(project, "by_twice").reason
    assert "did you mean 'huge'" in judged(project, "hueg").reason


def test_replicate_copies_only_what_it_reads_of_a_large_file(project, monkeypatch):
    xr.Dataset({"x": 1.0, "y": 2.0}).to_netcdf("r.nc")
    monkeypatch.setattr(reader, "MOST_COPIED", 10)
    judged(project, "x")
    assert "r.nc is large" in project("replicate").text
    assert list(claimcube.load("results/t/e.nc")) == ["x"]
    assert list(claimcube.run("t/e")) == ["x", "y"]


def test_files_of_a_pattern_are_stacked_on_all_their_labels(project):
    for name, steps in {"a-10": [1, 2], "a-2": [1, 2], "b-2": [2, 3]}.items():
        xr.Dataset({"x": ("step", steps), "n": len(name)}, {"step": steps}).to_netcdf(f"{name}.nc")
    assert judged(project, 'x.sel(arm="b", seed=2, step=3)', file="{arm}-{seed}.nc").estimate == 3
    cube = claimcube.run("t/e")
    assert cube.x.dims == ("arm", "seed", "step") and cube.seed.values.tolist() == [2, 10]
    np.testing.assert_equal(cube.n.values, [[3, 4], [3, np.nan]])
    assert "is a second file for arm=a" in judged(project, "x", file="{arm}-*.nc").reason
