import pytest
import suites
from projects import CLAIM, EXPERIMENT, TRIAL, Project

import claimcube


@pytest.fixture
def project(tmp_path, monkeypatch, request):
    """A working project with one claim, as the working folder. Its path is an awkward one."""
    made = Project(tmp_path / "my étude")
    made.write("trial.py", TRIAL)
    made.claims(EXPERIMENT, CLAIM)
    monkeypatch.chdir(made.root)
    if not request.node.get_closest_marker("all_cores"):  # other tests have the other cores
        monkeypatch.setattr("claimcube.results.workers.process.cores", lambda: 1)
    return made


@pytest.fixture
def suite(project, monkeypatch):
    """The same, with one asv benchmark of its library, committed."""
    monkeypatch.setattr("claimcube.commands.bench.AFTER_A_FAILURE", 3600)  # whatever the load
    # Its clock has no noise, so two rounds of three turns will do.
    monkeypatch.setattr("claimcube.results.timings.rounds.MOST_TURNS", 3)
    monkeypatch.setattr("claimcube.commands.bench_verdicts.LOOKS", (2, 10))
    suites.configure(project)
    project.write("library.py", suites.LIBRARY)
    suites.benchmarks(project, suites.WORK)
    project.commit("base")
    return project


@pytest.fixture
def on(project):
    """Judges one value on a file, and gives the claim's result."""

    def judged(text, value, keys, name="r.csv", claim=""):
        if text is not None:
            project.write(f"claims/{name}", text)
        experiment = f"[experiment.e]\nfile = '{name}'\n{keys}"
        project.claims(experiment, f"[claim.c]\nvalue = '{value}'\nabove = 0\n{claim}")
        return claimcube.check()[0]

    return judged
