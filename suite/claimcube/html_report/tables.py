"""The declared tables, filled with the results that the page shows."""

from collections.abc import Mapping
from dataclasses import dataclass

from claimcube.claimfiles.layouts import Layout, Template
from claimcube.errors import UsageError, nearest
from claimcube.html_report.contents import Contents
from claimcube.html_report.entries import Entry
from claimcube.output.tabulation import Grid, default_cell, tabulate
from claimcube.records.claim_result import ClaimResult

_WORDS = {"std": "standard deviation", "low": "interval's low end", "high": "high end"}


@dataclass(frozen=True)
class Sheet:
    layout: Layout
    grid: Grid | None = None
    problem: str = ""  # why there is none
    note: str = ""


def sheets(contents: Contents, entries: Mapping[str, Entry]) -> dict[str, Sheet]:
    """By ID: each table that is on the page itself, or one of whose claims is."""
    made = {}
    for table_id, layout in contents.project.tables.items():
        own = entries.get(table_id)
        has_numbers = own is not None and own.result.judgement.points
        if has_numbers or any(row.reference.id in entries for row in layout.claims.values()):
            made[table_id] = _sheet(layout, _Results(contents, entries), own)
    return made


class _Results:
    """The page's own result where it has one, and otherwise the record."""

    def __init__(self, contents: Contents, entries: Mapping[str, Entry]) -> None:
        self._contents, self._entries = contents, entries
        self.from_record: dict[str, None] = {}

    def look_up(self, claim_id: str, preset: str | None) -> ClaimResult | None:
        project, recorded = self._contents.project, self._contents.recorded
        if claim_id not in recorded:
            if claim_id in (known := project.under(None).claims):
                return None
            raise UsageError(f"there is no claim {claim_id!r}; {nearest(claim_id, known)}")
        result, entry = recorded[claim_id], self._entries.get(claim_id)
        assert result.claim
        if preset in (None, project.preset or project.sources[result.claim.source].reading):
            if entry and not entry.from_record and entry.result.verdict != "skipped":
                return entry.result
            return self._current(result, claim_id)
        known_presets = [*project.presets, *(one.reading for one in project.sources.values())]
        if preset not in known_presets:
            hint = nearest(preset, known_presets)
            raise UsageError(f"no claim file has a preset {preset!r}; {hint}")
        other = result.presets.get(str(preset))
        return self._current(other, f"the preset {preset}") if other else None

    def _current(self, result: ClaimResult, name: str) -> ClaimResult:
        if result.record is None or result.outdated:
            raise UsageError(f"{name} has no current record")
        self.from_record[name] = None
        return result


def _sheet(layout: Layout, results: _Results, own: Entry | None) -> Sheet:
    try:
        grid = tabulate(layout, results.look_up)
    except UsageError as mistake:
        return Sheet(layout, problem=str(mistake))
    notes = _legend(layout, own) if own else []
    if layout.best:
        notes.append("The best are bold.")
    if names := list(results.from_record):
        more = f" and {len(names) - 4} more" if len(names) > 4 else ""
        notes.append(f"From the record, and not run now: {', '.join(names[:4])}{more}.")
    return Sheet(layout, grid, note=" ".join(notes))


def _legend(layout: Layout, own: Entry) -> list[str]:
    """What an entry shows, since its ± need not be the interval that it is elsewhere."""
    cells = default_cell(own.result.judgement) if layout.cell is None else layout.cell
    if not isinstance(cells, Mapping):
        cells = {"Each entry": cells}
    return [f"{name}: {', '.join(words)}." for name, cell in cells.items() if (words := _of(cell))]


def _of(cell: Template) -> list[str]:
    """The names of its fields, if it has several."""
    parts = [part.reference.part for part in cell if not isinstance(part, str)]
    return [_WORDS.get(part, part) for part in parts] if len(parts) > 1 else []
