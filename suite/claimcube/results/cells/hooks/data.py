"""Tell which files and environment variables are used."""

from __future__ import annotations

import os
import sys

from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PASSING_ON = ("os", "collections.abc", "_collections_abc", "posixpath")
_SEARCHING = ("importlib", "_frozen_importlib", "pkg_resources")
_CHANGES = "os.mkdir", "os.remove", "os.rmdir"
_stat = os.stat
_LAUNCHES = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")


def _absolute(path: Any) -> str:
    return os.path.join(os.getcwd(), os.fsdecode(path))


def _names_in(code: Any) -> set[str]:
    """The texts in a piece of code that could name a variable."""
    found: set[str] = set()
    constants = list(code.co_consts)
    for constant in constants:
        if isinstance(constant, (tuple, frozenset)) or hasattr(constant, "co_consts"):
            constants += getattr(constant, "co_consts", constant)
        elif isinstance(constant, str) and constant.isidentifier() and constant.isupper():
            found.add(constant)
    return found


def watch_variables(events: Events) -> None:
    mapping: Any = type(os.environ)
    get, iterate = mapping.__getitem__, mapping.__iter__
    copying: list[Any] = []  # the names that a copy of the whole environment has yet to ask for

    def reader() -> Any:
        frame: Any = sys._getframe(1).f_back
        while frame and frame.f_globals.get("__name__") in _PASSING_ON:
            frame = frame.f_back
        return frame if frame and events.first_party(frame.f_code.co_filename) else None

    def note(name: str) -> None:
        events.tell_once("variable", name)
        if events.loading:
            events.state[name] = os.fsencode(repr(os.getenv(name)))

    def get_one(self: Any, name: Any) -> Any:
        if copying and copying[-1] == name:
            copying.pop()
        elif isinstance(name, (str, bytes)) and reader():
            note(os.fsdecode(name))
        return get(self, name)

    def get_all(self: Any) -> Any:
        # To count them all would rerun the cell in every new terminal, so the code's names count.
        if frame := reader():
            copying[:] = reversed(list(iterate(self)))
            for name in _names_in(frame.f_code):
                events.tell_once("variable", name + "*")
        return iterate(self)

    mapping.__getitem__, mapping.__iter__ = get_one, get_all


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
    """A signal can interrupt a call that waits for the overseer, and Python retries only opens."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        while True:
            try:
                return self._function(*arguments, **keywords)
            except InterruptedError:
                continue


class _Asking(_StandIn):
    """os.stat and its like raise no audit event."""

    def __call__(self, path: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(path, (str, bytes, os.PathLike)) and keywords.get("dir_fd") is None:
            text = os.fsdecode(path)
            if self._events.first_party(text) and self._counts(found := presence(text)):
                self._events.tell("presence", _absolute(text), found)
                if not os.path.isabs(text):
                    self._events.tell_once("relative", "")
        return self._function(path, *arguments, **keywords)

    def _counts(self, found: str) -> bool:
        """Of what libraries look for, only what is missing, and not as they are being imported."""
        frame, by_library = sys._getframe(1).f_back, False
        while frame and not self._events.first_party(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                return False
            by_library = by_library or "-packages/" in frame.f_code.co_filename
            frame = frame.f_back
        return found == "missing" or not by_library


def presence(path: str) -> str:
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return "missing"
    if status.st_mode & 0o170000 != 0o100000:
        return "folder"
    return "file" if path.endswith(".py") else f"file {status.st_size}"


def watch_presence(events: Events) -> None:
    for name in ("stat", "lstat", "access"):
        _Asking(name, events)


def retry_interrupted(events: Events) -> None:
    for name in ("listdir", "scandir", "mkdir", "rmdir", "remove", "unlink", "rename", "replace"):
        setattr(sys.modules["posix"], name, _Retrying(name, events))  # imports use this module


def _by_import_system() -> bool:
    """Whether it raised the audit event that is being handled."""
    frame = sys._getframe(2).f_back
    if frame and frame.f_code is _Retrying.__call__.__code__:
        frame = frame.f_back
    return bool(frame and str(frame.f_globals.get("__name__")).startswith(_SEARCHING))


def watch_audit_events(events: Events, every_file: bool) -> None:
    """With `every_file`, the system does not report files, so Python must."""

    def opened(path: Any, _: Any, flags: int) -> None:
        if isinstance(path, int) or not (every_file or events.loading):
            return
        try:
            status = _stat(path)
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        except (OSError, ValueError):
            stamp = ""
        whole = _absolute(path)
        if every_file:
            events.tell("open", whole, f"{flags} {stamp}")
            if not os.path.isabs(path):
                events.tell_once("relative", "")
        for_module = _by_import_system()
        is_data = events.first_party(whole) and not whole.startswith(("/proc/", "/sys/", "/dev/"))
        is_read = not (flags & os.O_ACCMODE or for_module or whole.endswith((".nbi", ".nbc")))
        if events.loading and is_data and is_read:
            events.state.setdefault(whole, stamp.encode())

    def listed(path: Any) -> None:
        if isinstance(path, int):
            return
        # A search for modules lists whole folders, and only the modules that it wants count.
        searching = _by_import_system()
        if searching != every_file:
            events.tell("searched" if searching else "list", _absolute(path or "."))

    def launched(event: str, arguments: Any) -> None:
        words = [arguments[0]] if event == "os.system" else arguments[1]
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        folder = _absolute((arguments[2] if event == "subprocess.Popen" else None) or ".")
        events.tell("program", os.fsdecode(words[0]) if words else "")
        for word in map(os.fsdecode, words):
            events.tell("argument", word, folder)

    def audit(event: str, arguments: Any) -> None:
        if event not in wanted:
            return
        if event == "open":
            opened(*arguments)
        elif event in ("os.listdir", "os.scandir"):
            listed(*arguments)
        elif event in _LAUNCHES:
            launched(event, arguments)
        elif event == "os.rename":
            events.tell("rename", _absolute(arguments[0]), _absolute(arguments[1]))
        elif event in _CHANGES:
            is_new = event == "os.mkdir" and presence(_absolute(arguments[0])) == "missing"
            events.tell("mkdir" if is_new else "alter", _absolute(arguments[0]))
        elif path := arguments[event == "import"]:  # a file that native code is about to read
            opened(path, None, os.O_RDONLY)

    wanted = {"open", "os.listdir", "os.scandir", *_LAUNCHES}
    if every_file:
        wanted |= {"os.rename", *_CHANGES, "import", "ctypes.dlopen", "sqlite3.connect"}
    sys.addaudithook(audit)
