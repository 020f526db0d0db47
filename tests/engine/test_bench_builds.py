"""Compiled projects, and what asv builds."""

import json
import os
import shutil
import site
from pathlib import Path

import pytest
from suites import benchmarks, configure, gate

pytestmark = pytest.mark.slow

# An asv plugin. Its environments borrow this one's libraries, so that nothing is downloaded.
BORROWING = f"""
import pathlib, venv
from asv.plugins.virtualenv import Virtualenv

class Borrowing(Virtualenv):
    tool_name = "borrowing"

    def _setup(self):
        venv.create(self._path, symlinks=True)
        (packages,) = pathlib.Path(self._path).glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text({site.getsitepackages()[0]!r})
"""
IN_BORROWED_ENVIRONMENTS = {"plugins": [".borrowing"], "environment_type": "borrowing"}


@pytest.fixture
def borrowing(suite, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    suite.write("borrowing.py", BORROWING)
    return suite


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_both_sides_of_a_compiled_project_are_built(borrowing):
    project = borrowing
    project.write("cost.c", "int cost(void) { return 2; }")
    configure(
        project,
        build_command=["/bin/sh build.sh {build_cache_dir}"],
        install_command=["/bin/sh install.sh {build_cache_dir} {env_dir}"],
        uninstall_command=[],
        **IN_BORROWED_ENVIRONMENTS,
    )
    project.write("build.sh", 'cc -shared -fPIC -o "$1"/cost.so cost.c')
    project.write("install.sh", 'cp "$1"/cost.so "$2"; cp library.py "$2"/lib/*/site-packages')
    cost = "ctypes.CDLL(f'{sys.prefix}/cost.so').cost()"
    benchmarks(project, f"import ctypes, sys\ndef time_work():\n    library.work({cost})\n")
    project.commit()
    project.edit("cost.c", "2", "3")
    ran = gate(project)
    assert ran.code == 1, ran.text
    assert ran.claim["estimate"] == pytest.approx(1.5, rel=0.01)
    assert "asv builds both sides" in ran.err
    assert project.git("status", "--porcelain", "--untracked-files=no") == "M cost.c"
    project.edit("cost.c", "3;", "3")
    ran = gate(project)
    assert ran.code == 2 and "asv could not build the change" in ran.json["error"]
    assert "cost.c:1:" in ran.json["error"]


RECIPE = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import subprocess, sysconfig, zipfile

def build_wheel(folder, *_, **__):
    headers = "-I" + sysconfig.get_path("include")
    subprocess.run(["cc", "-shared", "-fPIC", headers, "-o", "fast.so", "toy/fast.c"], check=True)
    with zipfile.ZipFile(f"{folder}/toy-1-py3-none-any.whl", "w") as wheel:
        wheel.write("toy/__init__.py")
        wheel.write("fast.so", "toy/fast.so")
    return "toy-1-py3-none-any.whl"
"""
EXTENSION = """
#include <Python.h>
static long cost(void) {
    return 2;
}
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "COST", cost());
    return module;
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_only_what_must_be_compiled_is_built_and_with_this_python(suite, tmp_path, monkeypatch):
    configure(suite, pythons=["2.7"], environment_type="conda")
    suite.write("pyproject.toml", RECIPE)
    suite.write("backend.py", BACKEND)
    suite.write("toy/fast.c", EXTENSION)
    suite.write("toy/__init__.py", "from .fast import COST\ndef cost():\n    return COST")
    benchmarks(suite, "import toy\ndef time_work():\n    library.work(toy.cost())")
    suite.commit()
    suite.write("README.md", "Words")
    assert (gate(suite).code, gate(suite, "work").code) == (0, 0)

    suite.edit("toy/__init__.py", "return COST", "return 2 * COST")
    assert gate(suite).claim["estimate"] == pytest.approx(2, rel=0.01)

    # Once it is installed, an edit to its Python needs no build.
    (wheel,) = Path(os.environ["CLAIMCUBE_CACHE"]).glob("builds/wheel-*")
    monkeypatch.syspath_prepend(shutil.move(wheel, tmp_path / "site-packages"))
    ran = gate(suite)
    assert ran.claim["estimate"] == pytest.approx(2, rel=0.01) and "Building" not in ran.err

    suite.commit()
    suite.edit("toy/fast.c", "return 2", "return 3")
    ran = gate(suite)
    assert ran.claim["estimate"] == pytest.approx(1.5, rel=0.01) and "fast.c differs" in ran.err
    assert ran.claim["timing"]["edited"] == [
        {"file": "toy/fast.c", "name": "static long cost(void)"}
    ]
    assert suite.git("status", "--porcelain", "--ignored") == "M toy/fast.c"


def test_a_c_file_among_the_fixtures_builds_nothing(suite):
    suite.write("pyproject.toml", RECIPE)
    suite.write("tests/data/sample.c", "int main;")
    suite.commit()
    suite.edit("library.py", "1.0,", "1.1,")
    ran = gate(suite)
    assert (ran.code, ran.err) == (1, "")


def test_an_edit_that_nothing_can_compile_is_no_pass(suite):
    suite.write(".gitignore", "*.so")
    suite.write("fast.so", "")
    suite.write("fast.c", "int cost = 1;")
    suite.commit()
    suite.write("fast.c", "int cost = 2;")
    assert "fast.c differs, and is not compiled" in gate(suite).json["error"]
    assert gate(suite, "--no-build").code == 0


def test_history_of_the_starter_suite_is_published(borrowing):
    project = borrowing
    shutil.rmtree(project.root / "benchmarks")
    assert "there already" in project("init", "--bench").text
    (project.root / "asv.conf.json").unlink()
    assert project("init", "--bench").code == 0
    settings = json.loads((project.root / "asv.conf.json").read_text())
    configure(project, **settings | IN_BORROWED_ENVIRONMENTS)
    project.write("benchmarks/own.py", "import library\ndef track_cost():\n    return library.COST")
    project.edit("library.py", "1.0,", "7.0,")
    project.commit()
    project.edit("library.py", "7.0,", "9.0,")
    ran = project("bench", "track_cost", "--history", "HEAD~..HEAD", "--asv", "--json")
    assert (ran.code, ran.json["path"]) == (0, str(project.root / ".asv/html"))
    (graph,) = (project.root / ".asv/html/graphs/summary").glob("*track_cost.json")
    assert [value for _, value in json.loads(graph.read_text())] == [7.0]
