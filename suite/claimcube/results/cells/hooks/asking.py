"""Stand in for the functions of `os` that raise no audit event, or that a signal can fail."""

from __future__ import annotations

import os
import sys

from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WHETHER = {"exists", "lexists", "isfile", "isdir", "is_file", "is_dir", "realpath", "resolve"}
_TIMES = {"getmtime", "getctime", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns"}
_stat, _getcwd = os.stat, os.getcwd


def absolute(path: Any) -> str:
    text = os.fsdecode(path)
    return text if text.startswith("/") else os.path.join(_retried(_getcwd), text)


def _retried(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A signal can interrupt a call that waits for the overseer, and Python retries only opens."""
    while True:
        try:
            return function(*arguments, **keywords)
        except InterruptedError:
            continue


class _StandIn:
    """For a function of `os`. It is no Python function, which a class would make a method of."""

    def __init__(self, name: str, events: Events) -> None:
        self._function, self._events, self.__name__ = getattr(os, name), events, name
        self.__module__ = "os"  # with __reduce__, so that it is pickled as the function was
        setattr(os, name, self)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if self._function in able:
                able.add(self)  # type: ignore[arg-type]

    def __reduce__(self) -> Any:
        return self.__name__


class _Retrying(_StandIn):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return _retried(self._function, *arguments, **keywords)


class _Following(_StandIn):
    """os.readlink raises no audit event."""

    def __call__(self, path: Any, **keywords: Any) -> Any:
        self._events.tell_once("follow", absolute(path))
        return self._function(path, **keywords)


class _Locating(_StandIn):
    """Nor does os.getcwd, whose answer may decide anything."""

    def __call__(self) -> Any:
        self._events.tell_once("getcwd", "")
        if callers := _callers(self._events, sys._getframe().f_back):
            source = _shortened(callers[0])
            self._events.tell_once("shortened" if source else "relative", source)
        return self._function()


def _callers(events: Events, frame: Any) -> tuple[list[Any], Any] | None:
    """The frames below first-party code, and its own. None if a library is being imported."""
    between = []
    while frame and not events.first_party(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>" and frame.f_code.co_filename != "<string>":
            return None
        between.append(frame)
        frame = frame.f_back
    return between, frame


def _through_a_library(frames: list[Any]) -> bool:
    return any("-packages/" in frame.f_code.co_filename for frame in frames)


def _shortened(frames: list[Any]) -> str:
    """A source file whose path a library shortens, as numba does for messages that it drops."""
    if len(frames) > 2 and frames[1].f_code.co_name == "relpath" and _through_a_library(frames):
        path = os.fsdecode(frames[1].f_locals["path"])
        if path.startswith("/") and path.endswith(".py"):
            return path
    return ""


class _Asking(_StandIn):
    """Nor do os.stat and its like."""

    def __call__(self, path: Any, *arguments: Any, **keywords: Any) -> Any:
        is_path = isinstance(path, (str, bytes, os.PathLike)) and keywords.get("dir_fd") is None
        if is_path and self._events.first_party(text := os.fsdecode(path)):
            self._tell(text, sys._getframe().f_back)
        return _retried(self._function, path, *arguments, **keywords)

    def _tell(self, path: str, frame: Any) -> None:
        """Of what libraries look for, only what is missing, and not as they are being imported."""
        if not (callers := _callers(self._events, frame)):
            return
        frames, frame = callers
        found, whole = presence(path), absolute(path)
        if _through_a_library(frames):
            if found == "missing":
                self._events.tell("absent", whole, path)
            return
        self._events.tell("presence", whole, found)
        if whole != path:
            self._events.tell_once("relative", "")
        between = [each.f_code for each in frames]
        functions = {code.co_name for code in between}
        if found == "file" and not functions & _WHETHER and not path.endswith(".py"):
            self._events.tell("size", whole, size_of(path))
        if frame and all(map(_only_asks, between)):
            if found == "missing":
                self._events.tell("sought", whole)
            elif _TIMES & {*frame.f_code.co_names, *functions}:
                self._events.tell("time", whole, time_of(path))


def _only_asks(code: Any) -> bool:
    """As `exists` does, where `shutil.copy` and `resolve` ask for ends of their own."""
    of_paths = "pathlib" in code.co_filename or "genericpath" in code.co_filename
    return of_paths and code.co_name != "resolve"


def tell_of_entries(events: Events, folder: str, code: Any) -> None:
    """What os.scandir gives cannot be watched, so the code that calls it shows what it may ask."""
    codes = [code, *(inner for inner in code.co_consts if hasattr(inner, "co_names"))]
    names = {name for each in codes for name in each.co_names}
    for kind, words in (("time", _TIMES), ("size", {"st_size"})):
        if "scandir" in names and names & words:
            events.tell("entries", folder, kind)


def stamp(path: Any) -> str:
    """A file's size, times and inode; empty if it is missing."""
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def size_of(path: str) -> str:
    return (stamp(path) or "missing").split()[0]


def time_of(path: str) -> str:
    return (stamp(path) or "0 missing").split()[1]


def presence(path: str) -> str:
    try:
        return "file" if _stat(path).st_mode & 0o170000 == 0o100000 else "folder"
    except (OSError, ValueError):
        return "missing"


def watch_presence(events: Events) -> None:
    for name in ("stat", "lstat", "access"):
        _Asking(name, events)


def watch_links(events: Events) -> None:
    _Following("readlink", events)


def watch_working_folder(events: Events) -> None:
    for name in ("getcwd", "getcwdb"):
        _Locating(name, events)


def retry_interrupted(events: Events, is_child: bool) -> None:
    if is_child:  # where stat waits too
        posix: Any = sys.modules["posix"]
        posix.stat = lambda *arguments, **keywords: _retried(_stat, *arguments, **keywords)
    changes = "mkdir", "rmdir", "remove", "unlink", "rename", "replace", "truncate"
    for name in (*changes, "listdir", "scandir", "getcwd", "chdir", "readlink"):
        setattr(sys.modules["posix"], name, _Retrying(name, events))  # imports use this module
