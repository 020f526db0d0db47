"""The table of verdicts, which must read at a glance in 80 columns."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from claimcube.claimfiles.patterns import source_and_name
from claimcube.output import formatting, inference
from claimcube.records.claim_result import ClaimResult, ResultSet
from claimcube.records.format import Tally

STYLES = {
    "holds": "green",
    "fails": "red",
    "inconclusive": "yellow",
    "skipped": "dim",
    "error": "bold red",
}
_RIGHT = 36  # the width of the measured, bound and published columns
_MEASURED = 14
_WIDEST = 104
_UNRECORDED = "holding, with no record"
_TITLES = "claim", "verdict", "measured", "bound", "published"


class Line(NamedTuple):
    """Pieces of plain text, each with a style. No text is ever read as markup."""

    pieces: Sequence[tuple[str, str]]

    @property
    def plain(self) -> str:
        return formatting.printable("".join(text for text, _ in self.pieces)).rstrip()


def line(text: str = "", style: str = "") -> Line:
    return Line([(text, style)])


def wrapped(text: str, style: str = "", indent: str = "", width: int = 80) -> Iterator[Line]:
    hanging = " " * len(indent)
    for paragraph in text.splitlines():
        for part in textwrap.wrap(
            paragraph,
            width,
            initial_indent=indent,
            subsequent_indent=hanging,
            break_long_words=False,
            break_on_hyphens=False,
        ):
            yield line(part, style)
        indent = hanging


class VerdictTable:
    """Takes verdicts a group at a time, so that it can be printed as a run goes."""

    def __init__(self, width: int = 80) -> None:
        self._width = max(80, min(width, _WIDEST))
        self._spare = (self._width - 80) // 4
        self._heading: str | None = None
        self._told: set[str] = set()

    def rows(self, results: Sequence[ClaimResult]) -> Iterator[Line]:
        groups = defaultdict(list)
        for result in results:
            groups[_heading(result)].append(result)
        for heading, group in groups.items():
            if self._heading is None:
                yield from self._row(*_TITLES, "bold")
            if heading != self._heading:
                self._heading = heading
                yield from (line(), line(heading, "dim"))
            for result in group:
                yield from self._result(result)

    def _figures(self, result: ClaimResult, value: str) -> Iterator[Line]:
        mark = "★" if result.claim and result.claim.headline else ""
        if result.claim and result.claim.fitted:
            mark += "†"
        _, bound, published = formatting.columns(result)
        bound = bound.replace(" ± ", "±").removeprefix("pub ")
        if ", " in bound:
            bound = bound.replace(" ", "").replace(",", " ")
        verdict = formatting.verdict_shown(result)
        return self._row(f"{result.id} {mark}".strip(), verdict, value, bound, published)

    def _result(self, result: ClaimResult) -> Iterator[Line]:
        judgement, verdict = result.judgement, result.verdict
        value, ends = formatting.measured(judgement.point, judgement.every), ""
        if formatting.is_table(result):
            value = formatting.entry_count(judgement)
        elif len(value) > _MEASURED + self._spare:  # an interval's ends go beside its method
            value, _, ends = value.partition(" ")
        yield from self._figures(result, value)
        notes = [] if verdict == "holds" else [formatting.worst_of(judgement)]
        is_brief = result.is_one_of_hundreds and verdict == "holds"
        notes += [ends if is_brief else ": ".join(filter(None, [ends, inference.note(judgement)]))]
        if result.on_published == "fails":
            too = " too" if verdict == "fails" else ""
            notes.append(f"it fails on the source's own numbers{too}")
        if result.claim and result.reason and result.skipped_for != "no record":
            # One cause often stops a whole experiment, and is worth reading once.
            told = result.reason in self._told and len(result.reason) > self._width - 4
            notes.append("for the reason above" if told else result.reason)
            self._told.add(result.reason)
        notes += [formatting.kept(judgement), *formatting.under_presets(result)]
        for note in filter(None, notes):
            yield from wrapped(note, "red" if verdict == "error" else "dim", "    ", self._width)
        for note in formatting.differences(result):
            yield from wrapped(
                note, "bold red" if result.changed else "yellow", "    ", self._width
            )
        if result.traceback and result.traceback not in self._told:
            self._told.add(result.traceback)
            yield from (line(f"    {text}") for text in result.traceback.splitlines())

    def _row(
        self, name: str, verdict: str, value: str, bound: str, published: str, style: str = ""
    ) -> Iterator[Line]:
        right = f"  {value:<{_MEASURED + self._spare}} {bound:<9}"
        right += published.rjust(max(_RIGHT + 2 * self._spare - len(right), len(published) + 1))
        # The ID and the verdict share a field, so that a long one can borrow from a short one.
        room = self._width - len(right) - len(verdict)
        if len(name) >= room:
            yield line(name, style)
            name = ""
        yield Line(
            [
                (name.ljust(room), style),
                (verdict, style or STYLES.get(verdict, "dim")),
                (right, style),
            ]
        )


def _heading(result: ClaimResult) -> str:
    assertion = result.claim and result.claim.assertion
    name = assertion.experiment.id if assertion else source_and_name(result.id)[0]
    small = ", a miniature" if assertion and assertion.experiment.fidelity == "miniature" else ""
    return f"{name}{small}: {result.judgement.basis}"


def summary(results: ResultSet, cells: bool = True) -> Iterator[Line]:
    groups = defaultdict(list)
    for result in results:
        shown = formatting.verdict_shown(result)
        group = "fitted" if result.counted_apart else ""
        if shown != result.verdict:
            group = shown
        groups[group].append(result.verdict)
    yield line()
    for group, told in (("no record", "with no record"), ("out of date", "edited since recorded")):
        if group in groups:
            yield line(f"{formatting.counted(len(groups[group]), 'claim')} {told}")
    for group, noun, aside in (
        ("", "claim", ""),
        ("fitted", "fitted claim", " (†, used to choose the model, so no evidence)"),
    ):
        if own := groups[group]:
            count, tally = formatting.counted(len(own), noun), formatting.tallied(Tally.of(own))
            yield from wrapped(f"{count}{aside}: {tally}", "" if aside else "bold")
    if tables := groups["table"]:
        yield line(formatting.counted(len(tables), "table"), "bold")
    if results.preset or results.settings or any(result.on_other_data for result in results):
        yield from wrapped(f"With {results.conditions}", "yellow")
    key = []
    if any(result.claim and result.claim.headline for result in results):
        key.append("★ a headline")
    levels = {r.judgement.confidence for r in results if r.method}
    level = f"{100 * min(levels):.10g}% " if len(levels) == 1 else ""
    if any(result.fitted and not result.counted_apart for result in results):
        key.append("† fitted, and counted as a failure where it fails")
    if levels:
        key.append(f"± or [low, high] the {level}interval")
    if cells:
        key.append(f"cells: {results.cells_run:,} run, {results.cells_cached:,} cached")
    yield from wrapped("; ".join(key), "dim")


def gate(results: ResultSet, strict: bool, recordable: bool) -> Iterator[Line]:
    """The last word of `check`."""
    counts = Counter(_standing(result) for result in results)
    told = ", ".join(f"{count} {standing}" for standing, count in counts.items() if standing)
    outcome = ("passed", "failed", "incomplete")[results.exit_code]
    style = "bold red" if results.exit_code else "bold green"
    yield from wrapped(f"check {outcome}: {told or 'nothing was judged'}", style)
    if strict and any(_standing(result) == _UNRECORDED for result in results):
        yield line("--strict asks that every claim has a record.")
    if recordable and any(result.status(strict) == 1 for result in results):
        yield line("If that is as it should be, `claimcube record` accepts it.")


def _standing(result: ClaimResult) -> str | None:
    if result.changed or result.drifted:
        return "changed" if result.changed else "drifted"
    if not result.judgement.points:
        return None if result.declared_skip else "not judged"
    if result.record:
        return "as recorded"
    return _UNRECORDED if result.verdict == "holds" else "not holding, with no record"


def as_text(results: ResultSet) -> str:
    return "\n".join(
        row.plain for row in (*wrapped(results.conditions), *VerdictTable().rows(results))
    )
