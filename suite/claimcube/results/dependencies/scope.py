"""Which of the paths and programs that a stretch of work touches count for it."""

import re
from typing import NamedTuple

from claimcube.results.dependencies.file_use import FileUse, Program
from claimcube.results.dependencies.paths import counts, is_ignored, matcher, patterns_of
from claimcube.results.dependencies.places import Places, is_within
from claimcube.results.dependencies.software_use import SoftwareUse
from claimcube.results.dependencies.writing import Writing
from claimcube.results.tracing import exemptions
from claimcube.results.tracing.origins import is_first_party

_NOT_PLAIN = re.compile(r"/\.\.?/|//|\.(pyc|so|dylib)(\.[\d.]+)?$")
_BOOKKEEPING = [row for row in exemptions.rows(exemptions.Files) if row.library]
_ANY_BOOKKEEPING = matcher(patterns_of(_BOOKKEEPING))


class Bounds(NamedTuple):
    """Which paths an experiment's work is held to account for."""

    package: str  # its own, if that is installed
    scratch: str
    inputs: tuple[str, ...]  # which count whole already
    ignore: tuple[str, ...]


class Scope:
    """Some exemptions apply only once their library is loaded, so it follows `software`."""

    def __init__(self, bounds: Bounds, places: Places, software: SoftwareUse) -> None:
        self._bounds, self._places, self._software = bounds, places, software

    def counts(self, path: str) -> bool:
        bounds = self._bounds
        if is_within(path, bounds.scratch) or is_ignored(path, bounds.ignore, self._places.root):
            return False
        rows = (row for row in _BOOKKEEPING if row.library in self._software.loaded)
        if any(not row.if_written and _matches(row, path) for row in rows):
            return False
        return counts(path, self._places, bounds.package)

    def is_in_an_input(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self._bounds.inputs)

    def is_plain(self, path: str) -> bool:
        """Whether a path counts as it is spelled, and for nothing but its content."""
        if _NOT_PLAIN.search(path) or not is_first_party(path, "") or self.is_in_an_input(path):
            return False
        return self.counts(path) and not _ANY_BOOKKEEPING.match(path)

    def is_exempt(self, program: Program) -> bool:
        rows = exemptions.for_command(program) if program else []
        return any(not row.library or row.library in self._software.loaded for row in rows)

    def bookkeeping(self, writing: Writing, files: FileUse) -> set[str]:
        """What a logging library read of its own records, in order to add to them."""
        found = set()
        for row in _BOOKKEEPING:
            if row.if_written and row.library in self._software.loaded:
                touched = {*writing.paths, *writing.folders_around()}
                if any(_matches(row, path) for path in touched):
                    found |= {path for path in files.paths | touched if _matches(row, path)}
        return found


def _matches(row: exemptions.Files, path: str) -> bool:
    return bool(matcher(tuple(row.patterns.split())).match(path))
