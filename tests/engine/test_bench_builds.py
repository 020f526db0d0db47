"""Where asv builds the commits: compiled projects, and history."""

import json
import shutil
import site

import pytest
from suites import benchmarks, configure, gate

from claimcube.results.timings.builds import why_built
from claimcube.results.timings.suite import Suite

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
    assert "since cost.c must be compiled" in ran.err
    assert project.git("status", "--porcelain", "--untracked-files=no") == "M cost.c"
    project.edit("cost.c", "3;", "3")
    ran = gate(project)
    assert ran.code == 2 and "asv could not build the change" in ran.json["error"]
    assert "cost.c:1:" in ran.json["error"]


def test_a_copy_that_is_installed_is_built_unless_its_code_lies_in_the_tree(suite):
    suite.write("pyproject.toml", "[project]\nname = 'click'")
    assert why_built(Suite.find(suite.root)) == "click is installed as a copy"
    suite.write("src/click/__init__.py", "")
    assert why_built(Suite.find(suite.root)) is None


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
    ran = project("bench", "track_cost", "--history", "HEAD~..HEAD", "--json")
    assert (ran.code, ran.json["path"]) == (0, str(project.root / ".asv/html"))
    (graph,) = (project.root / ".asv/html/graphs/summary").glob("*track_cost.json")
    assert [value for _, value in json.loads(graph.read_text())] == [7.0]
