"""The process that loads an experiment's code, and runs each cell in a fork of itself."""

import contextlib
import gc
import importlib
import io
import os
import pickle
import socket
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from claimcube.errors import Skip, UsageError
from claimcube.labels import escaped
from claimcube.results.cells import syscalls
from claimcube.results.cells.ending import Ending, flush_streams
from claimcube.results.cells.forking import Forking
from claimcube.results.cells.functions import function_in, users_traceback
from claimcube.results.cells.hooks import install, lending
from claimcube.results.cells.hooks.events import AUDIT, LOG, OWN
from claimcube.results.cells.outcome import MAX_BYTES, Outcome, Program, Setting
from claimcube.results.measurements import Block, measurements_of

HEADER = 8  # a result file starts with the length of the result, which is written last


class _UnderProgressBar(io.FileIO):
    """Clears the bar from its line before a cell's output takes that line."""

    def write(self, data: Any) -> int:
        os.write(self.fileno(), b"\r\x1b[K")
        return super().write(data)


def _stream(descriptor: int) -> io.TextIOWrapper:
    raw = (_UnderProgressBar if os.isatty(2) else io.FileIO)(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), errors="replace", line_buffering=True)


def _open_streams() -> None:
    sys.stdout, sys.stderr = _stream(1), _stream(2)


def _attempt(work: Callable[[], Outcome], name: str) -> Outcome:
    process, code = os.getpid(), 0
    try:
        outcome = work()
    except Skip as skip:
        outcome = Outcome(skipped=escaped(str(skip)) or "the cell raised Skip")
    except UsageError as mistake:
        outcome = Outcome(error=f"{name} {mistake}")
    except BaseException as problem:  # sys.exit in a cell is that cell's failure
        outcome = Outcome(error=users_traceback(problem))
        code = (problem.code or 0) if isinstance(problem, SystemExit) else 1  # type: ignore[assignment]
    flush_streams()
    if os.getpid() != process:  # the cell's own fork has come to its end
        os._exit(code if isinstance(code, int) else 1)
    return outcome


def _finish_importing(sources: Iterable[bytes]) -> None:
    """xarray imports Dask for its first array, which would cost each fork 0.3 s.

    Nothing is imported because an earlier cell did: a cell may set something up before an import,
    and what it finds loaded must not depend on which cells ran before it.
    """
    if not any(b"dask" in s.lower() for s in sources):
        with contextlib.suppress(Exception):  # a cell that needs it will meet the same
            sys.modules["xarray"].DataArray([0.0])


class _Host:
    def __init__(self, setting: Setting, scratch: str, result: int) -> None:
        self._setting, self._scratch, self._result = setting, scratch, result
        self._events = install.observe(frozenset(setting.places.search))
        self._forking = Forking(self._events)
        self.end = Ending(self._events.state.values())
        self._module: Any = None
        self._failure: Outcome | None = None

    def load(self) -> bool:
        """Says whether more than one cell can follow."""
        if not (name := self._setting.module):
            self._forking.is_sound = True
            return True

        def load() -> Outcome:
            with self._forking.loading() if self._setting.isolate else contextlib.nullcontext():
                self._module = importlib.import_module(name)
            if self._setting.isolate and self._forking.is_sound and "xarray" in sys.modules:
                with self._forking.loading():
                    _finish_importing(self._events.state.values())
            return Outcome()

        outcome = _attempt(load, name)
        self._failure = None if self._module else outcome
        for _ in range(10):  # so that Python adapts our code here, and not in every fork
            msgspec.msgpack.encode(
                _attempt(lambda: Outcome(measurements_of({"x": 1, "y": 1.0})), "")
            )
        gc.freeze()  # or each fork's collector would copy every page
        return bool(self._failure) or not self._setting.isolate or self._forking.is_sound

    def cell(self, target: str | Program, keywords: dict[str, Any]) -> int:
        """Gives the exit code of the cell's process, where that is not this one."""
        self._events.next_cell()
        if self._failure:
            self._write(self._failure)
        elif not self._setting.isolate:
            self._run(target, keywords)
            if any(getattr(stream, "closed", False) for stream in (sys.stdout, sys.stderr)):
                _open_streams()
        elif not self._forking.is_sound:
            self._run(target, keywords)
            self.end()
        elif child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        else:
            try:
                self._forking.in_fork()
                self._run(target, keywords)
            finally:
                self.end()
        return 0

    def _run(self, target: str | Program, keywords: dict[str, Any]) -> None:
        def work() -> Outcome:
            start = time.perf_counter()
            if isinstance(target, str):
                returned = function_in(self._module, target)(**keywords)
            else:
                returned = programs().run(target, keywords, self._scratch)
            found = measurements_of(returned) if returned is not None or self._module else {}
            size = sum(len(value.data) for value in found.values() if isinstance(value, Block))
            if size > MAX_BYTES:
                raise UsageError(
                    f"returned {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES // 10**6} MB: "
                    "reduce it in the cell, or split it over the grid"
                )
            return Outcome(found, seconds=time.perf_counter() - start)

        name = f"{self._setting.module}:{target}" if self._module else "the command"
        try:
            self._write(_attempt(work, name))
        except OSError as problem:
            self._write(Outcome(error=f"its result cannot be handed over: {problem}"))

    def _write(self, outcome: Outcome) -> None:
        if outcome.error:  # a path in it may not be UTF-8
            outcome.error = escaped(outcome.error)
        encoded, written = msgspec.msgpack.encode(outcome), 0
        while written < len(encoded):
            written += os.pwrite(self._result, memoryview(encoded)[written:], HEADER + written)
        os.pwrite(self._result, written.to_bytes(HEADER), 0)


def programs() -> Any:
    return importlib.import_module("claimcube.results.cells.programs")


def serve(setting: Setting, own: str, scratch: str, channel: socket.socket, result: int) -> None:
    """Answers each request with one byte: whether it can go on, and then each exit code."""
    places = setting.places
    if not setting.module:
        programs()  # before its imports could count as the cell's
    natively = places.environment.get("CLAIMCUBE_OBSERVE") != "python"
    listener = syscalls.report_calls() if natively else None
    socket.send_fds(channel, [b"."], [] if listener is None else [listener])
    if listener is not None:
        os.close(listener)
    os.environ.update({LOG: f"{scratch}/events", OWN: own, AUDIT: "" if listener else "1"})
    os.chdir(places.working_folder)
    sys.path[:] = places.search
    sys.path_importer_cache.clear()
    if places.checkout:
        sys.meta_path.insert(0, install.Redirected(*places.checkout))
        if listener is None:
            lending.guard(*places.checkout)
    _open_streams()
    # A fork that kept the channel open would hide this process's death.
    descriptor, nowhere = channel.detach(), os.open(os.devnull, os.O_RDWR)
    os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, descriptor, inheritable=False))
    requests = os.fdopen(descriptor, "rb")
    host = _Host(setting, scratch, result)
    os.write(descriptor, bytes([host.load()]))
    while requests.peek(1):
        target, fixed, point = pickle.load(requests)
        code = host.cell(target, pickle.loads(fixed) | point)
        os.write(descriptor, (code if code < 0 else min(code, 127)).to_bytes(signed=True))
    host.end()


# CPython keeps frames in 16 kB blocks, and maps and unmaps one for every call that crosses the end
# of one. So our frames below a cell's loop could slow it by chance. This one large frame gets a
# block of 2 MB, whose unused half holds all the later frames.
serve.__code__ = serve.__code__.replace(co_stacksize=1 << 17)
