"""Lay out a declared plot: lines along numeric labels, or a row for each text label."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from claimcube.claimfiles.model import Plot
from claimcube.files import digest_of
from claimcube.html_report import scales, svg
from claimcube.html_report.contents import Plotted
from claimcube.html_report.scales import Scale
from claimcube.html_report.series import Frame, Series, row
from claimcube.labels import Label, canonical, describe, is_numeric
from claimcube.output.inference import method_words
from claimcube.verdicts.curves import MOST_SERIES, Curves
from claimcube.verdicts.judgement import basis

_HEIGHT, _SMALL_HEIGHT = 200, 140
_ROOM_IN_ROWS, _ROOM_IN_SMALL = 22, 16  # characters along the axis, on a phone
_MOST_ACROSS = 6
_LANE = 11  # pixels for each series in a row
_COLOURS = 8  # in marks.css; further series repeat them, dashed
_CHARACTER = 7  # pixels, at the size of a tick


@dataclass(frozen=True)
class Panel:
    title: str
    pictures: Sequence[tuple[str, Markup]]  # each with the name of its row, or of its one series


@dataclass(frozen=True)
class Chart:
    plot: Plot
    problem: str = ""  # why nothing is drawn
    layout: str = ""  # "lines", "apart" for a picture to each series, or "rows"
    panels: Sequence[Panel] = ()
    legend: Sequence[tuple[str, str]] = ()  # class and label
    has_published: bool = False
    room: int = 0  # pixels: for the ticks left of lines, or the least height of a row
    height: int = 0  # pixels, of a picture of lines
    across: int = 1  # pictures side by side in a panel, where there is room
    ruler: str = ""  # under rows
    above: str = ""  # what runs up, and what runs across
    below: str = ""
    note: str = ""


def charts(plotted: Sequence[Plotted]) -> list[Chart]:
    """Whatever is wrong is told in the plot's place."""
    met: dict[str | None, list[Label | None]] = {}
    return [_chart(one, met.setdefault(one.plot.by, [])) for one in plotted]


def _chart(plotted: Plotted, met: list[Label | None]) -> Chart:
    plot = plotted.plot
    if (found := plotted.curves) is None:
        return Chart(plot, plotted.problem)
    styles, x = _styles(found.series, met), list(map(_name, found.x))
    arrays = found.estimate, found.low, found.high, found.published
    groups = {
        "" if at is None else describe({str(plot.panels): at}): [
            Series(_name(label), styles[i], x, *(array[panel, i] for array in arrays))
            for i, label in enumerate(found.series)
        ]
        for panel, at in enumerate(found.panels)
    }
    groups = {title: [one for one in own if not one.is_empty] for title, own in groups.items()}
    scale = scales.for_values(
        _extremes(found.estimate, found.published), _extremes(found.low, found.high)
    )
    has_published = not np.isnan(found.published).all()
    label = _axis_name(plot.label, scale)
    chart = Chart(plot, has_published=has_published, note=_note(plotted, found, has_published))
    if plot.by or has_published:
        drawn = {one.style: one.name or "measured" for own in groups.values() for one in own}
        chart = replace(chart, legend=[(style, drawn[style]) for style in styles if style in drawn])
    if is_numeric(found.x):
        return _as_lines(replace(chart, above=label), groups, scale, found.x)
    return _as_rows(replace(chart, above=plot.x, below=label), groups, scale, x)


def _as_lines(chart: Chart, groups: dict[str, list[Series]], scale: Scale, x: Any) -> Chart:
    plot, along = chart.plot, scales.for_labels(x)
    frame = Frame(along, [along(float(label)) for label in x], scale, _HEIGHT)
    if apart := any(map(frame.hides_one, groups.values())):
        frame = replace(frame, along=along.thinned(_ROOM_IN_SMALL), height=_SMALL_HEIGHT)

    def picture(title: str, *marks: Markup) -> Markup:
        told = ", ".join(filter(None, [f"{plot.label} against {plot.x}", title]))
        return svg.picture("chart", frame.height + svg.RULER_HEIGHT, [*frame.axes(), *marks], told)

    def each_alone(title: str, group: list[Series]) -> Iterator[tuple[str, Markup]]:
        name = f"lines-{digest_of(plot.experiment.source, plot.name, title)[:12]}"
        for one in group:
            behind = [frame.outlines(group, name)] if one is group[0] else []
            behind.append(svg.tag("use", href=f"#{name}"))
            own = f"{plot.by}={one.name}"
            yield own, picture(own, *behind, *frame.lines([one]))

    panels = [
        Panel(
            title, [*each_alone(title, own)] if apart else [("", picture(title, *frame.lines(own)))]
        )
        for title, own in groups.items()
    ]
    most = max(len(panel.pictures) for panel in panels)
    told = " The series overlap, so each has its own picture, with the others in grey."
    return replace(
        chart,
        layout="apart" if apart else "lines",
        panels=panels,
        height=frame.height + svg.RULER_HEIGHT,
        across=math.ceil(most / math.ceil(most / _MOST_ACROSS)),
        legend=() if apart else chart.legend,
        room=_CHARACTER * max(len(text) for _, text in scale.ticks) + 8,
        below=_axis_name(plot.x, along),
        note=chart.note + told if apart else chart.note,
    )


def _as_rows(chart: Chart, groups: dict[str, list[Series]], scale: Scale, x: list[str]) -> Chart:
    scale, told = scale.thinned(_ROOM_IN_ROWS), chart.plot.label

    def picture(group: list[Series], i: int) -> Markup:
        return svg.picture("chart", "100%", row(group, i, scale, _LANE), f"{told} at {x[i]}")

    return replace(
        chart,
        layout="rows",
        panels=[
            Panel(title, [(label, picture(own, i)) for i, label in enumerate(x)])
            for title, own in groups.items()
        ],
        room=14 + _LANE * max(map(len, groups.values())),
        ruler=svg.picture("chart", svg.RULER_HEIGHT, svg.ruler(scale, 0), told),
    )


def _axis_name(name: str, scale: Scale) -> str:
    return f"{name} (log scale)" if scale.log else name


def _note(plotted: Plotted, found: Curves, has_published: bool) -> str:
    rests_on = basis(found.replicate, len(found.replicates))
    has_bars = bool((found.low < found.high).any())
    notes = [f"{rests_on}, with the {method_words(found.method)}" if has_bars else rests_on]
    if missing := int(np.isnan(found.estimate).sum()):
        notes.append(f"Not run, or with no number: {missing:,} of {found.estimate.size:,} points")
    notes += [f"With {item}" for item in plotted.inputs if item.origin != "declared"]
    if plotted.fitted and has_published:
        notes.append("The model was fitted to published numbers, so agreement is no evidence")
    return " ".join(f"{note[0].upper()}{note[1:]}." for note in notes)


def _extremes(*arrays: np.ndarray) -> list[float]:
    return [float(np.nanmin(arrays)), float(np.nanmax(arrays))]


def _styles(series: Sequence[Label | None], met: list[Label | None]) -> list[str]:
    """A label that earlier plots have `met` keeps its colour, while there are enough."""
    met += [label for label in series if label not in met]
    places = map(met.index, series) if len(met) <= MOST_SERIES else range(len(series))
    return [f"series s{i % _COLOURS}{' dashed' if i >= _COLOURS else ''}" for i in places]


def _name(label: Label | None) -> str:
    return "" if label is None else str(canonical(label))
