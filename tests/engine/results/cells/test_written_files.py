"""Files that cells write: collisions between them, and files that other code left."""

import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from projects import COMMAND
from scoring import on_linux, under_each_observer

import claimcube

ARMS = """
replicate = "seed"
grid.arm = ["old", "new"]
grid.seed = [0]
[claim.gain]
value = 'score.sel(arm="new") - score.sel(arm="old")'
above = 0
every = true
"""
# Each waits until the other has saved too, unless it is alone. A pipe outside is no project file.
SAVES_BEST = """
import json, os, sys, time
def measure(arm, seed):
    json.dump(0.1 * (arm == "new"), open("best.json", "w"))
    open(f"../saved {arm}", "w")
    for _ in range(2000):
        if os.path.lexists("../saved old") and os.path.lexists("../saved new"): break
        time.sleep(0.01)
    return {"score": json.load(open("best.json"))}
if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], 0)))
"""
IN_A_SHELL = """
[ $1 = new ] && echo 0.1 > best.json || echo 0 > best.json
touch "../saved $1"
until [ -e "../saved old" -a -e "../saved new" ]; do sleep 0.01; done
echo "{\\"score\\": $(cat best.json)}"
"""
# The cell whose file is overwritten finishes last, when the file already has an author.
IN_A_SLOW_SHELL = """
[ $1 = new ] || until [ -e "../saved new" ]; do sleep 0.01; done
[ $1 = new ] && echo 0.1 > best.json || echo 0 > best.json
touch "../saved $1"
[ -e "../saved old" ] || { until [ -e "../saved old" ]; do sleep 0.01; done; sleep 0.5; }
echo "{\\"score\\": $(cat best.json)}"
"""
WAYS_TO_RUN = {
    "function": 'run = "trial:measure"',
    "command": f'command = ["{sys.executable}", "trial.py", "{{arm}}"]',
    "shell": 'command = ["sh", "trial.sh", "{arm}"]',
    "slow shell": 'command = ["sh", "slow.sh", "{arm}"]',
}
ONE_CELL = "[experiment.e]\nrun = 'trial:measure'\n"
READS_X = "[claim.c]\nvalue = 'x'\nabove = 0.5"


@under_each_observer
@pytest.mark.parametrize("way", WAYS_TO_RUN)
def test_cells_that_save_and_load_one_file_do_not_swap_numbers(project, monkeypatch, observer, way):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    project.write("trial.py", SAVES_BEST)
    project.write("trial.sh", IN_A_SHELL)
    project.write("slow.sh", IN_A_SLOW_SHELL)
    project.claims("[experiment.e]", WAYS_TO_RUN[way], 'ignore = ["../saved *"]', ARMS)
    ran = project.check("--jobs", 2)
    assert ran.claim["estimate"] == 0.1
    assert "one cell at a time, since one cell used best.json" in ran.text
    again = project.check("--jobs", 2)
    assert (again.claim["estimate"], again.cells_run) == (0.1, 0)


RESUMES = """
import os
RATE = 0.9
def measure(rate=1):
    if not os.path.exists("checkpoints/last"):
        os.makedirs("checkpoints", exist_ok=True)
        print(RATE * rate, file=open("checkpoints/last", "w"))
    return {"x": float(open("checkpoints/last").read())}
"""


@under_each_observer
@pytest.mark.parametrize(
    ("file", "old", "change"),
    [
        ("trial.py", "0.9", "trial.py changed"),
        ("claims/t.toml", "1.0", "the settings of t/e changed"),
    ],
)
def test_a_checkpoint_of_other_code_is_named(project, monkeypatch, observer, file, old, change):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    project.write("trial.py", RESUMES)
    project.claims(ONE_CELL, "params.rate = 1.0", READS_X)
    project("record")
    project.edit(file, old, "0")
    ran = project("check", "--strict", "--fresh")
    assert ran.code == 2
    assert "it read checkpoints/last, which the cell t/e wrote" in ran.text
    assert f"since then {change}. Delete checkpoints," in ran.text
    assert float(Path("checkpoints/last").read_text()) == 0.9
    Path("checkpoints/last").unlink()
    assert project.check().claim["estimate"] == 0


def test_a_file_in_depends_is_data_whoever_wrote_it(project):
    project.write("trial.py", RESUMES)
    project.claims(ONE_CELL, READS_X)
    project("check")
    project.edit("trial.py", "0.9", "0")
    project.claims(ONE_CELL, "depends = ['checkpoints']", READS_X)
    assert project.check().claim["estimate"] == 0.9


@on_linux
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_cell_resumes_from_its_checkpoint_and_other_code_does_not(project, how):
    stalls = RESUMES.replace(
        "    return", "    os.path.exists('../go') or time.sleep(99)\n    return"
    )
    project.write("trial.py", "import time" + stalls)
    project.claims(ONE_CELL, "ignore = ['../go']", READS_X)
    with subprocess.Popen([*COMMAND, "check"], stderr=subprocess.PIPE) as run:
        checkpoint = Path("checkpoints/last")
        while run.poll() is None and not (checkpoint.exists() and checkpoint.read_text()):
            time.sleep(0.01)
        run.send_signal(how)
        run.communicate()  # until its worker has ended too
    project.write("../go", "")
    project.edit("trial.py", "0.9", "0")
    assert "it read checkpoints/last" in project("check").text
    project.edit("trial.py", "RATE = 0", "RATE = 0.9")
    assert project.check().claim["estimate"] == 0.9


STAGES = """
[experiment.train]
run = "train:fit"
[experiment.evaluate]
run = "evaluate:score"
[claim.trained]
experiment = "train"
value = "x"
above = 0
[claim.good]
experiment = "evaluate"
value = "x"
above = 0.5
"""


@pytest.fixture
def stages(project):
    project.claims(STAGES)
    project.write("train.py", "def fit():\n    return {'x': open('model', 'w').write('0.9')}")
    project.write("evaluate.py", "score = lambda: {'x': float(open('model').read())}")
    project("check", "t/trained")
    assert project.check("t/good").claim["estimate"] == 0.9
    project.edit("train.py", "0.9", "0.1")
    return project


def test_an_evaluation_waits_for_a_training_that_runs_again(stages):
    assert claimcube.check()[1].estimate == 0.1


def test_after_a_revert_no_verdict_comes_from_the_broken_trainings_files(stages):
    claimcube.check()
    stages.edit("train.py", "0.1", "0.9")
    assert "it read model, which the cell t/train wrote" in claimcube.check()[1].reason
    Path("model").unlink()
    assert claimcube.check()[1].estimate == 0.9


def test_an_evaluation_alone_does_not_pass_while_its_training_is_broken(stages):
    ran = stages("check", "t/good")
    assert ran.code == 2 and "the function fit in train.py changed" in ran.text


def test_a_reader_of_a_folder_sees_another_experiments_new_file(project):
    project.claims(STAGES.replace('fit"', 'fit"\ngrid.i = [1]'))
    project.write("models/README", "")
    project.write("train.py", "fit = lambda i: {'x': open(f'models/{i}.pt', 'w').write(str(i))}")
    total = "sum(int(open(name).read()) for name in glob.glob('models/*.pt'))"
    project.write("evaluate.py", f"import glob\nscore = lambda: {{'x': {total}}}")
    for grid, due in (("[1]", 1), ("[1, 2]", 3)):
        project.edit("claims/t.toml", "[1]", grid)
        project("check", "t/trained")
        assert project.check("t/good").claim["estimate"] == due


@under_each_observer
def test_a_commit_to_a_database_whose_writer_stays_open(project, monkeypatch, observer):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    query = "sqlite3.connect('../data.db').execute('SELECT x FROM t').fetchone()[0]"
    project.write("trial.py", f"import sqlite3\nmeasure = lambda: {{'x': {query}}}")
    project.claims(ONE_CELL, READS_X)
    first = sqlite3.connect("../data.db")
    first.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 0.9 AS x")
    first.close()
    assert [project.check().cells_run, project.check().cells_run] == [1, 0]
    writer = sqlite3.connect("../data.db")
    for score in (0.1, 0.2):
        writer.executescript(f"UPDATE t SET x = {score}")
        assert project.check().claim["estimate"] == score
    writer.close()


LOGGER = """
import os, subprocess
def measure(i):
    os.makedirs("logs", exist_ok=True)
    os.mkdir(folder := f"logs/version_{len(os.listdir('logs'))}")
    subprocess.run(["git", "describe", "--always", "--dirty"], stdout=open(f"{folder}/git", "w"))
    return {"x": 1}
"""


@on_linux
def test_numbered_folders_and_a_look_at_git_rerun_nothing(project):
    project.write("trial.py", LOGGER)
    project.claims(ONE_CELL, "grid.i = [0, 1, 2]", READS_X)
    project.commit()
    assert project("record").code == 0
    project.write("notes.md", "")
    project.commit()
    ran = project.check("--strict")
    assert (ran.code, ran.cells_run) == (0, 0)


@on_linux
def test_what_git_shows_of_a_commit_counts(project):
    shown = "float(subprocess.check_output(['git', 'show', 'HEAD:n']))"
    project.write("trial.py", f"import subprocess\nmeasure = lambda: {{'x': {shown}}}")
    project.claims(ONE_CELL, READS_X)
    for score in (0.9, 0.1):
        project.write("n", str(score))
        project.commit()
        project.write("n", "0")
        assert project.check().claim["estimate"] == score


RACES = """
import os, time
def measure(i):
    os.mkdir("../lock")
    try:
        for _ in range(2000):  # until another has found it taken
            if os.path.exists("../met"): break
            time.sleep(0.01)
    finally:
        os.rmdir("../lock")
    return {"x": 1}
def guarded(i):
    try: return measure(i)
    except FileExistsError: open("../met", "w"); raise
"""


def test_a_cell_that_fails_beside_others_is_tried_alone(project):
    project.write("trial.py", RACES)
    keys = "ignore = ['../lock', '../met']\ngrid.i = [0, 1, 2, 3]"
    project.claims(ONE_CELL.replace("measure", "guarded"), keys, READS_X)
    ran = project.check("--jobs", 2)
    assert ran.code == 0 and "one failed beside others and worked alone" in ran.text
    assert project.check().cells_run == 0


def test_only_one_cell_of_a_broken_experiment_is_tried_again(project):
    body = "print(file=open('../tries', 'a')), time.sleep(0.2), 1 / 0"
    project.write("trial.py", f"import time\nmeasure = lambda i: ({body})")
    project.claims(ONE_CELL, "grid.i = [0, 1, 2, 3]", READS_X)
    ran = project("check", "--jobs", 2)
    assert ran.code == 2 and "(and 3 more): ZeroDivisionError" in ran.text
    assert len(Path("../tries").read_text()) <= 5


def test_ignored_files_and_variables_rerun_nothing(project, monkeypatch):
    project.write(
        "trial.py",
        """
        import os, sqlite3
        def measure(i):
            with sqlite3.connect("runs.db") as runs:
                runs.execute("CREATE TABLE IF NOT EXISTS t (id)")
                runs.execute("INSERT INTO t VALUES (?)", [os.environ["RUN_ID"]])
            return {"x": len(os.listdir()) * 0 + 1}
        """,
    )
    project.claims(ONE_CELL, "grid.i = [0, 1]\nignore = ['runs.db', '$RUN_ID']", READS_X)
    for run, cells in (("a", 2), ("b", 0)):
        monkeypatch.setenv("RUN_ID", run)
        assert project.check().cells_run == cells
    Path("runs.db").unlink()
    assert project.check().cells_run == 0
    project.edit("trial.py", "+ 1", "+ 2")
    assert project.check().claim["estimate"] == 2


@pytest.mark.parametrize("key", ["ignore = ['.']", "ignore = ['$']", "cpus = 0", "cpus = 1.5"])
def test_a_senseless_key_is_refused(project, key):
    project.claims(ONE_CELL, key, READS_X)
    ran = project("check")
    assert ran.code == 2 and key.split()[0] in ran.text
