"""Paths that stand for many result files."""

import json

import pytest
from result_files import WRITERS

import claimcube
from claimcube import UsageError


def write_runs(project, seeds=(0, 2, 10)):
    for arm, gain in (("old", 0), ("new_v2", 1)):
        for seed in seeds:
            metrics = {"seed": "ignored", "test": {"acc": seed + gain}, "loss": float("nan")}
            project.write(f"runs/{arm}_{seed}/day-{seed}/m.json", json.dumps(metrics))


FOLDER = "../runs/{arm}_{seed}/*/m.json"
GAIN = '"test.acc".sel(arm="new_v2") - "test.acc".sel(arm="old")'


def test_placeholders_are_dimensions_and_every_change_to_the_folder_is_seen(project, on):
    write_runs(project)
    project.write("runs/old_0/.ipynb_checkpoints/m.json", "{}")
    result = on(None, GAIN, 'replicate = "seed"', FOLDER)
    assert (result.judgement.replicates, result.estimate) == ([0, 2, 10], 1)
    project.edit("runs/new_v2_2/day-2/m.json", "3", "6")
    assert claimcube.check()[0].estimate == 2
    for arm in ("old", "new_v2"):  # both arms of one more seed crashed
        (project.root / f"runs/{arm}_11").mkdir()
    assert "is missing or NaN at arm=new_v2, seed=11" in claimcube.check()[0].reason
    write_runs(project, [11])
    assert claimcube.check()[0].estimate == 1.75
    project.write("runs/old_0/again/m.json", '{"test": {"acc": 9}}')
    assert "day-0/m.json repeats arm=old, seed=0" in claimcube.check()[0].reason


def test_a_pattern_that_matches_nothing_is_named_and_a_real_name_is_no_pattern(on):
    assert on("k,x\na,1\n", "x", 'dims = ["k"]', "{a} [1]*.csv").estimate == 1
    with pytest.raises(UsageError, match=r"runs/\{arm\}.json: matches no file"):
        on(None, "x", "", "runs/{arm}.json")


def test_brackets_and_question_marks_in_a_pattern_are_plain_text(project, on):
    for name in ("[a]?1[b].json", "[a]x2[b].json", "ax3b.json"):
        project.write(f"claims/{name}", '{"x": 1}')
    assert [p.at for p in on(None, "x", "", "[a]?{k}[*].json").judgement.points] == [{"k": 1}]


def test_tables_at_any_depth_join_whatever_the_order_of_their_columns(project, on):
    project.write("claims/logs/a.csv", "seed,x\n0,1\n1,2\n")
    project.write("claims/logs/later/on/b.csv", "X;Seed\n4;2\n")
    assert on(None, 'x.sum("seed")', 'dims = ["seed"]', "logs/**/*.csv").estimate == 7


def test_a_cube_is_never_saved_over_a_file_of_its_pattern(project, on):
    WRITERS["r.nc4"](path := project.root / "claims/day1.nc")
    before = path.read_bytes()
    assert on(None, "acc", "", "day{day}.nc").verdict == "holds"
    assert project("run", "t/e", "-o", path).code == 2 and path.read_bytes() == before


def test_bisect_sees_runs_that_git_ignores(project, on):
    write_runs(project)
    project.write(".gitignore", "runs/\n")
    on(None, GAIN, 'replicate = "seed"', FOLDER)
    claimcube.record()
    good = project.commit()
    project.commit()
    project.edit("claims/t.toml", "above = 0", "above = 5")
    culprit = project.commit()
    project.commit()
    assert project("bisect", "t/c", "--good", good).out == f"{culprit}\n"
