"""Reading what users saved, and writing so that a crash or an open reader loses nothing."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from claimcube.errors import UsageError


def shown(path: Path) -> str:
    """A path as short as the working folder allows."""
    here = os.getcwd()  # noqa: PTH109 (this is asked for each claim and file, and pathlib is slow)
    return "." if str(path) == here else str(path).removeprefix(here.rstrip(os.sep) + os.sep)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as problem:
        raise UsageError(f"is not UTF-8 (byte {problem.start}): save it as UTF-8") from None
    except OSError as problem:
        raise UsageError(f"cannot be read: {problem.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write beside `path`, which takes its place only when it is whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as problem:
        raise UsageError(f"{shown(path)} cannot be written: {problem.strerror}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    """Short, of plain values. Records hold such digests, so it must stay as it is."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers of `path` waiting. A lock file works on a shared disk too."""
    from filelock import SoftFileLock, Timeout

    lock = path.with_name(f".{path.name}.lock")
    try:
        held = SoftFileLock(lock).acquire(timeout=60, poll_interval=0.01)
    except Timeout:
        raise UsageError(f"{shown(path)} is being written; if not, delete {shown(lock)}") from None
    except OSError as problem:
        raise UsageError(f"{shown(path)} cannot be written: {problem.strerror}") from None
    with held:
        yield
