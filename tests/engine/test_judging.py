"""Verdicts from numbers."""

import random

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from judging import judged, made

from claimcube import UsageError
from claimcube.verdicts.judge import judge, judge_published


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
        ([0.1] * 5, {"at_most": 0.1}, "holds"),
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
    axes = {"arm": ["a", "b", "c"], "seed": ["p", "q", "r", "s"], "level": [1, 2]}
    numbers = np.random.default_rng(seed).normal(0.5, 1, (3, 4, 2))
    cube, shuffle = xr.Dataset({"x": (list(axes), numbers)}, axes), random.Random(seed).sample
    shuffled = {dim: shuffle(axes[dim], len(axes[dim])) for dim in shuffle(list(axes), 3)}
    claim = made('x - x.sel(level=1, arm="a") + 1', above=0)
    reordered = cube.sel(shuffled).transpose(*shuffled)
    assert judge(claim, "finding", reordered) == judge(claim, "finding", cube)


def test_a_value_that_is_not_a_number_names_its_place():
    with pytest.raises(UsageError, match="x is infinite at arm=1, seed=0"):
        judged([[1, 2], [np.inf, 2]], value='x.min("arm")', above=0)
    with pytest.raises(UsageError, match="divides by zero"):
        judged([1, 2], value="1 / (x - 1)", above=0)


def test_about_published_is_judged_where_rows_cover_it_and_only_there():
    rows = [{"arm": 0, "x": 1.0}, {"arm": 2, "x": 3.0}]
    judgement = judged(
        [[1.01] * 5, [np.nan] * 5, [3.5] * 5], about="published", within=0.1, rows=rows
    )
    assert [(p.published, p.verdict) for p in judgement.points] == [(1, "holds"), (3, "fails")]
    with pytest.raises(UsageError, match="no published row"):
        judged([[1, 1]], about="published", within=0.1, rows=[{"arm": 0, "y": 1.0}])


@pytest.mark.parametrize(
    ("published", "verdict"), [([1, 2], "holds"), ([1, -2], "fails"), ([1], None), ([-1], "fails")]
)
def test_a_claim_is_judged_on_the_sources_own_rows_where_they_suffice(published, verdict):
    rows = [{"arm": arm, "head": "raw", "x": x} for arm, x in enumerate(published)]
    test = made('x.sel(head="raw")', rows=rows, grid={"arm": (0, 1), "seed": (0, 1)}, above=0)
    assert judge_published(test)[0] == verdict
