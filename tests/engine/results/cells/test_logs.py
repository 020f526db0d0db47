"""What cells print."""

import subprocess
import time

import pytest
from projects import COMMAND, has_ended

import claimcube
from claimcube.results.workers.transcript import KEPT_AT_EACH_END

PRINTING = """
import ctypes, os
def measure(seed, folder):
    ctypes.CDLL(None).printf(b"epoch %d\\n", seed)
    os.write(2, b"10%\\r100%\\nno end of line")
    assert seed, "diverged"
    return {"x": len(b"1" * 60_000_000) if seed == 2 else 0}
"""
EXPERIMENT = "[experiment.e]\nrun = 'trial:measure'\noutputs = 'folder'\ngrid.seed = [0, 1, 2]"


def test_each_cell_keeps_its_own_output_and_shows_it_under_its_name(project, capfd):
    project.write("trial.py", PRINTING)
    project.claims(EXPERIMENT)
    assert [log.state for log in claimcube.logs("t/e")] == ["not run"] * 3
    project("run", "t/e")
    live = capfd.readouterr().err
    assert "[t/e seed=1] epoch 1\n[t/e seed=1] 100%\n[t/e seed=1] no end of line\n" in live
    failed, small, large = logs = claimcube.logs("t/e")
    assert [log.text for log in logs] == [f"epoch {n}\n100%\nno end of line" for n in range(3)]
    assert failed.state == "failed" and "diverged" in failed.problem and failed.folder.is_dir()
    assert 40e6 < large.peak_bytes - small.peak_bytes < 80e6 and small.folder.is_dir()

    shown = project("logs", "t/e", "--sel", "seed=1").out
    assert "t/e seed=1: finished" in shown and "| epoch 1" in shown and "seed=2" not in shown
    project.edit("trial.py", "epoch", "step")
    assert project("logs", "t/e", "--json").json["logs"][1]["state"] == "outdated"
    assert "no dimension 'sed'" in project("logs", "t/e", "--sel", "sed=1").text


@pytest.mark.parametrize("keys", ["run = 'trial:measure'", "command = ['python', 'trial.py']"])
def test_a_long_output_keeps_its_start_and_its_end(project, keys, capfd):
    script = """
    def measure():
        print("first\\n" + ("." * 999 + "\\n") * 1000 + '{"x": 1}')
        return {"x": 1}
    if __name__ == "__main__":
        measure()
    """
    project.write("trial.py", script)
    project.claims(f"[experiment.e]\n{keys}")
    assert claimcube.run("t/e").x == 1
    (log,) = claimcube.logs("t/e")
    assert log.text.startswith("first\n") and log.text.endswith('{"x": 1}\n')
    assert f"[{1_000_015 - 2 * KEPT_AT_EACH_END:,} bytes are left out]" in log.text
    assert len(log.text) < 2 * KEPT_AT_EACH_END + 40
    assert capfd.readouterr().err.count("[t/e] ") == 1002


def test_a_command_that_is_stopped_keeps_what_it_printed(project):
    project.claims("[experiment.e]\ncommand = ['sh', '-c', 'echo begun; kill $$']")
    project("run", "t/e")
    assert [(log.state, log.text) for log in claimcube.logs("t/e")] == [("interrupted", "begun\n")]


def test_a_command_does_not_wait_for_a_child_that_holds_its_output(project):
    project.write("run.sh", "sleep 600 &\necho $! > pid\necho '{\"x\": 1}'")
    project.claims("[experiment.e]\ncommand = ['sh', 'run.sh']\ntimeout = 60")
    assert claimcube.run("t/e").x == 1
    assert has_ended(int((project.root / "pid").read_text()))


def test_a_running_cell_shows_its_output_and_resumes_after_its_run_is_killed(project):
    script = """
    import time
    def measure(folder):
        if not (folder / "half").exists():
            (folder / "half").touch()
            print("begun")
            time.sleep(600)
    """
    project.write("trial.py", script)
    project.claims("[experiment.e]\nrun = 'trial:measure'\noutputs = 'folder'")
    with subprocess.Popen([*COMMAND, "run", "t/e"], stderr=subprocess.PIPE) as run:
        try:
            assert run.stderr.readline() == b"[t/e] begun\n"
            deadline = time.monotonic() + 30
            while not (log := claimcube.logs("t/e")[0]).text and time.monotonic() < deadline:
                time.sleep(0.01)
        finally:
            run.kill()
    assert (log.state, log.text) == ("unfinished", "begun\n")
    assert claimcube.run("t/e", timeout=30).finished == 1
