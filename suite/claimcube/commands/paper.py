"""Hold the numbers in a paper to the record."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from claimcube.commands.options import Locating, Options
from claimcube.commands.recorded import Recorded
from claimcube.commands.selection import listener_of, load
from claimcube.errors import UsageError
from claimcube.files import replacing, shown
from claimcube.manuscripts.manuscript import CheckedMark, CheckedTable, IgnoredMark, checked

# A byte that is not UTF-8 comes back as it was, so a file in Latin-1 stays in Latin-1.
_LOSSLESS = "utf-8", "surrogateescape"


@dataclass(frozen=True)
class Paper:
    marks: list[CheckedMark]
    exit_code: int
    tables: list[CheckedTable] = field(default_factory=list)
    ignored: list[IgnoredMark] = field(default_factory=list)  # in comments, code and the like

    @property
    def differing(self) -> list[CheckedMark | CheckedTable]:
        both: list[CheckedMark | CheckedTable] = [*self.marks, *self.tables]
        return [one for one in both if one.corrected is not None]


def paper(*files: Path | str, write: bool = False, **given: Unpack[Locating]) -> Paper:
    """Compare each mark and table in these files with the record, to the digits that are printed.

    `exit_code` is 1 if one differs, unless `write` has corrected it. A broken mark, an unknown
    claim or a record that is out of date raises UsageError, and then no file is written.
    """
    options = Options.of(given, Locating)
    recorded = Recorded(load(options, or_bundled=False)[0])
    texts = {path: _read(path) for path in map(Path, files)}
    manuscripts = {path: checked(path, text, recorded) for path, text in texts.items()}
    if errors := [error for manuscript in manuscripts.values() for error in manuscript.errors]:
        raise UsageError("\n".join(errors))
    marks = [mark for manuscript in manuscripts.values() for mark in manuscript.marks]
    tables = [table for manuscript in manuscripts.values() for table in manuscript.tables]
    ignored = [mark for manuscript in manuscripts.values() for mark in manuscript.ignored]
    if not (marks or tables):
        nothing = "there is no mark or table in these files, so nothing was checked"
        raise UsageError("\n".join([nothing, *map(str, ignored)]))
    stale = [path for path, manuscript in manuscripts.items() if manuscript.text != texts[path]]
    for manuscript in manuscripts.values():
        for warning in manuscript.warnings:
            listener_of(options).warned(warning)
    if write:
        for path in stale:
            with replacing(path) as draft:
                draft.write_bytes(manuscripts[path].text.encode(*_LOSSLESS))
    return Paper(marks, int(bool(stale) and not write), tables, ignored)


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode(*_LOSSLESS)
    except OSError as problem:
        raise UsageError(f"{shown(path)} cannot be read: {problem.strerror}") from None
