"""Hold each point's interval against its bound, at the error rate that the claim allows."""

import math
from dataclasses import dataclass

import numpy as np

from claimcube.claimfiles.bounds import Bound
from claimcube.claimfiles.model import Assertion
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.verdicts.choice import Choice
from claimcube.verdicts.intervals.contract import Ends, Mask, Numbers, Sample
from claimcube.verdicts.judgement import Verdict

WORST_FIRST: tuple[Verdict, ...] = ("fails", "inconclusive", "holds")
FAILS, INCONCLUSIVE, HOLDS = range(3)
MOST_TIMES = 100_000  # the replicates that a claim has, beyond which none is said to decide it


@dataclass(frozen=True)
class Edges:
    """A bound at each point."""

    lower: Floats
    upper: Floats
    open_below: bool
    open_above: bool

    @classmethod
    def of(cls, bound: Bound, published: Floats, printed: Floats | None = None) -> "Edges":
        centres = published.tolist() if bound.about_published else [None]
        reaches = [None] * len(centres) if printed is None else printed.tolist()
        ranges = list(map(bound.range, centres, reaches))
        edges = np.transpose([(each.lower, each.upper) for each in ranges])
        lower, upper = np.broadcast_to(edges, (2, len(published)))
        return cls(lower, upper, bound.limits.open_below, bound.limits.open_above)

    @property
    def both(self) -> Floats:
        return np.array([self.lower, self.upper])

    def at(self, rows: list[int]) -> "Edges":
        return Edges(self.lower[rows], self.upper[rows], self.open_below, self.open_above)

    def verdicts(self, low: Floats, high: Floats, rounding: Numbers) -> np.ndarray:
        """As positions in WORST_FIRST. An end that is an edge but for rounding is that edge."""

        at_lower, at_upper = np.broadcast_to(rounding, (2, len(self.lower)))

        def clears(gap: Floats, tie: Numbers, is_open: bool) -> Mask:
            return gap > tie if is_open else gap >= -tie

        def within(start: Floats, stop: Floats) -> Mask:
            above = clears(start - self.lower, at_lower, self.open_below)
            return above & clears(self.upper - stop, at_upper, self.open_above)

        return np.where(within(low, high), HOLDS, np.where(within(high, low), INCONCLUSIVE, FAILS))


class Estimates:
    """Each point's estimate and interval, before any bound."""

    def __init__(self, sample: Sample, choice: Choice) -> None:
        self.sample, self.choice = sample, choice.suited(sample)
        self.method = self.choice.method(sample)
        self.estimate = self.method.estimate
        sizes = [np.isfinite(side).sum(axis=-1) for side in sample.sides]
        self.alone = np.min(sizes, axis=0) < 2
        self.constant = sample.all_equal & ~self.alone & self.choice.trusts_equal_replicates

    def ends(self, tail: Numbers) -> tuple[Floats, Floats, Mask]:
        """And where the replicates are too few for an interval. The ends then span them."""
        low, high = self.method.ends(tail)
        too_few = ~(np.isfinite(low) & np.isfinite(high))
        if too_few.any():
            least, most = self._span()
            low, high = np.where(too_few, least, low), np.where(too_few, most, high)
        low, high = (np.where(self.constant, self.estimate, end) for end in (low, high))
        return low, high, too_few | self.alone

    def _span(self) -> Ends:
        least, most = np.moveaxis(self.sample.extremes, 1, 0)
        if self.sample.others is None:
            return least[0], most[0]
        compare = np.divide if self.sample.divides else np.subtract
        return compare(least[0], most[1]), compare(most[0], least[1])


class Decision:
    """Raises UsageError where the numbers are too large for an interval."""

    def __init__(self, assertion: Assertion, estimates: Estimates, edges: Edges) -> None:
        self._estimates, self._edges = estimates, edges
        # The looks share the error rate evenly, so it holds wherever the claim stops.
        looks = len(assertion.looks) or 1
        level = (1 - assertion.confidence) / looks
        p_value, self._tail = self._p_value(), np.array(level / 2)
        if assertion.correct:
            p_value, self._tail = holm(p_value, level)
        self.p_value = np.minimum(1, p_value * looks)
        self.low, self.high, too_few = estimates.ends(self._tail)
        self.too_few = too_few & (assertion.replicate is not None)
        largest = np.abs(estimates.sample.extremes).max(axis=(0, 1))
        overflows = (largest > 1e150) & too_few & ~estimates.alone
        if (overflows | ~np.isfinite([estimates.estimate, self.low, self.high])).any():
            raise UsageError("the values are too large to have a finite interval")
        assert estimates.sample.ties is not None
        verdicts = edges.verdicts(self.low, self.high, estimates.sample.ties)
        if assertion.every:
            verdicts = np.where(verdicts == HOLDS, HOLDS, FAILS)
        self.verdicts = np.where(self.too_few, INCONCLUSIVE, verdicts)

    def _p_value(self) -> Floats:
        """At the edge that is hardest to tell from the value; NaN where nothing is tested."""
        estimates, edges = self._estimates, (self._edges.lower, self._edges.upper)
        each = [estimates.method.p_value(edge) for edge in edges if np.isfinite(edge).all()]
        return np.where(estimates.constant | estimates.alone, np.nan, np.max(each or 0, axis=0))

    @property
    def worst(self) -> int:
        margin = np.minimum(self.low - self._edges.lower, self._edges.upper - self.high)
        return int(np.lexsort((margin, self.verdicts))[0])

    def times_needed(self) -> float | None:
        """How many times the replicates would decide the claim, if the numbers stayed alike."""
        estimates, edges = self._estimates, self._edges
        undecided = self.verdicts == INCONCLUSIVE
        standing = edges.verdicts(estimates.estimate, estimates.estimate, 0)
        # One point that fails decides the claim, and otherwise all must hold.
        failing = undecided & (standing == FAILS)
        doubt = np.nan_to_num(self.p_value, nan=1)
        order = (
            np.where(failing, doubt, np.inf) if failing.any() else np.where(undecided, -doubt, 1)
        )
        row = int(order.argmin())
        if estimates.alone[row]:
            return None
        sample, times = estimates.sample.at([row]), np.geomspace(1, MOST_TIMES, 1000)[1:]
        tail = np.broadcast_to(self._tail, len(undecided))[row]
        low, high = estimates.choice.method(sample).projected(tail, times)
        decided = edges.at([row]).verdicts(low, high, sample.rounding) != INCONCLUSIVE
        decided &= np.isfinite(high - low)
        return float(times[decided.argmax()]) if decided.any() else None


def holm(p_value: Floats, level: float) -> tuple[Floats, Floats]:
    """Holm's adjusted p-values, and the tail at which each point's interval agrees with its own."""
    untested = np.isnan(p_value)
    order = np.where(untested, -1, p_value).argsort(kind="stable")
    left = np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(np.nan_to_num(p_value[order]) * left)
    # The steps end at the first point that is not decided, and the rest keep its level.
    left = np.maximum(left, left[adjusted >= level].max(initial=1))
    back = order.argsort()
    return np.where(untested, math.nan, adjusted[back]), level / 2 / left[back]
