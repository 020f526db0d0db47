"""A real Dask scheduler and workers, all on loopback."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clusters
import gpus
import pytest
from projects import CLAIM, COMMAND, EXPERIMENT, has_ended

import claimcube

pytest.importorskip("distributed")
pytestmark = pytest.mark.slow
SLOW = """
import os, pathlib, time
def measure(arm, seed):
    seen = pathlib.Path(os.environ["SEEN"])
    (seen / f"{pathlib.Path.cwd().name} {os.getpid()}").touch()
    time.sleep(float(open("pause.txt").read()))
    return {"score": seed + (arm == "new")}
"""


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def dask(*arguments, cwd):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=cwd, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    with clusters.of_the_manual(tmp_path_factory.mktemp("home")) as cluster:
        yield cluster


def test_the_recipe_runs_and_leaves_no_database_in_a_workers_home(project, recipe):
    project.edit("trial.py", "def ", "import os\nos.environ.get('PYTHONHASHSEED')\ndef ")
    ran = project.check(*recipe.options)
    assert (ran.code, ran.cells_run) == (0, 10), ran.text
    assert project.check().cells_run == 0
    assert list(Path(f"{recipe.home}.local").rglob("*.sqlite"))
    assert not list(recipe.home.rglob("*.sqlite*"))


def test_cells_that_collide_in_a_shared_folder_give_their_own_numbers(project, recipe, tmp_path):
    (met := tmp_path / "met").mkdir()
    trial = f"""
    import os, pathlib, time
    def measure(seed):
        pathlib.Path("best.npy").write_text(str(seed))
        pathlib.Path({str(met)!r}, str(seed)).touch()
        deadline = time.monotonic() + 30
        while len(os.listdir({str(met)!r})) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return {{"error": abs(int(pathlib.Path("best.npy").read_text() or 9) - seed)}}
    """
    project.write("trial.py", trial)
    experiment = f"[experiment.e]\nrun = 'trial:measure'\ngrid.seed = [1, 2]\nignore = ['{met}']"
    project.claims(experiment, "[claim.c]\nvalue = 'error.max(\"seed\")'\nat_most = 0")
    ran = project.check(*recipe.options)
    assert ran.claim["estimate"] == 0 and "used best.npy while another wrote it" in ran.text


def test_stages_folders_and_logs_work_through_a_shared_cache(project, recipe):
    project.write("fit.sh", 'echo training; echo $# > "$1/words"')
    code = "def measure(model): return {'x': int(open(model / 'words').read())}"
    project.write("study.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": code}]}))
    project.claims(
        """
        [experiment.train]
        command = ["sh", "fit.sh", "{folder}", "{flag}", "--beta={beta}"]
        outputs = "folder"
        grid.flag = ["--augment", ""]
        grid.beta = [1, 2]
        only.beta = { flag = "--augment" }
        [experiment.test]
        run = "study.ipynb:measure"
        needs.model = "train"
        [claim.c]
        experiment = "test"
        value = "x"
        above = 0
        """
    )
    assert project.check(*recipe.options).cells_run == 6
    assert project.check().cells_run == 0
    assert claimcube.run("t/test").x.values.tolist() == [[3, 3], [1, 1]]
    assert [log.text for log in claimcube.logs("t/train")] == ["training\n"] * 3


def test_a_worker_hands_out_its_own_devices_and_cores(project, recipe, monkeypatch):
    project.write("trial.py", gpus.CELL)
    experiment = "[experiment.e]\nrun = 'trial:measure'\ngrid.i = { count = 4 }\n"
    project.claims(experiment, "gpus = 1")
    cube = claimcube.run("t/e", scheduler=(address := recipe.options[1]))
    assert max(gpus.most_at_once(cube, cube[f"on_{n}"] == 1) for n in range(2)) == 1
    assert claimcube.run("t/e").equals(cube)  # here, where there is none
    project.claims(experiment, "gpus = 0.25\ncpus = 2")
    assert gpus.most_at_once(claimcube.run("t/e", scheduler=address)) == 1
    project.claims(experiment, "gpus = 3")
    monkeypatch.setattr("claimcube.results.cells.cluster._PATIENCE", 0.5)
    assert "no worker has as many" in project("run", "t/e", *recipe.options).text


def test_the_cube_survives_a_killed_worker_and_other_code_is_refused(
    project, tmp_path, monkeypatch
):
    from distributed import Client

    seen, address_file = tmp_path / "seen", tmp_path / "scheduler.json"
    seen.mkdir()
    monkeypatch.setenv("SEEN", str(seen))
    project.write("trial.py", SLOW)
    project.write("pause.txt", "0.05")
    project.claims(EXPERIMENT.replace("[0, 1, 2, 3, 4]", str(list(range(8)))), CLAIM)
    copy = shutil.copytree(project.root, tmp_path / "copy")
    joining = ["--scheduler-file", str(address_file)]
    worker = ["worker", *joining, "--nthreads", "1", "--no-nanny"]
    with (
        dask("scheduler", *joining, "--port", "0", cwd=tmp_path),
        dask(*worker, cwd=project.root) as doomed,
        dask(*worker, cwd=copy),
    ):
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)

        def on_cluster(cache):
            return project.check("--scheduler", address, "--cache", tmp_path / cache)

        def forget():
            for path in seen.iterdir():
                path.unlink()

        (copy / "trial.py").write_text(SLOW.replace("seed +", "-seed -"))
        ran = on_cluster("one refused")
        assert ran.claim["estimate"] == 1 and "trial.py changed" in ran.text
        assert project.check("--cache", tmp_path / "one refused").cells_run == 0
        here = claimcube.check(cache=tmp_path / "local")[0].judgement.rests_on
        assert claimcube.check(cache=tmp_path / "one refused")[0].judgement.rests_on == here

        (copy / "trial.py").write_text(SLOW)
        forget()
        with ThreadPoolExecutor() as thread:
            cube = thread.submit(claimcube.run, "t/trial", scheduler=address)
            wait_for(lambda: list(seen.glob(f"{project.root.name} *")))
            doomed.kill()
            assert cube.result(90).equals(claimcube.run("t/trial", cache=tmp_path / "local"))

        (hidden := tmp_path / ".weights").touch()
        for root in (project.root, copy):
            (root / "other.py").write_text(f"m = lambda: {{'x': len(open('{hidden}').read())}}")
            (root / "claims/u.toml").write_text("[experiment.e]\nrun = 'other:m'")
        for text in ("", "new"):
            hidden.write_text(text)
            assert claimcube.run("u/e", scheduler=address).x == len(text)

        (copy / "pause.txt").write_text("0")
        error = on_cluster("all refused").json["error"]
        assert "every worker is refused" in error and "pause.txt changed" in error

        forget()
        for root in (project.root, copy):
            (root / "pause.txt").write_text("600")
        with subprocess.Popen([*COMMAND, "check", "--scheduler", address]) as run:
            wait_for(lambda: list(seen.iterdir()))
            run.send_signal(signal.SIGINT)
        cells = [int(path.name.split()[-1]) for path in seen.iterdir()]
        wait_for(lambda: all(map(has_ended, cells)))
        assert run.returncode == 130
