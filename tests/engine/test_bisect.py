"""bisect names the commit, whatever it changed."""

import sys

import pytest
from projects import Project

import claimcube

CLAIM = "[claim.c]\nvalue = 'x'\nabove = 0.5"
RUN = "[experiment.e]\nrun = 'trial:measure'"


def culprit_among_five(project, flip):
    assert project("record").code == 0
    commits = [project.commit()]
    for step in range(1, 5):
        project.write("notes.md", str(step))
        if step == 3:
            flip()
        commits.append(project.commit())
    return commits[0], commits[3]


def test_a_file_that_is_added_to_an_input_even_in_a_git_hook(project, monkeypatch):
    project.write("data/a", "")
    project.write("trial.py", "measure = lambda data: {'x': 2 - len(list(data.iterdir()))}")
    project.claims("[input.data]\npath = '../data'", RUN, "inputs = ['data']", CLAIM)
    good, culprit = culprit_among_five(project, lambda: project.write("data/b", ""))
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git"))
    assert claimcube.bisect("t/c", good) == culprit
    assert project.git("symbolic-ref", "HEAD") == "refs/heads/main"


def test_a_config_file_beside_ignored_data_and_outputs(project):
    project.write(".gitignore", "data/\nout.txt")
    for name in ("config.txt", "data/n.txt", "../beside.txt"):
        project.write(name, "1")
    project.write(
        "trial.py",
        """
        def measure():
            x = min(int(open(f).read()) for f in ("config.txt", "data/n.txt", "../beside.txt"))
            open("out.txt", "w").write(str(x))
            return {"x": x}
        """,
    )
    project.claims(RUN, CLAIM)
    good, culprit = culprit_among_five(project, lambda: project.write("config.txt", "0"))
    mine = project.write("out.txt", "mine")
    assert claimcube.bisect("t/c", good) == culprit
    assert mine.read_text() == "mine"


def test_a_submodule_that_is_bumped(project):
    library = Project(project.root / "vendor")
    library.write("model.py", "X = 1")
    library.commit()
    project.write("trial.py", "from vendor.model import X\nmeasure = lambda: {'x': X}")
    project.claims(RUN, CLAIM)

    def bump():
        library.write("model.py", "X = 0")
        library.commit()

    good, culprit = culprit_among_five(project, bump)
    assert claimcube.bisect("t/c", good) == culprit


FINDER = """
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "lab":
            return importlib.util.spec_from_file_location(name, {origin!r})
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["folder", "finder"])
def test_a_program_imports_each_commits_own_code(project, monkeypatch, install):
    origin = project.write("src/lab/__init__.py", "X = 1")
    project.write("../site/__editable___lab.py", FINDER.format(origin=str(origin)))
    project.write("../site/sitecustomize.py", "import __editable___lab")
    path = project.root / "src" if install == "folder" else project.root.parent / "site"
    monkeypatch.setenv("PYTHONPATH", str(path))
    project.write("train.py", "import lab\nprint('x', lab.X)")
    keys = f"command = ['{sys.executable}', 'train.py']\nread.x = 'x (.)'"
    project.claims("[experiment.e]", keys, CLAIM)
    good, culprit = culprit_among_five(project, lambda: origin.write_text("X = 0"))
    assert claimcube.bisect("t/c", good) == culprit
