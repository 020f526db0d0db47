"""A real Dask scheduler and workers, all on loopback."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import CLAIM, EXPERIMENT

import claimcube

pytest.importorskip("distributed")
SLOW = """
import os, pathlib, time
def measure(arm, seed):
    pathlib.Path(os.environ["SEEN"], str(os.getppid())).touch()
    time.sleep(0.1)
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


def test_the_cube_survives_a_killed_worker_and_other_code_is_refused(
    project, tmp_path, monkeypatch
):
    from distributed import Client

    seen, address_file = tmp_path / "seen", tmp_path / "scheduler.json"
    seen.mkdir()
    monkeypatch.setenv("SEEN", str(seen))
    project.write("trial.py", SLOW)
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

        (copy / "trial.py").write_text(SLOW.replace("seed +", "-seed -"))
        ran = on_cluster("one refused")
        assert (ran.claim["estimate"], [path.name for path in seen.iterdir()]) == (
            1,
            [str(doomed.pid)],
        )
        assert "is refused: its module trial differs" in ran.text

        (copy / "trial.py").write_text(SLOW)
        (seen / str(doomed.pid)).unlink()
        with ThreadPoolExecutor() as thread:
            cube = thread.submit(claimcube.run, "t/trial", scheduler=address)
            wait_for((seen / str(doomed.pid)).exists)
            doomed.kill()
            assert cube.result(90).equals(claimcube.run("t/trial", cache=tmp_path / "local"))

        (copy / "trial.py").write_text(SLOW + "CHANGED = 1")
        assert "every worker is refused" in on_cluster("all refused").json["error"]
        assert project.check("--cache", tmp_path / "all refused").cells_run == 16
