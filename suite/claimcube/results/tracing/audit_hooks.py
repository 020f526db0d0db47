"""Report files, folders and programs from Python's audit events.

Where the kernel reports them, the hook adds only what the kernel cannot know.
"""

from __future__ import annotations

import os
import sys

from . import exemptions, quiet
from .events import (
    Created,
    Excused,
    Followed,
    HardLinked,
    Launched,
    Listed,
    NameLookedUp,
    Opened,
    Removed,
    Renamed,
    Resumed,
    WorkingFolderUsed,
)
from .function_hooks import Functions
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CODE_ATTRIBUTES = "__code__", "gi_code", "cr_code", "ag_code"
_MACHINE_CODE = ".nbi", ".nbc"


class _Audit:
    def __init__(self, reporter: Reporter, functions: Functions) -> None:
        self._reporter, self._functions = reporter, functions
        self.handlers: dict[str, Any] = {
            "open": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "exec": self._exec,
            "object.__getattr__": self._get_attribute,
            "code.__new__": self._new_code,
            "pickle.find_class": self._unpickle,
        }
        if not reporter.has_kernel:
            self.handlers.update(
                {
                    "import": self._import,
                    "ctypes.dlopen": self._read,
                    "sqlite3.connect": self._connect,
                    "os.chdir": self._chdir,
                    "os.mkdir": self._mkdir,
                    "os.symlink": self._symlink,
                    "os.remove": self._remove,
                    "os.rmdir": self._remove,
                    "os.rename": self._rename,
                    "os.link": self._link,
                    "os.truncate": self._truncate,
                    "subprocess.Popen": self._launch,
                    "os.exec": self._execute,
                    "os.posix_spawn": self._execute,
                    "os.system": self._system,
                }
            )

    def _whole(self, path: Any) -> str:
        whole = quiet.absolute(path)
        if not self._reporter.has_kernel and not os.path.isabs(path):
            self._reporter.report_once(WorkingFolderUsed(whole))
        return whole

    def _open(self, path: Any, _mode: Any, flags: int) -> None:
        reporter = self._reporter
        if isinstance(path, int) or reporter.thread.is_reported:
            return
        if os.fsdecode(path).endswith(".py") and exemptions.for_caller(exemptions.Quoting):
            if reporter.has_kernel:
                reporter.report(Excused(quiet.absolute(path)))
            return
        if reporter.has_kernel and not reporter.loading:
            return
        whole = self._whole(path)
        status = quiet.status_of(whole)
        if not reporter.has_kernel:
            if flags & _WRITING:
                reporter.announce_write(whole)
            reporter.report(Opened(whole, flags, status))
        is_passing = whole.startswith(("/proc/", "/sys/", "/dev/")) or whole.endswith(_MACHINE_CODE)
        is_the_projects = reporter.is_first_party(whole) and not is_passing
        if reporter.loading and is_the_projects and not flags & _WRITING:
            reporter.frozen.setdefault(whole, repr(status).encode())

    def _list(self, path: Any) -> None:
        reporter = self._reporter
        if isinstance(path, int):
            if not reporter.thread.is_reported and (folder := quiet.path_of(path)):
                reporter.report(Listed(folder))
            return
        patterns = reporter.thread.patterns
        if search := exemptions.for_caller(exemptions.Search):
            patterns = tuple(search.patterns.split())
        if patterns or not reporter.has_kernel:
            whole = quiet.absolute(path or ".")
            if not (search or os.path.isabs(path or ".")):
                reporter.report_once(WorkingFolderUsed(whole))
            reporter.report(Listed(whole, patterns))
            if reporter.has_kernel:
                reporter.report(Excused(whole))

    def _exec(self, code: Any) -> None:
        reporter, filename = self._reporter, getattr(code, "co_filename", "<>")
        if not reporter.is_first_party(filename):
            return
        path = os.path.normpath(quiet.absolute(filename))
        if path in reporter.sources:
            self._functions.watch(code, path)
        if path == reporter.script:
            reporter.script = ""
            reporter.report(Resumed(path))

    def _get_attribute(self, owner: Any, name: str) -> None:
        if name in _CODE_ATTRIBUTES and not self._reporter.thread.is_reported:
            with self._reporter.unreported():
                self._functions.taken(getattr(owner, name))

    def _new_code(self, _code: bytes, filename: str, *_: Any) -> None:
        self._functions.rebuilt(filename)

    def _unpickle(self, module: str, name: str) -> None:
        if self._reporter.is_first_party(getattr(sys.modules.get(module), "__file__", "unloaded")):
            self._reporter.report_once(NameLookedUp(name))

    def _read(self, path: Any) -> None:
        if path and os.sep in os.fsdecode(path):
            self._open(path, None, os.O_RDONLY)

    def _import(self, _name: str, path: Any, *_: Any) -> None:
        self._read(path)

    def _connect(self, path: Any) -> None:
        name = os.fsdecode(path).partition("?")[0]
        name = name[len("file:") :] if name.startswith("file:") else name
        if name not in ("", ":memory:"):
            self._open(name, None, os.O_RDWR | os.O_CREAT)
            self._open(os.path.realpath(name) + "-wal", None, os.O_RDWR | os.O_CREAT)

    def _truncate(self, path: Any, _length: int) -> None:
        self._open(path, None, os.O_WRONLY)

    def _chdir(self, path: Any) -> None:
        if not isinstance(path, int):
            self._reporter.report(Followed(self._whole(path)))

    def _mkdir(self, path: Any, *_: Any) -> None:
        whole = self._whole(path)
        self._reporter.announce_write(whole)
        self._reporter.report(Created(whole, quiet.status_of(whole)))

    def _symlink(self, _target: Any, path: Any, *_: Any) -> None:
        self._mkdir(path)

    def _link(self, source: Any, path: Any, *_: Any) -> None:
        whole = self._whole(source)
        self._reporter.report(HardLinked(whole, quiet.status_of(whole)))
        self._mkdir(path)

    def _remove(self, path: Any, folder: int | None) -> None:
        if folder in (None, -1):
            whole = self._whole(path)
            self._reporter.report(Removed(whole, quiet.status_of(whole)))

    def _rename(self, source: Any, path: Any, *_: Any) -> None:
        whole = self._whole(path)
        self._reporter.announce_write(whole)
        self._reporter.report(Renamed(self._whole(source), whole, quiet.status_of(whole)))

    def _launch(self, path: Any, words: Any, folder: Any, *_: Any) -> None:
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        arguments = tuple(map(os.fsdecode, words))
        self._reporter.report(Launched(os.fsdecode(path), arguments, quiet.absolute(folder or ".")))

    def _execute(self, path: Any, words: Any, *_: Any) -> None:
        self._launch("" if isinstance(path, int) else path, words, None)

    def _system(self, command: Any) -> None:
        self._launch("/bin/sh", ["sh", "-c", command], None)


def watch_audit_events(reporter: Reporter, functions: Functions) -> None:
    handlers = _Audit(reporter, functions).handlers

    def audit(event: str, arguments: Any) -> None:
        if event == "open" and reporter.has_kernel and not reporter.loading:
            path = arguments[0]
            if type(path) is str and path[-3:] != ".py":  # as nearly every one is
                return
        if event in handlers:
            handlers[event](*arguments)

    sys.addaudithook(audit)
