"""Hold each point's interval against its bound, at the error rate that the claim allows."""

import math
from dataclasses import dataclass
from functools import cached_property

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
FEWEST_EQUAL = 5  # replicates, to show that a value is constant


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
        self.sample, self._choice = sample, choice
        self.method = choice.method(sample)
        self.estimate = self.method.estimate
        self.counts = np.min([np.isfinite(side).sum(axis=-1) for side in sample.sides], axis=0)
        self.alone: Mask = self.counts < 2
        self.constant = sample.all_equal & ~self.alone & ~choice.counts(sample)

    @cached_property
    def equal_by_chance(self) -> Mask:
        """Where so few numbers are equal that the next might not be."""
        is_few = np.minimum(self.counts, self._clusters) < FEWEST_EQUAL
        return np.asarray(self.constant & is_few & (self.method.name != "range"))

    @property
    def _clusters(self) -> float:
        return math.inf if self.sample.groups is None else self.sample.independent_count

    def ends(self, tail: Numbers) -> tuple[Floats, Floats, Mask]:
        """And where the replicates are too few for an interval. The ends then span them."""
        low, high = self.method.ends(tail)
        too_few = ~(np.isfinite(low) & np.isfinite(high))
        if too_few.any():
            least, most = self.span()
            low, high = np.where(too_few, least, low), np.where(too_few, most, high)
        low, high = (np.where(self.constant, self.estimate, end) for end in (low, high))
        return low, high, too_few | self.alone | self.equal_by_chance

    def span(self) -> Ends:
        least, most = np.moveaxis(self.sample.extremes, 1, 0)
        if self.sample.others is None:
            return np.fmin(least[0], self.estimate), np.fmax(most[0], self.estimate)
        if self.sample.divides:  # either side may have a zero, or both signs
            ratios = np.array([a / b for a in (least[0], most[0]) for b in (least[1], most[1])])
            ratios = np.where(np.isfinite(ratios), ratios, self.estimate)
            ratios = np.vstack([ratios, self.estimate])
            return ratios.min(axis=0), ratios.max(axis=0)
        return least[0] - most[1], most[0] - least[1]

    def projected(self, row: int, tail: float, times: Floats) -> Ends:
        """One point's ends, with so many times the replicates."""
        return self._choice.method(self.sample.at([row])).projected(tail, times)


class Decision:
    """Raises UsageError where the numbers are too large for an interval."""

    def __init__(self, assertion: Assertion, estimates: Estimates, edges: Edges) -> None:
        self._assertion, self._estimates, self._edges = assertion, estimates, edges
        self._finite = [edge for edge in (edges.lower, edges.upper) if np.isfinite(edge).all()]
        self._ties = [estimates.method.test_of_ties(edge) for edge in self._finite]
        # The looks share the error rate evenly, so it holds wherever the claim stops.
        looks, points = len(assertion.looks) or 1, len(estimates.estimate)
        level = (1 - assertion.confidence) / looks
        p_value, self._tail = self._p_value(), np.full(points, level / 2)
        if assertion.correct:
            p_value, self._tail = holm(p_value, level)
        self._decide()
        # A claim holds only if every point does, which needs no correction. But any one can fail
        # it, so the points share the chance of a false "fails", as in Bonferroni's correction.
        self._shared = 1 if assertion.correct or assertion.every else points
        self.widened = (self.verdicts == FAILS) & ~(estimates.constant | estimates.alone)
        self.widened &= self._shared > 1
        if self.widened.any():
            self._tail = np.where(self.widened, self._tail / points, self._tail)
            p_value = np.where(self.widened, p_value * points, p_value)
            self._decide()
        self.p_value = np.minimum(1, p_value * looks)

    def _decide(self) -> None:
        estimates = self._estimates
        self.low, self.high, too_few = estimates.ends(self._tail)
        self.too_few = too_few & (self._assertion.replicate is not None)
        largest = np.abs(estimates.sample.extremes).max(axis=(0, 1))
        overflows = (largest > 1e150) & too_few & ~(estimates.alone | estimates.constant)
        if estimates.sample.divides and not np.isfinite(estimates.estimate).all():
            raise UsageError("the value divides by zero, or overflows")
        if (overflows | ~np.isfinite([estimates.estimate, self.low, self.high])).any():
            raise UsageError("the values are too large to have a finite interval")
        assert estimates.sample.ties is not None
        verdicts = self._edges.verdicts(*self._with_ties_broken(), estimates.sample.ties)
        if self._assertion.every:
            verdicts = np.where(verdicts == HOLDS, HOLDS, FAILS)
        self.verdicts = np.where(self.too_few, INCONCLUSIVE, verdicts)

    def _with_ties_broken(self) -> Ends:
        """The ends, put on the side of an edge that a test of ties found, or else on both."""
        low, high, sample = self.low, self.high, self._estimates.sample
        for edge, (p_value, side) in zip(self._finite, self._ties, strict=True):
            if np.isnan(p_value).all():
                continue
            assert sample.ties is not None
            step = 2 * sample.ties.max(axis=0)
            above, below = np.nextafter(edge + step, np.inf), np.nextafter(edge - step, -np.inf)
            is_decided, is_open = p_value < 2 * self._tail, p_value >= 2 * self._tail
            is_above, is_below = is_decided & (side > 0), is_decided & (side < 0)
            low = np.where(is_above, np.maximum(low, above), low)
            high = np.where(is_below, np.minimum(high, below), high)
            low = np.where(is_below | is_open, np.minimum(low, below), low)
            high = np.where(is_above | is_open, np.maximum(high, above), high)
        return low, high

    def has_ties(self, row: int) -> bool:
        return any(np.isfinite(p_value[row]) for p_value, _ in self._ties)

    def _p_value(self) -> Floats:
        """At the edge that is hardest to tell from the value; NaN where nothing is tested."""
        estimates = self._estimates
        each = [
            np.where(np.isnan(tied), estimates.method.p_value(edge), tied)
            for edge, (tied, _) in zip(self._finite, self._ties, strict=True)
        ]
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
        is_idle = estimates.alone | estimates.constant | estimates.sample.repeats_answers
        if is_idle[row] or self.has_ties(row):
            return None
        tail, times = float(self._tail[row]), np.geomspace(1, MOST_TIMES, 1000)[1:]
        if failing[row] and not self.widened[row]:
            tail /= self._shared
        low, high = estimates.projected(row, tail, times)
        rounding = estimates.sample.rounding[row]
        decided = edges.at([row]).verdicts(low, high, rounding) != INCONCLUSIVE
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
