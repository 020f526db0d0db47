"""All that a dependency consults in order to find its value here."""

import os
import stat
import sys
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.results.dependencies.authors import Authors
from claimcube.results.dependencies.libraries import Libraries
from claimcube.results.dependencies.paths import ancestors
from claimcube.results.dependencies.places import Names, Places
from claimcube.results.dependencies.summaries import Summary
from claimcube.results.fingerprints import SMALL, Fingerprints, may_follow
from claimcube.results.reading import content_digest
from claimcube.results.tracing.events import Status
from claimcube.results.tracing.quiet import status_of

MISSING = "missing"
# From an experiment's ID and a cell's labels, a digest of today's definition of that cell.
Definitions = Callable[[str, Mapping[str, Label]], str]


def program_path(environment: Mapping[str, str]) -> str:
    """The user's PATH, and last our own Python's folder, in case no `python` is on it."""
    return f"{environment.get('PATH', os.defpath)}{os.pathsep}{os.path.dirname(sys.executable)}"


def _summarised(source: bytes) -> bytes:
    from claimcube.results.dependencies.outlines import summarised  # only for a file that is new

    return summarised(source)


def summary_of(path: str, fingerprints: Fingerprints) -> Summary:
    return msgspec.json.decode(fingerprints.derived("summary 2", path, _summarised), type=Summary)


class Machine:
    def __init__(
        self,
        places: Places,
        fingerprints: Fingerprints,
        definitions: Definitions = lambda *_: MISSING,
        authors: Authors | None = None,
    ) -> None:
        self.places, self.names, self.fingerprints = places, Names(places), fingerprints
        self.definitions = definitions
        self.authors = authors or Authors(Path(places.cache), self.names, fingerprints)
        self._summaries: dict[str, tuple[Status, int, Summary]] = {}
        self._libraries: dict[str, Libraries] = {}

    def libraries(self, site: str = "") -> Libraries:
        """Those of one folder; by default, those that the experiment's own process sees."""
        if site not in self._libraries:
            ours = [entry for entry in self.places.search if entry.endswith("-packages")]
            self._libraries[site] = Libraries([self.names.path(site)] if site else ours)
        return self._libraries[site]

    def summary(self, path: str) -> Summary | None:
        """Of a Python file, if it is there."""
        status = status_of(path)
        if not status or not stat.S_ISREG(status[-1]):
            return None
        known = self._summaries.get(path)
        if known and known[0] == status and not may_follow(status[2], known[1]):
            return known[2]
        moment = time.time_ns()
        try:
            summary = summary_of(path, self.fingerprints)
        except OSError:
            return None
        self._summaries[path] = status, moment, summary
        return summary

    def content(self, path: str) -> str:
        try:
            if not stat.S_ISREG((status := os.stat(path)).st_mode):
                return "no file"
            if status.st_size > SMALL:
                return self.fingerprints.content(path)
            return content_digest(path)
        except OSError:
            return MISSING

    @cached_property
    def program_folders(self) -> list[str]:
        return list(map(os.path.normpath, program_path(self.places.environment).split(os.pathsep)))

    @cached_property
    def tracked(self) -> frozenset[str]:
        """The names of the files that git tracks, and of their folders."""
        from claimcube.git import git  # which imports threading, and so makes each fork dearer

        try:
            listed = git(Path(self.places.root), "ls-files", "-z", "--recurse-submodules")
        except UsageError:
            return frozenset()
        files = set(filter(None, listed.split("\0")))
        return frozenset({".", *files, *(folder for name in files for folder in ancestors(name))})
