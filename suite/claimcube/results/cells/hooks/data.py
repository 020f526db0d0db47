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
_TIMES = {"getmtime", "getctime", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns"}
_stat, _getcwd = os.stat, os.getcwd
_LAUNCHES = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")


def _absolute(path: Any) -> str:
    text = os.fsdecode(path)
    return text if text.startswith("/") else os.path.join(_retried(_getcwd), text)


def _retried(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A signal can interrupt a call that waits for the overseer, and Python retries only opens."""
    while True:
        try:
            return function(*arguments, **keywords)
        except InterruptedError:
            continue


def _names_in(code: Any) -> set[str]:
    """The texts in a piece of code that could begin a variable's name."""
    found: set[str] = set()
    constants = list(code.co_consts)
    for constant in constants:
        if isinstance(constant, (tuple, frozenset)) or hasattr(constant, "co_consts"):
            constants += getattr(constant, "co_consts", constant)
        elif isinstance(constant, str) and constant.isidentifier() and constant.isupper():
            found.add(constant)
    return {name for name in found if len(name) > 2}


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
            events.tell_once("variables", "")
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
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return _retried(self._function, *arguments, **keywords)


class _Locating(_StandIn):
    """os.getcwd and os.readlink raise no audit event."""

    def __call__(self, *path: Any, **keywords: Any) -> Any:
        self._events.tell_once(*(("follow", _absolute(*path)) if path else ("getcwd", "")))
        return self._function(*path, **keywords)


class _Asking(_StandIn):
    """Nor do os.stat and its like."""

    def __call__(self, path: Any, *arguments: Any, **keywords: Any) -> Any:
        is_path = isinstance(path, (str, bytes, os.PathLike)) and keywords.get("dir_fd") is None
        if is_path and self._events.first_party(text := os.fsdecode(path)):
            self._tell(text, sys._getframe().f_back)
        return self._function(path, *arguments, **keywords)

    def _tell(self, path: str, frame: Any) -> None:
        """Of what libraries look for, only what is missing, and not as they are being imported."""
        between = []
        while frame and not self._events.first_party(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                return
            between.append(frame.f_code)
            frame = frame.f_back
        found = presence(path)
        if found != "missing" and any("-packages/" in code.co_filename for code in between):
            return
        self._events.tell("presence", whole := _absolute(path), found)
        if whole != path:
            self._events.tell_once("relative", "")
        if frame and all(map(_only_asks, between)):
            if found == "missing":
                self._events.tell("sought", whole)
            elif _TIMES.intersection([*frame.f_code.co_names, *(c.co_name for c in between)]):
                self._events.tell("time", whole, time_of(path))


def _only_asks(code: Any) -> bool:
    """As `exists` does, where `shutil.copy` and `resolve` ask for ends of their own."""
    of_paths = "pathlib" in code.co_filename or "genericpath" in code.co_filename
    return of_paths and code.co_name != "resolve"


def time_of(path: str) -> str:
    try:
        return str(_stat(path).st_mtime_ns)
    except OSError:
        return "missing"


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


def watch_locating(events: Events) -> None:
    for name in ("getcwd", "readlink"):
        _Locating(name, events)


def retry_interrupted(events: Events) -> None:
    changes = "mkdir", "rmdir", "remove", "unlink", "rename", "replace", "truncate"
    for name in (*changes, "listdir", "scandir", "getcwd", "chdir", "readlink"):
        setattr(sys.modules["posix"], name, _Retrying(name, events))  # imports use this module


def _by_import_system() -> bool:
    """Whether it raised the audit event that is being handled."""
    frame = sys._getframe(2).f_back
    while frame and frame.f_globals is globals():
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
        elif event == "os.chdir":
            if not isinstance(arguments[0], int):
                events.tell("follow", _absolute(arguments[0]))
                events.tell_once("relative", "")
        elif event == "os.rename":
            events.tell("rename", _absolute(arguments[0]), _absolute(arguments[1]))
        elif event in _CHANGES:
            is_new = event == "os.mkdir" and presence(_absolute(arguments[0])) == "missing"
            events.tell("mkdir" if is_new else "alter", _absolute(arguments[0]))
        elif path := arguments[event == "import"]:  # a file that native code is about to read
            opened(path, None, os.O_RDONLY)

    wanted = {"open", "os.listdir", "os.scandir", *_LAUNCHES}
    if every_file:
        wanted |= {"os.rename", "os.chdir", *_CHANGES, "import", "ctypes.dlopen", "sqlite3.connect"}
    sys.addaudithook(audit)
