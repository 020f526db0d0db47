"""The clocks that time a call."""

from __future__ import annotations

import gc
import itertools
import os
import time
from collections.abc import Callable
from typing import Any


class Stopwatch:
    """Adds up, over the calls that it is given, what `rounds.Sample` holds."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self.totals = clock, [0.0] * 4
        try:
            self._scheduler: int | None = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        except OSError:
            self._scheduler = None

    def _queued(self) -> float:
        """Seconds for which this thread was ready to run, and had no processor."""
        if self._scheduler is None:
            return 0.0
        return int(os.pread(self._scheduler, 100, 0).split()[1]) / 1e9

    def add(self, function: Callable[..., object], arguments: tuple[Any, ...], calls: int) -> None:
        import resource

        def children() -> float:
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        clock, repeats, collecting = self._clock, itertools.repeat(None, calls), gc.isenabled()
        gc.disable()  # as asv and timeit do
        before = children(), self._queued(), time.thread_time(), time.process_time()
        start = clock()
        for _ in repeats:
            function(*arguments)
        wall = clock() - start
        after = time.process_time(), time.thread_time(), self._queued(), children()
        if collecting:
            gc.enable()
        process, thread, queued, others = (now - then for now, then in zip(after, before[::-1]))  # noqa: B905
        queued = min(queued, max(0.0, wall - thread))
        for place, seconds in enumerate((wall, process + others, thread, queued)):
            self.totals[place] += seconds


def start_on(core: int | None) -> None:
    """Cores differ in speed. The thread is not kept there, since it may start others."""
    if core is not None and core in (allowed := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13
        return False
    return True
