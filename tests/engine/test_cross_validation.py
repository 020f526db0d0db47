"""Folds share their training data, and so are no independent replicates."""

import numpy as np
import pytest
from judging import judged_on, made
from pytest import approx
from scipy import stats

from claimcube import UsageError
from claimcube.output.inference import interval_words

_rng = np.random.default_rng(0)
A, B = _rng.normal([[[0.72]], [[0.7]]], 0.03, (2, 10, 5))
GAINS = {"a": (("repeat", "fold"), A), "b": (("repeat", "fold"), B)}


def ends(judgement):
    return judgement.point.low, judgement.point.high


def corrected(gains, tested, trained):
    """Nadeau and Bengio's distribution of the mean."""
    error = np.sqrt((1 / gains.size + tested / trained) * gains.var(ddof=1))
    return stats.t(gains.size - 1, gains.mean(), error)


@pytest.mark.parametrize(
    ("value", "replicate"),
    [
        ("a - b", ["repeat", "fold"]),
        ("a - b", ["fold", "repeat"]),
        ('(a - b).mean("fold")', "repeat"),
        ('a.mean("fold") - b.mean("fold")', "repeat"),
        ('(a - b).mean("repeat")', "fold"),
    ],
)
def test_every_way_to_write_repeated_cross_validation_gets_the_correction(value, replicate):
    ours, theirs = judged_on(value, GAINS, above=0, replicate=replicate), corrected(A - B, 1, 4)
    assert ends(ours) == approx(theirs.interval(0.95))
    assert ours.point.p_value == approx(2 * theirs.cdf(0))
    assert ours.basis in ("10 repeats by 5 folds", "5 folds by 10 repeats")
    assert "corrected for 5-fold cross-validation" in interval_words(ours)


def test_an_average_over_a_dimension_that_remains_stays_an_average():
    given = {"a": (("arm", "fold"), A)}
    ours = judged_on('a - a.mean("arm")', given, above=-1, replicate="fold").points[0]
    assert (ours.low, ours.high) == approx(corrected(A[0] - A.mean(axis=0), 1, 4).interval(0.95))


def test_another_name_and_rounds_that_lie_end_to_end():
    flat = {"x": ("split", (A - B).ravel())}
    with pytest.raises(UsageError, match=r"folds = \{ split = 10 \}"):
        judged_on("x", flat, above=0, replicate="split", folds="split")
    ours = judged_on("x", flat, above=0, replicate="split", folds={"split": 5})
    assert ends(ours) == approx(corrected(A - B, 1, 4).interval(0.95))
    with pytest.raises(UsageError, match="did you mean 'split'"):
        judged_on("x", flat, above=0, replicate="split", folds="splits")


def test_folds_of_separate_data_and_folds_that_are_none_are_not_corrected():
    plain = stats.ttest_1samp(A.mean(axis=1), 0).confidence_interval()
    for dim, keys in (("dataset", {}), ("seed", {"folds": False})):
        given = {"a": ((dim, "fold"), A)}
        assert ends(judged_on('a.mean("fold")', given, above=0, replicate=dim, **keys)) == approx(
            plain
        )


def test_subjects_that_differ_more_than_their_folds_keep_their_own_interval():
    scores = A[:4] + np.array([[0], [1], [2], [3]])
    ours = judged_on('a.mean("fold")', {"a": (("seed", "fold"), scores)}, above=0)
    wide = stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval()
    assert ends(ours) == approx(wide)


@pytest.mark.parametrize(
    ("value", "keys"), [("a / b", {}), ("a > b", {}), ("a - b", {"paired": False})]
)
def test_ratios_wins_and_two_samples_are_corrected_too(value, keys):
    keys = keys | {"above": 0, "replicate": ["repeat", "fold"]}
    wide, plain = (judged_on(value, GAINS, folds=folds, **keys) for folds in (None, False))
    assert np.ptp(ends(wide)) > 2.5 * np.ptp(ends(plain))


def test_one_of_several_dimensions_may_be_the_cluster():
    given = {"a": (("task", "seed"), A)}
    ours = judged_on("a", given, above=0, replicate=["task", "seed"], cluster="task")
    assert ends(ours) == approx(stats.ttest_1samp(A.mean(axis=1), 0).confidence_interval())


@pytest.mark.parametrize(
    ("value", "keys", "message"),
    [
        ('a.median("fold")', {}, r'replicate = \["seed", "fold"\]'),
        ('a.mean("fold") / b.mean("fold")', {}, "a number for each fold"),
        ("a", {"replicate": "fold", "interval": "wilcoxon"}, "folds = false"),
        ('a.mean("fold")', {"interval": "bootstrap"}, "folds = false"),
        ("a", {"folds": True}, "folds names a dimension"),
        ("a", {"folds": {"fold": 1}}, "folds names a dimension"),
    ],
)
def test_what_cannot_be_corrected_is_refused(value, keys, message):
    with pytest.raises(UsageError, match=message):
        made(value, above=0, **keys)
