"""Each interval method, as a claim reaches it, against an independent implementation."""

import numpy as np
import pytest
from judging import judged, judged_on
from pytest import approx
from scipy import optimize, stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from claimcube import UsageError


@pytest.fixture(params=[6, 9, 17, 40])
def count(request):
    return request.param


@pytest.fixture
def rng(count):
    return np.random.default_rng(count)


def ends(judgement):
    return judgement.point.low, judgement.point.high


def two(value, a, b, **claim):
    """Samples of different sizes, on the seeds that each has."""
    longest = max(len(a), len(b))
    padded = [[*x, *[np.nan] * (longest - len(x))] for x in (a, b)]
    for name in "ab":
        value = value.replace(name.upper(), f'{name}.dropna("seed")')
    given = dict(zip("ab", padded, strict=True))
    return judged_on(value, given, {"seed": range(longest)}, paired=False, **claim)


@pytest.mark.parametrize("confidence", [0.95, 0.99])
def test_student(rng, count, confidence):
    numbers = rng.normal(1, 2, count)
    ours, theirs = (
        judged(numbers, above=0.3, confidence=confidence),
        stats.ttest_1samp(numbers, 0.3),
    )
    assert ends(ours) == approx(theirs.confidence_interval(confidence))
    assert (ours.method, ours.point.p_value) == ("t", approx(theirs.pvalue))


def test_a_p_value_is_at_the_nearer_of_two_edges(rng, count):
    numbers = rng.normal(1, 0.5, count)
    ours = judged(numbers, above=-3, below=1.6).point.p_value
    assert ours == approx(stats.ttest_1samp(numbers, 1.6).pvalue)


def test_welch(rng, count):
    a, b = rng.normal(1, 3, count), rng.normal(0, 1, 11)
    ours, theirs = two("A - B", a, b, above=0), stats.ttest_ind(a, b, equal_var=False)
    assert ends(ours) == approx(theirs.confidence_interval())
    assert (ours.point.p_value, ours.basis) == (approx(theirs.pvalue), f"{count} and 11 seeds")
    assert ends(two("A / B", np.exp(a), np.exp(b), above=1, interval="log-t")) == approx(
        np.exp(ends(ours))
    )
    tiny = two("A / B", 1e-20 * np.exp(a), 1e-20 * np.exp(b), above=1, interval="log-t")
    assert ends(tiny) == approx(np.exp(ends(ours)))


@pytest.mark.parametrize(
    ("value", "scale", "offset"),
    [
        ("a / b", 1, 0),
        ("100 * a / b", 100, 0),
        ("1 - a / b", -1, 1),
        ("100 * (a - b) / b", 100, -100),
        ("(b - a) / b", -1, 1),
    ],
)
def test_a_quotient_is_judged_on_its_logarithms(value, scale, offset):
    a, b = np.random.default_rng(0).lognormal(size=(2, 8))
    value = value.replace("a", "x.sel(side=0)").replace("b", "x.sel(side=1)")
    ours = judged_on(value, {"x": (("side", "seed"), [a, b])}, above=scale + offset)
    theirs = stats.ttest_rel(np.log(a), np.log(b))
    assert ends(ours) == approx(sorted(scale * np.exp(theirs.confidence_interval()) + offset))
    assert ours.point.estimate == approx(scale * stats.gmean(a / b) + offset)
    assert (ours.method, ours.point.p_value) == ("log-t", approx(theirs.pvalue))


@pytest.mark.parametrize("rate", [0, 0.3, 0.8, 1])
def test_binomial(rng, count, rate):
    won = int((numbers := rng.random(count) < rate).sum())
    ours = judged(numbers, above=0.4)
    assert ends(ours) == approx(stats.binomtest(won, count).proportion_ci(), abs=1e-9)
    tails = (stats.binomtest(won, count, 0.4, side).pvalue for side in ("less", "greater"))
    assert ours.point.p_value == approx(min(1, 2 * min(tails)))


def test_paired_rates(rng, count):
    a, b = rng.random((2, count)) < [[0.75], [0.3]]
    won, lost = (a & ~b).sum(), (b & ~a).sum()
    ours = judged_on("a - b", {"a": a, "b": b}, above=0)
    assert ours.point.p_value == approx(mcnemar([[0, won], [lost, 0]], exact=False).pvalue)
    for truth in ends(ours):  # the score, with the likelihood maximised by search

        def surprise(losses, truth=truth):
            shares = losses + truth, losses, 1 - 2 * losses - truth
            return -np.dot([won, lost, count - won - lost], np.log(shares))

        limits = max(0, -truth), (1 - truth) / 2
        losses = optimize.minimize_scalar(surprise, bounds=limits, options={"xatol": 1e-9}).x
        error = np.sqrt(count * (2 * losses + truth * (1 - truth)))
        assert (abs(won - lost - count * truth) - 1) / error == approx(1.95996, abs=1e-3)


def test_independent_rates(rng, count):
    a, b = rng.random(count) < 0.8, rng.random(12) < 0.3
    (below_a, above_a), (below_b, above_b) = (
        np.array(proportion_confint(x.sum(), len(x), method="beta")) - x.mean() for x in (a, b)
    )
    reach = np.array([-np.hypot(below_a, above_b), np.hypot(above_a, below_b)])
    ours = two("A - B", a, b, above=0)
    assert ends(ours) == approx(a.mean() - b.mean() + reach)
    assert two("A - B", a, b, above=ours.point.low).point.p_value == approx(0.05)


def test_clusters(rng, count):
    topic = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 6, count)))
    x = rng.normal(size=count)[topic] + rng.normal(size=len(topic))
    ours = judged_on("x", {"x": x, "topic": topic}, above=0, cluster="topic")
    model = OLS(x, np.ones(len(x)))
    theirs = model.fit(cov_type="cluster", cov_kwds={"groups": topic}, use_t=True)
    assert ends(ours) == approx(theirs.conf_int()[0])
    assert ours.point.p_value == approx(theirs.pvalues[0])
    assert ours.basis == f"{len(x)} seeds in {count} topics"


def test_successes_that_repeat_within_clusters_count_once():
    given = {"x": [1] * 50, "topic": np.arange(50) // 10}
    assert ends(judged_on("x", given, above=0.9, cluster="topic")) == approx((0.478176, 1))


@pytest.mark.parametrize("count", [6, 9, 40, 120])
def test_wilcoxon(rng, count):
    numbers = rng.standard_t(3, count) + 0.3
    ours = judged(numbers, above=0, interval="wilcoxon")
    assert ours.point.p_value == approx(stats.wilcoxon(numbers, correction=True).pvalue)
    for end, outwards in zip(ends(ours), (-1e-9, 1e-9), strict=True):
        inside, outside = (
            stats.wilcoxon(numbers - end - step, correction=True).pvalue
            for step in (-outwards, outwards)
        )
        assert outside <= 0.05 < inside


@pytest.mark.parametrize("count", [6, 17, 120])
def test_mann_whitney(rng, count):
    a, b = rng.normal(0.5, 1, count), rng.normal(0, 1, 9)
    ours, method = two("A - B", a, b, above=0, interval="wilcoxon"), "exact"
    method = "asymptotic" if count > 100 else method
    assert ours.point.p_value == approx(stats.mannwhitneyu(a, b, method=method).pvalue)
    assert ours.point.estimate == approx(np.median(np.subtract.outer(a, b)))
    inside, outside = (a - ours.point.low - step for step in (1e-9, -1e-9))
    p_values = [stats.mannwhitneyu(x, b, method=method).pvalue for x in (outside, inside)]
    assert p_values[0] <= 0.05 < p_values[1]


@pytest.mark.parametrize(
    ("value", "statistic", "paired"),
    [
        ("a", lambda a, b, axis: a.mean(axis), True),
        ('a.median("seed")', lambda a, b, axis: np.median(a, axis), True),
        ('a.mean("seed") / b.mean("seed")', lambda a, b, axis: a.mean(axis) / b.mean(axis), True),
        ("a - b", lambda a, b, axis: a.mean(axis) - b.mean(axis), False),
        (
            'a.median("seed") - b.median("seed")',
            lambda a, b, axis: np.median(a, axis) - np.median(b, axis),
            True,
        ),
    ],
)
def test_bootstrap(value, statistic, paired):
    rng, count = np.random.default_rng(0), 60
    a = rng.gamma(3, size=count)
    b = a + rng.gamma(2, size=count)
    ours = judged_on(value, {"a": a, "b": b}, above=0, interval="bootstrap", paired=paired)
    expanded = 1 - 2 * stats.norm.cdf(stats.t.ppf(0.025, count - 1) * (count / (count - 1)) ** 0.5)
    low, high = stats.bootstrap(
        (a, b), statistic, paired=paired, confidence_level=expanded, method="percentile", rng=rng
    ).confidence_interval
    assert ends(ours) == approx((low, high), abs=0.04 * (high - low))
    assert ours.point.estimate == approx(statistic(a, b, 0))
    assert ours == judged_on(value, {"a": a, "b": b}, above=0, interval="bootstrap", paired=paired)


def test_the_bootstrap_resamples_whole_clusters():
    means = np.random.default_rng(0).normal(size=12)
    given = {"x": np.repeat(means, 5), "topic": np.arange(60) // 5}
    ours = judged_on("x", given, above=0, interval="bootstrap", cluster="topic")
    assert ends(ours) == approx(ends(judged(means, above=0, interval="bootstrap")))


@pytest.mark.parametrize("interval", [None, "wilcoxon"])
def test_holm(rng, count, interval):
    numbers = rng.normal(np.linspace(-2, 2, 12)[:, None], 1, (12, count))
    plain = [judged(row, above=0, interval=interval).point.p_value for row in numbers]
    decided, adjusted, *_ = multipletests(plain, method="holm")
    points = judged(numbers, above=0, interval=interval, correct="holm").points
    assert [point.p_value for point in points] == approx(adjusted)
    assert [point.verdict != "inconclusive" for point in points] == list(decided)


@pytest.mark.parametrize(("interval", "count"), [("wilcoxon", 10_001), ("bootstrap", 200_001)])
def test_a_method_refuses_more_than_it_can_take(interval, count):
    with pytest.raises(UsageError, match="at most"):
        judged(np.arange(count), above=0, interval=interval)
