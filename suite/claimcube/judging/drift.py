"""Whether a result differs from its record by more than rounding and chance allow."""

import numpy as np

from claimcube.judging.intervals import deviation, p_values
from claimcube.judging.verdict import Difference, Judgement, Move, Point
from claimcube.labels import describe

ROUNDING = 1e-6  # of the numbers that were read
# Another processor's rounding can send a chaotic run anywhere that another seed could. With two
# tests at this level, shared among a claim's points, chance alone raises few alarms.
SIGNIFICANCE = 0.002
BLOW_UP = 100  # one wild replicate widens both tests' intervals, so it is looked for directly


def compare(before: Judgement, now: Judgement) -> Difference:
    recorded = {point.key: point for point in before.points}
    pairs = [Move(recorded[point.key], point) for point in now.points if point.key in recorded]
    if before.digest != now.digest:
        how = "its value, bound or replicates were edited"
        return Difference(
            how, tuple(pair for pair in pairs if pair.before.values != pair.now.values)
        )
    if not len(pairs) == len(before.points) == len(now.points):
        return Difference("it covers other points than were recorded")
    moves: list[Move] = []
    flips: list[Move] = []
    for pair in pairs:
        words = {pair.before.verdict, pair.now.verdict}
        if words == {"holds", "fails"} or has_moved(pair.before, pair.now, len(pairs)):
            (flips if len(words) > 1 else moves).append(pair)
    moves.sort(key=lambda move: -abs(move.now.estimate - move.before.estimate))
    how = f"from {flips[0].before.verdict} to {flips[0].now.verdict}" if flips else ""
    if flips and len(pairs) > 1:
        how += f" at {describe(flips[0].now.at)}"
    return Difference(how or None, (*flips, *moves))


def has_moved(before: Point, now: Point, points: int) -> bool:
    rounding = ROUNDING * max(before.magnitude, now.magnitude)
    if all(abs(a - b) <= rounding for a, b in zip(before.values, now.values, strict=True)):
        return False
    if len(now.values) < 2 or min(p_values(before.values, now.values)) < SIGNIFICANCE / points:
        return True
    old, new = deviation(np.array([before.values, now.values]))
    return bool(new > BLOW_UP * old)
