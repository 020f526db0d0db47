"""A large claim's record: a part of its numbers, and checksums that notice a change in the rest."""

import heapq
import math
import random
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
    values, split = list(chain(first, *second)), len(first) * len(second)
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
    sums, scales = [], []
    for start in range(0, len(values), size):
        block = values[start : start + size]
        sums.append(float(f"{sum(map(mul, weights, block)):.12g}"))
        scales.append(math.hypot(*sizes[start : start + size]) / size)
    return Abridged(
        points=len(points),
        replicates=len(judgement.replicates),
        basis=judgement.basis,
        places=digest_of([sorted(point.at.items()) for point in points]),
        verdicts=digest_of("".join(point.verdict[0] for point in points)),
        sums=sums,
        scales=[float(f"{scale:.2g}") for scale in scales],
    )


def moved_blocks(before: Abridged, now: Abridged, rounding: float) -> int:
    if len(before.sums) != len(now.sums):
        return len(now.sums)
    blocks = zip(before.sums, now.sums, before.scales, now.scales, strict=True)
    return sum(abs(old - new) > rounding * (scale or then) for old, new, then, scale in blocks)
