"""Data on which a plain t-interval, or a plain mean, gives a verdict that it should not."""

import numpy as np
import pytest
import xarray as xr
from judging import judged, judged_on, made, on_record
from pytest import approx
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from claimcube import UsageError
from claimcube.output.inference import interval_words, would_decide
from claimcube.records.comparison import compare
from claimcube.verdicts.judge import judge, judge_published

ANSWERS = "seed", "question"


def ends(judgement):
    return judgement.point.low, judgement.point.high


def greedy(seeds):
    """The first model wins 18 questions of 100 and loses 15, under every seed."""
    a = np.repeat([1.0, 0, 1, 0], [18, 15, 40, 27])
    b = np.repeat([0.0, 1, 1, 0], [18, 15, 40, 27])
    return {"a": (ANSWERS, np.tile(a, (seeds, 1))), "b": (ANSWERS, np.tile(b, (seeds, 1)))}


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize(
    "value",
    [
        '(a - b).mean("question")',
        '100 * (a.mean("question") - b.mean("question"))',
        'a.sum("question") - b.sum("question")',
    ],
)
def test_identical_seeds_count_once_among_the_answers(value, seeds):
    found = judged_on(value, greedy(seeds), above=0)
    assert (found.verdict, found.method) == ("inconclusive", "paired-binomial")
    assert found.point.p_value == approx(mcnemar([[40, 18], [15, 27]], exact=False).pvalue)
    assert found.basis == f"100 questions, alike under {seeds} seeds"
    assert "more runs cannot" in would_decide(found)


def test_so_do_seeds_that_differ_in_one_answer():
    given = greedy(3)
    given["a"][1][0, -1] = 1
    found = judged_on('(a - b).mean("question")', given, above=0)
    assert stats.ttest_1samp([4, 3, 3], 0).pvalue < 0.01
    assert (found.verdict, found.point.p_value) == ("inconclusive", approx(0.7, abs=0.05))


def test_so_do_two_samples_and_scores_that_are_not_0_or_1():
    found = judged_on('a.mean("question") - b.mean("question")', greedy(5), above=0, paired=False)
    assert (found.verdict, found.method) == ("inconclusive", "two-binomials")
    scores = np.random.default_rng(0).normal(size=40)
    found = judged_on('x.mean("question")', {"x": (ANSWERS, np.tile(scores, (5, 1)))}, above=-0.1)
    assert ends(found) == approx(stats.ttest_1samp(scores, 0).confidence_interval())


def test_seeds_that_really_differ_are_the_sample_and_the_questions_are_named():
    right = np.random.default_rng(0).random((5, 100)) < 0.6
    found = judged_on('x.mean("question")', {"x": (ANSWERS, right * 1.0)}, above=0)
    assert ends(found) == approx(stats.ttest_1samp(right.mean(axis=1), 0).confidence_interval())
    assert found.basis == "5 seeds, on these 100 questions"


@pytest.mark.parametrize(("last", "share"), [(1, 0.82), (0, 0.819)])
def test_a_share_is_the_ratio_of_the_means(last, share):
    given = {"right": [91, 90, 92, 91, 89, 93, 91, 90, 92, last], "total": [100] * 10}
    found = judged_on("right / total", given, above=0.6)
    assert (found.point.estimate, found.method) == (approx(share), "fieller")
    long = {"n": (("kind", "seed"), [given["right"], 100.0 - np.array(given["right"])])}
    assert ends(judged_on('n.sel(kind=0) / n.sum("kind")', long, above=0.6)) == approx(ends(found))


def test_other_totals_behind_the_same_shares_are_drift():
    right, total = np.array([5, 6, 7, 8, 9]), np.full(5, 10)
    before, now = (
        on_record("right / total", str(k), {"right": k * right, "total": k * total}, above=0)[0]
        for k in (1, np.array([1, 1, 1, 1, 2]))
    )
    assert compare(before, now).drifted


@pytest.mark.parametrize("keys", [{}, {"paired": False}, {"interval": "wilcoxon"}])
def test_a_zero_in_a_ratio_of_one_variable_is_an_error(keys):
    given = {"x": (("arm", "seed"), [[2.0, 3, 0, 4], [1, 2, 1, 2]])}
    with pytest.raises(UsageError, match=r"0 or negative at seed=2.*fieller"):
        judged_on("x.sel(arm=0) / x.sel(arm=1)", given, above=1, **keys)
    keys = keys | {"interval": "fieller"}
    assert judged_on("x.sel(arm=0) / x.sel(arm=1)", given, above=1, **keys).point.estimate == 1.5


def test_zeros_and_hundreds_are_successes_in_percent():
    successes = np.array([1] * 19 + [0])
    found = judged(100 * successes, above=80)
    assert found.verdict == "inconclusive"
    assert ends(found) == approx(100 * np.array(ends(judged(successes, above=0.8))))
    never = judged_on("a - b", {"a": 100 * successes, "b": 0 * successes}, above=0)
    assert never.method == "paired-binomial"


@pytest.mark.parametrize("bound", [{"above": 0.9}, {"below": 0.9}])
def test_fewer_than_five_equal_numbers_decide_nothing(bound):
    for count in (2, 4):
        found = judged([0.95] * count, **bound)
        assert (found.verdict, found.needed) == ("inconclusive", None)
        assert "`every = true`" in found.reason and "`replicate = false`" in found.reason
    assert judged([0.95] * 5, **bound).verdict != "inconclusive"
    assert judged([0.95] * 2, every=True, **bound).verdict != "inconclusive"


@pytest.mark.parametrize(
    ("value", "edge"),
    [("x", 0.98), ("100 * x", 98), ("percent", 98), ("-error", -0.02), ("percent / total", 0.98)],
)
def test_a_few_scores_near_a_ceiling_understate_the_bad_runs(value, edge):
    x = np.array([1, 1, 0.99, 0.99, 0.99])
    given = {"x": x, "percent": 100 * x, "error": 1 - x, "total": [100] * 5}
    assert judged_on(value, given, above=edge, interval="t").verdict == "holds"
    found = judged_on(value, given, above=edge)
    plain = stats.ttest_1samp(x, 0).confidence_interval()
    low = 1 - 0.006 * np.exp((0.994 - plain.low) / 0.006)
    assert found.point.low - edge == approx((low - 0.98) * (100 if edge == 98 else 1))
    assert judged_on(value, given, above=found.point.low).point.p_value == approx(0.05)


def test_a_point_that_is_always_perfect_is_no_certainty_beside_others():
    perfect = judged([[1] * 5, [0.5, 0.6, 0.5, 0.7, 0.6]], above=0).points[0]
    assert (perfect.low, perfect.high) == approx(ends(judged([1] * 5, above=0)))


def test_the_points_share_the_chance_of_a_false_failure():
    unlucky, others = [-1.0, -0.6, -0.9, -0.2, -0.5], np.tile([1.0, 1.1, 0.9, 1.2, 1.3], (19, 1))
    assert judged(unlucky, at_least=0).verdict == "fails"
    found, test = judged([unlucky, *others], at_least=0), stats.ttest_1samp(unlucky, 0)
    assert (found.verdict, found.point.p_value) == ("inconclusive", approx(20 * test.pvalue))
    assert ends(found) == approx(test.confidence_interval(1 - 0.05 / 20))
    assert "any of 20 points could fail" in interval_words(found)
    assert found.points[1].low == judged(others[0], at_least=0).point.low
    assert judged([np.subtract(unlucky, 9), *others], at_least=0).verdict == "fails"


@pytest.mark.parametrize(
    ("bound", "verdict"),
    [("at_least", "fails"), ("above", "fails"), ("below", "holds"), ("at_most", "holds")],
)
def test_ties_under_wilcoxon_do_not_hide_the_losses(bound, verdict):
    numbers = np.concatenate([np.zeros(88), -np.arange(1, 13) / 100])
    found = judged(numbers, interval="wilcoxon", **{bound: 0})
    assert found.verdict == verdict
    assert found.point.p_value == approx(stats.wilcoxon(numbers, correction=True).pvalue)
    even = np.repeat([-0.1, 0, 0.1], [20, 10, 20])
    assert judged(even, interval="wilcoxon", **{bound: 0}).verdict == "inconclusive"


def test_nor_do_ties_under_mann_whitney():
    a, b = np.repeat([0.5, 0.4], [88, 12]), np.repeat([0.5, 0.6], [99, 1])
    found = judged_on("a - b", {"a": a, "b": b}, at_least=0, interval="wilcoxon", paired=False)
    assert (found.verdict, found.point.p_value) == ("fails", approx(stats.mannwhitneyu(a, b)[1]))


def race():
    """The first method solves one task of three at step 1, and the second all three at step 2."""
    acc = np.zeros((2, 3, 3, 5))
    acc[0, 0, 1:], acc[1, :, 2:] = 0.9, 0.9
    acc = xr.DataArray(acc, dims=["arm", "task", "step", "seed"])
    steps = xr.DataArray([0.0, 1, 2], dims="step").where(acc > 0.8).min("step")
    return {"acc": (acc.dims, acc.values), "steps": (steps.dims, steps.values)}


REACHED = 'step.where(acc > 0.8).min("step")'
ONE = 'step.where(acc.sel(arm={}) > 0.8).min("step").mean("task")'


@pytest.mark.parametrize(
    ("value", "keys"),
    [
        (f'{REACHED}.mean("task").sel(arm=0) - {REACHED}.mean("task").sel(arm=1)', {}),
        (f'({REACHED}.sel(arm=0) - {REACHED}.sel(arm=1)).mean("task")', {}),
        (f"{REACHED}.sel(arm=0) - {REACHED}.sel(arm=1)", {}),
        (f'{REACHED}.mean("task").diff("arm")', {}),
        (f'{REACHED}.median("task").rank("arm")', {}),
        (f"{ONE.format(0)} / {ONE.format(1)}", {}),
        (f"{ONE.format(0)} - {ONE.format(1)}", {"paired": False}),
        ('steps.sel(arm=0).dropna("task").mean("task") - steps.sel(arm=1).mean("task")', {}),
        ('steps.mean("task", skipna=True).diff("arm")', {}),
    ],
)
def test_two_sides_that_left_out_different_labels_are_an_error(value, keys):
    coords = {"arm": [0, 1], "task": list("xyz"), "step": [0, 1, 2]}
    with pytest.raises(UsageError, match=r"left out.*task.*\.fillna"):
        judged_on(value, race(), coords, below=0, **keys)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (f'{REACHED}.fillna(10).mean("task").diff("arm")', 2 - 7),
        ('steps.dropna("task").mean("task").diff("arm")', 1),
        ('acc.where(step > 0).mean(["step", "task"]).diff("arm")', 0.45 - 0.3),
        ('(acc.where(step > 1).mean("step") - acc.where(step < 1).mean("step")).max("task")', 0.9),
    ],
)
def test_sides_may_leave_out_the_same_labels_or_others_on_purpose(value, expected):
    coords = {"arm": [0, 1], "task": list("xyz"), "step": [0, 1, 2]}
    found = judged_on(value, race(), coords, above=-9, every=True)
    assert found.point.estimate == approx(expected)


@pytest.mark.parametrize("huge", [1e30, -1e12, 1e7])
def test_a_huge_value_hides_no_change_in_its_block_of_an_abridged_record(huge):
    x = np.random.default_rng(0).normal(size=21_000)
    x[3] = huge
    before = on_record("x", "old", {"x": x}, above=-1e31, every=True)[0]
    x[4] += 0.01
    assert before.abridged
    assert compare(before, on_record("x", "new", {"x": x}, above=-1e31, every=True)[1]).drifted


@pytest.mark.parametrize(
    ("value", "bound"),
    [
        ('(-x).rank("arm").sel(arm=0)', {"at_most": 1}),
        ('(-x).rank("arm").sel(arm=0)', {"at_most": 1.5}),
        ("x.sel(arm=0) > x.sel(arm=1)", {"at_least": 1}),
        ("x.sel(arm=0) - x.sel(arm=1)", {"above": 0}),
    ],
)
def test_a_tie_in_a_rounded_published_table_decides_nothing(value, bound):
    def claim(second):
        rows = [{"arm": arm, "x": x} for arm, x in enumerate([68.4, second, 60.1])]
        return made(value, None, rows, {"arm": (0, 1, 2)}, **bound)

    cube = xr.Dataset({"x": ("arm", [68.44, 68.36, 60.1])}, {"arm": [0, 1, 2]})
    both = judge(claim(68.4), "finding", cube)
    assert (both.judgement.verdict, both.on_published) == ("holds", None)
    assert "tie" in both.why_not_on_published
    assert [judge_published(claim(second))[0] for second in (68.3, 68.5)] == ["holds", "fails"]
