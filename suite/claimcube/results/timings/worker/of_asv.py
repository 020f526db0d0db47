"""Benchmarks that were written for asv, through asv's own runner."""

from __future__ import annotations

import functools
import importlib
import inspect
import pickle
import sys
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .case import Batch, Case, Skipped, combinations, place_of
from .memory import peaks_of
from .stopwatch import Stopwatch, has_children

CACHE = Path("cache.pickle")  # in the working folder, as asv has it
# By class, since a track_ benchmark may call its `type` anything.
_KINDS = {
    "TimeBenchmark": "time",
    "TimerawBenchmark": "time",
    "PeakMemBenchmark": "memory",
    "MemBenchmark": "memory",
}


def import_the_runner() -> None:
    """Only mem_ benchmarks need pympler, which imports numpy: most of a start, and of a process."""

    def asizeof(thing: object) -> Any:
        return importlib.import_module("pympler.asizeof").asizeof(thing)

    stand_in = sys.modules["pympler.asizeof"] = ModuleType("pympler.asizeof")
    vars(stand_in)["asizeof"] = asizeof
    importlib.import_module("asv_runner.discovery")
    del sys.modules["pympler.asizeof"]


class AsvModule:
    def __init__(self, root: str, name: str) -> None:
        from asv_runner import _aux, discovery
        from asv_runner.benchmarks.mark import SkipNotImplemented

        self.skips = Skipped, SkipNotImplemented
        _aux.update_sys_path(root)
        self._root, self._discovery = root, discovery
        module = importlib.import_module(f"{Path(root).name}.{name}".rstrip("."))
        discovery.disc_modules = lambda *_, **__: [module]  # and not the whole suite

    def discover(self) -> list[dict[str, Any]]:
        fields = "name params param_names version timeout setup_cache_key setup_cache_timeout"
        return [
            {field: getattr(found, field) for field in fields.split()}
            | {"kind": _KINDS.get(type(found).__name__, "track"), "unit": str(found.unit)}
            for found in self._discovery.disc_benchmarks(self._root)
        ]

    def case(self, name: str, labels: list[str], position: int, count: int) -> Case:
        benchmark = self._discovery.get_benchmark_from_name(self._root, name)
        benchmark.set_param_idx(place_of(labels, position, count, combinations(benchmark.params)))
        return AsvCase(benchmark)


class AsvCase(Case):
    def __init__(self, benchmark: Any) -> None:
        super().__init__()
        self._benchmark = benchmark
        benchmark._setups = list(map(self._awaiting, benchmark._setups))
        benchmark._teardowns = list(map(self._awaiting, benchmark._teardowns))

    def _awaiting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not inspect.iscoroutinefunction(function):
            return function
        return functools.wraps(function)(lambda *given: self.finished(function(*given)))

    def fill_cache(self) -> None:
        CACHE.write_bytes(pickle.dumps(self.finished(self._benchmark.do_setup_cache())))

    def set_up(self) -> dict[str, Any]:
        benchmark = self._benchmark
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(CACHE.read_bytes()))
        if benchmark.do_setup():
            raise Skipped
        timer = getattr(benchmark, "timer", None)
        self.stopwatch = Stopwatch(timer or timeit.default_timer)
        return {
            "calls": getattr(benchmark, "number", 0),
            "warm_up": getattr(benchmark, "warmup_time", -1),
            "own_clock": timer is not timeit.default_timer,
        }

    def batches(self, calls: int) -> Iterator[Batch]:
        """asv runs a benchmark's setup before each call, which may use up what it made."""
        benchmark = self._benchmark
        for count in [1] * calls if benchmark._setups else [calls]:
            benchmark.redo_setup()
            yield benchmark.func, benchmark._build_params(), count

    def turn(self, calls: int, core: int | None) -> list[float]:
        benchmark = self._benchmark
        if hasattr(benchmark, "timer"):
            return super().turn(calls, core)
        # timeraw_ times a process of its own.
        benchmark.repeat, benchmark.min_run_count, benchmark.warmup_time = 1, 1, 0
        start = timeit.default_timer()
        seconds = float(benchmark.do_run()["samples"][0])
        return [seconds, 0.0, 0.0, 0.0, timeit.default_timer() - start, has_children()]

    def measure(self) -> dict[str, float]:
        benchmark, function = self._benchmark, self._benchmark.func
        benchmark.func = lambda *given: self.finished(function(*given))
        kind = type(benchmark).__name__
        if kind == "PeakMemBenchmark":
            return peaks_of(benchmark.do_run)
        result = benchmark.do_run()
        if kind == "MemBenchmark":
            return {"bytes": max(1, result)}  # since a ratio is taken
        return {"value": float(result["samples"][0] if isinstance(result, dict) else result)}

    def tear_down(self) -> None:
        self._benchmark.do_teardown()
