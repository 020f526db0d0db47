"""Replicates that repeat each other, such as the seeds of a model that decodes greedily.

Where a value is a mean over questions, their spread says nothing about its uncertainty. The
answers are then the sample, and each counts once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from claimcube.claimfiles.averages import unaveraged
from claimcube.claimfiles.syntax import Along, Node, readings
from claimcube.cubes import terms
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.verdicts.forms import Outcomes, outcomes, success_in
from claimcube.verdicts.intervals.contract import Mask
from claimcube.verdicts.matrix import Matrix

# Replicates repeat each other if less than this share of the variance of 0/1 answers is among
# answers to the same question. Arithmetic on a GPU flips a few; sampling or training flips more.
MOST_VARIANCE = 0.25


@dataclass(frozen=True)
class Answers:
    """The numbers that each value is the mean of, by point, replicate and question."""

    values: Floats  # NaN where one is left out
    outcomes: Outcomes | None
    dims: tuple[str, ...]

    @classmethod
    def of(
        cls, side: Node, evaluation: Evaluation, matrix: Matrix, cube: xr.Dataset, top: float
    ) -> "Answers | None":
        """None where the value is no mean, or sum or difference of means over the same labels."""

        def count(node: Along) -> int:
            return (
                evaluation.term_of(node.operand).array.size // evaluation.term_of(node).array.size
            )

        node, dims = unaveraged(side, lambda _, dim: dim not in matrix.term.array.dims, count)
        if not dims:
            return None
        try:
            each = Evaluation(node, cube)
            spread = each.result.broadcast_like(terms.joined([each.result, matrix.term]))
        except UsageError:
            return None
        values = Matrix.of(spread, (*matrix.along, *sorted(dims))).values
        values = values.reshape(*matrix.values.shape, -1)
        # The means of two sides with different gaps are not the mean of their differences.
        is_mean = np.isclose(_mean(values, axis=2), matrix.values, 1e-9, 1e-12, equal_nan=True)
        if not is_mean.all():
            return None
        is_counted = are_successes(side, evaluation)
        return cls(values, outcomes(node, each, top) if is_counted else None, tuple(sorted(dims)))


def are_successes(side: Node, evaluation: Evaluation) -> bool:
    """Whether it reads only 0s and 1s. A count of comparisons of measurements is a measurement."""
    return all(success_in(reading, evaluation) is not None for reading in readings(side))


def counted_once(sides: Sequence[Floats], all_equal: Mask, are_counts: bool) -> list[Floats]:
    """By side, each question's mean answer at the points whose replicates repeat; else NaN."""
    means = [_mean(values, axis=1) for values in sides]
    totals = [_mean((x - _mean(x, axis=(1, 2))[:, None, None]) ** 2, axis=(1, 2)) for x in sides]
    repeats = all_equal & (are_counts | (np.sum(totals, axis=0) > 0))
    if are_counts:
        for values, own, total in zip(sides, means, totals, strict=True):
            count = np.isfinite(values).any(axis=2).sum(axis=1)
            within = _mean((values - own[:, None]) ** 2, axis=(1, 2)) * count / (count - 1)
            repeats |= within < MOST_VARIANCE * total
    return [np.where(repeats[:, None], own, np.nan) for own in means]


def _mean(values: Floats, axis: int | tuple[int, int]) -> Floats:
    """Of those that are present. Unlike `nanmean`, it does not warn where none is."""
    present = ~np.isnan(values)
    return np.asarray(values.sum(axis=axis, where=present) / present.sum(axis=axis))
