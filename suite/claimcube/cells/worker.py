"""The process that runs cells. It serves one state of the code, and dies with its parent."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import IO, Any, NamedTuple

from claimcube.cells.importer import Importer, importing, users_traceback
from claimcube.cells.outcome import Outcome, measurements_of
from claimcube.errors import Skip, UsageError
from claimcube.labels import Label


class Batch(NamedTuple):
    function: str
    fixed: bytes  # pickled keywords, so that no cell sees what another did to them
    points: list[dict[str, Label]]
    budget: float  # seconds after which the remaining points are handed back


def run_batch(importer: Importer, batch: Batch) -> list[Outcome]:
    outcomes = []
    deadline = time.perf_counter() + batch.budget
    for point in batch.points:
        outcomes.append(_run_cell(importer, batch.function, pickle.loads(batch.fixed) | point))
        if time.perf_counter() > deadline:
            break
    return outcomes


def _run_cell(importer: Importer, reference: str, keywords: dict[str, Any]) -> Outcome:
    try:
        function = importer.function(reference)
        start = time.perf_counter()
        measurements = measurements_of(function(**keywords))
        seconds, strays = time.perf_counter() - start, importer.strays()
        home = importer.code.home(reference) if strays else None
        return Outcome(measurements, seconds=seconds, strays=strays, home=home)
    except Skip as skip:
        return Outcome(skipped=str(skip) or "the cell raised Skip")
    except UsageError as mistake:
        return Outcome(error=f"{reference} {mistake}")
    except BaseException as problem:  # sys.exit in a cell is that cell's failure
        return Outcome(error=users_traceback(problem))


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """The pipe closes when the parent ends, however it ends."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    if sys.platform == "linux":
        import ctypes

        # PR_SET_PDEATHSIG also stops native code that holds the GIL, which _listen cannot.
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)
    # The pipes move off the standard streams, so that nothing a cell prints or reads meets them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with importing(inbox.get()) as importer:
        while True:
            outcomes = run_batch(importer, inbox.get())
            sys.stdout.flush()
            pickle.dump(outcomes, replies)
            replies.flush()
