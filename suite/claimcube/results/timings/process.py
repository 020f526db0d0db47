"""A worker process, as its parent sees it."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from claimcube.errors import UsageError
from claimcube.results.contract import Problem
from claimcube.results.timings.cases import Benchmark, Case, Module
from claimcube.results.timings.sides import Side

WORKER = str(Path(__file__).resolve().with_name("worker") / "start.py")
IMPORT_SECONDS = 600
_LINES_SHOWN = 20
_BETWEEN_LOOKS = 0.2  # seconds, at the deadline, which another thread may bring forward


class Launcher:
    """A new Python, whose forks are workers.

    Where the interpreter lies in memory moves a time by several percent, and differs at each
    start. Forks of one process share that luck, so it drops out of their ratio.
    """

    def __init__(self, side: Side, module: Module, seed: int) -> None:
        given = {"PYTHONHASHSEED": str(seed), **os.environ, **side.variables}
        environment = {
            name: value
            for name, value in (given | dict(module.variables)).items()
            if value is not None and name != "PYTHONDONTWRITEBYTECODE"
        }
        self.seed = seed
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [side.python, WORKER, str(theirs.fileno()), module.harness],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=environment,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the parent, at whose end it ends the workers
            )

    def start(self, channel: int, output: int) -> int:
        return self._asked(b"start", [channel, output])

    def end(self, worker: int) -> int:
        """Gives its exit code."""
        return self._asked(b"%d" % worker, [])

    def close(self) -> None:
        self._control.close()
        self._process.wait()

    def _asked(self, request: bytes, files: list[int]) -> int:
        try:
            socket.send_fds(self._control, [request], files)
            return int(self._control.recv(32))
        except (OSError, ValueError):
            raise UsageError("the process that runs benchmarks has died") from None


class Stopped(Exception):
    """A benchmark gave no result."""

    def __init__(
        self, side: Side, case: Case | None, problem: Problem, is_late: bool = False
    ) -> None:
        self.side, self.case, self.problem, self.is_late = side, case, problem, is_late


class Worker:
    """Imports one module of benchmarks, and runs each of its cases in a fork, one at a time.

    A request and its answer are apart, so that several workers can get ready at once.
    """

    def __init__(self, launcher: Launcher, side: Side) -> None:
        self.side, self.usable = side, True
        self._launcher = launcher
        self._forks: bool | None = None
        self._case: Case | None = None
        self._timeout = self._case_timeout = float(IMPORT_SECONDS)
        self._socket, theirs = socket.socketpair()
        self._unread = b""
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._output = tempfile.TemporaryFile(dir=side.scratch)  # noqa: SIM115
        self._printed_before = 0
        with theirs:
            self._group = launcher.start(theirs.fileno(), self._output.fileno())
        places = str(side.scratch), str(side.cache / "bytecode")
        self.ask("adopt", list(filter(None, side.search)), side.environment, *places, launcher.seed)

    def ask(self, method: str, *arguments: object, timeout: float | None = None) -> None:
        self._timeout = timeout or self._case_timeout
        with contextlib.suppress(OSError):  # the answer says why it has gone
            self._socket.sendall(json.dumps([method, *arguments]).encode() + b"\n")

    def answer(self) -> Any:
        message = self._message()
        if "raised" in message:
            details = message["trace"].rstrip() or self._printed()
            raise self._stopped(f"it raised {message['raised']}", details)
        if "skipped" in message:
            said = re.findall(r"^asv: skipped: \w+\((.*)\) $", self._printed(), re.MULTILINE)
            why = message["skipped"] or "".join(said[-1:]).strip("'\"")
            skip = Problem("skipped", f"it skips itself: {why}" if why else "it skips itself")
            raise Stopped(self.side, self._case, skip)
        if isinstance(answer := message["answer"], dict) and "ended" in answer:
            self.usable = False
            raise self._died(answer["ended"])
        return answer

    def load(self, module: Module) -> None:
        self.answer()
        self._module = module
        suite = self.side.suite
        root = self.side.place(suite.folder if module.harness == "asv" else suite.tests_root)
        self.ask(f"load_{module.harness}", str(root), module.name, timeout=IMPORT_SECONDS)

    def wait_until_loaded(self) -> None:
        if self._forks is None:
            self._forks = self.answer() and self.side.suite.may_fork

    def discover(self) -> list[Benchmark]:
        self.wait_until_loaded()
        self.ask("discover", timeout=IMPORT_SECONDS)
        described = [each | {"module": self._module} for each in self.answer()]
        found = msgspec.convert(described, list[Benchmark], strict=False)
        return list({benchmark.name: benchmark for benchmark in found}.values())

    def enter(self, case: Case, folder: Path) -> None:
        self._case = case
        self.wait_until_loaded()
        self._case_timeout = self.side.suite.timeout_of(case)
        self._printed_before = os.fstat(self._output.fileno()).st_size
        own_folder = str(folder) if case.module.harness == "asv" else None
        self.ask("enter", case.request, own_folder, self._forks)
        self.answer()

    def leave(self) -> None:
        self.ask("tear_down")
        self.answer()
        self.abandon()

    def abandon(self) -> None:
        """End the case's process."""
        self.usable = False
        self.ask("leave")
        with contextlib.suppress(Stopped):  # as it must be, if it could not fork
            self.usable = "ended" in self._message().get("answer", ())

    def pause(self) -> None:
        """Threads that a benchmark leaves running must not slow whatever it is compared with."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.resume()
        yield
        self.pause()

    def close(self) -> None:
        """Its processes end with the launcher."""
        self._socket.close()
        self._output.close()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all of it has ended
            os.killpg(self._group, number)

    def _message(self) -> dict[str, Any]:
        due = time.monotonic() + self._timeout
        while b"\n" not in self._unread:
            self.side.deadline.check()
            if time.monotonic() > due:
                self.usable = False
                reason = f"it ran past its timeout of {self._timeout:g} s"
                raise Stopped(self.side, self._case, Problem("error", reason), is_late=True)
            if self._has_spoken():
                try:
                    more = self._socket.recv(1 << 16)
                except OSError:
                    more = b""
                if not more:
                    self.usable = False
                    raise self._died(self._launcher.end(self._group))
                self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))

    def _has_spoken(self) -> bool:
        return bool(self._poll.poll(1000 * _BETWEEN_LOOKS))

    def _died(self, code: int) -> Stopped:
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._stopped(f"its process died ({how})", self._printed())

    def _stopped(self, reason: str, details: str = "") -> Stopped:
        return Stopped(self.side, self._case, Problem("error", reason, details or None))

    def _printed(self) -> str:
        start = max(self._printed_before, os.fstat(self._output.fileno()).st_size - 10_000)
        text = os.pread(self._output.fileno(), 10_000, start).decode(errors="replace")
        return "\n".join(text.splitlines()[-_LINES_SHOWN:])
