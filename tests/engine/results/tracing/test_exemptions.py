"""The table of what does not count leaves out no more than it says. See also `make libraries`."""

import os
import socket
import sys

import pytest
from scoring import experiments, on_linux, scores

import claimcube
from claimcube.results.dependencies.of_variables import is_exempt
from claimcube.results.tracing import exemptions, sockets


@pytest.mark.parametrize(
    "name",
    ["PROMPT", "HISTORY", "WINDOW", "WT_DECAY", "TEMP", "PAD_TOKEN", "USE_CACHE", "USE_PROXY"],
)
def test_a_name_that_a_study_might_give_a_setting_counts(name):
    assert not is_exempt(name)


def test_a_jobs_variable_counts_only_where_the_project_names_it():
    assert is_exempt("SLURM_ARRAY_TASK_ID") and not is_exempt("SLURM_ARRAY_TASK_ID", is_named=True)


@pytest.mark.parametrize(
    ("command", "is_a_look"),
    [
        ("git describe --dirty", True),
        ("/usr/bin/git -C status -c a=b rev-parse HEAD", True),
        ("git -C status show HEAD:data", False),
        ("git log", False),
        ("legit status", False),
    ],
)
def test_only_a_look_at_the_state_of_git_is_left_out(command, is_a_look):
    rows = exemptions.for_command(tuple(command.split()))
    assert any(not row.library for row in rows) == is_a_look


@on_linux
@pytest.mark.parametrize(("port", "stranger"), [(443, ""), (53, ""), (6817, "192.0.2.1:6817")])
def test_of_other_machines_only_the_web_hands_over_no_work(port, stranger):
    """No connection is made: the address is only decoded."""
    address = socket.AF_INET.to_bytes(2, sys.byteorder) + port.to_bytes(2) + bytes([192, 0, 2, 1])
    assert sockets.stranger_at(os.getpid(), address) == stranger


@on_linux
def test_a_socket_of_the_systems_and_libraries_own_scans_rerun_nothing(project, monkeypatch):
    (project.root.parent / "nscd").mkdir()
    body = """
        import dask, fsspec, socket, warnings
        def score():
            socket.socket(socket.AF_UNIX).connect("../nscd/socket")
            warnings.warn("quoted")
            return 0.9"""
    experiments(project, {"e": body})
    with socket.create_server("../nscd/socket", family=socket.AF_UNIX):
        assert scores() == {"e": 0.9}
    project.write("other.py", "")
    project.edit("e.py", "import dask", "# why\nimport dask")
    monkeypatch.setenv("UNRELATED", "1")
    assert not claimcube.explain("t/e").reruns
    monkeypatch.setenv("DASK_SCHEDULER", "sync")
    assert "the variable DASK_SCHEDULER changed" in claimcube.explain("t/e").reruns
