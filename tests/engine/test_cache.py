"""The cache must never lie, and must not rerun what has not changed."""

import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from projects import CLAIM, EXPERIMENT, command_after

import claimcube

ONE_CELL = '[experiment.e]\nrun = "trial:measure"\n'
READS_X = "[claim.c]\nvalue = 'x'\nabove = 0"


def edit_unseen(path, old, new):
    """An edit that keeps the file's size and time."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def x():
    return claimcube.check()[0].estimate


@pytest.mark.parametrize(
    "reach",
    [
        "from helpers.near import value",
        "def value():\n    import helpers.near\n    return helpers.near.value()",
        "from helpers import near\nvalue = near.value",
        "import importlib\nvalue = importlib.import_module('helpers.' + 'near').value",
        "import sys\nsys.path.insert(0, 'helpers')\nfrom far import value",
        "import runpy\nvalue = runpy.run_path('helpers/far.py')['value']",
        "import importlib.util as u\ns = u.spec_from_file_location('m', 'helpers/far.py')\n"
        "m = u.module_from_spec(s)\ns.loader.exec_module(m)\nvalue = m.value",
    ],
)
@pytest.mark.parametrize("is_package", [True, False])
def test_an_edit_to_any_helper_reruns_even_if_size_and_time_stay(project, reach, is_package):
    project.claims(ONE_CELL, READS_X)
    project.write("trial.py", f"{reach}\ndef measure(): return {{'x': value()}}")
    project.write("helpers/__init__.py" if is_package else "helpers/other.py", "")
    project.write("helpers/near.py", "from .far import value")
    far = project.write("helpers/far.py", "def value(): return 1")
    __import__("py_compile").compile(far)
    assert x() == 1
    assert project.check().cells_run == 0
    edit_unseen(far, "1", "2")
    assert "helpers/far.py changed" in project("explain", "t/c").text
    assert x() == 2


def test_a_copy_of_the_project_does_not_borrow_a_helper_that_the_key_lacks(project, monkeypatch):
    project.claims(ONE_CELL, READS_X)
    project.write("trial.py", "def measure(): return {'x': __import__('far').X}")
    project.write("far.py", "X = 1")
    assert x() == 1
    monkeypatch.chdir(shutil.copytree(project.root, project.root.parent / "copy"))
    Path("far.py").write_text("X = 2")
    assert x() == 2


def test_a_new_plugin_reruns_and_generated_code_does_not(project):
    project.claims(ONE_CELL, READS_X)
    project.write("plugins/a.py", "")
    project.write(
        "trial.py",
        """
        import pathlib, pkgutil, runpy, tempfile
        def measure():
            with tempfile.TemporaryDirectory() as folder:
                pathlib.Path(folder, "made.py").write_text("")
                runpy.run_path(f"{folder}/made.py")
            found = [__import__(f"plugins.{m.name}") for m in pkgutil.iter_modules(["plugins"])]
            return {"x": len(found)}
        """,
    )
    assert (x(), project.check().cells_run) == (1, 0)
    project.write("plugins/b.py", "")
    assert x() == 2


def test_an_import_finds_the_module_that_python_would(project):
    project.claims(ONE_CELL, READS_X)
    project.write("utils.py", "K = 1")
    project.write("inner/utils.py", "K = 2")
    project.write(
        "trial.py",
        "import sys; sys.path.insert(0, 'inner'); import utils\nmeasure = lambda: {'x': utils.K}",
    )
    assert x() == 2


def test_a_setting_that_a_key_cannot_spell_is_refused(project):
    project.claims(ONE_CELL, "params.n = 1", READS_X)
    with pytest.raises(claimcube.UsageError, match="claim file can hold"):
        claimcube.check(settings={"n": [object()]})


@pytest.mark.parametrize("path", ["data/n.txt", "data"])
def test_an_input_that_keeps_its_size_and_time_reruns(project, path):
    data = project.write("data/n.txt", "1")
    project.claims(f"[input.data]\npath = '../{path}'", ONE_CELL, "inputs = ['data']", READS_X)
    project.write("trial.py", "def measure(data): return {'x': int(open('data/n.txt').read())}")
    assert x() == 1
    edit_unseen(data, "1", "2")
    assert "input data changed" in project("explain", "t/c").text
    assert x() == 2


def test_an_input_that_changes_during_the_run_is_not_cached(project):
    project.write("claims/n.txt", "1")
    project.claims("[input.data]\npath = 'n.txt'", ONE_CELL, "inputs = ['data']", READS_X)
    project.write("trial.py", "def measure(data): return {'x': data.write_text('22')}")
    assert "changed while cells were reading it" in project("check").text


def test_an_input_that_is_put_back_during_a_cell_reruns_that_cell(project):
    project.write("claims/n.txt", "1")
    project.write("once", "")
    project.claims("[input.data]\npath = 'n.txt'", ONE_CELL, "inputs = ['data']", READS_X)
    project.write(
        "trial.py",
        """
        import os
        def measure(data):
            if not os.path.exists("once"):
                return {"x": int(data.read_text())}
            os.remove("once")
            data.write_text("1")
            return {"x": 2}
        """,
    )
    assert x() == 1


def test_a_library_upgrade_reruns(project, monkeypatch):
    info = project.write("env/site-packages/lib-1.dist-info/METADATA", "Name: lib\nVersion: 1")
    project.write("env/site-packages/lib.py", "")
    monkeypatch.syspath_prepend(project.root / "env/site-packages")
    project.edit("trial.py", "def measure", "import lib\ndef measure")
    assert [project.check().cells_run, project.check().cells_run] == [10, 0]
    info.write_text("Name: lib\nVersion: 2")
    assert "10 would run: lib went from 1 to 2" in project("explain", "t/better").text
    assert project.check().cells_run == 10


def test_comments_bounds_other_code_and_a_move_rerun_nothing(project, monkeypatch):
    project("check")
    project.edit(
        "trial.py",
        "def measure(arm, seed, gain=1.0):",
        "# why\n\ndef measure(\n arm, seed, gain=1.0):",
    )
    project.edit("claims/t.toml", "above = 0", "above = 0.5")
    project.write("unrelated.py", "x = 1")
    monkeypatch.chdir(shutil.move(project.root, project.root.parent / "moved"))
    assert project.check().json["cells"] == {"run": 0, "cached": 10}


def test_only_the_cells_that_a_claim_reads_run(project):
    project.claims(EXPERIMENT.replace('"new"]', '"new", "unread"]'), CLAIM)
    assert project.check().cells_run == 10
    project.edit("claims/t.toml", "3, 4]", "3, 4, 5]")
    assert "2 would run: it has not run with these arguments" in project("explain", "t/better").text
    assert project.check().json["cells"] == {"run": 2, "cached": 10}


def test_about_published_runs_only_the_points_that_are_published(project):
    near = "[claim.c]\nvalue = 'score'\nabout = 'published'\nwithin = 99"
    project.claims(EXPERIMENT, "published = [{arm = 'new', score = 20}]", near)
    assert project.check().cells_run == 5


def test_arguments_of_different_types_are_different_cells(project):
    project.write("trial.py", "def measure(n): return {'x': len(repr(n))}")
    project.claims(ONE_CELL, "params.n = 1", READS_X)
    lengths = [claimcube.check(settings={"n": n})[0].estimate for n in (1, 1.0, True, "111")]
    assert lengths == [1, 3, 4, 5]


def test_a_cell_cannot_change_another_cells_params(project):
    project.write("trial.py", "def measure(i, seen): seen.append(i); return {'x': len(seen)}")
    project.claims(ONE_CELL, f"params.seen = []\ngrid.i = {list(range(50))}", READS_X, "below = 2")
    assert project.check().claim["verdict"] == "holds"


def cache_file():
    return next(Path(os.environ["CLAIMCUBE_CACHE"]).glob("cells-*.sqlite"))


def test_a_corrupt_cache_is_named_with_the_way_out(project):
    project("check")
    cache_file().write_bytes(b"not a database" * 100)
    ran = project("check")
    assert ran.code == 2 and str(cache_file().parent) in ran.text and "delete it" in ran.text


def test_a_damaged_number_is_never_a_verdict(project):
    project("check")
    with sqlite3.connect(cache_file()) as db:
        db.execute("UPDATE entries SET value = (SELECT value FROM entries LIMIT 1)")
    db.close()
    ran = project("check")
    assert ran.code == 2 and "damaged" in ran.text


def test_a_cache_that_cannot_be_written_is_named(project):
    ran = project("check", "--cache", "trial.py/cache")
    assert ran.code == 2 and "--cache DIR" in ran.text


def test_a_full_cache_is_named(project):
    project.edit("claims/t.toml", "[0, 1, 2, 3, 4]", str(list(range(2000))) + "\nisolate = false")
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))"
    ran = project.process("check", command=command_after(small_disk))
    assert ran.code == 2 and "make room" in ran.text and "Traceback" not in ran.text
    assert project("check").code == 0
