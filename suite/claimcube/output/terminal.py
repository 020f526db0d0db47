"""The table of verdicts, which must read at a glance in 80 columns."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from claimcube.judging.records import Tally
from claimcube.judging.verdict import Results, Verdict
from claimcube.output import words

STYLES = {
    "holds": "green",
    "fails": "red",
    "inconclusive": "yellow",
    "skipped": "dim",
    "error": "bold red",
}
_RIGHT = 36  # the width of the measured, bound and published columns
_WIDEST = 104
_TITLES = "claim", "verdict", "measured", "bound", "published"


class Line(NamedTuple):
    """Pieces of plain text, each with a style. No text is ever read as markup."""

    pieces: Sequence[tuple[str, str]]

    @property
    def plain(self) -> str:
        return words.printable("".join(text for text, _ in self.pieces)).rstrip()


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


class Table:
    """Takes verdicts a group at a time, so that it can be printed as a run goes."""

    def __init__(self, width: int = 80) -> None:
        self._width = max(80, min(width, _WIDEST))
        self._spare = (self._width - 80) // 4
        self._heading: str | None = None
        self._told: set[str] = set()

    def rows(self, verdicts: Sequence[Verdict]) -> Iterator[Line]:
        groups = defaultdict(list)
        for verdict in verdicts:
            groups[_heading(verdict)].append(verdict)
        for heading, group in groups.items():
            if self._heading is None:
                yield from self._row(*_TITLES, "bold")
            if heading != self._heading:
                self._heading = heading
                yield from (line(), line(heading, "dim"))
            for verdict in group:
                yield from self._verdict(verdict)

    def bare_rows(self, verdicts: Sequence[Verdict]) -> Iterator[Line]:
        """A row each, with no headings and no notes."""
        yield from self._row(*_TITLES, "bold")
        for verdict in verdicts:
            yield from self._figures(verdict)

    def _figures(self, verdict: Verdict) -> Iterator[Line]:
        claim = verdict.claim
        mark = "★" if claim and claim.headline else "†" if claim and claim.fitted else ""
        value, bound, published = words.columns(verdict)
        bound = bound.replace(" ± ", "±")
        if ", " in bound:
            bound = bound.replace(" ", "").replace(",", " ")
        word = "no record" if verdict.unrecorded else verdict.verdict
        return self._row(f"{verdict.id} {mark}".strip(), word, value, bound, published)

    def _verdict(self, verdict: Verdict) -> Iterator[Line]:
        yield from self._figures(verdict)
        word = verdict.verdict
        notes = [] if word == "holds" else [words.worst_of(verdict.judgement)]
        if verdict.on_published == "fails":
            notes.append("it fails on the source's own numbers" + " too" * (word == "fails"))
        if verdict.claim and verdict.reason and not verdict.unrecorded:
            # One cause often stops a whole experiment, and is worth reading once.
            told = verdict.reason in self._told and len(verdict.reason) > self._width - 4
            notes.append("for the reason above" if told else verdict.reason)
            self._told.add(verdict.reason)
        for note in filter(None, notes):
            yield from wrapped(note, "red" if word == "error" else "dim", "    ", self._width)
        for note in words.differences(verdict):
            yield from wrapped(
                note, "bold red" if verdict.changed else "yellow", "    ", self._width
            )
        if verdict.traceback and verdict.traceback not in self._told:
            self._told.add(verdict.traceback)
            yield from (line(f"    {text}") for text in verdict.traceback.splitlines())

    def _row(
        self, name: str, word: str, value: str, bound: str, published: str, style: str = ""
    ) -> Iterator[Line]:
        gap = " " * self._spare
        right = f"  {value:<14} {gap}{bound:<9}"
        right += published.rjust(max(_RIGHT + 2 * self._spare - len(right), len(published) + 1))
        # The ID and the verdict share a field, so that a long one can borrow from a short one.
        room = self._width - len(right) - len(word)
        if len(name) >= room:
            yield line(name, style)
            name = ""
        yield Line(
            [(name.ljust(room), style), (word, style or STYLES.get(word, "dim")), (right, style)]
        )


def _heading(verdict: Verdict) -> str:
    test = verdict.claim and verdict.claim.test
    name = test.experiment.id if test else verdict.id.partition("/")[0]
    small = ", a miniature" if test and test.experiment.fidelity == "miniature" else ""
    return f"{name}{small}: {verdict.judgement.basis}"


def summary(results: Results, cells: bool = True) -> Iterator[Line]:
    fitted = [v for v in results if v.claim and v.claim.fitted and v.judgement.points]
    unrecorded = [v for v in results if v.unrecorded]
    apart = {verdict.id for verdict in fitted + unrecorded}
    others = [v for v in results if v.id not in apart]
    yield line()
    if unrecorded:
        yield line(f"{words.counted(len(unrecorded), 'claim')} with no record")
    if others:
        yield line(
            f"{words.counted(len(others), 'claim')}: {words.tallied(Tally.of(others))}", "bold"
        )
    if fitted:
        count, tally = words.counted(len(fitted), "fitted claim"), words.tallied(Tally.of(fitted))
        yield from wrapped(f"{count} (†, used to choose the model, so no evidence): {tally}")
    if results.settings or any(found.origin != "declared" for found in results.inputs):
        yield from wrapped(f"With {results.conditions}", "yellow")
    key = ["★ a headline"] * any(v.claim and v.claim.headline for v in results)
    key += ["± the 95% interval of a mean"] * any(v.low != v.high for v in results)
    if cells:
        key += [f"cells: {results.cells_run:,} run, {results.cells_cached:,} cached"]
    yield from wrapped("; ".join(key), "dim")


def gate(results: Results, strict: bool, recordable: bool) -> Iterator[Line]:
    """The last word of `check`."""
    counts = Counter(_standing(verdict) for verdict in results)
    told = ", ".join(f"{count} {standing}" for standing, count in counts.items() if standing)
    outcome = ("passed", "failed", "incomplete")[results.exit_code]
    style = "bold red" if results.exit_code else "bold green"
    yield from wrapped(f"check {outcome}: {told or 'nothing was judged'}", style)
    if recordable and any(verdict.status(strict) == 1 for verdict in results):
        yield line("If that is as it should be, `claimcube record` accepts it.")


def _standing(verdict: Verdict) -> str | None:
    if verdict.changed or verdict.drifted:
        return "changed" if verdict.changed else "drifted"
    if not verdict.judgement.points:
        return None if verdict.declared_skip else "not judged"
    if verdict.record:
        return "as recorded"
    return (
        "holding, with no record" if verdict.verdict == "holds" else "not holding, with no record"
    )


def as_text(results: Results) -> str:
    return "\n".join(row.plain for row in (*wrapped(results.conditions), *Table().rows(results)))
