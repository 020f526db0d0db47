"""The files of one state of a project: as they lie on disk, or as a trace remembers them."""

import hashlib
import os
from pathlib import Path

from msgspec import Struct

from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.git import git
from claimcube.results.dependencies.outlines import parts_of
from claimcube.results.fingerprints import SMALL, Fingerprints

MISSING, FOLDER = "missing", "folder"


class Snapshot(Struct):
    """As much of a tree as some trace used."""

    files: dict[str, str] = {}
    folders: dict[str, list[str]] = {}
    variables: dict[str, str] = {}


class Tree:
    """A name is a path from its top, or an absolute one."""

    def __init__(self, top: Path, fingerprints: Fingerprints) -> None:
        self.top, self.fingerprints = top, fingerprints
        self._states: dict[str, str] = {}
        self._parts: dict[str, dict[str, str] | None] = {}

    def has(self, name: str) -> bool:
        return (self.top / name).is_file()

    def state(self, name: str) -> str:
        """Of Python, it is the name under which git may keep that content."""
        if name not in self._states:
            self._states[name] = self._state(self.top / name)
        return self._states[name]

    def _state(self, path: Path) -> str:
        try:
            if not path.is_file():
                return FOLDER if path.is_dir() else MISSING
            if path.suffix != ".py" and path.stat().st_size > SMALL:
                return self.fingerprints.content(path.resolve())
            content = path.read_bytes()
        except OSError:
            return MISSING
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()

    def entries(self, folder: str) -> list[str]:
        try:
            names = {entry.name for entry in (self.top / folder).iterdir()}
        except OSError:
            return []
        return sorted(names - {"__pycache__"})

    def variable(self, name: str) -> str:
        return digest_of(os.environ.get(name))

    def parts(self, name: str) -> dict[str, str] | None:
        """Of a Python file, if they can be had."""
        if name not in self._parts:
            source = self._source(name)
            self._parts[name] = None if source is None else parts_of(source)
        return self._parts[name]

    def _source(self, name: str) -> bytes | None:
        return (self.top / name).read_bytes() if self.has(name) else None

    def edited_since(self, before: "Tree", name: str) -> set[str]:
        """The functions of a Python file that differ, and "" if anything else in it does."""
        if self.state(name) == before.state(name):
            return set()
        old, new = before.parts(name), self.parts(name)
        if old is None or new is None:
            return {""}
        return {part for part in old | new if old.get(part) != new.get(part)}


class Remembered(Tree):
    """Its Python is fetched from git, and only where that differs from another tree's."""

    def __init__(self, home: Path, fingerprints: Fingerprints, snapshot: Snapshot) -> None:
        super().__init__(home, fingerprints)
        self._snapshot = snapshot

    def state(self, name: str) -> str:
        return self._snapshot.files[name]

    def entries(self, folder: str) -> list[str]:
        return self._snapshot.folders[folder]

    def variable(self, name: str) -> str:
        return self._snapshot.variables[name]

    def _source(self, name: str) -> bytes | None:
        try:
            return git(self.top, "cat-file", "blob", self.state(name)).encode()
        except UsageError:
            return None
