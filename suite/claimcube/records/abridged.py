"""A large claim's record: a part of its numbers, and checksums that notice a change in the rest."""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from operator import mul
from typing import TypeVar

from msgspec.structs import replace

from claimcube.files import digest_of
from claimcube.verdicts.judgement import Abridged, Judgement, Point

MOST_NUMBERS = 20_000  # in a whole record, where a point counts for ten besides its values
POINTS_KEPT, VALUES_KEPT = 100, 20
BLOCKS = 256
SPAN = 1000  # the ratio of sizes beyond which values are summed apart
_SEVERITY = {"fails": 0, "inconclusive": 1, "holds": 2}

Item = TypeVar("Item")


def is_large(judgement: Judgement) -> bool:
    numbers = sum(len(point.values) + 10 for point in judgement.points)
    return numbers + len(judgement.replicates) > MOST_NUMBERS


def abridge(whole: Judgement) -> Judgement:
    """It keeps the deciding point and the others nearest to failing, each with a few values."""
    points = whole.points

    def nearness(i: int) -> tuple[bool, int, float]:
        return i != whole.worst, _SEVERITY[points[i].verdict], points[i].margin

    most = len(points) if whole.kind == "table" else POINTS_KEPT  # a table prints them all
    kept = sorted(heapq.nsmallest(most, range(len(points)), key=nearness))
    return replace(
        whole,
        points=[_thinned(points[i]) for i in kept],
        worst=kept.index(whole.worst),
        replicates=_spread(whole.replicates),
        abridged=checksums(whole),
    )


def _spread(items: Sequence[Item]) -> list[Item]:
    return list(items[:: math.ceil(len(items) / VALUES_KEPT) or 1])


def _thinned(point: Point) -> Point:
    first, *second = map(_spread, point.samples)
    values, split = list(chain(first, *second)), len(first) if second else 0
    return replace(point, values=values, split=split, powers=[], summary=point.summarised())


def checksums(judgement: Judgement) -> Abridged:
    """Records hold them, so how they are made is part of the format.

    A hash would take rounding for a change. A block's sum moves only as far as its values do,
    and weights of random size and sign keep two changes from cancelling.
    """
    if judgement.abridged:
        return judgement.abridged
    points = judgement.points
    values = list(chain.from_iterable(point.values for point in points))
    sizes = list(chain.from_iterable(point.sizes for point in points))
    size, draw = math.ceil(len(values) / BLOCKS) or 1, random.Random(0).random
    weights = [math.copysign(0.5 + draw() / 2, draw() - 0.5) / size for _ in range(size)]
    sums, scales, by_size = [], [], {}
    for block, start in enumerate(range(0, len(values), size)):
        own, own_sizes = values[start : start + size], sizes[start : start + size]
        terms = list(map(mul, weights, own))
        total, scale = _checksum(terms, own_sizes, size)
        sums.append(total)
        scales.append(scale)
        if max(own_sizes) > SPAN * min(filter(None, own_sizes), default=0):
            by_size[block] = _by_size(terms, own, own_sizes)
    return Abridged(
        points=len(points),
        replicates=len(judgement.replicates),
        basis=judgement.basis,
        places=digest_of([sorted(point.at.items()) for point in points]),
        verdicts=digest_of("".join(point.verdict[0] for point in points)),
        sums=sums,
        scales=scales,
        by_size=by_size,
    )


def _checksum(terms: Sequence[float], sizes: Sequence[float], count: int) -> tuple[float, float]:
    """A sum, and the scale of its rounding."""
    return float(f"{sum(terms):.12g}"), float(f"{math.hypot(*sizes) / count:.2g}")


def _by_size(
    terms: Sequence[float], values: Sequence[float], sizes: Sequence[float]
) -> dict[int, tuple[float, float]]:
    """A checksum for each order of size, since the rounding of a huge value would hide the rest.

    A value is shared between the two nearest orders, so that rounding moves none across a border.
    """
    members = defaultdict[int, list[tuple[float, float]]](list)
    for term, value, size in zip(terms, values, sizes, strict=True):
        if value:
            order, share = divmod(math.log(abs(value), SPAN), 1)
            members[int(order)].append((term * (1 - share), size))
            members[int(order) + 1].append((term * share, size))
    return {
        order: _checksum([term for term, _ in own], [size for _, size in own], len(terms))
        for order, own in sorted(members.items())
    }


def moved_blocks(before: Abridged, now: Abridged, rounding: float) -> int:
    if len(before.sums) != len(now.sums):
        return len(now.sums)
    return sum(_has_moved(before, now, block, rounding) for block in range(len(now.sums)))


def _has_moved(before: Abridged, now: Abridged, block: int, rounding: float) -> bool:
    scale = now.scales[block] or before.scales[block]
    if abs(before.sums[block] - now.sums[block]) > rounding * scale:
        return True
    old, new = before.by_size.get(block), now.by_size.get(block)
    if not (old and new):
        return False
    pairs = ((old.get(order, (0, 0)), new.get(order, (0, 0))) for order in old | new)
    return any(abs(a - b) > rounding * max(then, scale) for (a, then), (b, scale) in pairs)
