"""Which cells wrote each file. A file is theirs for as long as it is as they left it."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from claimcube.cache import Database
from claimcube.labels import Label
from claimcube.results.dependencies.paths import NEVER_LISTED
from claimcube.results.dependencies.places import Names
from claimcube.results.fingerprints import Fingerprints

DATABASE = "cells-5.sqlite"
WRITTEN = """
CREATE TABLE IF NOT EXISTS written (name BLOB, root BLOB, entry BLOB, PRIMARY KEY (name, root));
"""
HASHED_BYTES = 4 << 20  # a larger file is known by its size and time
_KEYS_A_QUERY = 900


class Mark(NamedTuple):
    """Tells one state of a file from another. Either part may be unknown."""

    digest: str = ""
    stamp: str = ""

    def matches(self, other: "Mark") -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return bool(self.stamp) and self.stamp == other.stamp


FOLDER, GONE = Mark("folder"), Mark()


def stamp_mark(size: int, written_at: int) -> str:
    return f"{size} {written_at}"


def mark_of(path: str, fingerprints: Fingerprints) -> Mark:
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return FOLDER
        if not stat.S_ISREG(status.st_mode):
            return Mark("link" if stat.S_ISLNK(status.st_mode) else "special")
        digest = fingerprints.content(path) if status.st_size <= HASHED_BYTES else ""
    except OSError:
        return GONE
    return Mark(digest, stamp_mark(status.st_size, status.st_mtime_ns))


class Author(Struct, frozen=True, array_like=True):
    """A cell, as it was when it wrote."""

    experiment: str
    labels: dict[str, Label]  # but for its replicate, which a look may have added to the grid
    cell: str  # in words
    definition: str  # a digest of its experiment's function or command, params and inputs
    links: tuple[bytes, ...]  # the keys of what it rested on
    version: str  # a digest of those, as a record has it


class Written(Struct, frozen=True, array_like=True):
    mark: Mark
    is_new: bool  # whether a cell made it, and did not only alter a file of the user's
    claim_file: str
    authors: tuple[Author, ...]


class Authors:
    """Of one project, and of its copies. Files go by `Names.key`."""

    def __init__(self, cache: Path, names: Names, fingerprints: Fingerprints) -> None:
        self._cache, self._names, self._fingerprints = cache, names, fingerprints
        self._root = os.fsencode(names.places.root)
        self.changes = 0  # so far, for those who keep what they have worked out
        self._known: dict[str, list[Written]] = {}  # this project's own entry first
        self.written_in_this_run: set[str] = set()
        # By key, and whether each is new: files that have no entry yet, as their cells still run.
        self.being_written: Callable[[], Mapping[str, bool]] = dict

    @cached_property
    def _database(self) -> Database:
        return Database(self._cache / DATABASE, WRITTEN)

    def fetch(self, keys: Iterable[str]) -> None:
        """Many at once, which is quicker than one by one."""
        wanted = [os.fsencode(key) for key in keys if key not in self._known]
        found: dict[str, list[Written]] = {os.fsdecode(name): [] for name in wanted}
        for start in range(0, len(wanted), _KEYS_A_QUERY):
            some = wanted[start : start + _KEYS_A_QUERY]
            query = f"SELECT * FROM written WHERE name IN ({','.join('?' * len(some))})"
            with self._database.transaction() as db:
                rows = db.execute(query, some).fetchall()
            for name, root, entry in sorted(rows, key=lambda row: row[1] != self._root):
                written = msgspec.msgpack.decode(entry, type=Written)
                is_a_copys = os.path.exists(self._names.path(written.claim_file))
                if root == self._root or is_a_copys:
                    found[os.fsdecode(name)].append(written)
        for key, entries in found.items():
            self._known.setdefault(key, entries)

    def entries(self, key: str) -> list[Written]:
        if key not in self._known:
            self.fetch([key])
        return self._known[key]

    def of(self, key: str, mark: Mark) -> Written | None:
        return next((entry for entry in self.entries(key) if entry.mark.matches(mark)), None)

    def now(self, path: str) -> Written | None:
        """The entry of a file as it is, or of a folder that holds only what cells made."""
        key = self._names.key(path)
        if not self.entries(key):
            return None
        written = self.of(key, mark_of(path, self._fingerprints))
        if written and written.mark == FOLDER:
            try:
                inside = [f"{path}/{name}" for name in set(os.listdir(path)) - NEVER_LISTED]
            except OSError:
                return None
            return written if len(self.made_among(inside)) == len(inside) else None
        return written

    def made_among(self, paths: list[str]) -> dict[str, Written]:
        """Those that would not be there but for cells."""
        self.fetch(map(self._names.key, paths))
        entries = ((path, self.now(path)) for path in paths)
        return {path: written for path, written in entries if written and written.is_new}

    def own_entries(self) -> dict[str, Written]:
        """By key, of all that this project's cells wrote."""
        query = "SELECT name, entry FROM written WHERE root = ?"
        with self._database.transaction() as db:
            rows = db.execute(query, [self._root]).fetchall()
        return {os.fsdecode(n): msgspec.msgpack.decode(entry, type=Written) for n, entry in rows}

    def all_made(self) -> set[Path]:
        paths = list(map(self._names.path, self.own_entries()))
        return set(map(Path, self.made_among(paths)))

    def put(self, entries: Mapping[str, Written | None]) -> None:
        """None stands for a file that is gone."""
        self.fetch(entries)
        self.written_in_this_run.update(entries)
        gone = [key for key, entry in entries.items() if not entry and self._known[key]]
        kept = {key: entry for key, entry in entries.items() if entry}
        if not (gone or kept):
            return
        with self._database.transaction() as db:
            names = [(os.fsencode(key), self._root) for key in gone]
            db.executemany("DELETE FROM written WHERE name = ? AND root = ?", names)
            rows = [
                (os.fsencode(k), self._root, msgspec.msgpack.encode(e)) for k, e in kept.items()
            ]
            db.executemany("INSERT OR REPLACE INTO written VALUES (?, ?, ?)", rows)
        self.changes += 1
        self._known |= {key: [] for key in gone} | {key: [entry] for key, entry in kept.items()}

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()
