"""The cache folder, and the SQLite files in it, which any number of runs can share."""

import fcntl
import os
import sqlite3
import time
import zlib
from _thread import allocate_lock  # once threading is imported, each fork costs half as much again
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from claimcube.errors import UsageError

_KEYS_A_QUERY = 900
_PATIENCE = 60  # seconds to wait for another run's write
_ENTRIES = """
CREATE TABLE IF NOT EXISTS entries (
    key BLOB PRIMARY KEY, value BLOB, checksum INTEGER
) WITHOUT ROWID;
"""


def cache_folder(given: Path | str | None = None) -> Path:
    if chosen := given or os.environ.get("CLAIMCUBE_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("claimcube")


class InUse:
    """A lock that runs share, and that pruning takes alone. It spares a run's new links."""

    def __init__(self, folder: Path, alone: bool = False) -> None:
        self._file: BinaryIO | None = None
        with suppress(OSError):  # some disks have no locks; a Database reports any other trouble
            folder.mkdir(parents=True, exist_ok=True)
            self._file = (folder / "in-use.lock").open("a+b")
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except BlockingIOError:
                self.close()
                raise UsageError(f"a run is using the cache at {folder}: try again later") from None

    def close(self) -> None:
        if file := self._file:
            self._file = None
            with file, suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)  # since a fork may have the file open too


class Database:
    """Bytes by key, each with a checksum. `tables` makes any others that a user of it needs."""

    def __init__(self, path: Path, tables: str = "") -> None:
        self._folder, self._lock = path.parent, allocate_lock()
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_PATIENCE, check_same_thread=False)
            self._create(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;{_ENTRIES}{tables}")

    def _create(self, script: str) -> None:
        # SQLite does not wait for a lock while it changes the journal mode.
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._db.executescript(script)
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
            raise self.unusable(problem) from None

    def unusable(self, problem: object) -> UsageError:
        return UsageError(
            f"the cache at {self._folder} cannot be used: {problem}. It holds nothing that "
            "cannot be made again: delete it, make room, or name another with --cache DIR"
        )

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._guarded(), self._db:
            yield self._db

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found, ordered = {}, sorted(keys)
        with self.transaction() as db:
            for start in range(0, len(ordered), _KEYS_A_QUERY):
                some = ordered[start : start + _KEYS_A_QUERY]
                query = f"SELECT * FROM entries WHERE key IN ({','.join('?' * len(some))})"
                for key, value, checksum in db.execute(query, some):
                    # SQLite notices damage to its structure, but not to a stored number.
                    if not isinstance(value, bytes) or zlib.crc32(key + value) != checksum:
                        raise sqlite3.DatabaseError("a stored result is damaged")
                    found[key] = value
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        rows = [(key, value, zlib.crc32(key + value)) for key, value in values.items()]
        with self.transaction() as db:
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def shrink(self) -> None:
        """Give the room of what was deleted back to the disk."""
        with self._guarded():
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        with self._guarded():
            self._db.close()
