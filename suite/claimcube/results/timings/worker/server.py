"""A worker: it imports benchmarks, and answers requests, which are lines of JSON on a socket."""

from __future__ import annotations

import contextlib
import json
import os
import random
import secrets
import socket
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from .case import Skipped
from .hooks import start_tracing
from .imports import Bytecode, find_code
from .of_asv import AsvModule
from .stopwatch import has_children


class Server:
    def __init__(self, channel: int) -> None:
        self._socket = socket.socket(fileno=channel)
        self._channel = self._socket.makefile("rw")
        self._skips: tuple[type[BaseException], ...] = (Skipped,)
        self._functions: Any = None
        os.set_inheritable(channel, False)

    def adopt(
        self, search: list[str], variables: dict[str, str], scratch: str, bytecode: str, seed: int
    ) -> None:
        """Become a process of one side."""
        os.chdir(scratch)
        for_children = {"TMPDIR": scratch, "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode"}
        find_code(search, variables | for_children)
        self._bytecode, self._seed = Bytecode(bytecode), seed
        self._bytecode.use()
        # So that both sides draw the same data where a benchmark sets no seed.
        random.seed(seed)
        vars(secrets)["randbits"] = random.Random(seed).getrandbits  # which seeds numpy

    def trace(self, log: str, wants_kernel: bool) -> None:
        self._functions = start_tracing(self._socket, log, wants_kernel, self._bytecode)

    def say(self, **message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        if self._functions:
            self._functions.flush()
        print(json.dumps(message), file=self._channel, flush=True)

    def serve(self, handler: object) -> None:
        while line := self._channel.readline():
            method, *arguments = json.loads(line)
            if method == "leave":
                return
            if self._functions:
                self._functions.begin()
            with self._answering():
                self.say(answer=getattr(handler, method)(*arguments))

    def _answer_and_serve(self, handler: object, answer: Any) -> None:
        self.say(answer=answer)
        self.serve(handler)

    @contextlib.contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except self._skips as skip:
            self.say(skipped=str(skip))
        except BaseException as problem:
            report = traceback.TracebackException.from_exception(problem)
            ours = str(Path(__file__).parents[2]), "<frozen", "asv_runner", "importlib"
            report.stack[:] = [f for f in report.stack if not any(n in f.filename for n in ours)]
            trace = "".join(report.format()) if report.stack else ""
            self.say(raised=f"{type(problem).__name__}: {problem}", trace=trace)

    def load_asv(self, root: str, name: str) -> NoReturn:
        self._serve_module(AsvModule(root, name))

    def load_pytest(self, root: str, name: str) -> NoReturn:
        from .of_pytest import collect

        os.chdir(root)
        collect(f"{root}/{name}", name, self._answer_and_serve, self._serve_module)

    def _serve_module(self, module: Any) -> NoReturn:
        self._module, self._skips = module, module.skips
        self._answer_and_serve(self, _can_fork())
        os._exit(0)

    def discover(self) -> Any:
        return self._module.discover()

    def enter(self, case: list[Any], folder: str | None, fork: bool) -> dict[str, int]:
        """Serve one case. The answer comes when it has ended."""
        if fork and (child := os.fork()):
            return {"ended": wait_for(child)}
        if fork:
            random.seed(self._seed)  # which Python draws anew in a fork
        with self._answering():
            os.chdir(folder or ".")
            self._answer_and_serve(self._module.case(*case), None)
            os._exit(0)
        self.serve(None)  # it has said why it cannot, and ends when it is told to, as any does
        os._exit(0)


def _can_fork() -> bool:
    """Whether a fork would be a whole copy, as it is not of threads or child processes."""
    if not sys.platform.startswith("linux"):
        return False
    wait_for(os.fork() or os._exit(0))  # at which OpenBLAS ends its own threads
    return len(list(Path("/proc/self/task").iterdir())) == 1 and not has_children()


def wait_for(child: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
