"""The longer accounts: one claim explained, and a claim over its alternatives."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from claimcube.judging.records import Robustness
from claimcube.judging.verdict import Judgement, Point
from claimcube.labels import describe
from claimcube.output import words
from claimcube.output.terminal import STYLES, Line, line, wrapped

if TYPE_CHECKING:
    from claimcube.commands.explain import Explanation

_MOST_LISTED = 40


def _field(name: str, text: object, style: str = "") -> Iterator[Line]:
    return wrapped(str(text or ""), style, name.ljust(12))


def explanation_lines(explanation: "Explanation") -> Iterator[Line]:
    verdict, claim = explanation.verdict, explanation.verdict.claim
    assert claim
    marks = [claim.kind, *["headline"] * claim.headline, *["fitted"] * claim.fitted]
    yield Line([(claim.id, "bold"), (f"  ({', '.join(marks)})", "dim")])
    yield from wrapped(claim.says)
    yield line()
    if test := claim.test:
        experiment = test.experiment
        yield from _field("value", test.text)
        yield from _field("bound", f"{test.bound}{', for every replicate' * test.every}")
        origin = filter(None, [experiment.run or str(experiment.file), experiment.fidelity])
        yield from _field("experiment", f"{experiment.id} ({', '.join(origin)})")
        yield from _field("inputs", "; ".join(map(str, verdict.inputs)))
    judgement = verdict.judgement
    told = judgement.basis if judgement.points else judgement.reason
    yield from _field("verdict", f"{judgement.verdict}: {told}", STYLES[judgement.verdict])
    if verdict.on_published:
        yield from _field("source", f"on its own numbers, the claim {verdict.on_published}")
    if verdict.record:
        difference = verdict.difference
        moves = [words.move(moved) for moved in difference.moves]
        state = f"changed: {difference.changed}" if difference.changed else "drifted" * bool(moves)
        yield from _field("record", "\n".join([verdict.record.verdict, state, *moves]))
    if explanation.robustness:
        yield from _field("robustness", words.robustness(explanation.robustness))
    if judgement.points:
        yield from _points(judgement, "Measured")
    elif verdict.record and verdict.record.points:
        yield from _points(verdict.record, "Recorded")
    yield from _cells(explanation)


def _points(judgement: Judgement, title: str) -> Iterator[Line]:
    yield from (line(), line(title, "bold"))
    for point in judgement.points[:_MOST_LISTED]:
        yield from _point(judgement, point)
    yield from _rest(len(judgement.points), "points")


def _point(judgement: Judgement, point: Point) -> Iterator[Line]:
    text = words.measured(point, judgement.every)
    if point.published is not None:
        text += f", published {words.number(point.published)}"
    where = f"{describe(point.at)}: " * bool(point.at)
    yield Line([(f"  {where}{text}  ", ""), (point.verdict, STYLES[point.verdict])])
    if judgement.replicate:
        pairs = zip(judgement.replicates[: 5 * _MOST_LISTED], point.values, strict=False)
        each = "  ".join(f"{label}:\u00a0{words.number(value)}" for label, value in pairs)
        for part in wrapped(each, "dim", f"    {judgement.replicate} "):
            yield line(part.plain.replace("\u00a0", " "), "dim")


def _cells(explanation: "Explanation") -> Iterator[Line]:
    cells = explanation.cells
    if not cells:
        return
    cached = sum(cell.rerun is None for cell in cells)
    yield from (line(), line(f"{words.counted(len(cells), 'cell')}, {cached:,} cached", "bold"))
    for why in (None, *explanation.reruns):
        own = [cell.at for cell in cells if cell.rerun == why]
        if why:
            yield from wrapped(f"{len(own):,} would run: {why}", "yellow", "  ")
        elif own and explanation.reruns:
            yield line(f"  {len(own):,} cached")
        for dim in own[0] if own else ():
            labels = list(dict.fromkeys(str(at[dim]) for at in own))
            shown = ", ".join(labels[:_MOST_LISTED]) + ", ..." * (len(labels) > _MOST_LISTED)
            yield from wrapped(shown, "", f"    {dim}: ")


def _rest(count: int, noun: str) -> Iterator[Line]:
    if count > _MOST_LISTED:
        yield line(f"  and {count - _MOST_LISTED:,} more {noun}: --json has them all", "dim")


def robustness_lines(claim_id: str, summary: Robustness) -> Iterator[Line]:
    yield line(claim_id, "bold")
    yield from wrapped(words.robustness(summary), "", "  ")
    for name in sorted(summary.by_choice, key=lambda name: -summary.effects.get(name, 0)):
        effect = words.number(summary.effects.get(name))
        yield Line([(f"  {name}", ""), (f"  moves it by {effect}" * bool(effect), "dim")])
        for label, tally in summary.by_choice[name].items():
            yield line(f"    {label:<24} {words.tallied(tally) or 'not sampled'}")
    yield line()
