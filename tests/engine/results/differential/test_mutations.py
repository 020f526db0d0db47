"""`make mutations` finds a stale result where there is one."""

import subprocess
import sys
from pathlib import Path

import pytest
from results.differential.drawing import EXPLORING

pytestmark = pytest.mark.skipif(not EXPLORING, reason="only under `make explore`")
TOOL = Path(__file__).parents[4] / "tools/mutations.py"


@pytest.mark.parametrize(
    ("keys", "code", "told"),
    [
        ("", 0, "2 cells reran and 2 changed"),
        ("ignore = ['model.py']", 1, "stale: model.py:1 first: cell 0 of workload/e"),
    ],
    ids=["sound", "blinded"],
)
def test_each_function_is_mutated(project, tmp_path, keys, code, told):
    project.write("model.py", "def first(): return 1\ndef second():\n 'Two.'\n return 2")
    cell = "return {'x': model.second() if arm else model.first()}"
    project.write("trial.py", f"import model\ndef measure(arm): {cell}")
    workload = tmp_path / "workload.toml"
    workload.write_text(f"[experiment.e]\nrun = 'trial:measure'\ngrid.arm = [0, 1]\n{keys}")
    command = [sys.executable, TOOL, project.root, workload, "--files", "model.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, told in done.stdout) == (code, True), done.stdout + done.stderr
