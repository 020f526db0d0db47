"""The interval that suits the data, the keys that choose another, and what is said of it."""

import numpy as np
import pytest
import xarray as xr
from judging import judged, judged_on, made
from projects import CLAIM, EXPERIMENT, LEAD
from pytest import approx

import claimcube
from claimcube import UsageError
from claimcube.records.comparison import compare
from claimcube.verdicts.judge import judge

ON_FILE = '[experiment.e]\nfile = "../r.csv"\nreplicate = "seed"\ndims = {}\n'


def on_table(project, table, dims, *keys, value=LEAD):
    project.write("r.csv", "\n".join(table))
    project.claims(ON_FILE.format(dims), f"[claim.c]\nvalue = {value}", *keys)


def test_a_lopsided_interval_keeps_to_its_column(project):
    on_table(project, ["seed,ok", "0,1", "1,1", "2,0"], ["seed"], "above = 0.5", value="'ok'")
    titles, _, _, row, note, *_ = project("check").out.splitlines()
    assert row[titles.index("measured") :] == "0.667          > 0.5"
    assert note.startswith("    [0.094, 0.992]: 95% exact binomial")


def test_five_successes_do_not_prove_a_rate_of_99_in_100(project):
    on_table(
        project, ["seed,ok", *(f"{i},1" for i in range(5))], ["seed"], "above = 0.99", value="'ok'"
    )
    claim = project.check().claim
    assert (claim["verdict"], claim["method"]) == ("inconclusive", "binomial")
    assert (claim["low"], claim["high"], claim["p_value"]) == approx((0.478176, 1, 1))
    assert "1 [0.478, 1]" in project("check").text
    told = project("explain", "t/c").text
    assert "95% exact binomial interval" in told
    assert "about 370 seeds would decide it" in told
    assert [judged([1] * n, above=0.99).verdict for n in (360, 370)] == ["inconclusive", "holds"]


def test_explain_says_why_it_cannot_be_decided_and_check_what_moved(project):
    on_table(project, ["seed,x", "0,1", "1,3", "2,5"], ["seed"], "above = -9", value="'x'")
    project("record")
    project.write("r.csv", "seed,x\n0,2\n1,3\n2,4")
    assert "recorded 3.000±4.968, now 3.000±2.484" in project("check").text
    project.edit("claims/t.toml", "above = -9", 'above = -9\ninterval = "wilcoxon"')
    assert "3 seeds are too few for this interval" in project("explain", "t/c").text


def test_neither_of_two_methods_is_faster_than_the_other():
    times = {"a": [2, 1] * 20, "b": [1, 2] * 20}
    for value in ("a / b", "b / a"):
        ratio = judged_on(value, times, above=1)
        assert (ratio.verdict, ratio.point.estimate) == ("inconclusive", approx(1))
        assert judged_on(value, times, above=1, interval="t").point.estimate == 1.25
        for interval in ("wilcoxon", "bootstrap"):
            assert judged_on(value, times, above=1, interval=interval).verdict != "holds"


@pytest.mark.parametrize(
    ("value", "method"),
    [
        ("x > 2", "binomial"),
        ("100 * (1 - one)", "binomial"),
        ("one * (x > 0)", "binomial"),
        ("(x > 0) - (x > 0.5)", "paired-binomial"),
        ("100 * (one - one * one)", "paired-binomial"),
        ('wide.min("item")', "binomial"),
        ('wide.diff("item")', "paired-binomial"),
        ('wide.mean("item")', "binomial"),
        ('mixed.sel(item="rate")', "binomial"),
        ('mixed.sel(item="loss")', "t"),
        ("one * x", "t"),
        ("(x - 2) / x", "t"),
        ("x / (x - 2.5)", "t"),
        ("x / 2", "t"),
        ("2 / x", "t"),
        ("(x + x * x) / x", "log-t"),
    ],
)
def test_the_default_follows_the_kind_of_number_and_has_a_width(value, method):
    given = {"x": [1, 2, 3, 4], "one": [1] * 4, "wide": (("seed", "item"), np.ones((4, 2)))}
    given["mixed"] = ("item", "seed"), [[1.0] * 4, [0.3, 0.5, 0.2, 0.1]]
    coords = {"item": ["rate", "loss"] if "mixed" in value else [1, 2]}
    judgement = judged_on(value, given, coords, above=0)
    assert judgement.method == method
    assert judgement.point.low < judgement.point.high


def test_a_function_that_ignores_its_seed_is_said_to(project):
    project.write("trial.py", "def measure(arm, seed): return {'score': len(arm) + (arm == 'new')}")
    claim = project.check().claim
    assert (claim["basis"], claim["method"], claim["p_value"]) == ("5 seeds, all equal", None, None)


def test_replicates_that_differ_only_by_rounding_are_all_equal():
    given = {"a": [0.8, 70.1, 1.1, 0.3, 2.2], "b": [0.7, 70.0, 1.0, 0.2, 2.1]}
    judgement = judged_on("a - b", given, at_most=0.1)
    assert (judgement.verdict, judgement.basis) == ("holds", "5 seeds, all equal")


def test_rounding_and_awkward_results_from_cells(project):
    project.write(
        "trial.py",
        """
        import numpy as np, xarray as xr
        def measure():
            return {
                "a": 0.8, "b": 0.7, "c": 70.1, "d": 69.9, "val/acc": np.float32(9) / 10,
                "loss": xr.DataArray([5, 4, 3, 2, 1], dims="step"),
                "x": xr.DataArray([[0.1, 0.2], [0.3, 0.0]], dims=["arm", "task"]),
            }
        """,
    )
    ties = {"a - b": 0.1, "c - d": 0.2, '"val/acc"': 0.9, 'x.mean("task").rank("arm")': 1.5}
    ties |= {'loss.sel(step=slice(0, 2)).min("step")': 4, 'x.mean("task").diff("arm")': 0}
    verdicts = {"at_most": "holds", "at_least": "holds", "above": "fails", "below": "fails"}
    claims = [
        f"[claim.{key}{i}]\nvalue = '{value}'\n{key} = {tie}"
        for i, (value, tie) in enumerate(ties.items())
        for key in verdicts
    ]
    project.claims('[experiment.e]\nrun = "trial:measure"', *claims)
    results = claimcube.replicate()
    assert results.exit_code == 0
    assert [result.verdict for result in results] == [*verdicts.values()] * len(ties)
    assert claimcube.load("results/t/e.nc")["val/acc"] == approx(0.9)


@pytest.mark.parametrize(
    ("numbers", "keys"),
    [
        ([1, -1, 2, 0.5], {}),
        ([1, 1, 1, 1], {}),
        ([3, 4, 5, 4], {}),
        ([1, 2, -1, 3], {"every": True}),
    ],
)
def test_published_replicates_that_equal_ours_get_our_verdict(numbers, keys):
    rows = [{"seed": seed, "x": x} for seed, x in enumerate(numbers)]
    cube = xr.Dataset({"x": ("seed", np.array(numbers, float))}, {"seed": range(4)})
    both = judge(claim := made(rows=rows, above=0.5, **keys), "finding", cube)
    assert both.on_published == both.judgement.verdict
    more = cube.reindex(seed=range(9), fill_value=0.7)
    assert judge(claim, "finding", more).on_published == both.on_published


def test_samples_of_different_sizes_in_a_file(project):
    rows = [f"old,{i},{i % 3}.5" for i in range(4)] + [f"new,{i},{5 + i % 4}" for i in range(2, 9)]
    on_table(project, ["arm,seed,score", *rows], ["arm", "seed"], "above = 0")
    assert "missing" in project.check().claim["reason"]
    project.edit("claims/t.toml", "above = 0", "above = 0\npaired = false")
    claim = project("record", "--json").claim
    assert (claim["verdict"], claim["basis"], claim["method"]) == (
        "holds",
        "7 and 4 seeds",
        "welch",
    )
    assert project.check("--strict").code == 0
    project.edit("r.csv", "old,3,0.5", "old,3,0.6")
    assert project.check("--strict").claim["drifted"]


def test_an_unpaired_replicate_that_lacks_some_numbers_is_an_error(project):
    rows = [f"{arm},{i},{step},{i}" for arm in ("old", "new") for i in range(3) for step in (1, 2)]
    value = LEAD.replace('")', '").mean("step")')
    dims, keys = ["arm", "seed", "step"], "above = 0\npaired = false"
    on_table(project, ["arm,seed,step,score", *rows[:-1]], dims, keys, value=value)
    assert "is missing or NaN at arm=new, seed=2, step=2" in project.check().claim["reason"]
    with pytest.raises(UsageError, match="b is missing or NaN at seed=1"):
        judged_on("a - b", {"a": [1, 2, 3], "b": [1, np.nan, 3]}, above=0, paired=False)


def test_each_point_of_two_samples_has_its_own_sizes():
    numbers = np.random.default_rng(0).normal(size=(3, 6))
    numbers[0, 4:] = numbers[2, 3:] = np.nan
    frame = xr.Dataset({"a": (("arm", "seed"), numbers), "b": ("seed", np.arange(6.0))})
    together = claimcube.judge(frame, "a - b", above=-9, replicate="seed", paired=False)
    for arm, point in enumerate(together.judgement.points):
        alone = claimcube.judge(
            frame.isel(arm=arm), "a - b", above=-9, replicate="seed", paired=False
        )
        assert (point.low, point.split) == (approx(alone.low), (4, 6, 3)[arm])


def test_the_gate_holds_each_of_two_samples_to_its_own_record():
    a, b = np.random.default_rng(0).normal([[9], [0]], 1, (2, 8))
    before, shuffled, shifted = (
        judged_on("a - b", {"a": a, "b": other}, above=0, paired=False)
        for other in (b, b[::-1], b + 0.01)
    )
    before.rests_on = shuffled.rests_on = shifted.rests_on = judged([1], above=0).rests_on
    assert (compare(before, shuffled).drifted, compare(before, shifted).drifted) == (False, True)


def test_a_cluster_is_a_column_or_a_coordinate(project):
    topics, scores = list("aaabbbccc"), [1.0, 1.1, 1.2, 3.0, 3.1, 3.2, 0.1, 0.2, 0.3]
    rows = [f"{i},{topics[i]},{scores[i]}" for i in range(9)]
    keys = 'above = 0\ncluster = "topic"'
    on_table(project, ["seed,topic,score", *rows], ["seed"], keys, value="'score'")
    from_file = project.check().claim
    assert (from_file["verdict"], from_file["basis"]) == ("inconclusive", "9 seeds in 3 topics")
    project.edit("r.csv", "4,b", "4,")
    assert "seed=4 has no topic" in project.check().claim["reason"]
    coords = {"seed": list(range(9)), "topic": ("seed", topics)}
    project.write(
        "trial.py",
        "import xarray as xr\n"
        f"def measure(): return {{'score': xr.DataArray({scores}, {coords}, ['seed'])}}",
    )
    experiment = '[experiment.e]\nrun = "trial:measure"\nreplicate = "seed"'
    project.claims(experiment, "[claim.c]\nvalue = 'score'", keys)
    assert project.check().claim == from_file
    project.edit("claims/t.toml", "topic", "topics")
    assert "no column or coordinate 'topics'" in project.check().claim["reason"]


def test_too_few_for_a_method_is_inconclusive_and_says_so():
    five = judged([1, 2, 3, 4, 5], above=0, interval="wilcoxon")
    assert (five.verdict, five.point.low, five.point.high) == ("inconclusive", 1, 5)
    assert five.reason.startswith("5 seeds are too few")
    assert judged([1, 2, 3, 4, 5, 6], above=0, interval="wilcoxon").verdict == "holds"
    one = judged_on("x", {"x": [2, 3, 4], "topic": [7] * 3}, above=0, cluster="topic")
    assert (one.verdict, one.point.p_value) == ("inconclusive", None)


@pytest.mark.parametrize("bound", [{"above": 0}, {"below": 0}, {"about": 0.3, "within": 0.5}])
def test_the_replicates_that_are_said_to_decide_a_claim_do(bound):
    def alike(count):
        numbers = np.arange(count) - (count - 1) / 2
        return judged(0.25 + numbers / numbers.std(ddof=1), **bound)

    needed = alike(5).needed
    assert alike(needed).verdict != "inconclusive" == alike(int(0.9 * needed)).verdict


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('every = true\ninterval = "t"', "does not go with `every`"),
        ("every = true\nmax_replicates = 9", "does not go with `every`"),
        ("replicate = false\nconfidence = 0.9", "needs a `replicate`"),
        ("confidence = 95", "a share such as 0.95"),
        ("confidence = nan", "a share such as 0.95"),
        ('interval = "bootsrap"', "did you mean 'bootstrap'"),
        ('correct = "bonferroni"', "holm"),
        ("paired = false\nvalue = 'score'", "A - B or A / B"),
        ("paired = false\nvalue = 'score - 1'", "A - B or A / B"),
        ('paired = false\ncluster = "topic"', "does not go with paired = false"),
        ('interval = "wilcoxon"\ncluster = "topic"', "does not go with interval"),
        ('cluster = "arm"', "is a dimension"),
        ("""value = 'score.median("seed")'""", 'interval = "bootstrap"'),
        ("""interval = "bootstrap"\nvalue = 'score.max("seed")'""", "reduces over 'seed'"),
        ("max_replicates = 5", "adds none"),
        ("max_replicates = true", "a number of seeds"),
        ("max_replicates = 1_000_000", "at most"),
        ('max_replicates = 9\nreplicate = "arm"\nvalue = "score"', "whole numbers"),
        ("max_replicates = 9\nvalue = 'score.sel(seed=[0, 1])'", "must read all"),
    ],
)
def test_keys_that_make_no_sense_are_refused_before_a_cell_runs(project, keys, message):
    project.write("trial.py", "open('ran', 'w')")
    value = "" if "value" in keys else f"value = {LEAD}"
    project.claims(EXPERIMENT, CLAIM, "[claim.c]\nabove = 0", value, keys)
    ran = project("check")
    assert (ran.code, (project.root / "ran").exists()) == (2, False)
    assert "claim.c" in ran.text
    assert message in ran.text


def test_a_new_key_is_an_edit_and_no_key_is_none():
    numbers = [1, 2, 3, 4, 5, 6]
    keys = [{}, {"interval": "wilcoxon"}, {"confidence": 0.9}, {"correct": "holm"}]
    digests = [judged(numbers, above=0, **own).digest for own in keys]
    assert len(set(digests)) == 4
    assert judged(numbers, above=0, confidence=0.95, paired=True).digest == digests[0]
