"""Tell which files, folders and programs are used, from Python's audit events."""

from __future__ import annotations

import os
import sys

from .asking import absolute, presence, stamp, tell_of_entries
from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SEARCHING = ("importlib", "_frozen_importlib", "pkg_resources")
_CHANGES = "os.mkdir", "os.remove", "os.rmdir"
_LAUNCHES = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")


def _caller() -> Any:
    """The frame that raised the audit event which is being handled."""
    frame = sys._getframe().f_back
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame


def _is_import_system(frame: Any) -> bool:
    searches = frame and str(frame.f_globals.get("__name__")).startswith(_SEARCHING)
    return bool(searches and frame.f_code.co_name != "_listdir")  # of a package's data


def _patterns(frame: Any) -> list[str]:
    """If a folder is being listed for a glob, the parts that a name in it could match."""
    pattern, plain_parts = "", False
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in ("glob", "pathlib"):
        function, given = frame.f_code.co_name, frame.f_locals
        if function == "_iglob":
            pattern = os.fsdecode(given["pathname"])
        elif function in ("glob", "rglob") and isinstance(given.get("pattern"), str):
            pattern = "**/" * (function == "rglob") + given["pattern"]
            pattern = "" if given.get("case_sensitive") is False else pattern
            plain_parts = True  # some Pythons list a folder for these too
        frame = frame.f_back
    if pattern.rstrip("/").endswith("**"):  # which matches everything
        return []
    parts = [part for part in pattern.split("/") if part not in ("", ".", "..")]
    return [part for part in parts if plain_parts or set(part) & set("*?[")]


def watch_audit_events(events: Events, every_file: bool) -> None:
    """With `every_file`, the system does not report files, so Python must."""

    def opened(path: Any, _: Any, flags: int) -> None:
        if isinstance(path, int) or not (every_file or events.loading):
            return
        then = stamp(path)
        whole = absolute(path)
        if every_file:
            events.tell("open", whole, f"{flags} {then}")
            if not os.path.isabs(path):
                events.tell_once("relative", whole)
        for_module = _is_import_system(_caller())
        is_data = events.first_party(whole) and not whole.startswith(("/proc/", "/sys/", "/dev/"))
        is_read = not (flags & os.O_ACCMODE or for_module or whole.endswith((".nbi", ".nbc")))
        if events.loading and is_data and is_read:
            events.state.setdefault(whole, then.encode())

    def listed(path: Any) -> None:
        if isinstance(path, int):
            return
        frame, folder = _caller(), absolute(path or ".")
        # A search, for modules or by a pattern, counts only by what it wants.
        patterns = _patterns(frame)
        if (bool(patterns) or _is_import_system(frame)) != every_file:
            events.tell("list" if every_file else "searched", folder)
        for pattern in patterns:
            events.tell("list", folder, pattern)
        if every_file and not os.path.isabs(path or "."):
            events.tell_once("relative", "")
        if frame and events.first_party(frame.f_code.co_filename):
            tell_of_entries(events, folder, frame.f_code)

    def launched(event: str, arguments: Any) -> None:
        words = [arguments[0]] if event == "os.system" else arguments[1]
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        folder = absolute((arguments[2] if event == "subprocess.Popen" else None) or ".")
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
                events.tell("follow", absolute(arguments[0]))
                events.tell_once("relative", "")
        elif event == "os.rename":
            events.tell("rename", absolute(arguments[0]), absolute(arguments[1]))
        elif event in _CHANGES:
            is_new = event == "os.mkdir" and presence(absolute(arguments[0])) == "missing"
            events.tell("mkdir" if is_new else "alter", absolute(arguments[0]))
        elif path := arguments[event == "import"]:  # a file that native code is about to read
            opened(path, None, os.O_RDONLY)

    wanted = {"open", "os.listdir", "os.scandir", *_LAUNCHES}
    if every_file:
        wanted |= {"os.rename", "os.chdir", *_CHANGES, "import", "ctypes.dlopen", "sqlite3.connect"}
    sys.addaudithook(audit)
