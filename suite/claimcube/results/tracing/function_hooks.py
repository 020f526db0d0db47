"""Report which of the project's functions are entered, without slowing them.

From Python 3.12, `sys.monitoring` reports each once. In 3.11, a counter that Python keeps in order
to adapt hot code shows whether it ran, and is read as the work ends. Older Pythons cannot say.
"""

from __future__ import annotations

import atexit
import os
import sys
from types import CodeType

from .events import CodeTaken, FunctionsUsed, FunctionsWatched, ReportDue, ReportMade
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_IS_A_FUNCTION = 1  # CO_OPTIMIZED, which the body of a class lacks
_TOOL = 4  # an ID of sys.monitoring that no debugger, profiler or coverage tool is given
_WARMUP_OFFSET, _NEVER_RUN = 52, -8


def _functions_in(code: CodeType, prefix: str = "") -> Iterator[tuple[CodeType, str]]:
    """The outermost ones, each with its classes' names. What is nested in one is part of it."""
    for inner in code.co_consts:
        if not isinstance(inner, CodeType):
            continue
        if inner.co_name.startswith("<"):  # which may hold one, as type parameters do
            yield from _functions_in(inner, prefix)
        elif inner.co_flags & _IS_A_FUNCTION:
            yield inner, prefix + inner.co_name
        else:
            yield from _functions_in(inner, f"{prefix}{inner.co_name}.")


class Functions:
    """This one cannot watch, so every file counts whole."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._unused: dict[int, tuple[CodeType, str, str]] = {}  # by the id of its code
        self._watched: set[int] = set()
        self._modules: dict[int, CodeType] = {}
        self._paths: dict[str, str] = {}  # by the name under which each file was compiled

    def watch(self, module: CodeType, path: str) -> None:
        """Before a file's code runs."""

    def pass_over(self, module: CodeType) -> None:
        """It is only a piece of its file."""
        self._modules[id(module)] = module

    def flush(self) -> None:
        """As a stretch of work ends."""

    def begin(self) -> None:
        """As one begins."""

    def were_used(self) -> bool:
        """Whether any has been so far."""
        self.flush()
        return not self._watched <= self._unused.keys()

    def taken(self, code: CodeType) -> None:
        """Something has a function's code, and may run it in a way of its own."""
        if found := self._unused.pop(id(code), None):
            self._reporter.report(FunctionsUsed(found[1], (found[2],)))

    def rebuilt(self, filename: str) -> None:
        """Code is being made in this file's name, as by a compiler that takes over its frames."""
        if filename in self._paths:
            self._reporter.report_once(CodeTaken(self._paths[filename]))

    def _add(self, module: CodeType, path: str) -> list[CodeType]:
        if id(module) in self._modules:
            return []
        self._modules[id(module)], self._paths[module.co_filename] = module, path
        found = list(_functions_in(module))
        self._unused.update((id(code), (code, path, name)) for code, name in found)
        # From Python 3.14 annotations are computed in functions, which defining a dataclass calls.
        self._watched.update(id(code) for code, _ in found if code.co_name != "__annotate__")
        self._reporter.report(FunctionsWatched(path))
        return [code for code, _ in found]


class _Monitored(Functions):
    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._monitoring: Any = vars(sys)["monitoring"]
        self._monitoring.use_tool_id(_TOOL, "claimcube")
        self._monitoring.register_callback(_TOOL, self._monitoring.events.PY_START, self._started)

    def _started(self, code: CodeType, _offset: int) -> object:
        self.taken(code)
        return self._monitoring.DISABLE

    def watch(self, module: CodeType, path: str) -> None:
        for code in self._add(module, path):
            self._monitoring.set_local_events(_TOOL, code, self._monitoring.events.PY_START)


class _Counted(Functions):
    """A process that is killed makes no report, so each says beforehand that it owes one."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._short_at: Any = None
        self._owes = False
        os.register_at_fork(after_in_child=self._forked)
        atexit.register(self.flush)
        exit_at_once = os._exit

        def flush_and_exit(status: int) -> Any:
            try:
                self.flush()
            finally:
                exit_at_once(status)

        vars(os)["_exit"] = flush_and_exit

    def _counter(self, code: CodeType) -> int:
        return int(self._short_at(id(code) + _WARMUP_OFFSET).value)

    def _can_count(self) -> bool:
        """Tried out, since the counter is no part of Python's interface."""
        if self._short_at is None:
            try:
                from ctypes import c_short
            except ImportError:
                return False
            probe = compile("0", "<probe>", "eval")
            self._short_at = c_short.from_address
            before = self._counter(probe)
            eval(probe)
            self._works = (before, self._counter(probe)) == (_NEVER_RUN, _NEVER_RUN + 1)
        return self._works

    def watch(self, module: CodeType, path: str) -> None:
        if self._can_count() and self._add(module, path):
            self.begin()

    def begin(self) -> None:
        if self._unused and not self._owes:
            self._owes = True
            self._reporter.report(ReportDue(os.getpid()))

    def _forked(self) -> None:
        self._owes = False
        self.begin()

    def flush(self) -> None:
        names: dict[str, list[str]] = {}
        for key, (code, path, name) in list(self._unused.items()):
            if self._counter(code) != _NEVER_RUN:
                self._unused.pop(key, None)
                names.setdefault(path, []).append(name)
        events = [FunctionsUsed(path, tuple(own)) for path, own in names.items()]
        if events or self._owes:
            self._owes = False
            self._reporter.report(*events, ReportMade(os.getpid()))


def watch_functions(reporter: Reporter) -> Functions:
    if hasattr(sys, "monitoring") and vars(sys)["monitoring"].get_tool(_TOOL) is None:
        return _Monitored(reporter)
    is_cpython_3_11 = sys.implementation.name == "cpython" and sys.version_info[:2] == (3, 11)
    return _Counted(reporter) if is_cpython_3_11 else Functions(reporter)
