"""Hold the numbers in a paper to the record."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from claimcube.claimfiles.project import Project
from claimcube.commands.options import Locating, Options
from claimcube.commands.selection import listener_of, load
from claimcube.errors import UsageError, nearest
from claimcube.files import replacing, shown
from claimcube.manuscripts.manuscript import CheckedMark, checked
from claimcube.records.claim_result import ClaimResult, as_recorded
from claimcube.records.store import Records

# A byte that is not UTF-8 comes back as it was, so a file in Latin-1 stays in Latin-1.
_LOSSLESS = "utf-8", "surrogateescape"


@dataclass(frozen=True)
class Paper:
    marks: list[CheckedMark]
    exit_code: int

    @property
    def differing(self) -> list[CheckedMark]:
        return [mark for mark in self.marks if mark.corrected is not None]


def paper(*files: Path | str, write: bool = False, **given: Unpack[Locating]) -> Paper:
    """Compare each mark in these files with the record, to the digits that are printed.

    `exit_code` is 1 if one differs, unless `write` has corrected it. A broken mark, an unknown
    claim or a record that is out of date raises UsageError, and then no file is written.
    """
    options = Options.of(given, Locating)
    project, _ = load(options, or_bundled=False)

    @functools.cache
    def under(preset: str | None) -> tuple[Project, Records]:
        readings = {source.reading for source in project.under(None).sources.values()}
        if preset is not None and preset not in (known := [*project.presets, *readings]):
            raise UsageError(f"no claim file has a preset {preset!r}; {nearest(preset, known)}")
        other = project.under(preset if preset in project.presets else None)
        return other, Records(other)

    @functools.cache
    def recorded(claim_id: str, preset: str | None) -> ClaimResult:
        other, records = under(preset or options.preset)
        if (claim := other.claims.get(claim_id)) is None:
            raise UsageError(f"there is no claim {claim_id!r}; {nearest(claim_id, other.claims)}")
        return as_recorded(claim, records.of(claim.source))

    manuscripts = {
        path: checked(path, _read(path), lambda mark: recorded(mark.id, mark.preset))
        for path in map(Path, files)
    }
    if errors := [error for manuscript in manuscripts.values() for error in manuscript.errors]:
        raise UsageError("\n".join(errors))
    marks = [mark for manuscript in manuscripts.values() for mark in manuscript.marks]
    if not marks:
        raise UsageError("there is no mark in these files, so nothing was checked")
    for path, manuscript in manuscripts.items():
        for warning in manuscript.warnings:
            listener_of(options).warned(warning)
        if write and any(mark.corrected for mark in manuscript.marks):
            with replacing(path) as draft:
                draft.write_bytes(manuscript.text.encode(*_LOSSLESS))
    return Paper(marks, int(not write and any(mark.corrected for mark in marks)))


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode(*_LOSSLESS)
    except OSError as problem:
        raise UsageError(f"{shown(path)} cannot be read: {problem.strerror}") from None
