"""The gate's rule: whether a judgement has changed or drifted from its record."""

import math
import statistics
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from claimcube.labels import describe
from claimcube.records.abridged import checksums, moved_blocks
from claimcube.results.contract import TIMED
from claimcube.verdicts.judgement import Judgement, Point, basis

ROUNDING = 1e-6  # of the numbers that were read
# Another processor's rounding can send a chaotic run anywhere that another seed could. With two
# tests at this level, shared among a claim's points, chance alone raises few alarms.
SIGNIFICANCE = 0.002
BLOW_UP = 100  # one wild replicate widens both tests' intervals, so it is looked for directly


@dataclass(frozen=True)
class Move:
    """A point as it was recorded and as it is now."""

    before: Point
    now: Point
    unlisted: str = ""  # in their place, where what moved is not in an abridged record


@dataclass(frozen=True)
class Difference:
    """How a judgement stands to a recorded one. `changed` says how, if it has."""

    changed: str | None = None
    moves: tuple[Move, ...] = ()
    edit: str | None = None  # where nothing moved, how the claim is no longer the recorded one

    @property
    def drifted(self) -> bool:
        return bool(self.moves or self.edit) and not self.changed


def compare(before: Judgement, now: Judgement) -> Difference:
    difference = _in_results(before, now)
    if difference.changed or difference.moves or before == now:
        return difference
    return Difference(edit=_edit(before, now))


def _edit(before: Judgement, now: Judgement) -> str | None:
    """A claim about fewer data sets may give the same numbers, and it says less."""
    if not (before.rests_on and now.rests_on):
        return None
    for dim, then in before.reduced.items() if before.rests_on != now.rests_on else ():
        if (over := now.reduced.get(dim, then)) != then:
            others = then[0] if then[0] != over[0] else "others"
            return f"it is over {basis(dim, over[0])}, and was recorded over {others}"
    if before.rests_on.definition != now.rests_on.definition:
        return "its settings, inputs or labels were edited since it was recorded"
    recorded = {point.key: point.published for point in before.points}
    for point in now.points:
        if not same_published(recorded.get(point.key, point.published), point.published):
            return "its published number was edited since it was recorded"
    return None


def same_published(a: float | None, b: float | None) -> bool:
    return a == b if a is None or b is None else math.isclose(a, b, abs_tol=1e-12)


def _in_results(before: Judgement, now: Judgement) -> Difference:
    recorded = {point.key: point for point in before.points}
    pairs = [Move(recorded[point.key], point) for point in now.points if point.key in recorded]
    if before.digest != now.digest:
        how = "its value, bound or replicates were edited"
        has_moved = _estimate_moved if before.abridged or now.abridged else _beyond_rounding
        return Difference(how, tuple(filter(has_moved, pairs)))
    if before.abridged or now.abridged:
        return _by_checksums(before, now, pairs)
    if before.looks and before.replicates != now.replicates:
        pairs = list(map(_on_shared_replicates, pairs))
    if not len(pairs) == len(before.points) == len(now.points):
        return Difference("it covers other points than were recorded")
    for pair in pairs if before.replicates == now.replicates else ():
        if [*map(len, pair.before.samples)] != [*map(len, pair.now.samples)]:
            return Difference("its samples have other sizes than were recorded", (pair,))
    # Only the same work may be excused by noise, since then the noise is another processor's.
    excusable = before.rests_on is not None and before.rests_on == now.rests_on
    excusable = excusable or _is_unrepeatable(now)
    timed = now.rests_on is not None and now.rests_on.code == TIMED
    moves: list[Move] = []
    flips: list[Move] = []
    for pair in pairs:
        verdicts = {pair.before.verdict, pair.now.verdict}
        moved = _beyond_rounding(pair) or (now.rests_on_more_than_values and _regrouped(pair))
        moved = moved and not timed and (not excusable or _beyond_noise(pair, len(pairs)))
        in_doubt = excusable and "inconclusive" in verdicts and before.verdict != "holds"
        if len(verdicts) > 1 and (moved or not in_doubt):
            flips.append(pair)
        elif moved:
            moves.append(pair)
    flips.sort(key=lambda flip: now.point is None or flip.now.at != now.point.at)
    moves.sort(key=lambda move: -abs(move.now.estimate - move.before.estimate))
    how = f"from {flips[0].before.verdict} to {flips[0].now.verdict}" if flips else ""
    if flips and len(pairs) > 1:
        how += f" at {describe(flips[0].now.at)}"
    return Difference(how or None, (*flips, *moves))


def _is_unrepeatable(judgement: Judgement) -> bool:
    """By `repeatable = false`, in its experiment or in one that it needs."""
    return judgement.rests_on is not None and judgement.rests_on.settings.get("repeatable") is False


def _by_checksums(before: Judgement, now: Judgement, pairs: Sequence[Move]) -> Difference:
    """Noise excuses nothing here, since the replicates that would show it were not all kept."""
    old, new = checksums(before), checksums(now)
    if old.places != new.places:
        return Difference("it covers other points than were recorded")
    flips = [pair for pair in pairs if pair.before.verdict != pair.now.verdict]
    moves = [pair for pair in pairs if _estimate_moved(pair) and pair not in flips]
    if is_unrepeatable := _is_unrepeatable(now):  # so its sums say nothing
        moves = [m for m in moves if m.now.low > m.before.high or m.now.high < m.before.low]
    if not (flips or moves or is_unrepeatable) and (blocks := moved_blocks(old, new, ROUNDING)):
        assert before.point and now.point
        unlisted = f"numbers moved in {blocks} of the {len(old.sums)} blocks that the record sums"
        moves = [Move(before.point, now.point, unlisted)]
    how = None
    if before.verdict != now.verdict:
        how = f"from {before.verdict} to {now.verdict}"
        how += f" at {describe(now.point.at)}" if now.point and new.points > 1 else ""
    elif old.verdicts != new.verdicts:
        how = f"some of its {new.points:,} points have another verdict"
    return Difference(how, (*flips, *moves))


def _estimate_moved(pair: Move) -> bool:
    return _apart(pair.before.estimate, pair.now.estimate, pair)


def _apart(before: float, now: float, pair: Move) -> bool:
    """Of numbers that all the replicates go into."""
    return before != now and abs(now - before) > ROUNDING * max(abs(now), *pair.now.sizes)


def _on_shared_replicates(pair: Move) -> Move:
    """Under `max_replicates` one run may stop before the other. Added seeds come last."""
    shared = min(len(pair.before.values), len(pair.now.values))
    before, now = (
        replace(p, values=p.values[:shared], powers=p.powers[:shared])
        for p in (pair.before, pair.now)
    )
    return Move(before, now)


def _beyond_rounding(pair: Move) -> bool:
    """Each replicate has its own, or one huge number would hide the rest."""
    before, now = pair.before, pair.now
    if before.values == now.values or len(before.values) != len(now.values):
        return before.values != now.values
    each = zip(before.values, now.values, before.sizes, now.sizes, strict=True)
    return any(abs(a - b) > ROUNDING * (size or then) for a, b, then, size in each)


def _regrouped(pair: Move) -> bool:
    """The same values in other clusters, or with other denominators, have another interval."""
    before, now = pair.before, pair.now
    ends = (before.low, now.low), (before.high, now.high)
    return before.values == now.values and any(_apart(*end, pair) for end in ends)


def _beyond_noise(pair: Move, points: int) -> bool:
    samples = list(zip(pair.before.samples, pair.now.samples, strict=True))
    return any(_has_shifted(*sample, points * len(samples)) for sample in samples)


def _has_shifted(before: Sequence[float], now: Sequence[float], tests: int) -> bool:
    if before == now:
        return False
    if len(now) < 2 or len(now) != len(before) or min(p_values(before, now)) < SIGNIFICANCE / tests:
        return True
    return statistics.stdev(now) > BLOW_UP * statistics.stdev(before)


def p_values(before: Sequence[float], now: Sequence[float]) -> tuple[float, float]:
    """Of the paired t-test, and of the pooled two-sample one."""
    from scipy import stats  # slow to import, and needed only on another processor

    with warnings.catch_warnings(action="ignore"):  # on numbers that are nearly all equal
        tests = stats.ttest_rel(now, before), stats.ttest_ind(now, before)
    # Where nothing differs and nothing varies, scipy gives NaN.
    paired, pooled = (1.0 if math.isnan(test.pvalue) else float(test.pvalue) for test in tests)
    return paired, pooled
