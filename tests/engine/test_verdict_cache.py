"""A check with nothing new is answered from the cache of verdicts, and no other is."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from projects import CLAIM, EXPERIMENT, LEAD

import claimcube
from claimcube.verdicts import judge

TABLE = "arm,seed,score\nold,0,1\nold,1,2\nnew,0,2.0\nnew,1,3.01\n"
ON_FILE = "[experiment.e]\nfile = 'r.csv'\ndims = ['arm', 'seed']\nreplicate = 'seed'\n"
ON_FILE += f"published = 'p.csv'\n[claim.c]\nvalue = {LEAD}\nabout = 'published'\nwithin = 0.5"


@pytest.fixture
def judgements(monkeypatch):
    calls, real = [], judge.judge
    monkeypatch.setattr(judge, "judge", lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("claims/t.toml", "within = 0.5", "within = 0.0"),
        ("claims/t.toml", "replicate = 'seed'", ""),
        ("claims/t.toml", '"old")', '"old") - 1'),
        ("claims/p.csv", "new,2", "new,9"),
        ("claims/r.csv", "new,0,2.0", "new,0,9.0"),
    ],
)
def test_an_edit_is_never_answered_from_the_cache(project, judgements, name, old, new):
    project.claims(ON_FILE)
    project.write("claims/r.csv", TABLE)
    project.write("claims/p.csv", "arm,score\nold,1\nnew,2\n")
    first = claimcube.check()[0].judgement
    assert (claimcube.check()[0].judgement, len(judgements)) == (first, 1)
    project.edit(name, old, new)
    assert claimcube.check()[0].judgement.points != first.points and len(judgements) == 2


def test_a_cells_new_numbers_are_judged_and_its_same_numbers_are_not(project, judgements):
    claimcube.check()
    project.edit("trial.py", "10.0 * seed", "seed * 10.0")
    assert claimcube.check().cells_run == 10 and len(judgements) == 1
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    assert claimcube.check()[0].verdict == "fails"


def test_an_edit_to_the_engine_is_never_answered_from_the_cache(project, tmp_path, monkeypatch):
    engine = tmp_path / "engine/claimcube"
    shutil.copytree(Path(claimcube.__file__).parent, engine)
    monkeypatch.setenv("PYTHONPATH", str(engine.parent))
    assert project.process("check", "--json").claim["verdict"] == "holds"
    path = engine / "cubes/terms.py"
    path.write_text(path.read_text().replace('"-": operator.sub', '"-": lambda a, b: b - a'))
    assert project.process("check", "--json").claim["verdict"] == "fails"


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["check", "--strict"]])
def test_a_command_with_nothing_new_imports_nothing_heavy(project, arguments):
    project.claims(EXPERIMENT, "published = [{arm = 'old', score = 1}]", CLAIM)
    project("record")
    command = [sys.executable, "-X", "importtime", "-m", "claimcube", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "click" in imported and not imported & {"xarray", "pandas", "numpy", "scipy"}
