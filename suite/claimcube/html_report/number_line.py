"""A claim's picture: replicates, interval, bound and published value on one axis."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from claimcube.html_report import svg
from claimcube.html_report.scales import Scale, linear
from claimcube.output import formatting
from claimcube.verdicts.judgement import Point

HEIGHT = 34
MOST_DOTS = 60
_PUBLISHED, _MIDDLE, _REPLICATES = 8, 18, 27  # three lanes, so that equal values hide nothing


def _replicates(point: Point) -> list[float]:
    """Those to draw. Two unpaired samples are not on the axis of their difference."""
    values = [] if point.split or len(point.values) < 2 else sorted(point.values)
    if (count := len(values)) > MOST_DOTS:  # evenly by rank, so that both extremes stay
        return [values[round(i * (count - 1) / (MOST_DOTS - 1))] for i in range(MOST_DOTS)]
    return values


def scale_of(points: Sequence[Point]) -> Scale:
    """One axis that holds everything drawn of these points."""
    numbers = (
        number
        for p in points
        for number in (p.estimate, p.low, p.high, *_replicates(p), p.lower, p.upper, p.published)
    )
    return linear([number for number in numbers if number is not None])


def number_line(point: Point, scale: Scale | None = None, ruled: bool = True) -> Markup:
    scale = scale or scale_of([point])
    marks = [*_bound(point, scale), *(svg.ruler(scale, HEIGHT) if ruled else ())]
    marks += _measured(point, scale)
    told = f"{point.verdict}: measured {formatting.measured(point)}"
    if point.published is not None:
        published = f"published {formatting.number(point.published)}"
        marks.append(svg.diamond(scale(point.published), _PUBLISHED, published))
        told += f", {published}"
    height = HEIGHT + svg.RULER_HEIGHT if ruled else HEIGHT
    return svg.picture(f"strip {point.verdict}", height, marks, told)


def _bound(point: Point, scale: Scale) -> Iterator[Markup]:
    left = 0.0 if point.lower is None else scale(point.lower)
    right = 1.0 if point.upper is None else scale(point.upper)
    yield svg.tag(
        "rect", "allowed", x=svg.across(left), width=svg.across(right - left), height=HEIGHT
    )
    for edge in (point.lower, point.upper):
        if edge is not None:
            yield svg.upright("edge", scale(edge), 0, HEIGHT)


def _measured(point: Point, scale: Scale) -> Iterator[Markup]:
    for rank, value in enumerate(_replicates(point)):  # on two lines, so that close ones stay apart
        yield svg.dot("replicate", scale(value), _REPLICATES + 3 * (rank % 2), 2)
    if point.low < point.high:
        yield svg.flat("interval", scale(point.low), scale(point.high), _MIDDLE)
    yield svg.dot("estimate", scale(point.estimate), _MIDDLE, 4.5)
