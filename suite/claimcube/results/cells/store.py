"""The cache of finished cells, each with what it used."""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claimcube.cache import Database
from claimcube.results.dependencies.authors import DATABASE
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import NOTHING, packed, unpacked
from claimcube.results.dependencies.of_claim_files import Scope

# `scope` is an experiment's function or command; `base`, what was used before a cell began;
# `call`, the cell's arguments; and `rest`, what it used then. Bases and rests are keys of links.
_TABLES = """
CREATE TABLE IF NOT EXISTS cells (
    base BLOB, call BLOB, rest BLOB, rests_on TEXT, stored REAL, outcome BLOB, checksum INTEGER,
    PRIMARY KEY (base, call, rest)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS bases (scope BLOB, base BLOB, stored REAL, PRIMARY KEY (scope, base));
"""
_KEYS_A_QUERY = 900
_LOST: Dependencies = {Scope(""): "lost"}  # in place of a link that is gone; it never holds


class Row(NamedTuple):
    base: bytes
    call: bytes
    rest: bytes
    rests_on: str
    stored: float
    outcome: bytes

    def checksum(self) -> int:
        key = self.base + self.call + self.rest + self.rests_on.encode()
        return zlib.crc32(self.outcome, zlib.crc32(key))


class Store:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / DATABASE, _TABLES)
        self._links: dict[bytes, tuple[bytes, Dependencies]] = {}
        self._bases: set[bytes] = set()

    def bases(self, scope: bytes) -> list[bytes]:
        """The latest first."""
        query = "SELECT base FROM bases WHERE scope = ? ORDER BY stored DESC"
        with self._database.transaction() as db:
            return [base for (base,) in db.execute(query, [scope])]

    def link(self, key: bytes) -> tuple[bytes, Dependencies]:
        if key not in self._links:
            link = self._database.get([key]).get(key)
            self._links[key] = unpacked(link) if link else (NOTHING, _LOST)
        return self._links[key]

    def chain(self, key: bytes) -> Iterator[tuple[bytes, Dependencies]]:
        """A link's key and dependencies, and then its ancestors'."""
        while key:
            parent, used = self.link(key)
            yield key, used
            key = parent

    def union(self, keys: Iterable[bytes]) -> Dependencies:
        used: dict[Dependency, str] = {}
        seen = set()
        for start in keys:
            for key, own in self.chain(start):
                if key in seen:
                    break
                seen.add(key)
                used.update(own)
        return used

    def get(self, base: bytes, calls: Sequence[bytes]) -> list[Row]:
        rows, ordered = [], sorted(calls)
        with self._database.transaction() as db:
            for start in range(0, len(ordered), _KEYS_A_QUERY):
                some = ordered[start : start + _KEYS_A_QUERY]
                query = f"SELECT * FROM cells WHERE base = ? AND call IN ({'?,' * len(some)} 0)"
                for found in db.execute(query, [base, *some]):
                    rows.append(row := Row._make(found[:-1]))
                    # SQLite notices damage to its structure, but not to a stored number.
                    if not isinstance(row.outcome, bytes) or row.checksum() != found[-1]:
                        raise sqlite3.DatabaseError("a stored cell is damaged")
        return rows

    def put_link(self, parent: bytes, used: Dependencies) -> bytes:
        if not used:
            return parent
        key, link = packed(parent, used)
        if key not in self._links:
            self._database.put({key: link})
            self._links[key] = parent, used
        return key

    def put(self, scope: bytes, rows: Sequence[Row]) -> None:
        new = {row.base for row in rows} - self._bases
        with self._database.transaction() as db:
            bases = [(scope, base, time.time()) for base in new]
            db.executemany("INSERT OR REPLACE INTO bases VALUES (?, ?, ?)", bases)
            checked = [(*row, row.checksum()) for row in rows]
            db.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?)", checked)
        self._bases |= new

    def close(self) -> None:
        self._database.close()
