"""A tiny project on each real library, written as that library teaches. Run by `make libraries`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from projects import Project

import claimcube

PLAIN_LOOP = """
import json, study
print("\\n" + json.dumps([float(study.measure(seed)["score"]) for seed in range(3)]))
"""
NO_TELEMETRY = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def in_a_file(name):
    return lambda project, _: project.edit(name, "0.1", "0.2")


def in_a_variable(name):
    return lambda _, monkeypatch: monkeypatch.setenv(name, "7")


def new_h5_data(project, _):
    project.edit("make_data.py", "0.1", "0.2")
    subprocess.run([sys.executable, "make_data.py"], check=True)


EDITS = {
    **dict.fromkeys(
        ["torch", "lightning", "transformers", "mlflow", "wandb", "sklearn", "tensorboard"],
        (in_a_file("study.py"),),
    ),
    "hydra": (in_a_file("conf/optimiser/sgd.yaml"), in_a_variable("STEPS")),
    "datasets": (in_a_file("data.csv"),),
    "h5py": (new_h5_data,),
    "settings": (in_a_variable("LAB_RATE"), lambda project, _: project.edit(".env", "3", "4")),
    "matplotlib": (lambda project, _: project.write("matplotlibrc", "lines.linewidth: 9"),),
}


def plain_numbers(project, folder):
    """Of a loop over a copy of the project, in a home of its own, on one thread as a cell is."""
    copy = shutil.copytree(project.root, folder / "copy", symlinks=True)
    environment = os.environ | {"HOME": str(folder), "OMP_NUM_THREADS": "1"}

    def last_line(*words):
        command = [sys.executable, *words]
        printed = subprocess.check_output(command, cwd=copy, env=environment, text=True)
        return json.loads(printed.splitlines()[-1])

    if (copy / "conf").exists():
        return [last_line("study.py", f"seed={seed}")["score"] for seed in range(3)]
    return last_line("-c", PLAIN_LOOP)


def checked(project):
    """The numbers, and why cells had to run."""
    why = project.process("explain", "study/learns").text.partition("would run: ")[2]
    ran = project.process("check", "--json", "--jobs", "2")
    assert ran.code == 0, ran.text
    assert "rests on every file" not in ran.text
    cube = claimcube.run("study/study")
    return cube.score.values.tolist(), ran.cells_run, why


@pytest.mark.parametrize("library", EDITS)
def test_a_project_is_cached_until_an_edit_that_matters(library, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name, value in {**NO_TELEMETRY, "HOME": str(home)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    project = Project(shutil.copytree(Path(__file__).parent / "projects" / library, home / "study"))
    monkeypatch.chdir(project.root)
    if library == "h5py":
        subprocess.run([sys.executable, "make_data.py"], check=True)
    project.commit()
    due = plain_numbers(project, tmp_path_factory.mktemp("plain"))
    assert checked(project)[:2] == (due, 3)
    assert checked(project) == (due, 0, ""), "a second check"

    for name in ("TERM_SESSION_ID", "SLURM_JOB_ID", *([] if library == "settings" else ["OTHER"])):
        monkeypatch.setenv(name, "new")  # pydantic reads every variable, so any other counts
    assert checked(project) == (due, 0, ""), "another terminal"

    project.write("README.md", "A study.")
    project.git("add", "README.md")
    project.git("commit", "--quiet", "--message", "Describe it")
    assert checked(project) == (due, 0, ""), "a commit"

    project.git("clone", "--quiet", ".", "../clone")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(home / "clone")
        assert checked(Project(home / "clone")) == (due, 0, ""), "a fresh clone"

    for edit in EDITS[library]:
        edit(project, monkeypatch)
        before, due = due, plain_numbers(project, tmp_path_factory.mktemp("plain"))
        assert due != before
        assert checked(project)[:2] == (due, 3)
        assert checked(project) == (due, 0, "")
