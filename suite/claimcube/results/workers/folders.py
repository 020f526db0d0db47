"""Cells' finished folders. Each is named by its content, and appears whole or not at all."""

import contextlib
import errno
import hashlib
import marshal
import os
import stat
import time

from claimcube.files import file_digest
from claimcube.results.dependencies.paths import DRAFTS, OUTPUTS
from claimcube.results.dependencies.places import is_within
from claimcube.results.fingerprints import may_follow, stamp_of

# A write in the same tick of the disk's clock would keep a file's time, so all are set back.
_SET_BACK = 3 * 10**9
Entries = dict[str, os.stat_result]


class Folders:
    """A seal beside each folder holds its files' stamps, so that they are hashed only once."""

    def __init__(self, cache: str) -> None:
        self._cache = cache

    def path(self, digest: str) -> str:
        return f"{self._cache}/{OUTPUTS}/{digest}"

    def is_intact(self, digest: str) -> bool:
        path = self.path(digest)
        try:
            entries, began = entries_of(path), time.time_ns()
            with contextlib.suppress(FileNotFoundError), open(f"{path}.seal", "rb") as seal:
                if seal.read() == _seal(entries):
                    return True
            if _digest(path, entries) != digest:
                return False
        except OSError:
            return False
        files = (status for status in entries.values() if stat.S_ISREG(status.st_mode))
        if not any(may_follow(status.st_mtime_ns, began) for status in files):
            with contextlib.suppress(OSError):
                _write_seal(path, entries)
        return True

    def adopt(self, draft: str) -> str:
        """Move a folder of the cache's disk into its place, and give its digest."""
        _detach(draft)
        entries = entries_of(draft)
        path = self.path(digest := _digest(draft, entries))
        for name, status in entries.items():
            if stat.S_ISREG(status.st_mode):
                _freeze(f"{draft}/{name}", status)
        entries = entries_of(draft)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        while not _moved(draft, path):
            if self.is_intact(digest):
                delete(draft)
                return digest
            self.remove(digest)
        _write_seal(path, entries)
        return digest

    def remove(self, digest: str) -> None:
        os.makedirs(f"{self._cache}/{DRAFTS}", exist_ok=True)
        aside = f"{self._cache}/{DRAFTS}/{os.urandom(8).hex()}"
        with contextlib.suppress(FileNotFoundError):
            os.remove(f"{self.path(digest)}.seal")
        with contextlib.suppress(FileNotFoundError):
            os.rename(self.path(digest), aside)
            delete(aside)


def _freeze(file: str, status: os.stat_result) -> None:
    with contextlib.suppress(PermissionError):  # a container may have written it as another user
        os.chmod(file, stat.S_IMODE(status.st_mode) & 0o555)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns - _SET_BACK))


def delete(folder: str) -> None:
    """Even if a cell made parts of it read-only."""
    import shutil

    if os.path.islink(folder) or os.path.isfile(folder):
        os.remove(folder)
    elif os.path.exists(folder):
        _open_up(folder)
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.exists(folder):  # with another user's files, which can only be moved aside
            os.rename(folder, f"{folder}.{os.urandom(4).hex()}")


def _open_up(folder: str) -> None:
    if (mode := os.stat(folder).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, mode | stat.S_IRWXU)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _open_up(entry.path)


def _moved(source: str, path: str) -> bool:
    try:
        os.rename(source, path)
    except OSError as problem:
        if problem.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def entries_of(folder: str) -> Entries:
    """By name, in order. Links are not followed."""
    entries, prefixes = {}, [""]
    for prefix in prefixes:
        for entry in list(os.scandir(f"{folder}/{prefix}")):
            if entry.name != "__pycache__":
                entries[prefix + entry.name] = entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
    return dict(sorted(entries.items()))


def _detach(draft: str) -> None:
    """Make it fit to be moved, and share no file with anything outside it."""
    import shutil

    if os.path.islink(draft):
        raise NotADirectoryError(errno.ENOTDIR, "a link has taken its place", draft)
    _open_up(draft)
    for name, status in entries_of(draft).items():
        path = f"{draft}/{name}"
        if stat.S_ISLNK(status.st_mode):
            target = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
            if is_within(target, draft):
                target = os.path.relpath(target, os.path.dirname(path))
            if target != os.readlink(path):
                os.remove(path)
                os.symlink(target, path)
        elif stat.S_ISREG(status.st_mode):
            if status.st_nlink > 1:
                os.replace(shutil.copy2(path, f"{draft}.copy"), path)
        elif not stat.S_ISDIR(status.st_mode):  # a socket or a pipe, which holds nothing
            os.remove(path)


def _digest(folder: str, entries: Entries) -> str:
    described = []
    for name, status in entries.items():
        if stat.S_ISREG(status.st_mode):
            kind = "program" if status.st_mode & stat.S_IXUSR else "file"
            described.append((name, kind, file_digest(f"{folder}/{name}")))
        elif stat.S_ISLNK(status.st_mode):
            described.append((name, "link", os.readlink(f"{folder}/{name}")))
        else:
            described.append((name, "folder", ""))
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:32]


def _seal(entries: Entries) -> bytes:
    stamps = [(name, () if stat.S_ISDIR(s.st_mode) else stamp_of(s)) for name, s in entries.items()]
    return hashlib.sha256(marshal.dumps(stamps, 2)).digest()


def _write_seal(path: str, entries: Entries) -> None:
    """A torn seal only costs another hashing."""
    with open(f"{path}.seal", "wb") as file:
        file.write(_seal(entries))
