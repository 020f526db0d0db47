import pytest
import suites
from projects import CLAIM, EXPERIMENT, TRIAL, Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working project with one claim, as the working folder. Its path is an awkward one."""
    made = Project(tmp_path / "my étude")
    made.write("trial.py", TRIAL)
    made.claims(EXPERIMENT, CLAIM)
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def suite(project, monkeypatch):
    """The same, with one asv benchmark of its library, committed."""
    monkeypatch.setattr("claimcube.commands.bench.AFTER_A_FAILURE", 3600)  # whatever the load
    suites.configure(project)
    project.write("library.py", suites.LIBRARY)
    suites.benchmarks(project, suites.WORK)
    project.commit("base")
    return project
