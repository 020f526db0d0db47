"""The gate's rule for a change."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import judged
from scipy import stats

from claimcube.records.comparison import compare, p_values

NOISY = [1.0, 3.0, 2.0, 4.0, 2.5]
UNDECIDED = [-1.0, 3.0, 0.5, 2.0, -0.5]


def standing(before, now):
    difference = compare(before, now)
    return "changed" if difference.changed else "drifted" if difference.drifted else "same"


@given(st.integers(0, 1000), st.integers(2, 12))
def test_p_values_equal_scipys(seed, count):
    before, now = np.random.default_rng(seed).normal(size=(2, count))
    expected = stats.ttest_rel(now, before).pvalue, stats.ttest_ind(now, before).pvalue
    assert p_values(before, now) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("before", "now", "on_the_same_code", "on_other_code"),
    [
        (NOISY, NOISY, "same", "same"),
        (NOISY, [x + 1e-9 for x in NOISY], "same", "same"),
        (NOISY, NOISY[::-1], "same", "drifted"),
        (NOISY, [*NOISY[:4], 2.501], "same", "drifted"),
        (NOISY, [x + 0.01 for x in NOISY], "drifted", "drifted"),
        (NOISY, [x - 2.5 for x in NOISY], "changed", "changed"),
        (NOISY, [*NOISY[:4], 1e6], "changed", "changed"),
        (NOISY, [-x for x in NOISY[::-1]], "changed", "changed"),
        (NOISY, UNDECIDED, "changed", "changed"),
        (UNDECIDED, NOISY, "same", "changed"),
        (1.0, 1.001, "drifted", "drifted"),
        (1e-9, -1e-9, "changed", "changed"),
    ],
)
def test_noise_excuses_only_the_same_work(before, now, on_the_same_code, on_other_code):
    recorded = judged(before, above=0)
    assert standing(recorded, judged(now, above=0)) == on_the_same_code
    assert standing(recorded, judged(now, code="edited", above=0)) == on_other_code
    # A record of format 1 does not say what it rested on, so nothing shows that to be the same.
    assert standing(judged(before, code=None, above=0), judged(now, above=0)) == on_other_code


def test_one_replicate_that_breaks_an_every_claim_changes_it():
    before, now = (judged([*NOISY, last], above=0, every=True) for last in (0.1, -0.1))
    assert compare(before, now).changed == "from holds to fails"


def test_a_change_is_told_at_the_point_that_decides_it():
    before = judged([NOISY, NOISY], above=0)
    now = judged([UNDECIDED, [-x for x in NOISY]], above=0)
    assert compare(before, now).changed == "from holds to fails at arm=1"


@pytest.mark.parametrize("code", ["same", "edited"])
@pytest.mark.parametrize(
    ("seeds", "collapsed"), [(5, 1), (5, 2), (5, 3), (10, 2), (10, 3), (10, 4)]
)
def test_a_collapse_of_some_seeds_that_ends_a_claims_holding_is_a_change(seeds, collapsed, code):
    rng, ended = np.random.default_rng(seeds + collapsed), 0
    for scores in rng.normal(0.95, 0.015, (50, seeds)):
        before = judged(scores, above=0.9)
        scores[rng.choice(seeds, collapsed, replace=False)] = 0
        now = judged(scores, code=code, above=0.9)
        if before.verdict == "holds" != now.verdict:
            ended += 1
            assert standing(before, now) == "changed"
    assert ended > 45


@pytest.mark.parametrize("count", [3, 10])
def test_another_processors_noise_rarely_moves_a_claim_that_is_clear_of_its_bound(count):
    draws = np.random.default_rng(1).normal(50, 1, (600, 2, count))
    alarms = [standing(judged(a, above=0), judged(b, above=0)) != "same" for a, b in draws]
    assert sum(alarms) <= 6
