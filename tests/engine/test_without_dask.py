"""The command line does not import Dask for xarray's sake, and the user's code still has it."""

import subprocess
import sys

import pytest
import xarray as xr
from projects import CLAIM, EXPERIMENT

pytest.importorskip("dask.array")
CHUNKED = """
import pathlib
def total():
    import xarray as xr
    return float(xr.DataArray([1.0, 2.0]).chunk(1).sum().compute())
def make():
    (path := pathlib.Path("made.txt")).write_text(str(total()))
    return path
def measure(data, n):
    return {"x": n}
"""


def test_saving_a_cube_imports_no_dask(project):
    command = [sys.executable, "-X", "importtime", "-m", "claimcube"]
    log = project.process("run", "t/trial", "-o", "cube.nc", command=command).err
    imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "xarray.core.variable" in imported and not imported & {"dask.core", "distributed"}
    assert xr.load_dataset("cube.nc").score.sel(arm="old", seed=2) == 20


def test_an_input_can_use_dask_after_a_verdict_has_been_reached_without_it(project):
    project.write("chunked.py", CHUNKED)
    only_plotted = """
        [input.data]
        from = "chunked:make"
        [experiment.plotted]
        run = "chunked:measure"
        inputs = ["data"]
        grid.n = [1, 2]
        [plot.p]
        experiment = "plotted"
        value = "x"
        x = "n"
        """
    project.claims(EXPERIMENT, CLAIM, 'experiment = "trial"', only_plotted)
    ran = project.process("replicate")
    assert ran.code == 0, ran.text
    assert (project.root / "made.txt").read_text() == "3.0"


def test_hidden_dask_is_in_every_way_as_if_it_were_not_installed():
    asks = "print('dask' in sys.modules, importlib.util.find_spec('dask'))"
    code = f"import importlib.util, sys; from claimcube.without_dask import hide; hide(); {asks}"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False None\n"
