"""The percentile bootstrap of a mean or a median, or of the difference or quotient of two.

Its tails are narrowed as Hesterberg's "expanded" interval has them, since a few replicates
understate their own spread. The seed is fixed, so the same numbers give the same interval.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, group_sums

RESAMPLES = 9_999
MOST_POINTS = 2_000
MOST_NUMBERS = 200_000
_AT_ONCE = 1_000_000  # numbers drawn


def check_size(points: int, numbers: int) -> None:
    if points > MOST_POINTS or numbers > MOST_NUMBERS:
        raise UsageError(
            f'interval = "bootstrap" takes at most {MOST_POINTS:,} points and '
            f"{MOST_NUMBERS:,} numbers; with so many, the default does as well"
        )


class Percentiles(Method):
    """`drawn` has a row of resampled estimates for each point, from `count` in each stratum."""

    name = "bootstrap"

    def __init__(
        self, sample: Sample, estimate: Floats, drawn: Floats, count: int, strata: int = 1
    ) -> None:
        super().__init__(sample)
        self.estimate, self._count, self._strata = estimate, count, strata
        self._drawn = np.sort(drawn)
        # A resample whose statistic is undefined could lie in either tail. They are sorted last.
        self._undefined = np.isnan(drawn).sum(axis=-1)

    def ends(self, tail: Numbers) -> Ends:
        each = max(1, self._count - 1)
        narrowed = ndtr(stdtrit(each * self._strata, tail) * math.sqrt(1 + 1 / each))
        outside = np.floor(np.nan_to_num(narrowed) * (RESAMPLES + 1)).astype(int) - 1
        rows, lowest = np.arange(len(self._drawn)), outside - self._undefined
        too_few = (lowest < 0) | (self._count < 2)
        low, high = self._drawn[rows, lowest], self._drawn[rows, -1 - outside]
        return np.where(too_few, -np.inf, low), np.where(too_few, np.inf, high)


class Bootstrap(Percentiles):
    def __init__(
        self,
        sample: Sample,
        median: bool = False,
        paired: bool = False,
        combine: Callable[[Floats, Floats], Floats] = np.subtract,
    ) -> None:
        """`paired` and `combine` say how two samples are drawn, and how they are compared."""
        check_size(len(sample.values), sample.values.size)
        self.sample, self._median = sample, median
        centres = [(np.median if median else np.mean)(side, axis=-1) for side in sample.sides]
        draws = [self._draws(side, 0 if paired else i) for i, side in enumerate(sample.sides)]
        estimate, drawn = (combine(*x) if len(x) == 2 else x[0] for x in (centres, draws))
        super().__init__(sample, estimate, np.ascontiguousarray(drawn.T), sample.independent_count)
        self.name = "bootstrap-median" if median else "bootstrap"

    def _draws(self, values: Floats, seed: int) -> Floats:
        """The statistic on each resample, with a column for each point."""
        groups, generator = self.sample.groups, np.random.default_rng(seed)
        units = np.ascontiguousarray((values if groups is None else group_sums(values, groups)).T)
        step, draws = max(1, _AT_ONCE // units.size), list[Any]()
        for done in range(0, RESAMPLES, step):
            taken = generator.integers(len(units), size=(min(step, RESAMPLES - done), len(units)))
            if self._median:
                draws.append(_medians(values.take(taken, axis=1)).T)
            else:
                sizes = len(units) if groups is None else np.bincount(groups)[taken].sum(axis=1)
                draws.append(units[taken].sum(axis=1) / np.reshape(sizes, (-1, 1)))
        return np.concatenate(draws)


def _medians(drawn: Floats) -> Floats:
    """Along the last axis. numpy partitions at one place far faster than `median` does at three."""
    half, is_odd = divmod(drawn.shape[-1], 2)
    drawn.partition(half)
    return drawn[..., half].copy() if is_odd else (drawn[..., :half].max(-1) + drawn[..., half]) / 2
