"""What every interval method is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from claimcube.cubes.terms import Floats

Mask = NDArray[np.bool_]
Ends = tuple[Floats, Floats]
Numbers = Floats | float  # one for all points, or one for each


@dataclass(frozen=True)
class Sample:
    """Finite numbers, with a row for each point and a column for each replicate."""

    values: Floats
    rounding: Floats  # for each point, the most that rounding can have moved a number
    others: Floats | None = None  # a second sample, where the value is the first less this one
    groups: NDArray[np.intp] | None = None  # each replicate's cluster, numbered from 0
    divides: bool = False  # the value is the first sample over the second, so in other units
    ties: Floats | None = None  # the rounding at the bound's lower edge, and at its upper one
    weights: Floats | None = None  # where each value is a ratio, its denominator
    # By side, where the replicates repeat each other: the answers that they are the mean of.
    answers: list[Floats] | None = None
    overlap: float = 0  # under cross-validation, the size of a test set over that of a training set
    rounds: int = 1  # of cross-validation, which are end to end in a row

    @property
    def sides(self) -> list[Floats]:
        return [self.values] if self.others is None else [self.values, self.others]

    @property
    def independent_count(self) -> int:
        """Of replicates in the smaller sample, or of clusters."""
        if self.groups is not None:
            return int(self.groups.max()) + 1
        return min(side.shape[-1] for side in self.sides)

    @cached_property
    def repeats_answers(self) -> Mask:
        if self.answers is None:
            return np.zeros(len(self.values), bool)
        return np.asarray(np.isfinite(self.answers[0]).any(axis=-1))

    @cached_property
    def extremes(self) -> Floats:
        """By side, the least and the greatest number at each point."""
        return np.array(
            [[end.reduce(x, axis=-1) for end in (np.fmin, np.fmax)] for x in self.sides]
        )

    @cached_property
    def all_equal(self) -> Mask:
        greatest, rounding = self.extremes[:, 1], self.rounding
        if self.divides:
            rounding = rounding * greatest[1] / greatest[0] * greatest
        return np.asarray((np.ptp(self.extremes, axis=1) <= rounding).all(axis=0))

    def at(self, rows: Mask | list[int]) -> "Sample":
        return replace(
            self,
            values=self.values[rows],
            rounding=self.rounding[rows],
            others=None if self.others is None else self.others[rows],
            ties=None if self.ties is None else self.ties[:, rows],
            weights=None if self.weights is None else self.weights[rows],
            answers=None if self.answers is None else [side[rows] for side in self.answers],
        )


class Method(ABC):
    """One way to an interval, on one sample. Each array holds one number a point.

    A method needs only `name`, `estimate` and `ends`. The rest follows from those.
    """

    name: str
    estimate: Floats

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @abstractmethod
    def ends(self, tail: Numbers) -> Ends:
        """The truth lies beyond each with probability `tail`. Infinite for too few replicates."""

    def p_value(self, edge: Floats) -> Floats:
        """Two-sided: twice the greatest tail at which the interval still reaches `edge`."""

        def reaches(log_tail: Floats) -> Mask:
            low, high = self.ends(np.exp(log_tail))
            return (low - self.sample.rounding <= edge) & (edge <= high + self.sample.rounding)

        least, most = (np.full_like(self.estimate, np.log(tail)) for tail in (1e-300, 0.5))
        return np.asarray(2 * np.exp(last(reaches, least, most)))

    def test_of_ties(self, edge: Floats) -> Ends:
        """Where ties with `edge` make the interval say nothing about it, a test's p-value and the
        side of it that the truth is on, as 1 or -1. Elsewhere both are NaN."""
        return np.full_like(self.estimate, np.nan), np.full_like(self.estimate, np.nan)

    def name_at(self, row: int) -> str:
        return self.name

    def projected(self, tail: Numbers, times: Floats) -> Ends:
        """The ends that so many times the replicates would give, if they were like these."""
        low, high = (self.estimate + (end - self.estimate) / times**0.5 for end in self.ends(tail))
        return low, high


def last(holds: Callable[[Floats], Mask], start: Floats, stop: Floats) -> Floats:
    """By bisection, how far from `start` towards `stop` a condition holds."""
    for _ in range(52):
        middle = (start + stop) / 2
        met = holds(middle)
        start, stop = np.where(met, middle, start), np.where(met, stop, middle)
    return stop


def mean(values: Floats) -> Floats:
    """Along the last axis, and exact where all are equal: a constant must meet `at_most` itself."""
    first = values[..., :1]
    return np.asarray(first[..., 0] + (values - first).mean(axis=-1))


def group_sums(values: Floats, groups: NDArray[np.intp]) -> Floats:
    """With a column for each cluster."""
    sizes = np.bincount(groups)
    return np.add.reduceat(values[..., groups.argsort(kind="stable")], sizes.cumsum() - sizes, -1)
