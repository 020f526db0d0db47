"""The process that runs benchmarks, through asv's own runner.

It is a script, and imports nothing of claimcube: it may run in an environment that asv built, or
time another commit of claimcube itself. Requests and answers are lines of JSON on one socket.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import json
import os
import pickle
import signal
import socket
import sys
import time
import timeit
import traceback
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, NoReturn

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
    """One benchmark at one combination of its parameters."""

    def __init__(self, root: str, name: str, labels: list[str]) -> None:
        from asv_runner.discovery import get_benchmark_from_name

        self._benchmark = benchmark = get_benchmark_from_name(root, name)
        combinations = [list(each) for each in itertools.product(*benchmark.params)]
        if labels not in combinations:
            raise LookupError(f"{name} has no parameters ({', '.join(labels)})")
        benchmark.set_param_idx(combinations.index(labels))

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
        return [*each, time.perf_counter() - start, _has_children()]

    def tear_down(self) -> None:
        self._benchmark.do_teardown()


class Skipped(Exception):
    pass


def _start_on(core: int | None) -> None:
    """Cores differ in speed. The thread is not kept there, since it may start others."""
    if core is not None and core in (allowed := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13
        return False
    return True


class Server:
    def __init__(self, channel: int) -> None:
        self._channel = socket.socket(fileno=channel).makefile("rw")
        os.set_inheritable(channel, False)

    def adopt(self, root: str, search: list[str], variables: dict[str, str], scratch: str) -> None:
        """Become a process of one side."""
        from asv_runner._aux import update_sys_path

        self._root = root
        os.chdir(scratch)
        os.environ.update(variables, TMPDIR=scratch)
        sys.path[:0] = search
        self._sources = _keep_bytecode_in(f"{scratch}/bytecode")
        update_sys_path(root)

    def say(self, **message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        print(json.dumps(message), file=self._channel, flush=True)

    def serve(self, handler: object) -> None:
        while line := self._channel.readline():
            method, *arguments = json.loads(line)
            if method == "leave":
                return
            with self._answering():
                self.say(answer=getattr(handler, method)(*arguments))

    @contextlib.contextmanager
    def _answering(self) -> Iterator[None]:
        from asv_runner.benchmarks.mark import SkipNotImplemented

        try:
            yield
        except (Skipped, SkipNotImplemented) as skip:
            self.say(skipped=str(skip))
        except BaseException as problem:
            report = traceback.TracebackException.from_exception(problem)
            ours = __file__, "<frozen", "asv_runner", "importlib"
            report.stack[:] = [f for f in report.stack if not any(n in f.filename for n in ours)]
            self.say(raised=f"{type(problem).__name__}: {problem}", trace="".join(report.format()))

    def discover(self) -> list[dict[str, Any]]:
        from asv_runner.discovery import disc_benchmarks

        fields = "name type params param_names version timeout setup_cache_key setup_cache_timeout"
        return [
            {field: getattr(found, field) for field in fields.split()}
            | {"module": found._attr_sources[-1].__name__.partition(".")[2]}
            for found in disc_benchmarks(self._root)
        ]

    def load(self, module: str) -> bool:
        """Whether a fork would be a whole copy, as it is not of threads or child processes."""
        importlib.import_module(f"{Path(self._root).name}.{module}".rstrip("."))
        if not sys.platform.startswith("linux"):
            return False
        _wait_for(os.fork() or os._exit(0))  # at which OpenBLAS ends its own threads
        return len(list(Path("/proc/self/task").iterdir())) == 1 and not _has_children()

    def imported(self) -> list[str]:
        return self._sources

    def enter(self, name: str, labels: list[str], folder: str, fork: bool) -> dict[str, int]:
        """Serve one case. The answer comes when it has ended."""
        if fork and (child := os.fork()):
            return {"ended": _wait_for(child)}
        with self._answering():
            os.chdir(folder)
            case = Case(self._root, name, labels)
            self.say(answer=None)
            self.serve(case)
        os._exit(0)


def _wait_for(child: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _keep_bytecode_in(folder: str) -> list[str]:
    """A .pyc beside the source may be stale by a second, and is a change to the user's tree.

    Gives a list that grows by each source file that is no library's.
    """
    get_code, sources = SourceFileLoader.get_code, list[str]()
    libraries = str(Path(os.__file__).parent), "site-packages", "dist-packages"

    def fresh_code(loader: SourceFileLoader, name: str) -> Any:
        installed = any(place in loader.path for place in libraries)
        sys.pycache_prefix = None if installed else folder
        sources.extend([] if installed else [loader.path])
        return get_code(loader, name)

    SourceFileLoader.get_code = fresh_code  # type: ignore[method-assign, assignment]
    os.environ["PYTHONPYCACHEPREFIX"] = folder  # for the processes that a benchmark starts
    return sources


def _launch(control: socket.socket) -> None:
    """Fork a worker for each pair of a socket and an output file, and end each when asked to.

    All end when claimcube does, however that happens.
    """
    workers = set[int]()

    def end(worker: int) -> int:
        workers.remove(worker)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all of it has ended
            os.killpg(worker, signal.SIGKILL)
        return _wait_for(worker)

    try:
        while (request := socket.recv_fds(control, 32, 2))[0]:
            if not (files := request[1]):
                control.send(b"%d" % end(int(request[0])))
                continue
            if not (worker := os.fork()):
                control.close()
                _work(*files)
            os.setpgid(worker, worker)
            workers.add(worker)
            for file in files:
                os.close(file)
            control.send(b"%d" % worker)
    finally:
        for worker in list(workers):
            end(worker)


def _work(channel: int, output: int) -> NoReturn:
    try:
        for stream in (1, 2):
            os.dup2(output, stream)
        server = Server(channel)
        server.serve(server)
    finally:
        os._exit(0)


if __name__ == "__main__":
    del sys.path[0]  # this folder
    # Only asv's mem_ benchmarks need it, and it imports numpy: most of a start, and of a process.
    sys.modules["pympler"] = None  # type: ignore[assignment]
    importlib.import_module("asv_runner.discovery")
    del sys.modules["pympler"]
    _launch(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
