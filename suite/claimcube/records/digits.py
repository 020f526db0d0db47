"""How many digits a number needs, so that rounding does not carry it across a bound."""

import math
from collections.abc import Iterable

from claimcube.verdicts.judgement import Point

DIGITS = range(4, 18)  # from the usual number to all that a float has


def edges_of(point: Point) -> list[float]:
    return [edge for edge in (point.lower, point.upper) if edge is not None]


def keeps_its_side(printed: float, value: float, edges: Iterable[float]) -> bool:
    """Whether it is below, on or above each edge just as the value is."""
    return all(_side(printed, edge) == _side(value, edge) for edge in edges)


def _side(value: float, edge: float) -> int:
    if math.isclose(value, edge, rel_tol=1e-14):  # a verdict too takes this for the edge
        return 0
    return 1 if value > edge else -1


def significant(value: float, edges: Iterable[float]) -> str:
    """To four significant digits, or as many more as keep it on its side of each edge."""
    edges = list(edges)
    texts = (f"{value:.{digits}g}" for digits in DIGITS)
    return next(text for text in texts if keeps_its_side(float(text), value, edges))
