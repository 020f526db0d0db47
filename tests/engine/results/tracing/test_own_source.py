"""A loader of the project's own compiles its files, which need not be Python."""

import subprocess
import sys

import pytest

LOAD = """
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import SimpleNamespace

class Dialect(SourceFileLoader):
    def source_to_code(self, data, path):
        return super().source_to_code(data.replace(b"let ", b""), path)

def load():
    found = {}
    exec(Dialect("model", str(Path("model.let").absolute())).get_code("model"), found)
    print(found["x"])
"""
PLACES = {
    "benchmark": """
from claimcube.results.timings.worker.imports import Bytecode
Bytecode("compiled").use()
load()
""",
    "input": """
from claimcube.results.inputs import Inputs
item = SimpleNamespace(claim_file=Path("claims/t.toml").absolute())
with Inputs._importing(SimpleNamespace(_checkout=None), item, "model"):
    load()
""",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_loader_may_take_another_syntax(tmp_path, place):
    (tmp_path / "model.let").write_text("let x = 3")
    command = [sys.executable, "-c", LOAD + PLACES[place]]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "3\n"
