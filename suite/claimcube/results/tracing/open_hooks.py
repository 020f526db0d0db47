"""Report Python's plain reads through the log, which costs a tenth of waiting for the tracer."""

from __future__ import annotations

import builtins
import io
import os

from . import quiet
from .events import Opened, WorkingFolderUsed
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READING = frozenset({"r", "rb", "rt"})
_open: Any = io.open
_open_descriptor, _fstat = os.open, os.fstat


class _Open:
    """Stands in for `open`. It is no Python function, which a class would make a method of."""

    __name__ = __qualname__ = "open"

    def __init__(self, reporter: Reporter) -> None:
        self._reporter, self.__module__, self.__doc__ = reporter, "io", _open.__doc__
        self.__wrapped__ = _open

    def __reduce__(self) -> Any:
        return "open"

    def __call__(self, file: Any, mode: Any = "r", *more: Any, **keywords: Any) -> Any:
        if mode not in _READING or len(more) > 4 or "opener" in keywords:
            return _open(file, mode, *more, **keywords)
        if more or keywords:
            return _open(file, mode, *more, opener=self._opener, **keywords)
        return _open(file, mode, opener=self._opener)  # which is quicker

    def _opener(self, path: Any, flags: int) -> int:
        if type(path) is not str or path[-3:] == ".py":  # which may be excused to the kernel
            return _open_descriptor(path, flags, 0o666)
        try:
            descriptor = _open_descriptor(path, flags | quiet.FLAG)
        except OSError:
            return _open_descriptor(path, flags)
        found, reporter = _fstat(descriptor), self._reporter
        if reporter.is_a_new_read(path, found.st_ino):
            if path[0] != "/":
                reporter.report_once(_RELATIVE)
                path = f"{quiet.working_folder()}/{path}"
            reporter.report(Opened(path, flags, quiet.status_from(found)))
        return descriptor


_RELATIVE = WorkingFolderUsed()


def watch_reads(reporter: Reporter) -> None:
    vars(builtins)["open"] = vars(io)["open"] = _Open(reporter)
