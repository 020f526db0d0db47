"""Keep another commit's code from changing the user's files, to which its checkout has links."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

COPIED_BYTES = 32 << 20
COPIES = ".claimcube-copies"  # beside the checkout
REFUSAL = "another commit's code may not change your own file"
_ENTRIES = {"os.mkdir", "os.remove", "os.rmdir", "os.rename", "shutil.rmtree"}
# Each of these alters a file's time of change, after which it would pass for a new one.
_ALTERATIONS = "os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr", "os.link"
_CONTENTS = dict.fromkeys([*_ALTERATIONS, "os.truncate", "sqlite3.connect"], os.O_RDWR)


class WriteGuard:
    """A write through a link goes to a copy. Any other change to an older file is refused."""

    def __init__(self, home: str, checkout: str, cache: str) -> None:
        self._home, self._folder = home, os.path.dirname(checkout) + "/"
        self._free = "/dev/", "/proc/", "/sys/", f"{home}/.git/", *([cache + "/"] if cache else ())
        self._since = os.stat(f"{checkout}/.git").st_mtime_ns

    def allows(self, path: str, flags: int | None) -> bool:
        """`flags` are those of an open. Without them, the name itself is to be removed or made."""
        if flags is not None and not flags & (os.O_ACCMODE | os.O_TRUNC | os.O_CREAT):
            return True
        if path.startswith(self._free) or "/__pycache__" in path:
            return True
        *folders, name = path.rstrip("/").split("/")
        real = ""
        for folder in folders:
            real = self._own(f"{real}/{folder}", None)
        real = f"{real}/{name}" if flags is None else self._own(f"{real}/{name}", flags)
        return not self._is_the_users(real)

    def _is_the_users(self, path: str) -> bool:
        try:
            status = os.lstat(path)
        except OSError:
            return False
        if path.startswith((self._folder, *self._free)):
            return False
        from_home = os.path.relpath(path, self._home)
        if from_home.startswith("../") and "/." in from_home.replace("/..", ""):  # a tool's own
            return False
        if status.st_ctime_ns <= self._since:
            return not (status.st_size == 0 or stat.S_ISCHR(status.st_mode))
        # A new file makes a folder look new, with all that was in it.
        names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else []
        return any(self._is_the_users(f"{path}/{name}") for name in names)

    def _own(self, link: str, flags: int | None) -> str:
        """Where a name leads, once a link out of the checkout has been turned to a copy."""
        if link.startswith(self._folder) and not os.path.realpath(link).startswith(self._folder):
            os.makedirs(copies := self._folder + COPIES, exist_ok=True)
            with open(f"{copies}/lock", "a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                original, copy = os.path.realpath(link), f"{copies}/{os.urandom(8).hex()}"
                is_lent = os.path.islink(link) and not original.startswith(self._folder)
                if is_lent and _copied(original, copy, flags):
                    os.symlink(copy, f"{copy}.link")
                    os.replace(f"{copy}.link", link)  # at once, since others may be reading
        return os.path.realpath(link).rstrip("/")


def _copied(original: str, copy: str, flags: int | None) -> bool:
    """A folder's copy holds links to what is in it."""
    if os.path.isdir(original):
        os.mkdir(copy)
        for name in os.listdir(original):
            os.symlink(f"{original}/{name}", f"{copy}/{name}")
    elif flags is None or not os.path.isfile(original):
        return False
    elif flags & os.O_TRUNC:
        open(copy, "w").close()
    elif os.path.getsize(original) <= COPIED_BYTES:
        import shutil

        shutil.copy2(original, copy)
    return os.path.exists(copy)


_guards: list[WriteGuard | None] = []  # the last one decides, since an audit hook cannot be removed


def _audit(event: str, arguments: Any) -> None:
    if event == "open":
        paths, flags = arguments[:1], arguments[2]
    elif event in _CONTENTS:
        paths, flags = arguments[:1], _CONTENTS[event]
        if event == "os.link" and (current := _guards[-1]):
            current.allows(os.path.abspath(os.fsdecode(arguments[1])), None)
    elif event in _ENTRIES and arguments[-1] in (None, -1):  # else it is relative to a descriptor
        paths, flags = arguments[: 2 if event == "os.rename" else 1], None
    else:
        return
    for path in paths:
        if isinstance(path, int):
            if event == "open":
                continue
            path = os.path.realpath(f"/dev/fd/{path}")
        if current := _guards[-1]:
            whole = os.fsdecode(path)
            whole = whole if whole.startswith("/") else f"{os.getcwd()}/{whole}"
            # Neither of these two need change what is there.
            if not current.allows(whole, flags) and event not in ("os.mkdir", "sqlite3.connect"):
                raise OSError(errno.EROFS, REFUSAL, os.path.realpath(whole))


def guard(home: str, checkout: str) -> None:
    """In this Python, for where the system does not report its calls."""
    cache = os.environ.get("CLAIMCUBE_CACHE", "")
    _guards.append(WriteGuard(home, checkout, cache) if home != checkout else None)
    if len(_guards) == 1:
        sys.addaudithook(_audit)


@contextlib.contextmanager
def guarded(home: str, checkout: str) -> Iterator[None]:
    guard(home, checkout)
    try:
        yield
    finally:
        _guards.append(None)
