"""Draw a declared plot: lines along numeric labels, and a row of points for each text label."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from claimcube.claimfiles.model import Plot
from claimcube.html_report import scales, svg
from claimcube.html_report.contents import Plotted
from claimcube.html_report.scales import Scale
from claimcube.labels import Label, canonical, describe, is_numeric
from claimcube.output import formatting
from claimcube.verdicts.curves import MOST_SERIES, Curves
from claimcube.verdicts.judgement import basis

_HEIGHT = 200
_COLOURS = 8  # in marks.css; further series repeat them, dashed
_MOST_MARKED = 12  # a longer line gets a band in place of dots and bars
_MOST_STEPS = 200
_LONGEST_LABEL = 18
_CHARACTER = 7  # pixels, at the size of a tick


@dataclass(frozen=True)
class Chart:
    plot: Plot
    problem: str = ""  # why nothing is drawn
    panels: Sequence[tuple[str, Markup]] = ()
    legend: Sequence[tuple[str, str]] = ()  # class and label
    has_published: bool = False
    gutter: int = 0  # pixels for the labels on the left
    above: str = ""  # what runs up, and what runs across
    below: str = ""
    note: str = ""


def charts(plotted: Sequence[Plotted]) -> list[Chart]:
    """Whatever is wrong is told in the plot's place."""
    met: dict[str | None, list[Label | None]] = {}
    return [_chart(one, met.setdefault(one.plot.by, [])) for one in plotted]


def _chart(plotted: Plotted, met: list[Label | None]) -> Chart:
    if (found := plotted.curves) is None:
        return Chart(plotted.plot, plotted.problem)
    others = "".join(f" With {item}." for item in plotted.inputs if item.origin != "declared")
    return _drawn(plotted.plot, found, _styles(found.series, met), _note(found) + others)


def _drawn(plot: Plot, found: Curves, styles: list[str], note: str) -> Chart:
    scale = scales.for_values(
        _extremes(found.estimate, found.published), _extremes(found.low, found.high)
    )
    label = plot.label + " (log scale)" * scale.log
    numeric: Any = found.x
    along = scales.for_labels(numeric) if is_numeric(found.x) else None
    panels = []
    for panel, at in enumerate(found.panels):
        title = "" if at is None else describe({str(plot.panels): at})
        told = ", ".join(filter(None, [f"{plot.label} against {plot.x}", title]))
        if along:
            height, marks = _HEIGHT, _lines(found, styles, panel, along, scale)
        else:
            height, marks = len(found.x) * _row_height(found), _rows(found, styles, panel, scale)
        panels.append((title, svg.picture("chart", height + svg.RULER_HEIGHT, marks, told)))
    left = [text for _, text in scale.ticks] if along else map(_short, found.x)
    has_published = not np.isnan(found.published).all()
    known = ~np.isnan(found.estimate) | ~np.isnan(found.published)
    return Chart(
        plot,
        panels=panels,
        legend=[
            (styles[series], _name(name) if plot.by else "measured")
            for series, name in enumerate(found.series)
            if known[:, series].any() and (plot.by or has_published)
        ],
        has_published=has_published,
        gutter=_CHARACTER * max(map(len, left)) + 8,
        above=label if along else plot.x,
        below=plot.x + " (log scale)" * along.log if along else label,
        note=note,
    )


def _note(found: Curves) -> str:
    rests_on = basis(found.replicate, len(found.replicates))
    note = f"Mean and 95% interval of {rests_on}" if len(found.replicates) > 1 else rests_on
    if missing := int(np.isnan(found.estimate).sum()):
        note += f". Not run, or with no number: {missing:,} of {found.estimate.size:,} points"
    return f"{note[0].upper()}{note[1:]}."


def _extremes(*arrays: np.ndarray) -> list[float]:
    return [float(np.nanmin(arrays)), float(np.nanmax(arrays))]


def _styles(series: Sequence[Label | None], met: list[Label | None]) -> list[str]:
    """A label that earlier plots have `met` keeps its colour, while there are enough."""
    met += [label for label in series if label not in met]
    places = map(met.index, series) if len(met) <= MOST_SERIES else range(len(series))
    return [f"series s{place % _COLOURS}{' dashed' * (place >= _COLOURS)}" for place in places]


def _name(label: Label | None) -> str:
    return "" if label is None else str(canonical(label))


def _short(label: Label) -> str:
    name = _name(label)
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"


def _tips(found: Curves, at: tuple[int, int, int]) -> tuple[str, str]:
    """Of the measured mark and the published one."""
    place = ", ".join(filter(None, [_name(found.series[at[1]]), _name(found.x[at[2]])]))
    measured, published = (
        "" if math.isnan(array[at]) else formatting.number(float(array[at]))
        for array in (found.estimate, found.published)
    )
    return f"{place}: {measured}", f"{place}: published {published}"


def _lines(
    found: Curves, styles: list[str], panel: int, along: Scale, scale: Scale
) -> Iterator[Markup]:
    def height(value: float) -> float:
        return _HEIGHT * (1 - scale(value))

    for value, text in scale.ticks:
        yield svg.flat("grid", 0, 1, height(value))
        yield svg.tag("text", "tick", text, x=-6, y=height(value) + 4, text_anchor="end")
    yield from svg.ruler(along, _HEIGHT)
    shares = [along(float(label)) for label in found.x]
    marked = len(shares) <= _MOST_MARKED
    # Series are set a few pixels apart where their bars would hide each other.
    absent = (np.isnan(found.estimate[panel]) & np.isnan(found.published[panel])).all(axis=1)
    drawn = np.flatnonzero(~absent).tolist()
    middle = (len(drawn) - 1) / 2
    dodge = min(3.0, 9 / max(middle, 1)) * (marked and len(found.replicates) > 1)
    taken: Counter[tuple[int, int]] = Counter()
    for place, series in enumerate(drawn):
        estimate, low, high, published = (
            array[panel, series]
            for array in (found.estimate, found.low, found.high, found.published)
        )
        steps = _steps(estimate)
        paths = []
        if steps and not marked:
            outline = [(shares[i], height(high[i])) for i in steps]
            outline += [(shares[i], height(low[i])) for i in reversed(steps)]
            paths.append(_path("band", outline))
        paths.append(_path("line", [(shares[i], height(estimate[i])) for i in steps]))
        stretched = {"viewBox": f"0 0 1000 {_HEIGHT}", "preserveAspectRatio": "none"}
        marks = [svg.tag("svg", "", paths, height=_HEIGHT, **stretched)]
        for i in steps if marked or len(steps) == 1 else ():
            tip = _tips(found, (panel, series, i))[0]
            marks.append(svg.upright("bar", shares[i], height(high[i]), height(low[i])))
            marks.append(svg.dot("estimate", shares[i], height(estimate[i]), 3.5, tip))
        # One published number that covers a whole line is a level, not a number for each step.
        level = not marked and np.ptp(published) == 0
        if level:
            marks.append(svg.flat("level", shares[0], shares[-1], height(published[0])))
        for i in _steps(published)[-1 if level else 0 :]:
            tip, y = _tips(found, (panel, series, i))[1], height(published[i])
            marks.append(svg.diamond(shares[i], y, tip, radius=5.5 + 2.5 * taken[i, round(y)]))
            taken[i, round(y)] += 1  # equal ones nest, so that none is hidden
        shift = f"translate({dodge * (place - middle):g})"
        name = _name(found.series[series])
        yield svg.tag("g", styles[series], marks, data_series=name, transform=shift)


def _steps(values: np.ndarray) -> list[int]:
    """Where there is a number. Of a long line, each stretch's lowest and highest: spikes stay."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) <= _MOST_STEPS:
        return list(known.tolist())
    stretches = np.array_split(known, _MOST_STEPS // 2)
    kept = (s[pick(values[s])] for s in stretches for pick in (np.argmin, np.argmax))
    return sorted(map(int, {known[0], known[-1], *kept}))


def _path(style: str, corners: Sequence[tuple[float, float]]) -> Markup:
    return svg.tag(
        "polyline", style, points=" ".join(f"{1000 * x:.0f},{y:.1f}" for x, y in corners)
    )


def _row_height(found: Curves) -> int:
    return 16 + 11 * len(found.series)


def _rows(found: Curves, styles: list[str], panel: int, scale: Scale) -> Iterator[Markup]:
    pitch, count = _row_height(found), len(found.series)
    bottom = pitch * len(found.x)
    yield from (svg.upright("grid", scale(value), 0, bottom) for value, _ in scale.ticks)
    for row, label in enumerate(found.x):
        name = [_short(label), svg.tag("title", "", _name(label))]
        yield svg.flat("grid", 0, 1, pitch * row)
        yield svg.tag("text", "tick name", name, x=-6, y=pitch * (row + 0.5) + 4, text_anchor="end")
    yield from svg.ruler(scale, bottom)
    for series in range(count):
        marks = []
        for row in range(len(found.x)):
            at, y = (panel, series, row), pitch * (row + 0.5) + 11 * (series - (count - 1) / 2)
            measured, published = _tips(found, at)
            if not math.isnan(found.estimate[at]):
                marks.append(svg.flat("bar", scale(found.low[at]), scale(found.high[at]), y))
                marks.append(svg.dot("estimate", scale(found.estimate[at]), y, 3.5, measured))
            if not math.isnan(found.published[at]):
                marks.append(svg.diamond(scale(found.published[at]), y, published))
        yield svg.tag("g", styles[series], marks, data_series=_name(found.series[series]))
