"""How far rounding may have moved a point's numbers. One diverged replicate must not blur the rest.

Each array has a row for each point and a column for each replicate, with NaN for an absent one.
"""

import numpy as np

from claimcube.cubes.terms import Floats

_MOST = 1e-3  # of the bound's size, where most replicates have diverged


def quantile(sizes: Floats, share: float) -> Floats:
    """Of each row. numpy's own loops in Python over rows that have gaps."""
    places = (np.isfinite(sizes).sum(axis=1) - 1) * share
    return np.asarray(np.sort(sizes)[np.arange(len(sizes)), places.astype(int)])


def typical(sides: list[Floats], divides: bool, precision: float, edges: Floats) -> Floats:
    """At each edge, in a number that is made of several replicates. `sides` holds magnitudes."""
    least, middle, greatest = np.stack([_spread(sizes) for sizes in sides], axis=1)
    if divides:
        least, middle, greatest = (of[0] / middle[1] for of in (least, middle, greatest))
    else:
        least, middle, greatest = (of.max(axis=0) for of in (least, middle, greatest))
    scale = np.where(edges == 0, least, np.abs(edges))
    return np.asarray(np.minimum(precision * np.clip(scale, middle, greatest), _MOST * scale))


def _spread(sizes: Floats) -> Floats:
    """The least that is not 0, the median and the greatest."""
    greatest = np.fmax.reduce(sizes, axis=1)
    least = np.fmin(greatest, sizes.min(axis=1, where=sizes > 0, initial=np.inf))
    return np.array([least, quantile(sizes, 0.5), greatest])


def at_an_edge(values: Floats, roundings: Floats, edges: Floats) -> Floats:
    """At each edge, the greatest among the replicates that are that edge but for their own."""
    touching = (np.abs(values - edge[:, None]) <= roundings for edge in edges)
    return np.array([roundings.max(axis=1, where=each, initial=0) for each in touching])


def for_records(values: Floats, sizes: Floats) -> tuple[list[float], list[list[int | None]]]:
    """Each point's `magnitude` and `powers`."""
    floor = np.nan_to_num(quantile(sizes, 0.25), posinf=0)
    larger = np.isfinite(sizes) & (sizes > 2 * np.maximum(floor[:, None], np.abs(values)))
    powers: list[list[int | None]] = [[] for _ in floor]
    for row in np.flatnonzero(larger.any(axis=1)):
        own = np.where(larger[row], np.frexp(sizes[row])[1].astype(object), np.array(None))
        powers[row] = own[np.isfinite(values[row])].tolist()
    return [float(f"{size:.2g}") for size in floor.tolist()], powers
