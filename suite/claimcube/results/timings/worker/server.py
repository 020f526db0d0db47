"""A worker: it imports benchmarks, and answers requests, which are lines of JSON on a socket."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import socket
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .case import Case, Skipped, has_children
from .imports import find_code, keep_bytecode_in


class Server:
    def __init__(self, channel: int) -> None:
        self._channel = socket.socket(fileno=channel).makefile("rw")
        os.set_inheritable(channel, False)

    def adopt(self, root: str, search: list[str], variables: dict[str, str], scratch: str) -> None:
        """Become a process of one side."""
        self._root = root
        os.chdir(scratch)
        find_code(root, search, {**variables, "TMPDIR": scratch})
        self._sources = keep_bytecode_in(f"{scratch}/bytecode")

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
            ours = str(Path(__file__).parent), "<frozen", "asv_runner", "importlib"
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
        wait_for(os.fork() or os._exit(0))  # at which OpenBLAS ends its own threads
        return len(list(Path("/proc/self/task").iterdir())) == 1 and not has_children()

    def imported(self) -> list[str]:
        return self._sources

    def enter(self, name: str, labels: list[str], folder: str, fork: bool) -> dict[str, int]:
        """Serve one case. The answer comes when it has ended."""
        if fork and (child := os.fork()):
            return {"ended": wait_for(child)}
        with self._answering():
            os.chdir(folder)
            case = Case(self._root, name, labels)
            self.say(answer=None)
            self.serve(case)
        os._exit(0)


def wait_for(child: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
