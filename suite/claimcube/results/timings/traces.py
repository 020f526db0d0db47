"""Run a module's benchmarks under the cache's hooks, and keep what each used."""

import contextlib
import os
import select
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct, field

from claimcube.results.contract import Problem
from claimcube.results.timings.cases import Benchmark, Case, Module
from claimcube.results.timings.process import Launcher, Stopped, Worker
from claimcube.results.timings.rounds import fill_caches, rehearse
from claimcube.results.timings.sides import Side
from claimcube.results.timings.trees import Snapshot
from claimcube.results.timings.use import Recorder, Use
from claimcube.results.tracing import processes
from claimcube.results.tracing.tracer import Tracer


class CaseTrace(Struct):
    use: Use
    seconds: float
    problem: Problem | None = None
    is_late: bool = False


class ModuleTrace(Struct):
    use: Use  # of its import
    benchmarks: list[Benchmark]
    seconds: float
    cases: dict[str, CaseTrace] = field(default_factory=dict)
    snapshot: Snapshot = field(default_factory=Snapshot)


class _TracedWorker(Worker):
    def __init__(self, launcher: Launcher, side: Side) -> None:
        super().__init__(launcher, side)
        self._log, log = tempfile.mkstemp(dir=side.scratch)
        self._tracer, self._listeners = Tracer(self._log, lambda _: 0), list[int]()
        self.answer()
        self._tracer.hooked.add(processes.command_line(self._group))
        is_wanted = os.environ.get("CLAIMCUBE_OBSERVE") != "python"
        self.ask("trace", log, is_wanted and processes.can_be_read(self._group))
        self._listeners = socket.recv_fds(self._socket, 1, 1)[1]
        for listener in self._listeners:
            self._poll.register(listener, select.POLLIN)

    def _has_spoken(self) -> bool:
        ready = dict(self._poll.poll(50))
        for listener in self._listeners:
            if ready.get(listener, 0) & select.POLLIN:
                self._tracer.answer(listener)
        return self._socket.fileno() in ready

    @contextlib.contextmanager
    def recording(self, use: Use, loaded_before: set[str]) -> Iterator[None]:
        side = self.side
        assert side.checkout
        suite = side.suite  # which may be in a repository of its own
        others = str(side.checkout.home), str(suite.path.parent if suite.settings else suite.path)
        recorder = Recorder(str(side.checkout.path), others, bool(self._listeners))
        self._tracer.forget()
        self._tracer.on_event = recorder.on_event
        try:
            yield
        finally:
            self._tracer.read_log()
            use.add(recorder.close(loaded_before))

    def close(self) -> None:
        super().close()
        for descriptor in (self._log, *self._listeners):
            os.close(descriptor)


class Tracing:
    """Of one module. Its process is started again whenever a case has used it up."""

    def __init__(self, side: Side, module: Module) -> None:
        self._side, self._module = side, module
        self._stack = contextlib.ExitStack()
        self._worker: _TracedWorker | None = None
        self._caches: dict[str, tuple[Path, Use]] = {}
        self._use = Use()
        self._seconds_loading = 0.0

    def close(self) -> None:
        self._worker = None
        self._stack.close()

    def _ready(self) -> _TracedWorker:
        if not (self._worker and self._worker.usable):
            self.close()
            start = time.monotonic()
            launcher = Launcher(self._side, self._module, seed=0)
            self._stack.callback(launcher.close)
            worker = _TracedWorker(launcher, self._side)
            self._stack.callback(worker.close)
            with worker.recording(self._use, set()):
                worker.load(self._module)
                worker.wait_until_loaded()
            self._worker, self._seconds_loading = worker, time.monotonic() - start
        return self._worker

    def of_the_module(self) -> ModuleTrace:
        """Raises Stopped if it cannot be imported."""
        worker = self._ready()
        with worker.recording(self._use, self._use.loaded):
            return ModuleTrace(self._use, worker.discover(), self._seconds_loading)

    def of_a_case(self, case: Case) -> CaseTrace:
        trace = CaseTrace(Use(), 0.0)
        try:
            folder = self._folder(case, trace.use)
            trace.seconds = self._traced(trace.use, lambda worker: rehearse(worker, case, folder))
        except Stopped as stop:
            trace.problem, trace.is_late = stop.problem, stop.is_late
        return trace

    def _traced(self, use: Use, work: Callable[[Worker], None]) -> float:
        worker, start = self._ready(), time.monotonic()
        with worker.recording(use, self._use.loaded):
            try:
                work(worker)
            except Stopped:
                if worker.usable:
                    worker.abandon()
                raise
        return time.monotonic() - start

    def _folder(self, case: Case, use: Use) -> Path:
        key = case.benchmark.setup_cache_key
        if key not in self._caches:
            folder, its_use = Path(tempfile.mkdtemp(dir=self._side.scratch)), Use()
            if not key:
                return folder
            try:
                self._traced(its_use, lambda worker: fill_caches([worker], [case], [folder]))
            finally:
                use.add(its_use)
            self._caches[key] = folder, its_use
        use.add(self._caches[key][1])
        return self._caches[key][0]
