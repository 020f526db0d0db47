"""diff and bisect, on real repositories."""

import pytest
from projects import CLAIM, EXPERIMENT


def test_diff_shows_what_differs_between_records(project):
    project.claims(EXPERIMENT, CLAIM, "[claim.still]\nvalue = 'score.sel(arm=\"old\")'\nbelow = 99")
    project("record")
    project.commit()
    assert project("diff", "HEAD", "--exit-code").code == 0
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    project("record")
    assert (project("diff", "HEAD").code, project("diff", "HEAD", "--exit-code").code) == (0, 1)
    project.commit()
    (claim,) = project("diff", "HEAD~1", "HEAD", "--json").json["claims"]
    assert (claim["id"], claim["recorded_verdict"], claim["verdict"]) == (
        "t/better",
        "holds",
        "fails",
    )
    assert "recorded 1.008, now -0.992" in project("diff", "HEAD~1", "--markdown").out
    assert project("diff", "HEAD~1", "t/still", "--exit-code").code == 0
    assert "git fetch" in project("diff", "nowhere").text


def test_bisect_finds_one_commit_in_thirty_with_each_commits_own_code(project, monkeypatch):
    # As an editable install of a src layout does, the path leads to today's code.
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    project.write(".gitignore", "*.txt\n__pycache__")
    project.write("claims/big/.gitkeep", "")
    project.write("claims/big/data.txt", "not in git")
    project.write("src/lab/__init__.py", "")
    project.write("src/lab/model.py", "GAIN = 1.0")
    project.edit(
        "trial.py",
        "def measure(arm, seed, gain=1.0)",
        "from lab.model import GAIN\ndef measure(arm, seed, big, gain=GAIN)",
    )
    project.edit("trial.py", "    return", "    (big / 'data.txt').stat()\n    return")
    project.claims("[input.big]\npath = 'big'", EXPERIMENT, "inputs = ['big']", CLAIM)
    assert project.process("record").code == 0
    commits = [project.commit()]
    for step in range(1, 30):
        code = "GAIN = (" if step in (14, 15) else f"GAIN = {1.0 if step < 19 else -1.0}"
        project.write("src/lab/model.py", f"{code}  # {step}")
        commits.append(project.commit())
    project.write("src/lab/model.py", "GAIN = 5.0  # not committed")
    state = [("status", "--porcelain"), ("rev-parse", "HEAD"), ("worktree", "list"), ("show-ref",)]
    before = [project.git(*asked) for asked in state]
    ran = project.process("bisect", "t/better", "--good", commits[0])
    assert (ran.code, ran.out) == (0, f"{commits[19]}\n")
    assert "cannot be judged" in ran.err
    assert [project.git(*asked) for asked in state] == before


def test_bisect_runs_cells_in_the_same_working_folder(project, monkeypatch):
    project.write("sub/gain", "")
    project.edit("trial.py", "    return", "    open('gain').close()\n    return")
    monkeypatch.chdir("sub")
    project("record")
    project.commit()
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    culprit = project.commit()
    ran = project("bisect", "t/better", "--good", "HEAD~1", "--cache", project.root.parent / "new")
    assert ran.out == f"{culprit}\n"


@pytest.mark.parametrize(
    ("recorded", "told"), [(True, "still agrees"), (False, "no record at HEAD~1")]
)
def test_bisect_says_when_there_is_nothing_to_find(project, recorded, told):
    if recorded:
        project("record")
    project.commit()
    project.commit()
    ran = project("bisect", "t/better", "--good", "HEAD~1")
    assert ran.code == 2 and told in ran.text
