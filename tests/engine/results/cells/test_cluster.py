"""A real Dask scheduler and workers, all on loopback."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import CLAIM, EXPERIMENT, command_after, has_ended

import claimcube

pytest.importorskip("distributed")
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
        command = command_after("import signal; signal.signal(2, signal.default_int_handler)")
        with subprocess.Popen([*command, "check", "--scheduler", address]) as run:
            wait_for(lambda: list(seen.iterdir()))
            run.send_signal(signal.SIGINT)
        cells = [int(path.name.split()[-1]) for path in seen.iterdir()]
        wait_for(lambda: all(map(has_ended, cells)))
        assert run.returncode == 130
