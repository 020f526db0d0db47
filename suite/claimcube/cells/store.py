"""The cache of finished cells: one SQLite file that any number of runs can share."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from claimcube.cells.outcome import Outcome
from claimcube.errors import UsageError

# A cell's key has two halves: `call` is the function and its arguments, and `state` is the code,
# libraries and inputs. Rows with the same call and another state tell why a cell must rerun.
_TABLES = """
CREATE TABLE IF NOT EXISTS cells (
    state BLOB, call BLOB, outcome BLOB, checksum INTEGER, PRIMARY KEY (state, call)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS states (
    function TEXT, state BLOB, manifest BLOB, used REAL, PRIMARY KEY (function, state)
);
"""
_KEYS_A_QUERY = 900
_PATIENCE = 60  # seconds to wait for another run's write
_decode = msgspec.msgpack.Decoder(Outcome).decode


def cache_folder(given: Path | str | None = None) -> Path:
    if chosen := given or os.environ.get("CLAIMCUBE_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("claimcube")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        with self._guarded():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                folder / "cells-1.sqlite", timeout=_PATIENCE, check_same_thread=False
            )
            self._create()

    def _create(self) -> None:
        # SQLite does not wait for a lock while it changes the journal mode.
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._db.executescript(
                    f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;{_TABLES}"
                )
                return
            except sqlite3.OperationalError as problem:
                if "locked" not in str(problem) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as problem:
            raise UsageError(
                f"the cache at {self.folder} cannot be used: {problem}. It holds nothing that "
                "cannot be made again: delete it, make room, or name another with --cache DIR"
            ) from None

    def get(self, state: bytes, calls: Sequence[bytes]) -> dict[bytes, Outcome]:
        found, ordered = {}, sorted(calls)
        with self._guarded():
            for start in range(0, len(ordered), _KEYS_A_QUERY):
                some = ordered[start : start + _KEYS_A_QUERY]
                query = "SELECT call, outcome, checksum FROM cells WHERE state = ? AND call IN "
                marks = ",".join("?" * len(some))
                for call, blob, checksum in self._db.execute(f"{query}({marks})", [state, *some]):
                    # SQLite notices damage to its structure, but not to a stored number.
                    if not isinstance(blob, bytes) or zlib.crc32(state + call + blob) != checksum:
                        raise sqlite3.DatabaseError("a stored cell is damaged")
                    found[call] = _decode(blob)
        return found

    def put(self, state: bytes, outcomes: Mapping[bytes, Outcome]) -> None:
        blobs = ((call, msgspec.msgpack.encode(outcome)) for call, outcome in outcomes.items())
        rows = [(state, call, blob, zlib.crc32(state + call + blob)) for call, blob in blobs]
        with self._guarded(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?)", rows)

    def remember(self, state: bytes, function: str, manifest: Mapping[str, str]) -> None:
        row = function, state, msgspec.json.encode(manifest), time.time()
        with self._guarded(), self._db:
            self._db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", row)

    def states(self, function: str) -> list[tuple[bytes, dict[str, str]]]:
        """The states in which this function has run, the latest first."""
        query = "SELECT state, manifest FROM states WHERE function = ? ORDER BY used DESC"
        with self._guarded():
            rows = self._db.execute(query, [function]).fetchall()
        return [(state, msgspec.json.decode(manifest)) for state, manifest in rows]

    def close(self) -> None:
        with self._guarded():
            self._db.close()
