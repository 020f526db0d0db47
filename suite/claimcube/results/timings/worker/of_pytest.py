"""Tests that use the `benchmark` fixture or mark, as pytest-benchmark and CodSpeed have them.

pytest calls the test, and the test calls the fixture. So requests are served from inside both.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import os
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import pytest
from _pytest.runner import runtestprotocol

from .case import Batch, Case, Skipped, place_of
from .stopwatch import Stopwatch

Serve = Callable[[object, Any], None]  # gives an answer, and then lets an object take the requests
_FIXTURES = {"benchmark", "codspeed_benchmark"}
# They would time, trace, interrupt or hand out the tests. Their options and marks stay known.
_SILENCED = {
    "pytest_benchmark": "benchmark",
    "pytest_codspeed": "codspeed_benchmark",
    "pytest_cov": "no_cover",
    "pytest_timeout": "timeout",
    "xdist": "xdist_group",
}


class _Timed(BaseException):
    """Ends a test at its call of the fixture."""


def collect(file: str, name: str, serve: Serve, then: Callable[[Any], NoReturn]) -> NoReturn:
    """`then` is given the file's benchmarks, while pytest's session is open."""
    module = PytestModule(file, name, serve, then)
    options = ["--assert=plain", "--capture=no", "-p", "no:claimcube", "-m", "", "-k", ""]
    cache = f"cache_dir={os.environ['TMPDIR']}/pytest"
    code = pytest.main([file, "--quiet", *options, "--override-ini", cache], plugins=[module])
    _raise_for(module.reports)
    raise RuntimeError(f"pytest ended with exit code {int(code)}")


def _raise_for(reports: list[Any]) -> None:
    for report in reports:
        if report.failed:
            lines = report.longreprtext.splitlines()
            said = [line[1:].strip() for line in lines if line.startswith("E ")]
            print(report.longreprtext)
            raise RuntimeError((said or lines)[-1])
        if report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is to fail"
            raise Skipped(why.removeprefix("Skipped: "))


class PytestModule:
    """It is also the plugin."""

    skips = Skipped, pytest.skip.Exception

    def __init__(self, file: str, name: str, serve: Serve, then: Callable[[Any], NoReturn]) -> None:
        self._file, self._name, self._serve, self._then = Path(file), name, serve, then
        self._tests: dict[str, list[Any]] = {}  # each function's items
        self._fixtures = _Fixtures()
        self.reports: list[Any] = []

    def pytest_plugin_registered(self, plugin: Any, manager: Any) -> None:
        if getattr(plugin, "__name__", "").partition(".")[0] in _SILENCED:
            manager.unregister(plugin)

    def pytest_configure(self, config: Any) -> None:
        for mark in _SILENCED.values():
            config.addinivalue_line("markers", mark)
        config.pluginmanager.register(self._fixtures)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool:
        """Or it asks about all that lies beside the way to the file, and that would count."""
        return not self._file.is_relative_to(collection_path)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        for item in filter(_is_a_benchmark, session.items):
            function = item.nodeid.partition("::")[2].partition("[")[0]
            self._tests.setdefault(f"{self._name}::{function}", []).append(item)
        if self._tests or not self.reports:
            self._then(self)
        return True

    def discover(self) -> list[dict[str, Any]]:
        found = []
        for name, items in self._tests.items():
            ids = [label for item in items for label in _labels(item)]
            version = hashlib.sha256(inspect.getsource(items[0].obj).encode()).hexdigest()
            params = {"params": [ids], "param_names": ["id"]} if ids else {}
            found.append({"name": name, "kind": "time", "version": version, **params})
        return found

    def case(self, name: str, labels: list[str], position: int, count: int) -> Case:
        if name not in self._tests:
            raise LookupError("there is no such test")
        items = self._tests[name]
        item = items[place_of(labels, position, count, list(map(_labels, items)))]
        self._fixtures.case = PytestCase(item, self._serve)
        return self._fixtures.case


def _is_a_benchmark(item: Any) -> bool:
    if not isinstance(item, pytest.Function):
        return False
    return any(name in item.fixturenames or item.get_closest_marker(name) for name in _FIXTURES)


def _labels(item: Any) -> list[str]:
    return [item.callspec.id] if hasattr(item, "callspec") else []


class _Fixtures:
    case: PytestCase

    @pytest.fixture
    def benchmark(self) -> _Fixture:
        return _Fixture(self.case)

    @pytest.fixture
    def codspeed_benchmark(self) -> _Fixture:
        return _Fixture(self.case)


class _Fixture:
    """What a test may use before it has its result."""

    enabled, disabled = True, False

    def __init__(self, case: PytestCase) -> None:
        self._case, self.name = case, case.item.name
        self.extra_info: dict[str, Any] = {}
        self.group = None

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> NoReturn:
        self._case.time(target, args, kwargs)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        *_: Any,
        **__: Any,
    ) -> NoReturn:
        self._case.time(target, args, kwargs or {}, setup, teardown)


class PytestCase(Case):
    def __init__(self, item: Any, serve: Serve) -> None:
        super().__init__()
        self.item, self._serve, self._was_timed = item, serve, False
        self.stopwatch = Stopwatch(timeit.default_timer)

    def set_up(self) -> NoReturn:
        if not _FIXTURES & set(self.item.fixturenames):
            self._time_the_whole_test()
        reports = runtestprotocol(self.item, log=False)
        if self._was_timed:
            os._exit(0)
        _raise_for(reports)
        raise Skipped("it never calls pytest's benchmark fixture")

    def _time_the_whole_test(self) -> None:
        item, function = self.item, self.item.obj
        if inspect.iscoroutinefunction(function):  # which another plugin runs
            item.runtest = functools.partial(self.time, item.runtest, (), {})
        else:
            item.obj = functools.wraps(function)(lambda **given: self.time(function, (), given))

    def time(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
    ) -> NoReturn:
        self._target, self._given = target, (args, kwargs)
        self._setup, self._teardown, self._was_timed = setup, teardown, True
        self._serve(self, {"calls": 0, "warm_up": -1, "own_clock": False})
        raise _Timed

    def batches(self, calls: int) -> Iterator[Batch]:
        for count in [1] * calls if self._setup or self._teardown else [calls]:
            args, kwargs = (self._setup and self._setup()) or self._given
            yield functools.partial(self._target, **kwargs), tuple(args), count
            if self._teardown:
                self._teardown(*args, **kwargs)
