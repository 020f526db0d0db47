"""The process that runs cells. It serves one state of the code, and dies with its parent."""

import contextlib
import io
import os
import pickle
import select
import signal
import sys
import time
from typing import Any, NamedTuple

from claimcube.errors import Skip, UsageError
from claimcube.labels import Label
from claimcube.results.cells.importer import Importer, importing, users_traceback
from claimcube.results.cells.outcome import Outcome
from claimcube.results.cells.strays import Strays
from claimcube.results.measurements import measurements_of


class Batch(NamedTuple):
    function: str
    fixed: bytes  # pickled keywords, so that no cell sees what another did to them
    points: list[dict[str, Label]]
    budget: float  # seconds after which the remaining points are handed back


class _Runner:
    def __init__(self, importer: Importer) -> None:
        self._importer, self._strays = importer, Strays(importer.code)

    def run(self, batch: Batch) -> list[Outcome]:
        outcomes = []
        deadline = time.perf_counter() + batch.budget
        for point in batch.points:
            outcomes.append(self._cell(batch.function, pickle.loads(batch.fixed) | point))
            if time.perf_counter() > deadline:
                break
        return outcomes

    def _cell(self, reference: str, keywords: dict[str, Any]) -> Outcome:
        try:
            function = self._importer.function(reference)
            start = time.perf_counter()
            measurements = measurements_of(function(**keywords))
            seconds, strays = time.perf_counter() - start, self._strays.so_far()
            home = self._importer.code.home(reference) if strays else None
            return Outcome(measurements, seconds=seconds, strays=strays, home=home)
        except Skip as skip:
            return Outcome(skipped=str(skip) or "the cell raised Skip")
        except UsageError as mistake:
            return Outcome(error=f"{reference} {mistake}")
        except BaseException as problem:  # sys.exit in a cell is that cell's failure
            return Outcome(error=users_traceback(problem))


class _UnderProgressBar(io.FileIO):
    """Clears the bar from its line before a cell's output takes that line."""

    def write(self, data: Any) -> int:
        os.write(self.fileno(), b"\r\x1b[K")
        return super().write(data)


def _guard(requests: int, replies: int) -> None:
    """Kill this process, and all that its cells start, when the parent closes its pipe or dies.

    The guard is a process, since a thread could not stop native code that holds the GIL.
    """
    # A forked child that kept the reply pipe open would hide this process's death.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies))
    if os.fork() == 0:
        os.dup2(nowhere, 1)
        hang_up = select.poll()
        hang_up.register(requests, select.POLLHUP)
        hang_up.poll()
        os.killpg(0, signal.SIGKILL)


def main() -> None:
    # The pipes move off the standard streams, so that nothing a cell prints or reads meets them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "fork"):
        _guard(requests.fileno(), replies.fileno())
    if os.isatty(2):
        terminal = io.BufferedWriter(_UnderProgressBar(2, "w", closefd=False))
        sys.stdout = sys.stderr = io.TextIOWrapper(terminal, errors="replace", line_buffering=True)
    with (
        contextlib.suppress(EOFError, BrokenPipeError),
        importing(pickle.load(requests)) as importer,
    ):
        runner = _Runner(importer)
        while True:
            outcomes = runner.run(pickle.load(requests))
            sys.stdout.flush()
            pickle.dump(outcomes, replies)
            replies.flush()
