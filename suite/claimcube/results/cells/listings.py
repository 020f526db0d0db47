"""The folders that one stretch of work listed, whole or for a pattern."""

import os
from collections.abc import Set

from claimcube.results.cells.dependencies import entries_of, listing_digest
from claimcube.results.cells.outputs import Outputs
from claimcube.results.cells.places import Names
from claimcube.results.cells.usage import Usage


class Listings:
    def __init__(self, names: Names, usage: Usage, outputs: Outputs) -> None:
        self._names, self._usage, self._outputs = names, usage, outputs
        self._found: dict[tuple[str, str], tuple[str, frozenset[str] | None]] = {}
        self._before_writing: set[tuple[str, str]] = set()
        self._excused: set[str] = set()

    @property
    def sought(self) -> Set[tuple[str, str]]:
        """Each folder, with its pattern."""
        return self._found.keys()

    def excuse(self, path: str) -> None:
        """The listing that the system is about to report is a search, which counts otherwise."""
        self._excused.add(path)

    def add(self, path: str, pattern: str = "") -> None:
        if not pattern and path in self._excused:
            self._excused.remove(path)
            return
        folder = self._names.name(path)
        name = f"matches {folder}/{pattern}" if pattern else f"folder {folder}"
        if (path, pattern) not in self._found:
            entries = None if self._outputs.has(path) else entries_of(path, pattern)
            self._found[path, pattern] = name, entries
            if path not in self._outputs.parents:
                self._before_writing.add((path, pattern))
        self._usage.users[self._usage.modules[-1]].add(name)

    def close(self, touched: Set[str]) -> str:
        """Gives the name of any that another changed meanwhile."""
        disturbed = ""
        for path, pattern in self._before_writing if self._outputs.files else ():
            found = entries_of(path, pattern)
            if found and all(self._outputs.has(f"{path}/{entry}") for entry in found):
                self._outputs.filled.add(path)
        for (path, pattern), (name, entries) in self._found.items():
            if not entries and self._outputs.has(path):
                if os.path.isdir(path):  # another may put a file there
                    self._usage.allow(name)
            elif entries or path not in touched or os.path.isdir(path):
                self._usage.used[name] = listing_digest(entries)
                changes = (entries or frozenset()) ^ (entries_of(path, pattern) or frozenset())
                if any(f"{path}/{entry}" not in touched for entry in changes):
                    disturbed = name
        return disturbed
