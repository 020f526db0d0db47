"""One benchmark at one combination of its parameters, whichever harness it was written for."""

from __future__ import annotations

import inspect
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .stopwatch import Stopwatch, has_children, start_on

Batch = tuple[Callable[..., object], tuple[Any, ...], int]  # a function, its arguments, and calls
_QUICK = 1.0  # seconds


class Skipped(Exception):
    pass


def place_of(labels: list[str], position: int, count: int, offered: Sequence[list[str]]) -> int:
    """A label may differ between processes or versions, as a set's does. Then its place decides."""
    if labels in offered:
        return offered.index(labels)
    if len(offered) != count:
        raise LookupError(f"it has no parameters ({', '.join(labels)})")
    return position


class Case:
    def __init__(self) -> None:
        self.stopwatch: Stopwatch
        self._loop: Any = None
        self._is_plain = False  # it has been called, and gave nothing to await

    def batches(self, calls: int) -> Iterator[Batch]:
        """Whatever must be done between them is done as the next is asked for."""
        raise NotImplementedError

    def measure(self) -> dict[str, float]:
        """Of a benchmark that is not timed."""
        raise NotImplementedError

    def tear_down(self) -> None:
        pass

    def finished(self, result: Any) -> Any:
        """Calling a coroutine function runs none of it."""
        if not inspect.iscoroutine(result):
            return result
        if self._loop is None:
            import asyncio

            self._loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(result)

    def _whole(self, function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> None:
            result = function(*arguments)
            self._is_plain = not inspect.iscoroutine(result)
            self.finished(result)

        return function if self._is_plain else call

    def turn(self, calls: int, core: int | None) -> list[float]:
        start = time.perf_counter()
        self.stopwatch.totals = [0.0] * 4
        for function, arguments, count in self.batches(calls):
            start_on(core)
            self.stopwatch.add(self._whole(function), arguments, count)
        each = [total / calls for total in self.stopwatch.totals]
        return [*each, time.perf_counter() - start, has_children()]

    def rehearse(self, is_timed: bool) -> None:
        """A second call may take another path, as through a memo, and most that are timed do."""
        if not is_timed:
            self.measure()
        elif self.turn(1, None)[4] < _QUICK:
            self.turn(1, None)

    def profile(self, calls: int) -> list[tuple[str, str, float]]:
        """Each function's file, name and own seconds a call, with all that is nested in it."""
        import cProfile

        profiler = cProfile.Profile(builtins=False)
        for function, arguments, count in self.batches(calls):
            whole = self._whole(function)
            profiler.runcall(Stopwatch(time.perf_counter).add, whole, arguments, count)
        entries = [entry for entry in profiler.getstats() if not isinstance(entry.code, str)]
        return [(*_place(entry.code), entry.inlinetime / calls) for entry in entries]


def _place(code: Any) -> tuple[str, str]:
    name = getattr(code, "co_qualname", code.co_name)
    return code.co_filename, name.partition(".<locals>")[0]


def combinations(params: Sequence[Sequence[str]]) -> list[list[str]]:
    return [list(each) for each in itertools.product(*params)]
