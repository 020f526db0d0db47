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

DIFFERING = "error", "changed", "drifted", "wavered"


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


def title(entries: Sequence[Entry], conditions: str) -> str:
    """What needs a look comes before the verdicts. The total is that of the list of claims."""
    whole = formatting.counted(len(entries), "claim")
    found = Counter(entry.standing for entry in entries)
    trouble = {"ended in an error": found["error"], "changed": found["changed"]}
    if told := [f"{count:,} {what}" for what, count in trouble.items() if count]:
        return f"Of {whole}{conditions}, {' and '.join(told)}"
    sources = len({entry.source for entry in entries})
    return whole + f" from {sources} sources" * (sources > 1) + conditions


@dataclass(frozen=True)
class Headline:
    entry: Entry
    cells: Sequence[Entry | None]  # one for each column

    def own_bound(self, cell: Entry) -> str:
        """What a retest or a preset is held to, where that is not what the headline is."""
        unit = f" ({cell.unit})" * (cell.unit not in ("", self.entry.unit))
        bounds = {str(one.assertion.bound) for one in (cell, self.entry) if one.assertion}
        return cell.needs + unit if unit or len(bounds) > 1 else ""

    def scale(self, unit: str) -> Scale:
        """One axis for all of its numbers that are in this unit."""
        judged = (cell.result.judgement for cell in self.cells if cell and cell.unit == unit)
        return scale_of([judgement.point for judgement in judged if judgement.point])


def side_by_side(columns: Sequence[Column], own: Mapping[str, Entry]) -> list[Headline]:
    def cell(result: ClaimResult | None) -> Entry | None:
        return Entry(result, from_record=result.record is result.judgement) if result else None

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


def duration(seconds: float) -> str:
    for most, size, unit in ((1, 0.001, "ms"), (100, 1, "s"), (6000, 60, "min")):
        if seconds < most:
            count = seconds / size
            return f"{count:.{int(count < 10)}f} {unit}" if count >= 1 else "under 1 ms"
    return f"{seconds / 3600:,.1f} h"
