"""The first screen: what was checked, what changed, and how the headlines came out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from claimcube.html_report.contents import Contents
from claimcube.html_report.entries import OUTCOMES, STANDINGS, Entry
from claimcube.html_report.number_line import scale_of
from claimcube.html_report.scales import Scale
from claimcube.output import formatting
from claimcube.output.headlines import Column, headline_columns
from claimcube.records.claim_result import ClaimResult, ResultSet

DIFFERING = "error", "changed", "stale", "drifted", "wavered"
_MOST_TOLD = 4  # in the box at the top, of each standing


def _counted(
    keys: Iterable[str], words: Mapping[str, tuple[str, str]]
) -> list[tuple[str, int, str]]:
    found = Counter(keys)
    return [(key, found[key], words[key][found[key] > 1]) for key in words if found[key]]


def outcomes(entries: Iterable[Entry]) -> list[tuple[str, int, str]]:
    """Each outcome that some claim has, how many have it, and the word for that many."""
    return _counted((entry.outcome for entry in entries), OUTCOMES)


def standings(entries: Iterable[Entry]) -> list[tuple[str, int, str]]:
    return _counted((entry.standing for entry in entries), STANDINGS)


def changes(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for standing in DIFFERING for entry in entries if entry.standing == standing]


def top_changes(entries: Sequence[Entry]) -> tuple[list[list[Entry]], list[Entry]]:
    """What the box at the top tells in full, with the claims of one cause together; and the rest.

    Each standing has its own room, so that errors cannot crowd out an overturned claim.
    """
    told, rest = [], []
    for standing in DIFFERING:
        by_cause: dict[str | None, list[Entry]] = {}
        for entry in sorted((e for e in entries if e.standing == standing), key=_least_pressing):
            causes = {"error": entry.result.traceback or entry.change, "stale": entry.change}
            by_cause.setdefault(causes.get(standing, entry.result.id), []).append(entry)
        groups = list(by_cause.values())
        told += groups[:_MOST_TOLD]
        rest += [entry for group in groups[_MOST_TOLD:] for entry in group]
    return told, rest


def _least_pressing(entry: Entry) -> tuple[bool, bool]:
    result = entry.result
    overturned = entry.record and result.judgement.points and entry.record.verdict != result.verdict
    return not overturned, not (entry.claim and entry.claim.headline)


def record_heading(entries: Sequence[Entry]) -> str:
    """It says that nothing changed only if nothing that could be compared was left out."""
    agrees = any(entry.standing == "agrees" for entry in entries)
    if agrees and not changes(entries) and not any(entry.from_record for entry in entries):
        return "No change found against the record"
    return "Against the record"


def total(entries: Sequence[Entry]) -> str:
    tables = sum(entry.result.kind == "table" for entry in entries)
    claims = formatting.counted(len(entries) - tables, "claim")
    if not tables:
        return claims
    counted = formatting.counted(tables, "table")
    return counted if tables == len(entries) else f"{claims} and {counted}"


def title(entries: Sequence[Entry], conditions: str) -> str:
    """What needs a look comes before the verdicts. The total is that of the list of claims."""
    found = Counter(entry.standing for entry in entries)
    trouble = {"ended in an error": found["error"], "changed": found["changed"]}
    trouble["must be run again"] = found["stale"]
    if told := [f"{count:,} {what}" for what, count in trouble.items() if count]:
        return f"Of {total(entries)}{conditions}, {' and '.join(told)}"
    if (sources := len({entry.source for entry in entries})) > 1:
        return f"{total(entries)} from {sources} sources{conditions}"
    return total(entries) + conditions


def uncertainty(entries: Sequence[Entry]) -> str:
    """What ± means on this page, and how many numbers have none."""
    claims = [entry for entry in entries if entry.result.kind != "table"]
    levels = sorted({entry.result.judgement.confidence for entry in claims if entry.result.method})
    sentences = []
    if levels:
        percents = " or ".join(f"{100 * level:.10g}%" for level in levels)
        sentences.append(f"Its ± or [low, high] is a {percents} confidence interval.")
    if single := sum(entry.is_one_run for entry in claims):
        verb = "rests" if single == 1 else "rest"
        count = formatting.counted(single, "claim")
        sentences.append(f"{count} {verb} on one run, with no interval.")
    return " ".join(sentences)


@dataclass(frozen=True)
class Headline:
    entry: Entry
    cells: Sequence[Entry | None]  # one for each column

    @property
    def retests(self) -> int:
        return sum(bool(cell and cell.claim and cell.claim.retests) for cell in self.cells)

    def own_bound(self, cell: Entry) -> str:
        """What a retest or a preset is held to, where that is not what the headline is."""
        unit = "" if cell.unit in ("", self.entry.unit) else f" ({cell.unit})"
        bounds = {str(one.assertion.bound) for one in (cell, self.entry) if one.assertion}
        return cell.needs + unit if unit or len(bounds) > 1 else ""

    def scale(self, unit: str) -> Scale:
        """One axis for all of its numbers that are in this unit."""
        judged = (cell.result.judgement for cell in self.cells if cell and cell.unit == unit)
        return scale_of([judgement.point for judgement in judged if judgement.point])


def side_by_side(columns: Sequence[Column], own: Mapping[str, Entry]) -> list[Headline]:
    def cell(result: ClaimResult | None) -> Entry | None:
        if result is None:
            return None
        if result.id in own and own[result.id].result is result:
            return own[result.id]
        return Entry(result, from_record=result.record is result.judgement)

    ids = columns[0].results if columns else ()
    return [Headline(own[i], [cell(column.results.get(i)) for column in columns]) for i in ids]


def is_recorded(column: Column) -> bool:
    judged = [result for result in column.results.values() if result.verdict != "skipped"]
    return bool(judged) and all(result.record is result.judgement for result in judged)


def readings(contents: Contents, entries: Sequence[Entry]) -> list[Column]:
    """A run on other data, or with other settings, gets a column before all that is recorded."""
    project, recorded = contents.project, ResultSet(list(contents.recorded.values()))
    if not contents.is_apart:
        return headline_columns(project, ResultSet([entry.result for entry in entries]), recorded)
    old = ResultSet([contents.recorded[entry.result.id] for entry in entries if entry.claim])
    says = f"Run now, with {contents.results.conditions}."
    now = headline_columns(project, contents.results, recorded)[:1]
    now = [replace(column, title="this run", says=says) for column in now]
    return [*now, *headline_columns(project, old, recorded)]
