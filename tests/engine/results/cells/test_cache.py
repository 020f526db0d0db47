"""The cache must never lie, and must not rerun what has not changed."""

import os
import py_compile
import sqlite3
import time
from pathlib import Path

import pytest
from projects import CLAIM, EXPERIMENT, command_after
from scoring import experiments, scores

import claimcube
from claimcube.results import fingerprints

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


REACHES = {
    "at_once": "from helpers.near import score",
    "later": "def score():\n    import helpers.near\n    return helpers.near.score()",
    "as_member": "from helpers import near\nscore = near.score",
    "by_name": "import importlib\nscore = importlib.import_module('helpers.' + 'near').score",
    "inserted": "sys.path.insert(0, 'helpers')\nfrom far import score",
    "run": "import runpy\nscore = runpy.run_path('helpers/far.py')['score']",
    "by_path": """
        import importlib.util as u
        s = u.spec_from_file_location('m', 'helpers/far.py')
        s.loader.exec_module(m := u.module_from_spec(s))
        score = m.score""",
}


@pytest.mark.parametrize("is_package", [True, False])
def test_an_edit_to_any_helper_reruns_even_if_size_and_time_stay(project, is_package):
    experiments(project, REACHES)
    project.write("helpers/__init__.py" if is_package else "helpers/other.py", "")
    project.write("helpers/near.py", "from .far import score")
    py_compile.compile(far := project.write("helpers/far.py", "def score(): return 1"))
    assert scores() == dict.fromkeys(REACHES, 1)
    assert project.check().cells_run == 0
    edit_unseen(far, "1", "2")
    assert "helpers/far.py changed" in project("explain", "t/by_path").text
    assert scores() == dict.fromkeys(REACHES, 2)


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


def test_a_folder_of_inputs_is_walked_once_however_many_cells_read_it(project, monkeypatch):
    walked, walk = [], fingerprints._walk
    monkeypatch.setattr(fingerprints, "_walk", lambda *at: walked.append(at) or walk(*at))
    project.write("data/n.txt", "1")
    keys = "inputs = ['data']\ngrid.i = { count = 20 }"
    project.claims("[input.data]\npath = '../data'", ONE_CELL, keys, READS_X)
    project.write("trial.py", "measure = lambda data, i: {'x': int((data / 'n.txt').read_text())}")
    time.sleep(0.03)  # a file of this tick of the clock is looked at again
    assert (project.check().cells_run, len(walked)) == (20, 1)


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
        db.execute("UPDATE entries SET value = zeroblob(length(value))")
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
