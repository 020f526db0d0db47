"""When a result file is read, and when it is not."""

from projects import command_after
from result_files import RUNS

import claimcube
from claimcube.results import fingerprints
from claimcube.results.files import read


def test_a_check_with_nothing_new_imports_no_array_library(project, on):
    project.write("README.md", "| k | x |\n|-|-|\n| a | **1.0** |\n")
    on("k,x\na,1\n", "x", 'dims = ["k"]\npublished = "../README.md"')
    claimcube.record()
    barred = "import sys; sys.modules.update(numpy=None, pandas=None, xarray=None)"
    spec = "import importlib.util as u; import claimcube.verdicts.cache as c, functools as f"
    command = command_after(
        f"{spec}; c._engine_digest = f.partial(bytes, c._AS_IMPORTED); {barred}"
    )
    for arguments in (["check", "--strict"], ["list"]):
        assert project.process(*arguments, command=command).code == 0


def test_an_unchanged_file_is_not_read_again(project, on, monkeypatch):
    project.write("claims/r.csv", "k,x\na,1\n")
    monkeypatch.setattr(fingerprints, "may_follow", lambda *_: False)  # as if written long ago
    assert on(None, "x", 'dims = ["k"]').estimate == 1
    monkeypatch.setattr(fingerprints, "content_digest", None)
    monkeypatch.setattr(read, "table_of", None)
    assert claimcube.check()[0].estimate == 1


def test_a_verdict_is_not_kept_for_a_file_that_changed_while_it_was_read(project, on, monkeypatch):
    def written_meanwhile(*arguments, table_of=read.table_of):
        project.write("claims/r.csv", "k,x\na,-1\n")
        return table_of(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(read, "table_of", written_meanwhile)
        assert "changed while it was read" in on("k,x\na,1\n", "x", 'dims = ["k"]').reason
    assert on("k,x\na,1\n", "x", 'dims = ["k"]').estimate == 1


def test_claims_on_the_same_variables_share_one_reading(project, on, monkeypatch):
    def counted(*arguments, gridded_cube=read.gridded_cube):
        readings.append(arguments[1])
        return gridded_cube(*arguments)

    readings = []
    monkeypatch.setattr(read, "gridded_cube", counted)
    RUNS.assign(y=-1).set_index(["arm", "seed"]).to_xarray().to_netcdf("claims/r.nc")
    others = "[claim.y]\nvalue = 'y'\nabove = 0\n[claim.twice]\nvalue = '2 * acc'\nabove = 0"
    on(None, "acc", "", "r.nc", others)
    assert list(map(list, readings)) == [["acc"], ["y"]]
    assert [result.estimate for result in claimcube.check()] == [1e-19, -1, 2e-19]
