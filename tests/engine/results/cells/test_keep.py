"""`keep` accepts results for other code than gave them, and every output says so."""

import json

from projects import TRIAL

import claimcube

STAGES = """
from pathlib import Path
STEP = 1
def train():
    Path("weights.txt").write_text("3")
    return {"x": STEP}
"""
EVALUATE = """
def evaluate(n):
    return {"x": n * int(open("weights.txt").read())}
"""


def reruns():
    return [group.why for group in claimcube.check(no_run=True).would_run]


def test_kept_results_pass_and_say_why_until_they_are_run_afresh(project):
    project("record")
    project.commit()
    project.write("scale.txt", "1")
    project.write("helpers.py", "import deeper\nSCALE = float(open('scale.txt').read())")
    project.write("deeper.py", "")
    project.write("unrelated.py", "")
    project.git("add", "helpers.py")
    project.write("trial.py", "import helpers\n" + TRIAL)

    waiting = project("check", "--no-run")
    assert waiting.code == 2 and "10 cells would run, in under a second" in waiting.text
    assert "10 of t/trial: " in waiting.text and "trial.py" in waiting.text

    kept = project("keep", "--because", "only <moved> code")
    assert kept.code == 0 and "Kept 10 cells, although" in kept.text
    checked = project.check("--strict", "--no-run")
    assert (checked.code, checked.claim["kept"]) == (0, ["only <moved> code"])
    assert "10 kept without rerunning: only <moved> code" in project("explain", "t/better").text
    assert "rerunning: only &lt;moved&gt; code" in claimcube.report().read_text()
    record = project.root / "claims/t.record.json"
    assert json.loads(record.read_text())["format"] == 2
    assert json.loads(record.read_text())["claims"]["better"]["kept"] == ["only <moved> code"]

    # The edited code never ran, so what it names counts although no cell was seen to use it.
    project.write("unrelated.py", "x = 1")
    assert reruns() == []
    for name in ("helpers.py", "deeper.py", "scale.txt"):
        before = (project.root / name).read_text()
        project.write(name, "2")
        assert reruns() == [f"{name} changed"]
        project.write(name, before)

    fresh = project("record", "--fresh", "--json")
    assert (fresh.cells_run, fresh.claim["kept"]) == (10, [])
    assert "kept" not in record.read_text()
    assert claimcube.cache_info().projects[0].results == 20  # the kept ones cannot come back


def test_only_this_projects_results_of_these_arguments_are_kept(project, tmp_path, monkeypatch):
    project("check")
    project.edit("claims/t.toml", "3, 4]", "3, 4, 5]")
    project.edit("trial.py", "gain=1.0", "gain=1")
    kept = claimcube.keep(because="a type")
    assert (kept.cells, kept.results.exit_code) == (10, 2)
    (lacking,) = kept.results.would_run
    assert lacking.cells == [{"arm": "old", "seed": 5}, {"arm": "new", "seed": 5}]

    project.edit("trial.py", "gain=1", "gain=-1")
    monkeypatch.chdir(project.root.rename(tmp_path / "a namesake"))
    assert claimcube.keep(because="it is another project").cells == 0


def test_the_files_that_kept_cells_wrote_can_still_be_read(project):
    project.write("stages.py", STAGES)
    project.write("later.py", EVALUATE)
    project.claims(
        "[experiment]\ntrain.run = 'stages:train'\ntest = { run = 'later:evaluate', grid.n = [1] }",
        "[claim.train]\nexperiment = 'train'\nvalue = 'x'\nabove = 0",
        "[claim.test]\nexperiment = 'test'\nvalue = 'x'\nabove = 0",
    )
    claimcube.check("t/train")
    project.edit("stages.py", "STEP = 1", "STEP = 1.0")
    assert claimcube.keep("t/train", because="a type").cells == 1
    assert claimcube.check("t/test")[0].estimate == 3


def test_a_later_stage_says_that_the_training_behind_it_was_kept(project):
    project.write(
        "stages.py",
        "def train(n, folder): (folder / 'w').write_text(str(n))\n"
        "def evaluate(model): return {'x': int((model / 'w').read_text())}",
    )
    project.claims(
        "[experiment.train]\nrun = 'stages:train'\noutputs = 'folder'\ngrid.n = [1, 2]",
        "[experiment.test]\nrun = 'stages:evaluate'\nneeds.model = 'train'",
        "[claim.one]\nexperiment = 'test'\nvalue = 'x.sel(n=1)'\nabove = 0",
        "[claim.two]\nexperiment = 'test'\nvalue = 'x.sel(n=2)'\nabove = 0",
    )
    claimcube.record()
    project.edit("stages.py", "str(n)", "repr(n)")
    assert claimcube.keep("t/one", because="the same digits").cells == 1
    one, two = project.check().json["claims"]
    assert (one["kept"], two["kept"]) == (["the same digits"], [])
    assert "the same digits" in (project.root / "claims/t.record.json").read_text()


def test_mistakes_are_named(project):
    assert "needs a reason" in project("keep", "--because", " ").text
    assert "one of --no-run and --fresh" in project("check", "--no-run", "--fresh").text
    assert "from 0 up" in project("cache", "prune", "--days", "-1").text
