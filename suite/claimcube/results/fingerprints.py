"""Digests of files, remembered while a file's size, times and inode stay the same, as in git."""

import hashlib
import marshal
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from claimcube.cache import Database
from claimcube.results.reading import content_digest

Stamp = tuple[int, int, int, int]  # size, times of the last write and of the last change, inode
SMALL = 64 << 10  # bytes of a file that is hashed about as fast as its hash is looked up
_SECOND = 10**9
_EMPTY_FOLDER = 0, 0, 0, 0


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def may_follow(changed: int, moment: int) -> bool:
    """Whether a file's time of change may be later than a moment: a disk's clock ticks slowly."""
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    return changed + tick >= moment


def stamps(path: str) -> list[tuple[str, Stamp]]:
    """Of a file, or of each file and empty subfolder in a folder, by its name there."""
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        return [("", stamp_of(status))]
    return [entry for entries in _walk(path, "") for entry in entries]


def _walk(folder: str, prefix: str) -> Iterator[list[tuple[str, Stamp]]]:
    files, folders = [], []
    descriptor = os.open(folder, os.O_RDONLY)  # so that the system looks up one name, not a path
    try:
        for entry in os.scandir(descriptor):
            if entry.is_file():
                files.append((prefix + entry.name, stamp_of(entry.stat())))
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append(entry.name)
    finally:
        os.close(descriptor)
    yield files if files or folders or not prefix else [(prefix, _EMPTY_FOLDER)]
    for name in folders:
        yield from _walk(f"{folder}/{name}", f"{prefix}{name}/")


class Fingerprints:
    """Each method raises OSError for what cannot be read."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._new: dict[bytes, bytes] = {}

    @cached_property
    def _database(self) -> Database:
        return Database(self._cache / "fingerprints-1.sqlite")

    def content(self, path: str | Path, found: list[tuple[str, Stamp]] | None = None) -> str:
        """The SHA-256 of a file; of a folder, a digest of its files' names and contents."""
        path = os.path.abspath(path)
        listed = stamps(path) if found is None else found
        if len(listed) == 1 and not listed[0][0]:
            return self._remembered("content", path, listed, lambda: content_digest(path))

        def whole() -> str:
            each = [
                (name, "" if at == _EMPTY_FOLDER else self.content(f"{path}/{name}", [("", at)]))
                for name, at in listed
            ]
            return hashlib.sha256(repr(sorted(each)).encode()).hexdigest()

        return self._remembered("folder", path, listed, whole)

    def derived(self, kind: str, path: str, derive: Callable[[bytes], bytes]) -> str:
        """Any text that is worked out from a file's content by this Python."""
        kind = f"{kind} {sys.version_info[:2]}"
        return self._remembered(
            kind, path, stamps(path), lambda: derive(Path(path).read_bytes()).decode()
        )

    def _remembered(
        self, kind: str, path: str, listed: list[tuple[str, Stamp]], compute: Callable[[], str]
    ) -> str:
        key = hashlib.sha256(os.fsencode(f"{kind} {path}")).digest()[:16]
        seal = hashlib.sha256(marshal.dumps(listed, 2)).digest()[:16]
        known = self._new.get(key) or self._database.get([key]).get(key, b"")
        if known.startswith(seal):
            return known[len(seal) :].decode()
        began, digest = time.time_ns(), compute()
        # A file that changed in this tick of the clock can change again and keep its stamp.
        if not any(may_follow(at[2], began) for _, at in listed):
            self._new[key] = seal + digest.encode()
        return digest

    def close(self) -> None:
        if self._new:
            self._database.put(self._new)
            self._new = {}
        if database := vars(self).pop("_database", None):
            database.close()
