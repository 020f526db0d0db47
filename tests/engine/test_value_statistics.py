"""Choosing, curves and statistics in values, each against another implementation."""

import numpy as np
import pytest
import xarray as xr
from judging import judged_on, made, on_record
from pytest import approx
from scipy import optimize, stats

from claimcube import UsageError
from claimcube.claimfiles.parsing import parse
from claimcube.claimfiles.syntax import spelled
from claimcube.cubes.evaluate import Evaluation
from claimcube.plan.reads import cells_read, labels_read
from claimcube.records.comparison import compare

AXES = {"arm": ["b", "a"], "lr": [0.1, 1.0, 10.0], "opt": ["sgd", "adam"], "seed": list(range(7))}
_rng = np.random.default_rng(0)
CUBE = xr.Dataset({n: (list(AXES), _rng.normal(size=(2, 3, 2, 7))) for n in ("val", "test")}, AXES)
GAPPY = CUBE.where(CUBE.seed < 4 + CUBE.lr)


def ours(text, cube=CUBE):
    return Evaluation(parse(text), cube).result.array


def ends(judgement):
    return judgement.point.low, judgement.point.high


def assert_like(result, expected):
    np.testing.assert_allclose(result, expected.transpose(*result.dims))


@pytest.mark.parametrize(
    "text",
    [
        'test.sel(lr=val.mean("seed").idxmax("lr"))',
        'test.sel(opt=val.idxmin("opt")).sel(arm="a")',
        'test.sel(lr=val.sel(lr=[1, 10]).mean(["seed", "opt"]).idxmin("lr").sel(arm=["b", "a"]))',
        'val.idxmax("lr")',
        'xr.corr(val, test, dim=["seed", "opt"])',
    ],
)
def test_as_in_xarray(text):
    assert_like(ours(text), eval(text, {**CUBE, "xr": xr}))


@pytest.mark.parametrize(
    "text",
    [
        'test.sel(seed=val.idxmax("seed", skipna=True))',
        'val.max("seed", skipna=True)',
        'val.std("seed", ddof=1, skipna=True)',
        'val.isnull().mean("seed")',
        "val.fillna(test.notnull())",
    ],
)
def test_as_in_xarray_where_runs_differ_in_length(text):
    assert_like(ours(text, GAPPY), eval(text, {**GAPPY}))


def test_several_dimensions_are_chosen_together():
    best = CUBE.val.mean("seed").argmax(["lr", "opt"])
    assert_like(ours('test.sel(val.mean("seed").idxmax(["lr", "opt"]))'), CUBE.test.isel(best))


def test_only_the_cells_that_a_choice_can_reach_are_planned():
    value = 'test.sel(arm="a", lr=val.sel(lr=[1, 10]).mean("seed").idxmax("lr")).sel(opt="sgd")'
    claim = made(value, grid={dim: tuple(labels) for dim, labels in AXES.items()}, above=0)
    assert labels_read(claim) == {"arm": {"a"}, "lr": {1, 10}, "opt": {"sgd"}, "seed": {*range(7)}}
    planned = np.isin(np.arange(CUBE.val.size), cells_read(claim)).reshape(CUBE.val.shape)
    assert ours(value, CUBE.where(planned)).equals(ours(value))
    filled = parse(value.replace("val.", "val.fillna(0)."))
    (choice,) = Evaluation(filled, CUBE.where(planned)).choices()
    assert choice[0] == {"arm": "a", "opt": "sgd"}


def test_runs_that_stop_after_3_5_and_6_epochs():
    curves = np.where(np.arange(6) < [[3], [5], [6]], [1.0, 2, 3, 5, 4, 6], np.nan)
    given = {"val": (("seed", "epoch"), curves)}
    cut = judged_on('val.dropna("epoch").max("epoch")', given, above=0, every=True)
    assert cut.point.values == [3, 3, 3]
    assert '.dropna("epoch") keeps 3 of the 6 labels' in cut.reason
    own = {'val.max("epoch", skipna=True)': [3, 5, 6], 'val.last("epoch")': [3, 4, 6]}
    for value, expected in own.items():
        assert judged_on(value, given, above=0).point.values == expected


def test_a_run_that_diverged_can_be_counted_but_a_cell_that_is_no_number_cannot(on):
    given = {"x": [1, np.nan, np.inf, 3]}
    assert judged_on("isfinite(x)", given, above=0).point.values == [1, 0, 0, 1]
    assert judged_on("x.where(isfinite(x), 9)", given, above=0).point.values == [1, 9, 9, 3]
    with pytest.raises(UsageError, match="x is infinite at seed=2"):
        judged_on("x.fillna(0)", given, above=0)
    for value in ("isfinite(x)", "x.fillna(0)", 'x.max("k", skipna=True)', "isfinite(2 * x)"):
        assert "'68%' is no number" in on("k,x\n1,\n2,68%\n3,1\n", value, 'dims = ["k"]').reason


def test_the_first_step_above_a_threshold_is_missing_where_there_is_none():
    given = {"acc": (("seed", "step"), [[0.1, 0.9, 0.9], [0.1, 0.2, 0.3]])}
    found = judged_on('(acc > 0.8).idxmax("step").fillna(99)', given, above=0)
    assert found.point.values == [1, 99]


@pytest.mark.parametrize("count", [1, 4, 7])
def test_the_interquartile_mean_is_scipys(count):
    cube = CUBE.isel(seed=slice(count))
    expected = stats.trim_mean(cube.val.values.reshape(2, 3, -1), 0.25, axis=-1)
    assert ours('val.iqm(["opt", "seed"])', cube).values == approx(expected)
    kept = CUBE.val[0, 0, 0, :count]
    value = f'val.where(seed < {count}).iqm("seed")'
    assert ours(value)[0, 0, 0] == approx(stats.trim_mean(kept, 0.25))


def test_the_probability_of_improvement_is_mann_and_whitneys():
    a, b = CUBE.val.round(), CUBE.test.round().isel(seed=slice(5))
    found = ours('prob_better(val.round(), test.round().isel(seed=slice(5)), "seed")')
    assert found.values == approx(stats.mannwhitneyu(a, b, axis=-1).statistic / 35)


def test_a_slope_is_that_of_least_squares():
    fit = CUBE.val.assign_coords(lr=np.log(CUBE.lr)).polyfit("lr", 1).polyfit_coefficients
    assert_like(ours('slope(val, log(lr), "lr")'), fit.sel(degree=1))
    with pytest.raises(UsageError, match="corr is undefined at seed=0"):
        given = {"x": (("seed", "k"), np.full((2, 3), 0.1))}
        judged_on('corr(x, k, "k")', given, {"k": [1, 2, 3]}, above=0)


@pytest.mark.parametrize("paired", [True, False])
def test_fiellers_ends_are_where_a_t_test_begins_to_reject(paired):
    b = (random := np.random.default_rng(0)).uniform(50, 100, 8)
    a = 0.6 * b + random.normal(0, 5, 8)
    found = judged_on("a / b", {"a": a, "b": b}, above=0.5, paired=paired)
    estimate = a.mean() / b.mean()
    freedom = 7 if paired else stats.ttest_ind(a, estimate * b, equal_var=False).df

    def p_value(ratio):
        test = stats.ttest_rel if paired else stats.ttest_ind
        return 2 * stats.t.sf(abs(test(a, ratio * b).statistic), freedom)

    roots = [optimize.brentq(lambda r: p_value(r) - 0.05, estimate, far) for far in (0, 2)]
    assert (found.point.estimate, *ends(found)) == approx((estimate, *roots))
    assert found.point.p_value == approx(p_value(0.5))
    mirrored = judged_on("b / a", {"a": a, "b": b}, above=0, paired=paired)
    assert ends(mirrored) == approx(1 / np.array(roots[::-1]))
    assert (
        judged_on("a / b", {"a": a, "b": b - 70}, above=0, paired=paired).verdict == "inconclusive"
    )


def percentiles(samples, statistic, count, strata=1, **keys):
    """scipy's, at the level that the expansion for small samples gives."""
    level = 1 - 2 * stats.norm.cdf(
        stats.t.ppf(0.025, strata * (count - 1)) * (1 - 1 / count) ** -0.5
    )
    keys |= {"confidence_level": level, "method": "percentile", "rng": np.random.default_rng(1)}
    low, high = stats.bootstrap(samples, statistic, **keys).confidence_interval
    return approx((low, high), abs=0.04 * (high - low))


def test_the_stratified_bootstrap_draws_within_each_task():
    scores = np.random.default_rng(0).lognormal(np.arange(4)[:, None] / 2, 0.5, (4, 10))

    def iqm(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    def claim(order, **keys):
        given, coords = {"x": (("task", "seed"), scores[order])}, {"task": order}
        keys |= {"interval": "bootstrap", "strata": "task", "above": 0}
        return judged_on('x.iqm(["task", "seed"])', given, coords, **keys)

    found = claim([0, 1, 2, 3])
    assert ends(found) == percentiles(list(scores), iqm, 10, 4)
    assert found == claim([2, 0, 3, 1], replicate=["task", "seed"])


def test_a_rank_correlation_is_ranked_again_in_each_resample():
    a, b = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 25).T

    def spearman(x, y, axis):
        return stats.pearsonr(*stats.rankdata([x, y], axis=-1), axis=axis).statistic

    value = 'corr(a.rank("seed"), b.rank("seed"), "seed")'
    before, now = on_record(value, "old", {"a": a, "b": b}, interval="bootstrap", above=0)
    assert ends(now) == percentiles((a, b), spearman, 25, paired=True)
    assert (before, now.basis) == (now, "25 seeds")
    assert compare(
        before, on_record(value, "new", {"a": a, "b": b + a}, interval="bootstrap", above=0)[1]
    ).drifted


def test_winning_every_pair_is_no_certainty():
    given = {"a": np.arange(6) + 10, "b": np.arange(6)}
    found = judged_on('prob_better(a, b, "seed")', given, interval="bootstrap", above=0.9)
    assert ends(found) == approx(stats.binomtest(6, 6).proportion_ci())


@pytest.mark.parametrize(
    ("value", "keys", "message"),
    [
        ('val.sel(lr=val.mean("seed").idxmax("lr"))', {}, "by the numbers that it judges"),
        ('test.sel(seed=val.idxmax("seed"))', {}, "reduces over 'seed'"),
        ('test.sel(lr=val.idxmax("opt"))', {}, "along 'lr' alone"),
        ('test.sel(lr=val.max("lr"))', {}, "compute a label"),
        ('corr(a, b, "seed")', {}, 'interval = "bootstrap"'),
        ("corr(a, b)", {}, "two values and a dimension"),
        ("a", {"strata": "task"}, 'needs interval = "bootstrap"'),
        ("a.fillna()", {}, "what a missing number is worth"),
    ],
)
def test_what_makes_no_sense_is_refused_before_a_cell_runs(value, keys, message):
    with pytest.raises(UsageError, match=message):
        made(value, above=0, **keys)


def test_each_new_form_has_its_own_spelling():
    forms = ['x.max("k")', 'x.max("k", skipna=True)', 'x.sel(k=y.idxmax("k"))', 'corr(x, y, "k")']
    forms += ['x.sel(k=y.idxmin("k"))', 'x.sel(k=y.idxmax("k", skipna=True))', 'slope(x, y, "k")']
    assert len({spelled(parse(text)) for text in forms}) == len(forms)
    assert spelled(parse('x.max("k", skipna=False)')) == "'x'.max('k')"
