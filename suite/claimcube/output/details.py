"""The longer accounts: one claim explained, and a claim over its alternatives."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from claimcube.labels import Label, describe
from claimcube.output import formatting, inference
from claimcube.output.reruns import label_lines
from claimcube.output.terminal import STYLES, Line, line, wrapped
from claimcube.records.claim_result import ClaimResult
from claimcube.records.digits import edges_of
from claimcube.records.format import Robustness
from claimcube.verdicts.judgement import Judgement, Point

_MOST_LISTED = 40


@dataclass(frozen=True)
class Cell:
    at: dict[str, Label]
    rerun: str | None  # why it would run; None if it is cached
    kept: str | None = None  # why its result was accepted for other code than gave it


@dataclass(frozen=True, repr=False)
class Explanation:
    result: ClaimResult  # from the cache; skipped if a cell is not there
    recorded: ClaimResult
    cells: list[Cell]

    @property
    def robustness(self) -> Robustness | None:
        return self.recorded.robustness

    @property
    def reruns(self) -> Mapping[str, int]:
        """How many cells would run, by reason."""
        return Counter(cell.rerun for cell in self.cells if cell.rerun)

    def __repr__(self) -> str:
        return "\n".join(row.plain for row in explanation_lines(self))


def _field(name: str, text: object, style: str = "") -> Iterator[Line]:
    return wrapped(str(text or ""), style, name.ljust(12))


def explanation_lines(explanation: Explanation) -> Iterator[Line]:
    result, claim = explanation.result, explanation.result.claim
    assert claim
    marks: list[str] = [claim.kind]
    if claim.headline:
        marks.append("headline")
    if claim.fitted:
        marks.append("fitted")
    yield Line([(claim.id, "bold"), (f"  ({', '.join(marks)})", "dim")])
    yield from wrapped(claim.says)
    yield line()
    if assertion := claim.assertion:
        experiment = assertion.experiment
        yield from _field("value", assertion.text)
        scope = ", for every replicate" if assertion.every else ""
        yield from _field("bound", f"{assertion.bound}{scope}")
        origin = filter(None, [str(experiment.origin), experiment.fidelity])
        yield from _field("experiment", f"{experiment.id} ({', '.join(origin)})")
        yield from _field("inputs", "; ".join(map(str, result.inputs)))
    judgement = result.judgement
    told = judgement.basis if judgement.points else judgement.reason
    told = f"{formatting.verdict_shown(result)}: {told}"
    if judgement.verdict == "skipped" and explanation.reruns:
        told = "not known until its cells have run"
    yield from _field("verdict", told, STYLES[judgement.verdict])
    shown = judgement if judgement.points else result.record
    if shown:
        yield from _field("interval", inference.interval_words(shown))
        yield from _field("note", shown.reason if shown.points else None)
        yield from _field("kept", "\n".join(shown.kept), "yellow")
        yield from _field("chose", "\n".join(inference.choices(shown)[:_MOST_LISTED]))
        yield from _field("to decide", inference.would_decide(shown))
    if result.on_published:
        yield from _field("source", f"on its own numbers, the claim {result.on_published}")
    if result.record:
        difference = result.difference
        moves = [formatting.move(moved) for moved in difference.moves]
        state, edited = "", difference.edit or ""
        if difference.changed:
            state = f"changed: {difference.changed}"
        elif moves:
            state = "drifted"
        if explanation.recorded.outdated:
            edited = "out of date: the claim was edited since"
        kept: str = result.record.verdict
        if claim.kind == "table":
            kept = formatting.entry_count(result.record)
        yield from _field("record", "\n".join([kept, edited, state, *moves]))
    yield from _field("presets", "\n".join(formatting.under_presets(explanation.recorded)))
    if explanation.robustness:
        yield from _field("robustness", formatting.robustness(explanation.robustness))
    if judgement.points:
        yield from _points(judgement, "Measured")
    elif result.record and result.record.points:
        yield from _points(result.record, "Recorded")
    yield from _cells(explanation)


def _points(judgement: Judgement, title: str) -> Iterator[Line]:
    yield from (line(), line(title, "bold"))
    for point in judgement.points[:_MOST_LISTED]:
        yield from _point(judgement, point)
    yield from _rest(judgement.point_count, "points")


def _point(judgement: Judgement, point: Point) -> Iterator[Line]:
    text = formatting.measured(point, judgement.every)
    if point.p_value is not None:
        text += f", {inference.p_value(point.p_value)}"
    if point.published is not None:
        text += f", published {formatting.number(point.published)}"
    where = f"{describe(point.at)}: " if point.at else ""
    verdict = "" if judgement.kind == "table" else point.verdict
    yield Line([(f"  {where}{text}  ", ""), (verdict, STYLES[point.verdict])])
    if point.split:
        for name, values in zip(("first ", "second"), point.samples, strict=True):
            each = "  ".join(map(formatting.number, values[: 5 * _MOST_LISTED]))
            yield from wrapped(each, "dim", f"    {name} ")
    elif judgement.replicates:
        pairs = zip(judgement.replicates[: 5 * _MOST_LISTED], point.values, strict=False)
        edges = edges_of(point)
        each = "  ".join(f"{label}:\u00a0{formatting.beside(x, edges)}" for label, x in pairs)
        for part in wrapped(each, "dim", f"    {judgement.replicate} "):
            yield line(part.plain.replace("\u00a0", " "), "dim")


def _cells(explanation: Explanation) -> Iterator[Line]:
    cells = explanation.cells
    if not cells:
        return
    cached = sum(cell.rerun is None for cell in cells)
    yield from (
        line(),
        line(f"{formatting.counted(len(cells), 'cell')}, {cached:,} cached", "bold"),
    )
    for why in (None, *explanation.reruns):
        own = [cell.at for cell in cells if cell.rerun == why]
        if why:
            yield from wrapped(f"{len(own):,} would run: {why}", "yellow", "  ")
        elif own and explanation.reruns:
            yield line(f"  {len(own):,} cached")
        yield from label_lines(own)
    for reasons in dict.fromkeys(cell.kept for cell in cells if cell.kept):
        own = [cell.at for cell in cells if cell.kept == reasons]
        told = f"{len(own):,} kept without rerunning: {'; '.join(reasons.splitlines())}"
        yield from wrapped(told, "yellow", "  ")
        yield from label_lines(own)


def _rest(count: int, noun: str) -> Iterator[Line]:
    if count > _MOST_LISTED:
        yield line(f"  and {count - _MOST_LISTED:,} more {noun}: --json has them all", "dim")


def robustness_lines(claim_id: str, summary: Robustness) -> Iterator[Line]:
    yield line(claim_id, "bold")
    yield from wrapped(formatting.robustness(summary), "", "  ")
    for name in sorted(summary.by_choice, key=lambda name: -summary.effects.get(name, 0)):
        effect = formatting.number(summary.effects.get(name))
        yield Line([(f"  {name}", ""), (f"  moves it by {effect}" if effect else "", "dim")])
        for label, tally in summary.by_choice[name].items():
            yield line(f"    {label:<24} {formatting.tallied(tally) or 'not sampled'}")
    yield line()
