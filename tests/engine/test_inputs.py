"""Declared inputs, stand-ins and a user's own."""

import os

import pytest
from scoring import experiments, scores

DATA = """
from pathlib import Path
def real():
    print("looking")
    if not Path("real.txt").exists():
        raise OSError("the real data cannot be fetched: set REAL")
    return Path("real.txt")
def spare(): return Path("spare.txt")
def tidy(path):
    if not path.read_text().strip().isdigit():
        raise ValueError("it holds no number")
    return path
"""
CLAIMS = """
[input.data]
from = "data:real"
stand_in = "data:spare"
prepare = "data:tidy"
[experiment.e]
run = "trial:measure"
inputs = ["data"]
[claim.finding]
value = "x"
above = 0
[claim.figure]
kind = "figure"
headline = true
value = "x"
about = 7
within = 0
"""


@pytest.fixture
def recorded(project):
    project.write("data.py", DATA)
    project.write("trial.py", "def measure(data): return {'x': int(data.read_text())}")
    project.write("spare.txt", "3")
    project.write("real.txt", "7")
    project.claims(CLAIMS)
    assert project("record").code == 0
    return project


def test_replicate_goes_on_with_the_stand_in_and_says_so(recorded):
    (recorded.root / "real.txt").unlink()
    ran = recorded("replicate")
    assert ran.code == 0
    for told in (
        "set REAL",
        "data = spare (a stand-in)",
        "Figures skipped: 1",
        "as recorded on real",
    ):
        assert told in ran.text
    document = recorded("replicate", "--json").json
    assert [(c["estimate"], c["recorded"]) for c in document["claims"]] == [(3, None), (None, None)]
    assert document["inputs"][0]["origin"] == "stand-in"


@pytest.mark.parametrize("command", ["check", "record"])
def test_the_gate_never_falls_back(recorded, command):
    (recorded.root / "real.txt").unlink()
    ran = recorded(command)
    assert ran.code == 2 and "set REAL" in ran.text and "spare" not in ran.text


def test_a_users_input_is_named_and_neither_compared_nor_recorded(recorded):
    recorded.write("mine.txt", "5")
    ran = recorded.check("--input", "data=mine.txt", "--kind", "finding")
    assert (ran.code, ran.claim["estimate"], ran.claim["recorded"]) == (0, 5, None)
    assert "mine.txt" in recorded("check", "--input", "data=mine.txt", "--markdown").out
    assert recorded("record", "--input", "data=mine.txt").code == 2


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("data=trial.py", "claims/t.toml: input.data: it holds no number"),
        ("data=absent.txt", "does not exist"),
        ("dta=spare.txt", "did you mean 'data'"),
        ("spare.txt", "NAME=VALUE"),
    ],
)
def test_a_bad_input_gets_one_message(recorded, given, told):
    ran = recorded("replicate", "--input", given)
    assert ran.code == 2 and told in ran.text and "Traceback" not in ran.text


def test_equal_files_in_two_places_are_two_inputs(project):
    body = "score = lambda d: read(d.parent / d.read_text())"
    for score in (0.9, 0.1):
        project.write(f"{score}/index", "data")
        project.write(f"{score}/data", str(score))
        experiments(project, {"e": body}, f"inputs = ['d']\n[input.d]\npath = '../{score}/index'")
        assert scores() == {"e": score}


def test_times_and_empty_subfolders_in_an_input_count(project):
    bodies = {
        "newest": "score = lambda d: read(max(d.glob('*.txt'), key=os.path.getmtime))",
        "classes": "score = lambda d: len(os.listdir(d))",
    }
    experiments(project, bodies, "inputs = ['d']")
    project.claims("[input.d]\npath = '../d'", (project.root / "claims/t.toml").read_text())
    for time, score in enumerate((0.1, 0.9)):
        os.utime(project.write(f"d/{score}.txt", str(score)), (0, time))
    assert scores() == {"newest": 0.9, "classes": 2}
    os.utime("d/0.1.txt")
    assert scores() == {"newest": 0.1, "classes": 2}
    (project.root / "d/empty").mkdir()
    assert scores()["classes"] == 3


def test_an_inputs_function_leaves_no_variable_or_working_folder_to_the_cells(project):
    fetch = "import os\ndef get(): os.environ['N'] = '1'; os.chdir('claims'); return 't.toml'"
    project.write("fetch.py", fetch)
    body = "score = lambda d: ('N' in os.environ) + os.path.exists(d.name)"
    experiments(project, {"e": body}, "inputs = ['d']\n[input.d]\nfrom = 'fetch:get'")
    assert scores() == {"e": 0}
