"""All that a dependency consults in order to find its value here."""

import os
import stat
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.results.dependencies.authors import Authors
from claimcube.results.dependencies.libraries import Libraries
from claimcube.results.dependencies.paths import ancestors
from claimcube.results.dependencies.places import Names, Places
from claimcube.results.fingerprints import Fingerprints

MISSING = "missing"
# From an experiment's ID and a cell's labels, a digest of today's definition of that cell.
Definitions = Callable[[str, Mapping[str, Label]], str]


def program_path(environment: Mapping[str, str]) -> str:
    """The user's PATH, and last our own Python's folder, in case no `python` is on it."""
    return f"{environment.get('PATH', os.defpath)}{os.pathsep}{os.path.dirname(sys.executable)}"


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
        self._libraries: dict[str, Libraries] = {}

    def libraries(self, site: str = "") -> Libraries:
        """Those of one folder; by default, those that the experiment's own process sees."""
        if site not in self._libraries:
            ours = [entry for entry in self.places.search if entry.endswith("-packages")]
            self._libraries[site] = Libraries([self.names.path(site)] if site else ours)
        return self._libraries[site]

    def content(self, path: str, as_code: bool = False) -> str:
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                return "no file"
            return self.fingerprints.syntax(path) if as_code else self.fingerprints.content(path)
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
