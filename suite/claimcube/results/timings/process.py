"""A worker process, as its parent sees it."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError
from claimcube.results.contract import Problem
from claimcube.results.timings.suite import Case, Suite

WORKER = str(Path(__file__).resolve().with_name("worker") / "start.py")
IMPORT_SECONDS = 600
_LINES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Side:
    """One state of a project, with the benchmarks that are run on it."""

    suite: Suite
    benchmarks: Path
    scratch: Path
    search: Sequence[str] = ()  # for modules, before what is installed
    redirection: Mapping[str, str] = field(default_factory=dict)  # variables, for a checkout
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict, init=False)  # by `setup_cache`


class Launcher:
    """A new Python, whose forks are workers.

    Where the interpreter lies in memory moves a time by several percent, and differs at each
    start. Forks of one process share that luck, so it drops out of their ratio.
    """

    def __init__(self, side: Side) -> None:
        environment = {"PYTHONHASHSEED": str(random.SystemRandom().randrange(2**32)), **os.environ}
        if side.python != sys.executable:
            environment |= side.variables
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [side.python, WORKER, "launcher", "launch", f"[{theirs.fileno()}]"],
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

    def __init__(self, side: Side, case: Case | None, problem: Problem) -> None:
        self.side, self.case, self.problem = side, case, problem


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
        self._channel = self._socket.makefile("rw")
        self._output = tempfile.TemporaryFile(dir=side.scratch)  # noqa: SIM115
        self._printed_before = 0
        with theirs:
            self._group = launcher.start(theirs.fileno(), self._output.fileno())
        path = [*side.redirection.get("PYTHONPATH", "").split(os.pathsep)[:1], *side.search]
        path = list(filter(None, path))
        variables = {
            **side.suite.variables,
            **side.redirection,
            "PYTHONPATH": os.pathsep.join(path),
        }
        variables |= side.variables
        # numba's own cache misses an edit to a function that is called from another file.
        variables["NUMBA_CACHE_DIR"] = str(side.scratch / "numba")
        self.ask("adopt", str(side.benchmarks), path, variables, str(side.scratch))
        self.answer()

    def ask(self, method: str, *arguments: object, timeout: float | None = None) -> None:
        self._timeout = timeout or self._case_timeout
        with contextlib.suppress(OSError):  # the answer says why it has gone
            print(json.dumps([method, *arguments]), file=self._channel, flush=True)

    def answer(self) -> Any:
        message = self._message()
        if "raised" in message:
            raise self._stopped(f"it raised {message['raised']}", message["trace"].rstrip())
        if "skipped" in message:
            said = re.findall(r"^asv: skipped: \w+\((.*)\) $", self._printed(), re.MULTILINE)
            why = message["skipped"] or "".join(said[-1:]).strip("'\"")
            skip = Problem("skipped", "it skips itself" + f": {why}" * bool(why))
            raise Stopped(self.side, self._case, skip)
        if isinstance(answer := message["answer"], dict) and "ended" in answer:
            raise self._died(answer["ended"])
        return answer

    def load(self, module: str) -> None:
        self.ask("load", module, timeout=IMPORT_SECONDS)

    def enter(self, case: Case, folder: Path) -> None:
        self._case = case
        if self._forks is None:
            self._forks = self.answer() and self.side.suite.settings.launch_method != "spawn"
        self._case_timeout = (
            case.benchmark.timeout or self.side.suite.settings.default_benchmark_timeout
        )
        self._printed_before = os.fstat(self._output.fileno()).st_size
        self.ask("enter", case.benchmark.name, case.labels, str(folder), self._forks)
        self.answer()

    def leave(self) -> None:
        self.ask("tear_down")
        self.answer()
        self.usable = bool(self._forks)
        if self._forks:
            self.ask("leave")
            self._message()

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
        with contextlib.suppress(OSError), self._socket, self._output:
            self._channel.close()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all of it has ended
            os.killpg(self._group, number)

    def _message(self) -> dict[str, Any]:
        self._socket.settimeout(self._timeout)
        try:
            line = self._channel.readline()
        except TimeoutError:
            raise self._stopped(f"it ran past its timeout of {self._timeout:g} s") from None
        except OSError:
            line = ""
        if not line:
            raise self._died(self._launcher.end(self._group))
        return dict(json.loads(line))

    def _died(self, code: int) -> Stopped:
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._stopped(f"its process died ({how})", self._printed())

    def _stopped(self, reason: str, details: str = "") -> Stopped:
        return Stopped(self.side, self._case, Problem("error", reason, details or None))

    def _printed(self) -> str:
        start = max(self._printed_before, os.fstat(self._output.fileno()).st_size - 10_000)
        text = os.pread(self._output.fileno(), 10_000, start).decode(errors="replace")
        return "\n".join(text.splitlines()[-_LINES_SHOWN:])
