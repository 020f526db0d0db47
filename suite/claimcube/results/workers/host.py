"""The process that loads an experiment's libraries, and runs each cell in a fork of itself.

The project's own modules run afresh in each fork, so that no cell shares what they computed.
"""

import gc
import importlib
import io
import os
import pickle
import resource
import socket
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from claimcube.errors import Skip, UsageError
from claimcube.labels import escaped
from claimcube.results.checkouts import write_guard
from claimcube.results.checkouts.redirect import Redirected
from claimcube.results.measurements import Block, measurements_of
from claimcube.results.tracing import seccomp
from claimcube.results.tracing.install import set_hooks
from claimcube.results.tracing.reporter import LOG, OWN, WITHOUT_KERNEL
from claimcube.results.workers import drafts
from claimcube.results.workers.ending import Ending, flush_c_by_line, flush_streams
from claimcube.results.workers.environment import device_variables, thread_variables
from claimcube.results.workers.forking import Forking
from claimcube.results.workers.functions import (
    Killed,
    function_in,
    module_of,
    taken_by,
    users_traceback,
)
from claimcube.results.workers.messages import MAX_BYTES, Outcome, Program, Setting
from claimcube.results.workers.preloading import preload

HEADER = 8  # a result file starts with the length of the result, which is written last
_ONLY_A_FOLDER = {"finished": 1}  # the result of a cell that gives no numbers


def _stream(descriptor: int) -> io.TextIOWrapper:
    raw = io.FileIO(descriptor, "w", closefd=False)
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
        outcome = Outcome(error=f"{name} {mistake}", was_interrupted=isinstance(mistake, Killed))
    except BaseException as problem:  # sys.exit in a cell is that cell's failure
        outcome = Outcome(error=users_traceback(problem))
        code = (problem.code or 0) if isinstance(problem, SystemExit) else 1  # type: ignore[assignment]
    flush_streams()
    if os.getpid() != process:  # the cell's own fork has come to its end
        os._exit(code if isinstance(code, int) else 1)
    return outcome


def _peak_bytes() -> int:
    """Of this process, or of a child that has ended, whichever took more."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(own.ru_maxrss, children.ru_maxrss) * (1 if sys.platform == "darwin" else 1024)


def _imported(setting: Setting) -> Outcome:
    module_of(setting)
    return Outcome()


class Channels(NamedTuple):
    """How a host and its overseer reach each other."""

    socket: socket.socket
    result: int
    scratch: str
    journal: str


class _Host:
    def __init__(self, setting: Setting, channels: Channels) -> None:
        self._setting, self._scratch, self._result = setting, channels.scratch, channels.result
        self._reporter, self._sources = set_hooks(frozenset(setting.places.search))
        self._reporter.reports_modules = not setting.isolate
        self._forking = Forking()
        if setting.notebook:
            self._reporter.frozen[setting.notebook[0]] = setting.notebook[1].encode()
        self.end = Ending(self._reporter.frozen.values())
        self._failure: Outcome | None = None

    def load(self) -> bool:
        """Says whether more than one cell can follow."""
        name, forking = self._setting.module, self._forking
        if not name:
            forking.is_sound = True
        elif not self._setting.isolate:
            outcome = _attempt(lambda: _imported(self._setting), name)
            self._failure = outcome if outcome.error or outcome.skipped else None
        elif forking.is_sound:
            with forking.loading():
                is_clean = preload(name, self._sources, self._reporter, self._setting.notebook)
            forking.is_sound = forking.is_sound and is_clean
        for _ in range(10):  # so that Python adapts our code here, and not in every fork
            msgspec.msgpack.encode(
                _attempt(lambda: Outcome(measurements_of({"x": 1, "y": 1.0})), "")
            )
        self._sources.functions.flush()
        gc.freeze()  # or each fork's collector would copy every page
        return not self._setting.isolate or forking.is_sound

    def cell(self, target: str | Program, keywords: dict[str, Any]) -> int:
        """Gives the exit code of the cell's process, where that is not this one."""
        if self._failure:
            self._write(self._failure)
        elif not self._setting.isolate:
            self._reporter.forget()
            self._sources.functions.begin()
            self._run(target, keywords)
            self._sources.functions.flush()
            if any(getattr(stream, "closed", False) for stream in (sys.stdout, sys.stderr)):
                _open_streams()
        elif not self._forking.is_sound:
            self._sources.functions.begin()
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
        module = self._setting.module

        def work() -> Outcome:
            function = None
            if self._setting.outputs:
                drafts.hold(str(keywords[self._setting.outputs]))
            if isinstance(target, str):
                function = function_in(module_of(self._setting), target)
            start = time.perf_counter()
            if function:
                returned = function(**taken_by(function, keywords, self._setting.inherited))
            else:
                returned = _programs().run(target, keywords, self._scratch)
            if returned is None and self._setting.outputs:
                returned = _ONLY_A_FOLDER
            found = measurements_of(returned) if returned is not None or module else {}
            size = sum(len(value.data) for value in found.values() if isinstance(value, Block))
            if size > MAX_BYTES:
                raise UsageError(
                    f"returned {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES // 10**6} MB: "
                    "reduce it in the cell, or split it over the grid"
                )
            return Outcome(found, seconds=time.perf_counter() - start)

        name = f"{module}:{target}" if module else "the command"
        try:
            self._write(_attempt(work, name))
        except OSError as problem:
            self._write(Outcome(error=f"its result cannot be handed over: {problem}"))

    def _write(self, outcome: Outcome) -> None:
        if outcome.error:  # a path in it may not be UTF-8
            outcome.error = escaped(outcome.error)
        if self._setting.isolate:
            outcome.peak = _peak_bytes()
        encoded, written = msgspec.msgpack.encode(outcome), 0
        while written < len(encoded):
            written += os.pwrite(self._result, memoryview(encoded)[written:], HEADER + written)
        os.pwrite(self._result, written.to_bytes(HEADER), 0)


def _programs() -> Any:
    return importlib.import_module("claimcube.results.workers.programs")


def serve(setting: Setting, own: str, channels: Channels) -> None:
    """Answers each request with one byte: whether it can go on, and then each exit code."""
    places, channel = setting.places, channels.socket
    if not setting.module:
        _programs()  # before its imports could count as the cell's
    flush_c_by_line()
    wants_kernel = channel.recv(1) == b"\1"
    is_guarded = bool(places.checkout) or setting.has_needs
    listener = seccomp.report_calls(is_guarded) if wants_kernel else None
    # Until it is sent, no one answers a traced call. So not `send_fds`, which may import a module.
    sent = b"" if listener is None else listener.to_bytes(4, sys.byteorder)
    channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, sent)])
    os.environ.update({LOG: f"{channels.scratch}/events", OWN: own})
    os.environ.update(thread_variables(setting.cpus, places.environment))
    os.environ.update(device_variables(setting.gpus, setting.devices, places.environment))
    if listener is None:
        os.environ[WITHOUT_KERNEL] = channels.journal
    else:
        os.environ.pop(WITHOUT_KERNEL, None)
        os.close(listener)
    os.chdir(places.working_folder)
    sys.path[:] = places.search
    sys.path_importer_cache.clear()
    if places.checkout:
        sys.meta_path.insert(0, Redirected(*places.checkout))
        if listener is None:
            write_guard.guard(*places.checkout)
    _open_streams()
    # A fork that kept the channel open would hide this process's death.
    descriptor, nowhere = channel.detach(), os.open(os.devnull, os.O_RDWR)
    os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, descriptor, inheritable=False))
    requests = os.fdopen(descriptor, "rb")
    host = _Host(setting, channels)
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
