"""A cell has `cpus` threads, whatever `--jobs` and the machine are."""

import pytest

import claimcube
from claimcube.results.workers.process import cores

THREADS = """
import numpy, threadpoolctl
measure = lambda: {"x": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}
"""
# Each notes how many are running, itself among them.
CROWD = """
import os, time
def measure(i):
    os.mkdir(f"../running/{i}")
    time.sleep(0.25)
    crowd = len(os.listdir("../running"))
    os.rmdir(f"../running/{i}")
    return {"x": crowd}
"""


@pytest.fixture(autouse=True)
def _no_thread_variables(monkeypatch):
    for name in ("OMP", "OPENBLAS", "MKL"):
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)


def threads(project, keys="", **options):
    project.write("trial.py", THREADS)
    project.claims("[experiment.e]\nrun = 'trial:measure'", keys)
    return claimcube.run("t/e", **options).x.item()


@pytest.mark.all_cores
def test_the_number_of_jobs_does_not_set_the_threads(project):
    assert [threads(project, jobs=jobs, cache=f"../{jobs}") for jobs in (1, 2)] == [1, 1]


@pytest.mark.skipif(cores() < 2, reason="OpenBLAS takes no more threads than there are cores")
def test_cpus_and_the_users_own_variable_set_them_and_count(project, monkeypatch):
    assert threads(project, "cpus = 2", jobs=1) == 2
    assert threads(project) == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert threads(project) == 2


def test_cells_together_take_no_more_cores_than_there_are(project):
    project.write("trial.py", CROWD)
    (project.root.parent / "running").mkdir()
    keys = "cpus = 2\ngrid.i = [0, 1, 2]\nignore = ['../running']"
    project.claims("[experiment.e]\nrun = 'trial:measure'", keys)
    assert claimcube.run("t/e", jobs=3).x.values.tolist() == [1, 1, 1]
