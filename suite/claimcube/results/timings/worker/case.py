"""One benchmark at one combination of its parameters, and the clocks that time it."""

from __future__ import annotations

import gc
import itertools
import os
import pickle
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

CACHE = Path("cache.pickle")  # in the working folder, as asv has it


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


class Case:
    def __init__(self, root: str, name: str, labels: list[str]) -> None:
        from asv_runner.discovery import get_benchmark_from_name

        self._benchmark = benchmark = get_benchmark_from_name(root, name)
        combinations = [list(each) for each in itertools.product(*benchmark.params)]
        if labels not in combinations:
            raise LookupError(f"{name} has no parameters ({', '.join(labels)})")
        benchmark.set_param_idx(combinations.index(labels))
        self.cache_name = (benchmark.setup_cache_key or "").replace(os.sep, ".")

    def fill_cache(self) -> None:
        CACHE.write_bytes(pickle.dumps(self._benchmark.do_setup_cache()))

    def set_up(self) -> dict[str, Any]:
        benchmark = self._benchmark
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(CACHE.read_bytes()))
        if benchmark.do_setup():
            raise Skipped
        timer = getattr(benchmark, "timer", None)
        self._stopwatch = Stopwatch(timer or timeit.default_timer)
        return {
            "calls": getattr(benchmark, "number", 0),
            "warm_up": getattr(benchmark, "warmup_time", -1),
            "own_clock": timer is not timeit.default_timer,
        }

    def value(self) -> float:
        """Of a benchmark that measures for itself."""
        result = self._benchmark.do_run()
        return float(result["samples"][0] if isinstance(result, dict) else result)

    def turn(self, calls: int, core: int | None) -> list[float]:
        benchmark, stopwatch, start = self._benchmark, self._stopwatch, time.perf_counter()
        stopwatch.totals = [0.0] * 4
        if not hasattr(benchmark, "timer"):  # timeraw_ times a process of its own
            benchmark.repeat, benchmark.min_run_count, benchmark.warmup_time = 1, 1, 0
            stopwatch.totals[0] = self.value() * calls
        else:
            # asv runs a benchmark's setup before each call, which may use up what it made.
            for batch in [1] * calls if benchmark._setups else [calls]:
                benchmark.redo_setup()
                _start_on(core)
                stopwatch.add(benchmark.func, benchmark._build_params(), batch)
        each = [total / calls for total in stopwatch.totals]
        return [*each, time.perf_counter() - start, has_children()]

    def run_once(self) -> None:
        self.set_up()
        self.turn(1, None) if self._benchmark.type == "time" else self.value()

    def tear_down(self) -> None:
        self._benchmark.do_teardown()


class Skipped(Exception):
    pass


def _start_on(core: int | None) -> None:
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
