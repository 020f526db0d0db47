"""Numbers and notes as every format shows them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

from claimcube.labels import describe
from claimcube.records.claim_result import ClaimResult
from claimcube.records.comparison import Move
from claimcube.records.digits import DIGITS, edges_of, keeps_its_side
from claimcube.records.format import Robustness, Tally
from claimcube.verdicts.judgement import VERDICTS, Judgement, Point

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MOVES_SHOWN = 3
_HUGE = 1e10  # from which a number has an exponent
_MORE_DIGITS = 8


def printable(text: str) -> str:
    """Control characters would steer a terminal, and XML has no way to hold them."""
    return _CONTROL.sub("\ufffd", text)


def number(value: float | None, digits: int = 4) -> str:
    """Three decimals for everyday sizes, so that a column lines up with what papers print."""
    if value is None:
        return ""
    size = abs(value)
    if size < _HUGE and abs(value - round(value)) <= 10.0 ** -max(12, digits) * size:
        return str(round(value))
    if not 1e-4 <= size < _HUGE:
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{max(digits - 3, 1)}e}")
    decimals = digits - 1 - math.floor(math.log10(size))
    text = f"{value:.{max(0, min(decimals, digits - 1 if size >= 0.01 else digits))}f}"
    return text if size >= 0.01 else text.removesuffix("0")


def beside(value: float, others: Sequence[float]) -> str:
    """As `number`, with the digits that it takes to stay on its side of each of the others."""
    texts = (number(value, digits) for digits in DIGITS)
    return next((text for text in texts if keeps_its_side(float(text), value, others)), repr(value))


def measured(point: Point | None, every: bool = False) -> str:
    """An estimate with its interval, or under `every` the range of replicates.

    What is printed stands to the bound as the numbers do, so it never contradicts the verdict.
    """
    if point is None:
        return ""
    edges = edges_of(point)
    if point.low == point.high:
        return beside(point.estimate, edges)
    if not (every or is_lopsided(point)) and (symmetric := _plus_or_minus(point)):
        return symmetric
    low, high = beside(point.low, edges), beside(point.high, edges)
    return f"{low}..{high}" if every else f"{beside(point.estimate, edges)} [{low}, {high}]"


def _plus_or_minus(point: Point) -> str | None:
    """None if a few more digits do not put its ends on the right side of the bound."""
    reach, edges = (point.high - point.low) / 2, edges_of(point)
    largest = max(abs(point.estimate), reach)
    for more in range(_MORE_DIGITS):
        if not 1e-3 <= largest < _HUGE or reach < 1e-4:
            texts = number(point.estimate, 4 + more), number(reach, 4 + more // 4)
        else:
            decimals = max(0, min(3, 3 - math.floor(math.log10(largest))))
            if reach < 1e-3 or largest < 1e-2:
                decimals = 4
            texts = f"{point.estimate:.{decimals + more}f}", f"{reach:.{decimals + more}f}"
        centre, half = map(Decimal, texts)
        printed = centre - half, centre, centre + half
        pairs = zip(map(float, printed), (point.low, point.estimate, point.high), strict=True)
        if all(keeps_its_side(*pair, edges) for pair in pairs):
            return "±".join(texts)
    return None


def is_lopsided(point: Point) -> bool:
    """Whether ± would misplace the interval's ends."""
    below, above = point.estimate - point.low, point.high - point.estimate
    return abs(above - below) > max(1e-3 * (above + below), 1e-14 * abs(point.estimate))


def _published(point: Point | None) -> str:
    """Where it is the centre of a narrow bound, with the digits that give that bound."""
    if point is None or point.published is None:
        return ""
    others = edges_of(point)
    if len(others) == 2 and others[0] <= point.published <= others[1]:
        near = (others[1] - others[0]) / 20
        others += [point.published - near, point.published + near]
    return beside(point.published, others)


def edge(point: Point, value: float | None) -> str:
    """One edge of the point's bound."""
    if value is None:
        return ""
    return beside(value, [x for x in (point.low, point.high, *edges_of(point)) if x != value])


def columns(result: ClaimResult) -> tuple[str, str, str]:
    """Measured, bound and published."""
    judgement, assertion = result.judgement, result.claim and result.claim.assertion
    if result.kind == "table":
        return entry_count(judgement), "", ""
    bound = str(assertion.bound) if assertion and not result.outdated else _edges(judgement.point)
    return (
        measured(judgement.point, judgement.every),
        bound.replace("e-0", "e-"),
        _published(judgement.point),
    )


def verdict_shown(result: ClaimResult) -> str:
    if result.skipped_for == "no record":
        return "no record"
    if result.outdated:
        return "out of date"
    return "table" if is_table(result) else result.verdict


def is_table(result: ClaimResult) -> bool:
    """Whether it is a table that has its numbers. With no bound to meet, it has no verdict."""
    return result.kind == "table" and bool(result.judgement.points)


def entry_count(table: Judgement) -> str:
    if not table.points:
        return ""
    return "1 entry" if table.point_count == 1 else f"{table.point_count:,} entries"


def under_presets(result: ClaimResult) -> list[str]:
    lines = []
    for name, other in result.presets.items():
        told = f"{name}: {verdict_shown(other)} {columns(other)[0]}".rstrip()
        lines.append(f"{told}, fitted" if other.fitted else told)
    return lines


def _edges(point: Point | None) -> str:
    return f"{edge(point, point.lower)}..{edge(point, point.upper)}" if point else ""


def worst_of(judgement: Judgement) -> str | None:
    if len(judgement.points) < 2 or judgement.point is None or judgement.kind == "table":
        return None
    return f"worst of {judgement.point_count}: {describe(judgement.point.at)}"


def move(moved: Move) -> str:
    if moved.unlisted:
        return moved.unlisted
    before, now = moved.before.estimate, moved.now.estimate
    digits = next((d for d in range(4, 12) if number(before, d) != number(now, d)), 4)
    where = f" at {describe(moved.now.at)}" if moved.now.at else ""
    if before == now and measured(moved.before) != measured(moved.now):  # only its interval moved
        return f"recorded {measured(moved.before)}, now {measured(moved.now)}{where}"
    shift = f"+{number(now - before)}" if now >= before else number(now - before)
    old, new = (
        max(number(point.estimate, digits), beside(point.estimate, edges_of(point)), key=len)
        for point in (moved.before, moved.now)
    )
    return f"recorded {old}, now {new} ({shift}){where}"


def differences(result: ClaimResult) -> list[str]:
    """What differs from the record, the verdict's change first."""
    difference = result.difference
    lines = [move(moved) for moved in difference.moves[:_MOVES_SHOWN]]
    if (more := len(difference.moves) - _MOVES_SHOWN) > 0:
        lines.append(f"and {more} more points: see `claimcube explain {result.id}`")
    if difference.changed:
        return [f"changed: {difference.changed}", *lines]
    lines += filter(None, [difference.edit])
    lines[:1] = [f"drifted: {first}" for first in lines[:1]]
    if result.outdated:
        lines.append(f"the record ({result.verdict}) is out of date: the claim was edited since")
    if result.wavered and result.record:
        lines.append(f"recorded as {result.record.verdict}, which is within the replicates' noise")
    return lines


def complaint(result: ClaimResult) -> str:
    """Why `check` would not pass this claim, in a sentence or a few."""
    value, bound, _ = columns(result)
    if not result.judgement.points:
        return "; ".join(differences(result) or [f"{result.verdict}: {result.reason}"])
    parts = [f"{result.verdict}: {value} against {bound} ({result.judgement.basis})"]
    if is_table(result):
        parts = [f"a table of {value} ({result.judgement.basis})"]
    parts += filter(None, [worst_of(result.judgement), *differences(result)])
    return "; ".join(
        parts if result.record or not result.needs_record else [*parts, "it has no record"]
    )


def quantity(value: float, unit: str) -> str:
    """To three digits, with a prefix such as µ or M."""
    step = max(-3, min(math.floor(math.log10(value) / 3), 0 if unit == "s" else 3))
    return f"{float(f'{value / 1000**step:.3g}'):g} {'nµm kMG'[step + 3].strip()}{unit}"


def duration(seconds: float) -> str:
    for most, size, unit in ((1, 0.001, "ms"), (100, 1, "s"), (6000, 60, "min")):
        if seconds < most:
            count = seconds / size
            return f"{count:.{int(count < 10)}f} {unit}" if count >= 1 else "under 1 ms"
    return f"{seconds / 3600:,.1f} h"


def size(count: int) -> str:
    return quantity(count, "B") if count > 0 else "0 B"


def kept(judgement: Judgement) -> str:
    """Empty unless some of its results were accepted for other code than gave them."""
    return f"kept without rerunning: {'; '.join(judgement.kept)}" if judgement.kept else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def tallied(tally: Tally) -> str:
    plural = {"holds": "hold", "fails": "fail", "error": "in error"}
    counts = [(getattr(tally, verdict), verdict) for verdict in VERDICTS]
    return ", ".join(
        f"{n} {plural.get(verdict, verdict) if n > 1 or verdict == 'error' else verdict}"
        for n, verdict in counts
        if n
    )


def robustness(summary: Robustness) -> str:
    sampled = ""
    if summary.judged < summary.combinations:
        sampled = f" sampled from {summary.combinations:,}"
    most = f"; {summary.moved_most_by} moves it most" if summary.moved_most_by else ""
    return f"of {counted(summary.judged, 'combination')}{sampled}: {tallied(summary.tally)}{most}"
