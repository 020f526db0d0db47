"""Crashes, kills and shared caches lose nothing."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from projects import COMMAND, EXPERIMENT, has_ended

import claimcube

pytestmark = pytest.mark.all_cores

SHARED = "isolate = false"
ALL = "[claim.all]\nvalue = 'score'\nabove = -99"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("os._exit(3)", "exit code 3"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
    ],
)
def test_one_bad_cell_costs_that_cell_alone_and_is_not_cached(project, fault, told):
    project.claims(EXPERIMENT.replace("[0, 1, 2, 3, 4]", str(list(range(50)))), ALL)
    project.write(
        "trial.py",
        f"""
        import os
        def measure(arm, seed):
            if (arm, seed) == ("old", 30) and os.path.exists("broken"):
                {fault}
            return {{"score": seed}}
        """,
    )
    broken = project.write("broken", "")
    ran = project("check")
    assert ran.code == 2 and "cell arm=old, seed=30:" in ran.text and told in ran.text
    if fault == "1 / 0":
        assert 'trial.py", line 5, in measure' in ran.text and "claimcube/" not in ran.text
    broken.unlink()
    assert project.check().json["cells"] == {"run": 1, "cached": 99}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_worker_nor_a_child_in_its_own_session_and_resumes(project, how):
    project.claims(EXPERIMENT, ALL)
    project.write(
        "trial.py",
        """
        import os, pathlib, subprocess, time
        def measure(arm, seed):
            time.sleep(0.01)
            if arm == "new" and os.path.exists("stall"):
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                pathlib.Path(f"{child.pid}.child").touch()
                pathlib.Path(f"{os.getpid()}.pid").touch()
                sum(range(10**12))  # holds the GIL, as compiled code does
            return {"score": seed}
        """,
    )
    stall = project.write("stall", "")
    run = subprocess.Popen([*COMMAND, "check", "--jobs", "2"], stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(list(Path().glob("*.pid"))) == 2)
    workers = [int(path.stem) for path in (*Path().glob("*.pid"), *Path().glob("*.child"))]
    run.send_signal(how)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == (130 if how == signal.SIGINT else -9)
    wait_until(lambda: all(map(has_ended, workers)))
    stall.unlink()
    assert project.check().json["cells"] == {"run": 5, "cached": 5}


def test_a_worker_that_dies_takes_its_own_children_with_it(project):
    project.claims('[experiment.e]\nrun = "trial:measure"', ALL)
    project.write(
        "trial.py",
        """
        import os, pathlib, time
        def measure():
            if child := os.fork():
                pathlib.Path("child").write_text(str(child))
                os.kill(os.getpid(), 9)
            time.sleep(600)
        """,
    )
    assert "its worker died" in project("check").text
    child = int(Path("child").read_text())
    wait_until(lambda: has_ended(child))


def test_runs_that_share_a_cache_are_all_right(project, tmp_path):
    project.edit("claims/t.toml", "[0, 1, 2, 3, 4]", str(list(range(300))) + "\nisolate = false")
    runs = [subprocess.Popen([*COMMAND, "check"], stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert project.check().cells_run == 0
    assert claimcube.run("t/trial").equals(claimcube.run("t/trial", cache=tmp_path / "alone"))


def test_slow_cells_after_quick_ones_still_use_every_worker(project):
    project.write(
        "trial.py",
        """
        import os, time
        def measure(i):
            time.sleep(0.1 * (i >= 500))
            return {"pid": os.getpid()}
        """,
    )
    project.claims(f'[experiment.e]\nrun = "trial:measure"\ngrid.i = {list(range(506))}', SHARED)
    pids = claimcube.run("t/e", jobs=2).pid.sel(i=slice(500, None)).values
    assert len(set(pids)) == 2 and os.getpid() not in pids
