"""Calls that the kernel lets pass, for hooks that report them at less cost.

Linux ignores the folder's descriptor beside an absolute path, so our filter can take a special
value there as a mark.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .events import Status

MARK = -7717
FLAG = 1 << 30  # the same for an open, since Linux ignores the flags that it does not know
BUFFER_SIZE = 7717  # and for getcwd
FOLDER = MARK if sys.platform == "linux" else None
_stat, _open, _listdir = os.stat, os.open, os.listdir
_readlink, _getcwd = os.readlink, os.getcwd
_marked_getcwd: Callable[[], bytes | None] | None = None
_ENCODING = sys.getfilesystemencoding()
# Kept, since the hooks replace these attributes in order to see when they are read.
modified = os.stat_result.st_mtime.__get__
written_at = os.stat_result.st_mtime_ns.__get__
changed_at = os.stat_result.st_ctime_ns.__get__


def retried(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A signal can interrupt a call that waits for the tracer, and Python retries only opens."""
    while True:
        try:
            return function(*arguments, **keywords)
        except InterruptedError:
            continue


def use_marked_getcwd() -> None:
    """It takes a fifth of the time of reading /proc, which is worth it where ctypes is loaded."""
    import ctypes
    from functools import partial

    global _marked_getcwd
    getcwd = ctypes.PyDLL(None).getcwd  # which keeps the GIL, so threads can share the buffer
    getcwd.restype = ctypes.c_char_p
    buffer = ctypes.create_string_buffer(BUFFER_SIZE)
    _marked_getcwd = partial(getcwd, buffer, ctypes.c_size_t(BUFFER_SIZE))


def working_folder() -> str:
    if _marked_getcwd and (found := _marked_getcwd()):
        return found.decode(_ENCODING, "surrogateescape")
    if FOLDER is not None:
        try:
            folder = _readlink("/proc/self/cwd", dir_fd=FOLDER)
        except OSError:
            folder = ""
        if folder.startswith("/") and not folder.endswith(" (deleted)"):
            return folder
    return str(retried(_getcwd))


def absolute(path: Any) -> str:
    text = os.fsdecode(path)
    return text if text.startswith("/") else f"{working_folder()}/{text}"


def stat(path: str) -> os.stat_result:
    return _stat(absolute(path), dir_fd=FOLDER)


def status_from(found: os.stat_result) -> Status:
    return found.st_size, written_at(found), changed_at(found), found.st_ino, found.st_mode


def status_of(path: str, folder: int | None = FOLDER) -> Status:
    try:
        return status_from(_stat(path, dir_fd=folder))
    except (OSError, ValueError):
        return None


def opener(path: Any, flags: int) -> int:
    return _open(absolute(path), flags | os.O_CLOEXEC, dir_fd=FOLDER)


def listdir(path: str) -> list[str]:
    descriptor = opener(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return _listdir(descriptor)
    finally:
        os.close(descriptor)


def path_of(descriptor: int) -> str:
    """Empty if the system does not say."""
    try:
        return _readlink(f"/proc/self/fd/{descriptor}", dir_fd=FOLDER)
    except OSError:
        return ""
