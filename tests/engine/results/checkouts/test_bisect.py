"""bisect names the commit, whatever it changed."""

import os
import sys

import pytest
from projects import Project
from scoring import under_each_observer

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


WRITES = """
import os, pathlib, subprocess
def prepare(path):
    pathlib.Path("data/by_input").write_text("theirs")
    return path
def measure(config):
    files = config, "small/n", "data/n", "../beside/n"
    x = min(int(open(file).read()) for file in files)
    for name in ("small/n", "data/n", "data/large", "data/new", "../beside/n", "linked/n"):
        pathlib.Path(name).write_text("0")  # which the next commit must not find
    with open("data/log", "a") as log:
        log.write(" and theirs")
    assert open("data/log").read() == "1 and theirs"
    os.replace("data/new", "data/replaced")
    os.remove("data/removed")
    if "CLAIMCUBE_WRITES" not in os.environ:
        subprocess.run("echo > data/deep/n; rm data/deep/*", shell=True, check=True)
    return {"x": x}
"""


def with_large_data(project):
    """The user's files that git does not hold, and a function that tells their state."""
    names = "n", "large", "log", "replaced", "removed", "by_input", "deep/n"
    names = "small/n", "../beside/n", "../far/n", *(f"data/{name}" for name in names)
    files = [project.write(name, "1") for name in names]
    os.truncate("data/large", 33 << 20)
    folders = {file.parent for file in files}
    return lambda: {p: p.stat().st_ctime_ns for folder in folders for p in folder.iterdir()}


@under_each_observer
def test_a_config_file_beside_ignored_data_that_cells_overwrite(project, monkeypatch, observer):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    project.write(".gitignore", "data\nsmall\nlinked")
    project.write("config.txt", "1")
    project.write("trial.py", WRITES)
    (project.root / "linked").symlink_to(project.root.parent / "far")
    given = "[input.config]\npath = '../config.txt'\nprepare = 'trial:prepare'"
    project.claims(given, RUN, "inputs = ['config']", CLAIM)
    with_large_data(project)
    good, culprit = culprit_among_five(project, lambda: project.write("config.txt", "0"))
    state = with_large_data(project)
    before = state()
    assert claimcube.bisect("t/c", good) == culprit
    assert state() == before


@under_each_observer
@pytest.mark.parametrize(
    "write", ["open('data/large', 'r+b')", "open(os.path.realpath('data/n'), 'w')"]
)
def test_a_write_that_no_copy_can_take_is_refused(project, monkeypatch, capfd, observer, write):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    project.write(".gitignore", "data")
    project.write("trial.py", "measure = lambda: {'x': 1}")
    project.claims(RUN, CLAIM)
    project("record")
    good = project.commit()
    project.write("trial.py", f"import os\nmeasure = lambda: {write}.write(b'')")
    project.commit()
    state = with_large_data(project)
    before = state()
    ran = project("bisect", "t/c", "--good", good)
    assert ran.code == 2 and "may not change your own file" in ran.text + capfd.readouterr().err
    assert state() == before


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


def test_an_edit_that_kept_the_verdict_is_not_blamed_for_its_later_change(project):
    project("record")
    good = project.commit()
    project.edit("claims/t.toml", "3, 4]", "3, 4, 5]")
    project("record")
    edited = project.commit()
    assert claimcube.bisect("t/better", good) == edited
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    broken = project.commit()
    project.commit()
    assert claimcube.bisect("t/better", good) == broken


def test_strict_finds_an_edit_that_moved_no_number_unless_a_later_commit_moved_one(project):
    project("record")
    good = project.commit()
    project.edit("claims/t.toml", "above = 0", "above = 0\npublished = 1")
    assert project.commit() == claimcube.bisect("t/better", good, strict=True)
    project.edit("trial.py", "gain=1.0", "gain=2.0")
    assert project.commit() == claimcube.bisect("t/better", good, strict=True)


@under_each_observer
@pytest.mark.parametrize(
    "harm",
    [
        "os.utime(real); open(real, 'w')",
        "os.chmod(real, 0o600); open(real, 'w')",
        "os.utime(os.open(real, os.O_RDONLY)); open(real, 'w')",
        "os.link(real, 'hard'); open('hard', 'w')",
        "at = os.path.dirname(real); open(at + '/new', 'w'); os.rename(at, at + '2')",
    ],
    ids=["touch", "chmod", "touch by descriptor", "hard link", "rename its folder"],
)
def test_old_code_cannot_make_a_users_file_pass_for_its_own(project, monkeypatch, observer, harm):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    users = project.write("data/n", "mine")
    project.write(".gitignore", "data")
    project.write("trial.py", "measure = lambda: {'x': 1}")
    project.claims(RUN, CLAIM)
    project("record")
    good = project.commit()
    project.write("trial.py", f"import os\ndef measure():\n    real = '{users}'; {harm}")
    project.commit()
    before = users.stat().st_ctime_ns
    assert project("bisect", "t/c", "--good", good).code == 2
    assert (users.read_text(), users.stat().st_ctime_ns) == ("mine", before)


FEATURES = """
import os
SCALE = 1
def measure():
    if not os.path.exists("features/n"):
        os.makedirs("features", exist_ok=True)
        print(SCALE, file=open("features/n", "w"))
    return {"x": float(open("features/n").read())}
"""


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_feature_cache_that_cells_wrote_is_not_handed_to_another_commit(project, is_linked):
    project.write(".gitignore", "features")
    project.write("trial.py", FEATURES)
    project.claims(RUN, CLAIM)
    if is_linked:
        os.truncate(project.write("features/large", ""), 33 << 20)
    good, culprit = culprit_among_five(project, lambda: project.edit("trial.py", "= 1", "= 0"))
    assert claimcube.bisect("t/c", good) == culprit
    assert (project.root / "features/n").read_text() == "1\n"


def test_old_commits_are_said_to_read_a_file_that_no_cell_wrote(project):
    project.write(".gitignore", "features")
    project.write("features/n", "1")
    project.write("trial.py", FEATURES)
    project.claims(RUN, CLAIM)
    good, _ = culprit_among_five(project, lambda: project.edit("trial.py", "float(", "-float("))
    assert "old commits read today's features/n" in project("bisect", "t/c", "--good", good).text


@pytest.mark.parametrize("name", ["t/better", "t/ahead"])
def test_a_claim_is_followed_through_a_rename(project, name):
    project("record")
    good = project.commit()
    project.edit("claims/t.toml", "claim.better", "claim.ahead")
    project.commit()
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    culprit = project.commit()
    ran = project("bisect", name, "--good", good)
    assert culprit[:7] in ran.out and "renamed to t/ahead" in ran.text
