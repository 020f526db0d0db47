"""Read a user's file without harm to a database that this process has open, as a notebook may.

Closing any descriptor of a file drops all of a process's locks on it, and SQLite relies on them.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator

_SQLITE = b"SQLite format 3\0"
_CHUNK = 1 << 18
_never_closed: dict[tuple[int, int], int] = {}  # by device and inode


def _identity(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino


def _is_open_elsewhere(descriptor: int) -> bool:
    others = []
    for other in set(map(int, os.listdir("/dev/fd"))) - {descriptor}:
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            others.append(_identity(other))
    return _identity(descriptor) in others


def _chunks(path: str, most: int | None = None) -> Iterator[bytes]:
    kept = None
    if _never_closed:
        status = os.stat(path)
        kept = _never_closed.get((status.st_dev, status.st_ino))
    descriptor = os.open(path, os.O_RDONLY) if kept is None else kept
    place, is_a_database = 0, False
    try:
        while (most is None or place < most) and (chunk := os.pread(descriptor, _CHUNK, place)):
            is_a_database |= not place and chunk.startswith(_SQLITE)
            yield chunk if most is None else chunk[: most - place]
            place += len(chunk)
    finally:
        if is_a_database and _is_open_elsewhere(descriptor):
            _never_closed.setdefault(_identity(descriptor), descriptor)
        elif kept is None:
            os.close(descriptor)


def content_digest(path: str) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def start_of(path: str, size: int) -> bytes:
    """Empty for what cannot be read."""
    try:
        return b"".join(_chunks(path, size)) if os.path.isfile(path) else b""  # and not a pipe
    except OSError:
        return b""
