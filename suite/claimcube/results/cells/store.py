"""The cache of finished cells, each with what it used."""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from claimcube.cache import Database, InUse
from claimcube.results.cells.link_store import LinkStore
from claimcube.results.dependencies.authors import DATABASE
from claimcube.results.dependencies.contract import Dependencies, Dependency

# `scope` is an experiment's function or command; `call`, the cell's arguments; `base`, what was
# used before a cell began; and `rest`, what it used then. Bases and rests are keys of links.
# A cell has a row for each state of the project in which it ran. `latest` names the one that a
# project last ran or took, so that a check need not look at the others.
TABLES = """
CREATE TABLE IF NOT EXISTS cells (
    scope BLOB, call BLOB, base BLOB, rest BLOB, project BLOB, used REAL, stored REAL,
    rests_on TEXT, kept TEXT, checksum INTEGER, outcome BLOB,
    PRIMARY KEY (scope, call, base, rest)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS latest (
    project BLOB, scope BLOB, call BLOB, base BLOB, rest BLOB, PRIMARY KEY (project, scope, call)
) WITHOUT ROWID;
"""
_ROW = "base, call, rest, rests_on, stored, outcome, kept, checksum, used"
_KEY = "scope = ? AND call = ? AND base = ? AND rest = ?"
_KEYS_A_QUERY = 900
USE_NOTED_EVERY = 12 * 3600  # seconds, so that most cached checks write nothing


class Shelf(NamedTuple):
    """Whose cells are meant."""

    project: bytes  # the path of its root
    scope: bytes
    is_today: bool  # and not another commit, whose cells are never the project's latest


class Version(NamedTuple):
    """The key of a row on a shelf."""

    call: bytes
    base: bytes
    rest: bytes


class Row(NamedTuple):
    base: bytes
    call: bytes
    rest: bytes
    rests_on: str
    stored: float
    outcome: bytes
    kept: str = ""  # why it was accepted for other code than gave it

    @property
    def version(self) -> Version:
        return Version(self.call, self.base, self.rest)

    def checksum(self) -> int:
        key = self.base + self.call + self.rest + (self.rests_on + self.kept).encode()
        return zlib.crc32(self.outcome, zlib.crc32(key))


class Store:
    def __init__(self, folder: Path) -> None:
        self._in_use = InUse(folder)
        self._database = Database(folder / DATABASE, TABLES)
        self.links = LinkStore(self._database)
        self._long_unused: set[Row] = set()

    def union(self, keys: Iterable[bytes]) -> Dependencies:
        used: dict[Dependency, str] = {}
        for _, link in self.links.walk(keys):
            used.update(link.used)
        return used

    def put_link(self, parent: bytes, used: Dependencies) -> bytes:
        key = self.links.add(parent, used)
        self.links.save([key])
        return key

    def latest(self, shelf: Shelf, calls: Sequence[bytes]) -> list[Row]:
        query = (
            f"SELECT {_ROW} FROM latest CROSS JOIN cells USING (scope, call, base, rest) "
            "WHERE latest.project = ? AND scope = ? AND call IN ({})"
        )
        return self._rows(self._for_calls(query, shelf[:2], calls))

    def versions(self, shelf: Shelf, calls: Sequence[bytes]) -> list[Version]:
        """Of any project. Results that were measured come before kept ones, the newest first."""
        query = "SELECT kept != '', -stored, call, base, rest FROM cells "
        query += "WHERE scope = ? AND call IN ({})"
        found = sorted(self._for_calls(query, [shelf.scope], calls))
        return [Version._make(columns[2:]) for columns in found]

    def get(self, shelf: Shelf, versions: Iterable[Version]) -> list[Row]:
        query = f"SELECT {_ROW} FROM cells WHERE {_KEY}"
        with self._database.transaction() as db:
            found = [row for each in versions for row in db.execute(query, [shelf.scope, *each])]
        return self._rows(found)

    def _for_calls(
        self, query: str, fixed: Sequence[bytes], calls: Sequence[bytes]
    ) -> Iterator[Any]:
        ordered = sorted(calls)
        for start in range(0, len(ordered), _KEYS_A_QUERY):
            some = ordered[start : start + _KEYS_A_QUERY]
            with self._database.transaction() as db:
                found = db.execute(query.format(",".join("?" * len(some))), [*fixed, *some])
                rows = found.fetchall()
            yield from rows

    def _rows(self, found: Iterable[Any]) -> list[Row]:
        rows, long_ago = [], time.time() - USE_NOTED_EVERY
        for columns in found:
            rows.append(row := Row._make(columns[:-2]))
            # SQLite notices damage to its structure, but not to a stored number.
            if not isinstance(row.outcome, bytes) or row.checksum() != columns[-2]:
                raise self._database.unusable("a stored cell is damaged")
            if columns[-1] < long_ago:
                self._long_unused.add(row)
        return rows

    def note_use(self, shelf: Shelf, rows: Iterable[Row]) -> None:
        """So that `prune` spares them."""
        if self._long_unused and (due := self._long_unused.intersection(rows)):
            self._long_unused -= due
            now = time.time()
            with self._database.transaction() as db:
                marks = [(now, shelf.project, shelf.scope, *row.version) for row in due]
                db.executemany(f"UPDATE cells SET used = ?, project = ? WHERE {_KEY}", marks)

    def make_latest(self, shelf: Shelf, rows: Sequence[Row]) -> None:
        if rows:
            with self._database.transaction() as db:
                _make_latest(db, shelf, rows)

    def put(self, shelf: Shelf, rows: Sequence[Row]) -> None:
        owner = shelf.project, time.time()
        columns = [
            (shelf.scope, *r.version, *owner, r.stored, r.rests_on, r.kept, r.checksum(), r.outcome)
            for r in rows
        ]
        with self._database.transaction() as db:
            db.executemany("INSERT OR REPLACE INTO cells VALUES (?,?,?,?,?,?,?,?,?,?,?)", columns)
            _make_latest(db, shelf, rows)

    def drop_kept(self, shelf: Shelf, version: Version) -> None:
        with self._database.transaction() as db:
            db.execute(f"DELETE FROM cells WHERE {_KEY} AND kept != ''", [shelf.scope, *version])

    def close(self) -> None:
        self._database.close()
        self._in_use.close()


def _make_latest(db: sqlite3.Connection, shelf: Shelf, rows: Sequence[Row]) -> None:
    if shelf.is_today:
        keys = [(shelf.project, shelf.scope, *row.version) for row in rows]
        db.executemany("INSERT OR REPLACE INTO latest VALUES (?, ?, ?, ?, ?)", keys)
