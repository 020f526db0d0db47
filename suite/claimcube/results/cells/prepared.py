"""The files that a module set up or looked for as it loaded, which its forks all share."""

import fnmatch
import os
from collections.abc import Set

from claimcube.results.cells.dependencies import entries_of
from claimcube.results.cells.hooks.asking import stamp
from claimcube.results.cells.outputs import Outputs


class Prepared:
    """Once a cell has altered them, the next needs a new load, as a new process would have."""

    def __init__(
        self, loading: Outputs, asked: Set[str], read: Set[str], listed: Set[tuple[str, str]]
    ) -> None:
        self._made, self._logs, self._listed = loading.folders, loading.logs, listed
        self._files = (loading.files | read) - loading.logs
        self._states = {p: self._state(p) for p in (loading.touched | asked) - loading.logs}

    def _state(self, path: str) -> object:
        if os.path.isdir(path):
            return entries_of(path) if path in self._made else "folder"
        return stamp(path)

    def _was_listed(self, path: str) -> bool:
        folder, name = os.path.split(path)
        patterns = (pattern for listed, pattern in self._listed if listed == folder)
        return any(fnmatch.fnmatch(name, pattern or "*") for pattern in patterns)

    def outlasts(self, touched: Set[str], read: Set[str]) -> bool:
        """A file that the loading left open is written with no word to us, so states count too."""
        met = (path in self._files or self._was_listed(path) for path in touched)
        same = (self._state(path) == state for path, state in self._states.items())
        return self._logs.isdisjoint(read) and not any(met) and all(same)
