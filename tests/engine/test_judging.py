"""Verdicts from numbers, and their comparison with a record."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from claimcube import UsageError
from claimcube.judging.drift import compare
from claimcube.judging.intervals import interval, p_values
from claimcube.judging.judge import judge, judge_published
from claimcube.spec import model
from claimcube.spec.bounds import bound_of
from claimcube.spec.schema import ClaimTable
from claimcube.value.labelled import Labelled
from claimcube.value.syntax import parse


def made(value="x", replicate="seed", every=False, rows=(), grid=None, **bound):
    experiment = model.Experiment("t/e", Path("t.toml"), grid=grid or {}, published=tuple(rows))
    limits = bound_of(ClaimTable(**bound))
    return model.Test(experiment, value, parse(value), limits, replicate, every, None)


def judged(numbers, **claim):
    numbers = np.array(numbers, float)
    dims = ("arm", "seed")[2 - numbers.ndim :]
    axes = {dim: tuple(range(n)) for dim, n in zip(dims, numbers.shape, strict=True)}
    claim.setdefault("replicate", "seed" if numbers.ndim else None)
    return judge(made(**claim), "finding", {"x": Labelled(axes, numbers)})


samples = st.lists(st.integers(-1000, 1000), min_size=2, max_size=12, unique=True)


@given(samples)
def test_intervals_equal_scipys(numbers):
    expected = stats.ttest_1samp(numbers, 0).confidence_interval(0.95)
    assert interval(np.array(numbers, float))[1:] == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(2, 12))
def test_p_values_equal_scipys(seed, count):
    before, now = np.random.default_rng(seed).normal(size=(2, count))
    expected = stats.ttest_rel(now, before).pvalue, stats.ttest_ind(now, before).pvalue
    assert p_values(before, now) == pytest.approx(expected)


@pytest.mark.parametrize("count", [3, 10])
def test_an_interval_covers_a_known_mean_95_times_in_100(count):
    _, low, high = interval(np.random.default_rng(0).normal(7, 2, (20_000, count)))
    assert np.mean((low < 7) & (high > 7)) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize(
    ("numbers", "claim", "verdict"),
    [
        ([1, 1.1, 0.9], {"above": 0}, "holds"),
        ([1, 1.1, 0.9], {"below": 0}, "fails"),
        ([1, 1.1, 0.9], {"above": 0.9}, "inconclusive"),
        ([1, 1.1, 0.9], {"about": 1, "within": 0.01}, "inconclusive"),
        ([1, 1.1, 0.9], {"about": 1, "within": "30%"}, "holds"),
        ([-1, -1.1, -0.9], {"about": -1, "within": "30%"}, "holds"),
        ([1, 1.1, 0.9], {"above": 0, "below": 0.5}, "fails"),
        ([5], {"above": 0}, "inconclusive"),
        ([5], {"above": 0, "every": True}, "inconclusive"),
        ([0.1, 9, 0.1], {"above": 0, "every": True}, "holds"),
        ([9] * 9 + [-0.1], {"above": 0, "every": True}, "fails"),
        (1, {"above": 1}, "fails"),
        (1, {"below": 1}, "fails"),
        (1, {"at_least": 1, "at_most": 1}, "holds"),
        ([0.1] * 3, {"at_most": 0.1}, "holds"),
        (0.8, {"about": 0.7, "within": 0.1}, "holds"),
        ([[1, 1.1], [5, -4]], {"above": 0}, "inconclusive"),
        ([[1, 1.1], [5, -4], [-1, -1.01]], {"above": 0}, "fails"),
    ],
)
def test_verdicts(numbers, claim, verdict):
    assert judged(numbers, **claim).verdict == verdict


def test_the_worst_point_is_reported():
    judgement = judged([[3, 3.1], [1, 1.01], [2, 2.1]], above=0)
    assert (judgement.point.at, judgement.basis) == ({"arm": 1}, "2 seeds")


@given(st.integers(0, 1000))
def test_the_order_of_a_grid_changes_nothing(seed):
    axes = {"arm": ("a", "b", "c"), "seed": ("p", "q", "r", "s"), "level": (1, 2)}
    array = Labelled(axes, np.random.default_rng(seed).normal(0.5, 1, (3, 4, 2)))
    shuffle = random.Random(seed).sample
    shuffled = {dim: tuple(shuffle(axes[dim], len(axes[dim]))) for dim in shuffle(list(axes), 3)}
    test = made('x - x.sel(level=1, arm="a") + 1', above=0)
    reordered = {"x": array.part(shuffled).spread(shuffled)}
    assert judge(test, "finding", reordered) == judge(test, "finding", {"x": array})


def test_a_value_that_is_not_a_number_names_its_place():
    with pytest.raises(UsageError, match="x is infinite at arm=1, seed=0"):
        judged([[1, 2], [np.inf, 2]], value='x.min("arm")', above=0)
    with pytest.raises(UsageError, match="divides by zero"):
        judged([1, 2], value="1 / (x - 1)", above=0)


def test_about_published_is_judged_where_rows_cover_it_and_only_there():
    rows = [{"arm": 0, "x": 1.0}, {"arm": 2, "x": 3.0}]
    judgement = judged([[1, 1], [np.nan] * 2, [3.5, 3.5]], about="published", within=0.1, rows=rows)
    assert [(p.published, p.verdict) for p in judgement.points] == [(1, "holds"), (3, "fails")]
    with pytest.raises(UsageError, match="no published row"):
        judged([[1, 1]], about="published", within=0.1, rows=[{"arm": 0, "y": 1.0}])


@pytest.mark.parametrize(
    ("published", "verdict"), [([1, 2], "holds"), ([1, -2], "fails"), ([1], None), ([-1], "fails")]
)
def test_a_claim_is_judged_on_the_sources_own_rows_where_they_suffice(published, verdict):
    rows = [{"arm": arm, "head": "raw", "x": x} for arm, x in enumerate(published)]
    test = made('x.sel(head="raw")', rows=rows, grid={"arm": (0, 1), "seed": (0, 1)}, above=0)
    assert judge_published(test, None) == verdict


NOISY = [1.0, 3.0, 2.0, 4.0, 2.5]


@pytest.mark.parametrize(
    ("before", "now", "standing"),
    [
        (NOISY, NOISY, "same"),
        (NOISY, [x + 1e-9 for x in NOISY], "same"),
        (NOISY, NOISY[::-1], "same"),
        (NOISY, [x + 0.01 for x in NOISY], "drifted"),
        (NOISY, [x - 2.5 for x in NOISY], "changed"),
        (NOISY, [*NOISY[:4], 1e6], "changed"),
        (NOISY, [-x for x in NOISY[::-1]], "changed"),
        (1.0, 1.001, "drifted"),
        (1e-9, -1e-9, "changed"),
    ],
)
def test_change_and_drift(before, now, standing):
    difference = compare(judged(before, above=0), judged(now, above=0))
    assert (bool(difference.changed), difference.drifted) == (
        standing == "changed",
        standing == "drifted",
    )


def test_one_replicate_that_breaks_an_every_claim_changes_it():
    before, now = (judged([*NOISY, last], above=0, every=True) for last in (0.1, -0.1))
    assert compare(before, now).changed == "from holds to fails"


@pytest.mark.parametrize("count", [3, 10])
def test_fresh_noise_on_the_bound_is_rarely_called_a_change(count):
    draws = np.random.default_rng(1).normal(0.5, 1, (1000, 2, count))
    alarms = [compare(judged(a, above=0), judged(b, above=0)).changed for a, b in draws]
    assert sum(map(bool, alarms)) <= 5
