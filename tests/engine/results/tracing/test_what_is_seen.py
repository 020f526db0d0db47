"""What a library or another program reads for a cell counts. Each score goes from 0.9 to 0.1."""

import os
import shutil
from pathlib import Path

import pytest
from projects import Project
from scoring import experiments, on_linux

import claimcube

pytestmark = on_linux

WAYS = {
    # As Hugging Face's loader does, which `make libraries` tries for real.
    "only_asked_about": """
        def score():
            kept = os.path.expanduser(f"~/.cache/{os.stat('asked.csv').st_size}")
            return read(kept)""",
    "time_by_a_helper": """
        def age(path): return os.stat(path).st_mtime
        score = lambda: 0.9 if age('timed') < 100 else 0.1""",
    "time_of_a_file_that_is_read": """
        score = lambda: open('timed').read() or (0.9 if os.path.getmtime('timed') < 9 else 0.1)""",
    "presence_by_fsspec": """
        import fsspec
        score = lambda: 0.1 if fsspec.filesystem('file').exists('later') else 0.9""",
    "presence_by_compiled_code": """
        import ctypes
        score = lambda: 0.9 if ctypes.CDLL(None).access(b'later', 0) else 0.1""",
    "no_clobber": "score = lambda: says('sh', '-c', 'cp --no-clobber first copy; cat copy')",
    "find_newer": "score = lambda: 0.1 if subprocess.getoutput('find timed -newer old') else 0.9",
    "time_zone": "import time\nscore = lambda: 0.1 if time.timezone else 0.9",
    "c_locale": "import locale\nscore = lambda: 0.1 if locale.setlocale(0, '') == 'C' else 0.9",
    "jax_setting": "import jax\nscore = lambda: 0.1 if jax.config.jax_enable_x64 else 0.9",
    "unspelled_variable": """
        import click
        main = click.command()(click.option('--rate', default=0.9)(lambda rate: rate))
        score = lambda: main([], auto_envvar_prefix='lab', standalone_mode=False)""",
    "restored_environment": """
        from unittest import mock
        def score():
            with mock.patch.dict(os.environ, clear=True): pass
            return float(os.environ.get('lab_rate'.upper(), 0.9))""",
    "variable_in_a_script": "score = lambda: says(INTERPRETER, 'steps.js')",
    "settings_file": "import matplotlib\nscore = lambda: matplotlib.rcParams['grid.alpha'] - 0.1",
    "code_as_a_corpus": "import corpus\nscore = lambda: float(open('corpus.py').read()[1:])",
}
VARIABLES = {
    ("TZ", "EST5"): ["time_zone"],
    ("LC_ALL", "C"): ["c_locale"],
    ("JAX_ENABLE_X64", "1"): ["jax_setting"],
    ("LAB_RATE", "0.1"): ["unspelled_variable", "restored_environment"],
    ("STEPS", "0.1"): ["variable_in_a_script"],
}


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("home") / "project")
    # Without Node, Perl reads the variable, and the file names it as JavaScript would.
    interpreter, script = "node", "console.log(process.env.STEPS || 0.9)"
    if not shutil.which("node"):
        interpreter, script = "perl", "$_ = 'process.env.STEPS'; print $ENV{substr $_, 12} || 0.9"
    ways = {name: body.replace("INTERPRETER", repr(interpreter)) for name, body in WAYS.items()}
    experiments(project, ways)
    files = {"asked.csv": "1", "../.cache/1": "0.9", "../.cache/2": "0.1", "first": "0.9"}
    for name, text in (files | {"steps.js": script, "corpus.py": "# 0.9"}).items():
        project.write(name, text)
    for name in ("timed", "old"):
        os.utime(project.write(name, ""), (1, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("CLAIMCUBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HOME", str(project.root.parent))
        patch.setenv("LC_ALL", "C.UTF-8")
        patch.setenv("TZ", "UTC")
        assert {r.estimate for r in claimcube.record(jobs=1)} == {0.9}
        found = {}
        # Each edit is judged alone, since one such as TZ reruns every cell and would hide a miss.
        for (name, value), ways in VARIABLES.items():
            with pytest.MonkeyPatch.context() as one:
                one.setenv(name, value)
                found |= checked(ways)
        edit_files(project)
        return found | checked(WAYS.keys() - found.keys())


def checked(ways):
    return {r.id[2:]: r for r in claimcube.check(*(f"t/{way}" for way in ways), jobs=1)}


def edit_files(project):
    for name, text in {"asked.csv": "22", "later": "", "copy": "0.1", "corpus.py": "# 0.1"}.items():
        project.write(name, text)
    project.write("matplotlibrc", "grid.alpha: 0.2")
    Path("timed").touch()


@pytest.mark.parametrize("way", WAYS)
def test_a_change_is_noticed(changed, way):
    assert (changed[way].estimate, changed[way].changed) == (pytest.approx(0.1), True)
