"""Follow work that cannot be traced, by comparing the files before it and after it."""

import contextlib
import os
import re
import tempfile
from collections.abc import Container, Iterable
from pathlib import Path

from claimcube.results.dependencies.activity import UnseenWork, Write
from claimcube.results.dependencies.authors import mark_of
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.observation import source_of
from claimcube.results.dependencies.of_trees import files_in
from claimcube.results.dependencies.paths import ancestors, counts, plain
from claimcube.results.dependencies.places import is_within
from claimcube.results.dependencies.scope import Bounds
from claimcube.results.tracing.events import Launched

_BETWEEN_PATHS = re.compile(r"""[\s=:,<>|;&'"]+""")


def _remove_outdated_bytecode(files: Iterable[str]) -> None:
    """A Python without our hooks trusts a .pyc after an edit that keeps the size and the second."""
    for folder in {os.path.dirname(path) for path in files if path.endswith(".py")}:
        for compiled in Path(folder).glob("__pycache__/*.pyc"):
            source = source_of(str(compiled))
            with contextlib.suppress(OSError):  # as when a neighbouring worker has removed it
                changed = max(os.stat(source).st_ctime_ns, os.lstat(source).st_ctime_ns)
                if changed >= compiled.stat().st_mtime_ns:
                    compiled.unlink()


class UnseenWatch:
    """Made when the work is about to be handed over, or else when it begins."""

    def __init__(self, machine: Machine, bounds: Bounds, why: str) -> None:
        self._machine, self._bounds, self.why = machine, bounds, why
        self._root = machine.places.root
        self._before = self._files()
        _remove_outdated_bytecode(self._before)
        self._named: set[str] = set()
        self._given: set[str] = set()
        self.by_programs = False

    @property
    def trees(self) -> tuple[str, ...]:
        return ".", *sorted(map(self._machine.names.name, self._named))

    def _files(self) -> dict[str, tuple[int, int, int]]:
        """Without the time of change, which a new hard link or permission moves, with no write."""
        files = files_in(self._root, self._machine.places, self._bounds.ignore)
        return {path: (size, written, inode) for path, (size, written, _, inode) in files.items()}

    def given(self, paths: Iterable[str]) -> None:
        """What lies outside the project counts if the work is told of it."""
        places, bounds = self._machine.places, self._bounds
        for path in filter(os.path.exists, map(plain, paths)):
            self._given.add(self._machine.names.key(os.path.realpath(path)))
            is_counted = any(
                is_within(path, f) for f in (self._root, bounds.scratch, *bounds.inputs)
            )
            is_everyones = path in ("/", os.path.expanduser("~"), tempfile.gettempdir())
            if counts(path, places) and not (
                is_counted or is_everyones or is_within(self._root, path)
            ):
                self._named.add(path)

    def launched(self, launches: Iterable[Launched]) -> None:
        for launch in launches:
            self.by_programs = True
            parts = {
                part for word in launch.arguments for part in (word, *_BETWEEN_PATHS.split(word))
            }
            paths = (
                os.path.join(launch.folder, part) for part in parts if part and "\0" not in part
            )
            self.given([launch.folder, *paths])

    def close(self, written: Container[str]) -> UnseenWork:
        """`written` has the keys of the files that the work is known to have written."""
        machine, before, now = self._machine, self._before, self._files()
        folders = {folder for path in before for folder in ancestors(path)}
        changed = {}
        for path in {path for path, _ in before.items() ^ now.items()}:
            for each in (path, *(f for f in ancestors(path) if f not in folders and path in now)):
                if (key := machine.names.key(each)) not in written:
                    is_new = each not in before
                    changed[key] = Write(mark_of(each, machine.fingerprints), is_new, key)
        self._before = now
        return UnseenWork(self.why, self.trees, self.by_programs, changed, frozenset(self._given))
