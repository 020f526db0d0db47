"""Dependencies of work that cannot be seen: on every file that it could have read."""

import contextlib
import os
import stat
from typing import ClassVar

from claimcube.files import digest_of
from claimcube.results.dependencies.contract import Dependency, Entry, place_in_record
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.paths import (
    NEVER_LISTED,
    ancestors,
    counts,
    is_ignored,
    matcher,
)
from claimcube.results.dependencies.places import Places, is_within
from claimcube.results.fingerprints import Stamp, stamp_of

_DOCUMENTS = matcher(
    (
        *("*.md", "*.rst", "*.tex", "*.bib", "*.pdf", "*/README*", "*/LICENSE*", "*/.gitignore"),
        *("*.record.json", "*/claims/*.toml", "*/results/report.html"),
        *("*.swp", "*~", "*/.DS_Store", "*/.pytest_cache", "*/.mypy_cache", "*/.ruff_cache"),
    )
)
NO_KERNEL = "the system did not report the files that compiled code and other programs open"
_HASHED_BYTES = 32 << 20  # a larger file that git does not track counts by its size and time


def files_in(top: str, places: Places, ignore: tuple[str, ...]) -> dict[str, Stamp]:
    """By path, through links, and without documents, environments or our own cache."""
    files: dict[str, Stamp] = {}
    paths, seen = [top], set()
    for path in paths:
        is_ours = is_within(path, places.cache)
        if is_ours or _DOCUMENTS.match(path) or is_ignored(path, ignore, places.root):
            continue
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and counts(path, places):
                files[path] = stamp_of(status)
            elif stat.S_ISDIR(status.st_mode) and (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                names = set(os.listdir(path)) - NEVER_LISTED
                is_an_environment = path != top and names & {"pyvenv.cfg", "conda-meta"}
                if not is_an_environment and (path == top or not is_within(places.root, real)):
                    paths += [f"{path}/{name}" for name in sorted(names)]
    return files


class Tree(Dependency, frozen=True):
    """The content of all that is under a path, but for what cells wrote."""

    name: str
    why: str
    ignore: tuple[str, ...]
    is_writable: ClassVar[bool] = True

    def __str__(self) -> str:
        return "a file of the project" if self.name == "." else f"a file in {self.name}"

    def change(self, then: str, now: str) -> str:
        return f"{self} changed, and any may have been read, since {self.why}"

    def _files(self, machine: Machine) -> dict[str, Stamp]:
        top = machine.names.path(self.name)
        files = files_in(top, machine.places, self.ignore)
        machine.authors.fetch(map(machine.names.key, files))
        for key, is_new in machine.authors.being_written().items():
            if is_new or machine.authors.entries(key):
                files.pop(machine.names.path(key), None)
        return {path: stamp for path, stamp in files.items() if not machine.authors.now(path)}

    def value(self, machine: Machine) -> str:
        entries: list[tuple[str, object]] = []
        for path, stamp in sorted(self._files(machine).items()):
            name = machine.names.name(path)
            is_large = stamp[0] > _HASHED_BYTES and name not in machine.tracked
            entries.append((name, stamp[:2] if is_large else machine.content(path)))
        return digest_of(entries)

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return [(f"tree {place_in_record(self.name)}", then)]


class Leftovers(Dependency, frozen=True):
    """Files from older runs, which unseen work may have taken up. Deleting one reruns it."""

    names: tuple[str, ...]
    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        return next((n for n in self.names if not os.path.lexists(machine.names.path(n))), "")

    def change(self, then: str, now: str) -> str:
        return f"{now} is gone, which an older run wrote, and which may have been read"


class TreeTimes(Tree, frozen=True):
    """The times of those files that git does not track, on which another program may act."""

    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        named = {machine.names.name(path): stamp[1] for path, stamp in self._files(machine).items()}
        untracked = named.keys() - machine.tracked
        return digest_of(sorted((name, named[name]) for name in untracked)) if untracked else ""

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return now in (then, "")

    def change(self, then: str, now: str) -> str:
        return f"the time of {super().change(then, now)}"

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return []


class TreeLinks(Tree, frozen=True):
    """Which of those files and their folders are links, as another program may ask."""

    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        top, files = machine.names.path(self.name), self._files(machine)
        folders = {folder for path in files for folder in ancestors(path) if is_within(folder, top)}
        links = filter(os.path.islink, {*files, *folders})
        return digest_of(sorted((os.path.relpath(link, top), os.readlink(link)) for link in links))

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return []
