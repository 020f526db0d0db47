"""The marks of one series of a plot: as a line along numbers, or as one point in a row."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from markupsafe import Markup

from claimcube.html_report import svg
from claimcube.html_report.scales import Scale
from claimcube.output import formatting

_MOST_MARKED = 12  # a longer line gets a band in place of dots and bars
_MOST_STEPS = 200
_TOUCHING = 4  # pixels


@dataclass(frozen=True)
class Series:
    """Each array runs along `x`, and is NaN where there is nothing to draw."""

    name: str
    style: str
    x: Sequence[str]
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    published: np.ndarray

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan([self.estimate, self.published]).all())

    @cached_property
    def runs(self) -> list[list[int]]:
        """The places to draw, in stretches that have no missing point between them."""
        steps = np.array(_thinned(self.estimate), dtype=int)
        gaps_before = np.cumsum(np.isnan(self.estimate))[steps]
        parts = np.split(steps, np.flatnonzero(np.diff(gaps_before)) + 1)
        return [part.tolist() for part in parts if part.size]

    def tip(self, i: int, published: bool = False) -> str:
        number = formatting.number(float((self.published if published else self.estimate)[i]))
        place = ", ".join(filter(None, [self.name, self.x[i]]))
        return f"{place}: published {number}" if published else f"{place}: {number}"

    def group(self, marks: Sequence[Markup]) -> Markup:
        return svg.tag("g", self.style, marks, data_series=self.name)


def _thinned(values: np.ndarray) -> list[int]:
    """Where there is a number. Of a long line, each stretch's lowest and highest: spikes stay."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) <= _MOST_STEPS:
        return list(known.tolist())
    stretches = np.array_split(known, _MOST_STEPS // 2)
    kept = (s[pick(values[s])] for s in stretches for pick in (np.argmin, np.argmax))
    return sorted(map(int, {known[0], known[-1], *kept}))


@dataclass(frozen=True)
class Frame:
    """The axes that lines are drawn in."""

    along: Scale
    shares: Sequence[float]  # where each label of x is
    scale: Scale
    height: int

    def y(self, value: float) -> float:
        return self.height * (1 - self.scale(value))

    def hides_one(self, group: Sequence[Series]) -> bool:
        """Whether a series would lie on the others, or in their intervals, for half its length."""

        def is_covered(one: Series, i: int) -> bool:
            here = self.y(one.estimate[i])
            return any(
                self.y(other.high[i]) - _TOUCHING <= here <= self.y(other.low[i]) + _TOUCHING
                for other in group
                if other is not one and not math.isnan(other.estimate[i])
            )

        covered = ([is_covered(one, i) for run in one.runs for i in run] for one in group)
        return any(2 * sum(own) > len(own) for own in covered)

    def axes(self) -> Iterator[Markup]:
        for value, text in self.scale.ticks:
            yield svg.flat("grid", 0, 1, self.y(value))
            yield svg.tag("text", "tick", text, x=-6, y=self.y(value) + 4, text_anchor="end")
        yield from svg.ruler(self.along, self.height)

    def outlines(self, group: Sequence[Series], name: str) -> Markup:
        """Every line of the group, for pictures to `use` behind their own."""
        lines = [self._line("outline", one, run) for one in group for run in one.runs]
        return svg.tag("defs", "", svg.tag("g", "", self._stretched(lines), id=name))

    def lines(self, group: Sequence[Series]) -> Iterator[Markup]:
        taken: Counter[tuple[int, int]] = Counter()
        for one in group:
            yield one.group([*self._measured(one), *self._published(one, taken)])

    def _measured(self, one: Series) -> Iterator[Markup]:
        marked, paths = len(self.shares) <= _MOST_MARKED, []
        for run in (run for run in one.runs if len(run) > 1):
            if not marked:
                edge = [*((i, one.high[i]) for i in run), *((i, one.low[i]) for i in run[::-1])]
                paths.append(self._path("band", edge))
            paths.append(self._line("line", one, run))
        yield self._stretched(paths)
        for i in (i for run in one.runs if marked or len(run) == 1 for i in run):
            yield svg.upright("bar", self.shares[i], self.y(one.high[i]), self.y(one.low[i]))
            yield svg.dot("estimate", self.shares[i], self.y(one.estimate[i]), 3.5, one.tip(i))

    def _published(self, one: Series, taken: Counter[tuple[int, int]]) -> Iterator[Markup]:
        # One published number that covers a whole line is a level, not a number for each step.
        level = len(self.shares) > _MOST_MARKED and np.ptp(one.published) == 0
        if level:
            yield svg.flat("level", self.shares[0], self.shares[-1], self.y(one.published[0]))
        for i in _thinned(one.published)[-1 if level else 0 :]:
            y = self.y(one.published[i])
            yield svg.diamond(self.shares[i], y, one.tip(i, True), 5.5 + 2.5 * taken[i, round(y)])
            taken[i, round(y)] += 1  # equal ones nest, so that none is hidden

    def _line(self, style: str, one: Series, run: Sequence[int]) -> Markup:
        return self._path(style, [(i, one.estimate[i]) for i in run])

    def _path(self, style: str, corners: Sequence[tuple[int, float]]) -> Markup:
        points = (f"{1000 * self.shares[i]:.0f},{self.y(value):.1f}" for i, value in corners)
        return svg.tag("polyline", style, points=" ".join(points))

    def _stretched(self, paths: Sequence[Markup]) -> Markup:
        """A polyline takes no shares, so its frame is stretched to the picture's width."""
        box = {"viewBox": f"0 0 1000 {self.height}", "preserveAspectRatio": "none"}
        return svg.tag("svg", "", paths, height=self.height, **box)


def row(group: Sequence[Series], i: int, scale: Scale, pitch: int) -> Iterator[Markup]:
    """Every series at one label of x, each in a lane of its own."""
    for value, _ in scale.ticks:
        yield svg.upright("grid", scale(value), 0, "100%")
    lanes = []
    for lane, one in enumerate(group):
        y, marks = pitch * (lane - (len(group) - 1) / 2), []
        if not math.isnan(one.estimate[i]):
            marks.append(svg.flat("bar", scale(one.low[i]), scale(one.high[i]), y))
            marks.append(svg.dot("estimate", scale(one.estimate[i]), y, 3.5, one.tip(i)))
        if not math.isnan(one.published[i]):
            marks.append(svg.diamond(scale(one.published[i]), y, one.tip(i, True)))
        if marks:
            lanes.append(one.group(marks))
    yield svg.tag("svg", "", lanes, y="50%", overflow="visible")
