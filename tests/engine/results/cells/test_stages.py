"""`outputs`, `needs` and `only`."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import claimcube

TRAIN = """
import os
def fit(method, seed, folder, beta=0.0, rate=1.0):
    print("train", method, seed, file=open(os.environ["CLAIMCUBE_RAN"], "a"))
    assert not list(folder.iterdir())
    (folder / "weight").write_text(str(rate * (seed + beta + (method == "ours"))))
    return {"loss": 1.0}
"""
EVALUATE = """
import os
def score(noise, model, rate=0):
    print("score", file=open(os.environ["CLAIMCUBE_RAN"], "a"))
    return {"score": float((model / "weight").read_text()) - noise + rate}
"""
STAGES = """
[experiment.train]
run = "train:fit"
outputs = "folder"
ignore = ["../ran"]
replicate = "seed"
params.rate = 1.0
alternatives.rate = [-1.0]
grid.method = ["base", "ours", "unread"]
grid.beta = [0.25, 0.5]
only.beta = { method = "ours" }
grid.seed = [0, 1]

[experiment.test]
run = "evaluate:score"
needs.model = "train"
ignore = ["../ran"]
params.rate = 0
grid.noise = [0.0]

[claim.better]
experiment = "test"
value = '(score.sel(method="ours") - score.sel(method="base")).mean("beta")'
every = true
above = 0
"""


@pytest.fixture
def ran(project, tmp_path, monkeypatch):
    """A study in two stages. Gives how many cells of each have run since it was last asked."""
    project.write("train.py", TRAIN)
    project.write("evaluate.py", EVALUATE)
    project.claims(STAGES)
    monkeypatch.setenv("CLAIMCUBE_RAN", str(log := tmp_path / "ran"))

    def counts():
        text = log.read_text() if log.exists() else ""
        log.unlink(missing_ok=True)
        return text.count("train"), text.count("score")

    return counts


def folders():
    return [p for p in Path(os.environ["CLAIMCUBE_CACHE"], "outputs").iterdir() if p.is_dir()]


def test_each_edit_reruns_just_the_stages_that_it_reaches(project, ran):
    def check():
        return project.check().claim["estimate"], *ran()

    assert check() == (1.375, 6, 6)
    project.edit("train.py", "seed + beta +", "seed + beta -")
    why = claimcube.explain("t/better").reruns
    assert all("it needs t/train, which would run" in reason for reason in why)
    assert check() == (-0.625, 6, 4)  # the baseline wrote the same bytes
    project.write("train.py", TRAIN)
    assert check() == (1.375, 0, 0)
    project.edit("evaluate.py", "- noise", "* 2")
    assert check() == (2.75, 0, 6)

    (altered,) = [f for f in folders() if (f / "weight").read_text() == "0.0"]
    (altered / "weight").chmod(0o644)
    (altered / "weight").write_text("9.0")
    shutil.rmtree(next(f for f in folders() if (f / "weight").read_text() == "1.25"))
    assert check() == (2.75, 0, 0)
    project.edit("evaluate.py", "* 2", "* 4")
    assert check() == (5.5, 2, 6)


def test_settings_presets_and_added_seeds_reach_the_training(project, ran):
    project.edit("claims/t.toml", "[0.25, 0.5]", "[0.5]")
    (sweep,) = claimcube.robustness()
    assert [result.judgement.point.estimate for result in sweep.results] == [1.5, -1.5]
    assert list(sweep.summary.by_choice) == ["train.rate"] and ran() == (8, 8)
    project.write(
        "claims/t.toml",
        STAGES.replace("[0.25, 0.5]", "[0.5]").replace("every = true", "")
        + "[preset.other]\nexperiment.train.params.rate = -1.0\n"
        + "[preset.more]\nclaim.better.max_replicates = 6\n",
    )
    assert project.check("--preset", "other").claim["estimate"] == -1.5 and ran() == (0, 0)
    assert project.check("--set", "rate=-1.0").claim["estimate"] == -1.5 and ran() == (0, 4)
    assert project.check("--preset", "more").claim["verdict"] == "holds" and ran() == (8, 8)


def test_a_record_notices_the_settings_of_an_earlier_stage(project, ran):
    project.edit("train.py", "rate * ", "")
    project.edit("claims/t.toml", "[0, 1]", "[0]")
    assert project("record").code == 0
    project.edit("claims/t.toml", "rate = 1.0", "rate = 2.0")
    assert "were edited" in project("check", "--strict").text


def test_bisect_finds_the_commit_that_broke_the_training(project, ran, monkeypatch):
    monkeypatch.setenv("CLAIMCUBE_RAN", os.devnull)
    project.edit("claims/t.toml", "[0.25, 0.5]", "[0.5]")
    project("record")
    good = project.commit()
    project.edit("train.py", "seed + beta +", "seed + beta -")
    bad = project.commit()
    assert claimcube.bisect("t/better", good) == bad


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('outputs = "folder"', 'outputs = "folder"\nneeds.x = "test"', "needs itself"),
        ('model = "train"', 'model = "trian"', "no experiment 'trian'"),
        ("grid.noise", "grid.seed = [7]\ngrid.noise", "train has no cell with seed = 7"),
        ("grid.noise", "params.seed = 0\ngrid.noise", "choose its labels in grid"),
        ('outputs = "folder"', "", "has no folder to give"),
        ('outputs = "folder"', 'outputs = "seed"', "also a name"),
        ('outputs = "folder"', 'outputs = "runs/x"', "goes to an argument"),
        ('outputs = "folder"', 'outputs = "folder"\nisolate = false', "drop isolate"),
        ("needs.model", "needs.noise", "has a name that is in grid"),
        ('{ method = "ours" }', '{ method = "our" }', "no label 'our'"),
        ('{ method = "ours" }', "{ beta = 0.5 }", "its own label"),
        ('{ method = "ours" }', '"ours"', "must give labels"),
        ("only.beta", "only.seed", "several replicates"),
        ("only.beta", "only.rate", "no dimension 'rate'"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(project, ran, old, new, said):
    project.edit("claims/t.toml", old, new)
    assert said in project.check().json["error"] and ran() == (0, 0)


def test_an_extension_that_needs_another_training_takes_its_dimensions(project, ran):
    other = """
    [experiment.small]
    run = "train:fit"
    outputs = "folder"
    params.method = "ours"
    grid.seed = [7]
    [experiment.again]
    extends = "test"
    needs.model = "small"
    """
    project.claims(STAGES, other)
    assert claimcube.run("t/again").score.values.tolist() == [[8.0]]


def test_three_stages_follow_a_folder_that_comes_out_differently(project):
    stages = """
    import os
    def a(folder): (folder / "w").write_text(str(os.getpid()))
    def b(m, folder): (folder / "w").write_text((m / "w").read_text())
    def c(m, first, k): return dict(same=(m / "w").read_text() == (first / "w").read_text())
    """
    project.write("s.py", stages)
    last = "[experiment.c]\nrun = 's:c'\nneeds = { m = 'b', first = 'a' }\nparams.k = 0"
    project.claims(ONE, "outputs = 'folder'", last)
    assert claimcube.run("t/c").same
    shutil.rmtree(*folders())
    assert claimcube.run("t/c", settings={"k": 1}).same


def test_a_failed_training_fails_what_needs_it(project, ran):
    project.edit("train.py", "assert not list(folder.iterdir())", "assert seed, 'diverged'")
    reason = project.check().claim["reason"]
    assert "needs t/train method=base" in reason and "diverged" in reason and ran() == (6, 3)


ONE = "[experiment.a]\nrun = 's:a'\noutputs = 'folder'\n[experiment.b]\nrun = 's:b'\nneeds.m = 'a'"
WRITES = "import os, subprocess\ndef a(folder): (folder / 'w').write_text('1')\n"


def test_no_stage_can_alter_a_folder_that_it_needs(project):
    attempts = "echo 2 > w", "echo 2 > new", "rm -f w", "mv w v", "chmod +w w", "touch w", "mkdir d"
    run = f"sum(not subprocess.call(each, shell=True, cwd=m) for each in {attempts})"
    project.write("s.py", WRITES + f"def b(m): return dict(worked={run})")
    project.claims(ONE)
    assert claimcube.run("t/b").worked == 0


def test_an_alteration_that_cannot_be_stopped_is_an_error_and_is_undone(project, monkeypatch):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", "python")
    project.write("s.py", WRITES + "def b(m): return dict(x=(m / 'new').write_text('2'))")
    project.claims(ONE)
    assert "was altered as it ran" in project("run", "t/b").text
    project.edit("s.py", "(m / 'new').write_text('2')", "len(os.listdir(m))")
    assert claimcube.run("t/b").x == 1


@pytest.mark.parametrize("link", ["symlink", "link"])
def test_a_linked_file_still_counts_and_stays_the_users(project, link):
    read = "def b(m): return dict(x=int((m / 'w').read_text()))"
    made = f"import os\ndef a(folder): os.{link}(os.path.abspath('data'), folder / 'w')\n"
    project.write("s.py", made + read)
    project.claims(ONE)
    for number in (1, 2):
        data = project.write("data", str(number))
        assert claimcube.run("t/b").x == number and data.stat().st_mode & 0o200


def test_a_memo_of_a_later_stage_rests_on_the_training(project):
    memo = """
def b(m):
    if not os.path.exists('memo'):
        open('memo', 'w').write((m / 'w').read_text())
    return dict(x=int(open('memo').read()))"""
    project.write("train.py", WRITES)
    project.write("s.py", "import os" + memo)
    project.claims(ONE.replace("s:a", "train:a"))
    assert claimcube.run("t/b").x == 1
    project.edit("train.py", "'1'", "'2'")
    assert "it read memo" in project("run", "t/b").text


def test_a_folder_is_hashed_only_once(project, monkeypatch):
    project.write("s.py", WRITES + "def b(m, k): return dict(x=k)")
    project.claims(ONE + "\nparams.k = 1")
    claimcube.run("t/b")
    monkeypatch.setattr("claimcube.results.workers.folders.file_digest", None)
    assert claimcube.run("t/b", settings={"k": 2}).x == 2


RESUMING = """
import os, signal
def a(folder):
    if not (folder / "half").exists():
        (folder / "half").write_text(open("data").read() + "0" * os.path.exists("flag"))
        print("first attempt")
        if os.environ.get("CLAIMCUBE_KILL"):
            os.kill(os.getpid(), signal.SIGKILL)
        return dict(x=int((folder / "half").read_text()), resumed=0)
    return dict(x=int((folder / "half").read_text()), resumed=1)
"""


@pytest.mark.parametrize(
    ("edit", "due"),
    [
        (("README", "new"), (1, 1)),
        (("data", "2"), (2, 0)),
        (("flag", ""), (10, 0)),
        (("s.py", RESUMING.replace('open("data").read()', '"3"')), (3, 0)),
    ],
    ids=["nothing", "data", "presence", "code"],
)
def test_a_killed_cell_resumes_only_from_what_it_would_write(project, monkeypatch, edit, due):
    project.write("s.py", RESUMING)
    project.write("data", "1")
    project.claims(ONE)
    with monkeypatch.context() as killing:
        killing.setenv("CLAIMCUBE_KILL", "1")
        assert "signal 9" in project("run", "t/a").text
    project.write(*edit)
    cube = claimcube.run("t/a")
    assert (cube.x, cube.resumed) == due
    assert claimcube.logs("t/a")[0].text == "first attempt\n" + "[resumed]\n" * due[1]
    if cube.resumed:  # it rests on the file that only its first attempt read
        project.write("data", "5")
        assert claimcube.run("t/a").x == 5


def test_commands_get_folders_and_lose_the_arguments_that_do_not_apply(project):
    project.write("fit.sh", 'folder=$1; shift; echo "{\\"words\\": $#}" > "$folder/words"')
    project.claims(
        """
        [experiment.a]
        command = ["sh", "fit.sh", "{folder}", "{flag}", "--beta", "{beta}", "--b={beta}"]
        outputs = "folder"
        grid.flag = ["--augment", ""]
        grid.beta = [1, 2]
        only.beta = { flag = "--augment" }
        [experiment.b]
        command = ["cat", "{model}/words"]
        needs.model = "a"
        """
    )
    assert claimcube.run("t/b").words.values.tolist() == [[4, 4], [0, 0]]
    project.edit("claims/t.toml", '"--beta"', '"-x"')
    assert 'as in "--beta={beta}"' in project("run", "t/b").text


@pytest.mark.skipif(sys.platform != "linux", reason="it finds a cell's processes in /proc")
def test_a_folder_is_finished_only_once_its_writers_are(project):
    late = "subprocess.Popen('sleep 0.1; echo 7', shell=True, stdout=open(folder / 'w', 'w'))"
    read = "def b(m): return dict(x=int((m / 'w').read_text()))"
    project.write("s.py", f"import subprocess\ndef a(folder): {late}\n{read}")
    project.claims(ONE)
    assert claimcube.run("t/b").x == 7
