"""The places at which cells run."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from claimcube.results.cells.job import Job
from claimcube.results.contract import RunOptions
from claimcube.results.workers import journal, process
from claimcube.results.workers.messages import Batch, Cells, Reply
from claimcube.results.workers.process import WorkerProcess

# Quick cells share a message and a write. A kill can lose this many seconds of them, at most.
_BUDGET = 0.005


class Slot(Protocol):
    """It runs one batch at a time."""

    def run(self, job: Job, cells: Cells, on_loaded: Callable[[], None]) -> Reply: ...

    def written_elsewhere(self, job: Job, reply: Reply) -> dict[str, bool]:
        """By key, what other workers' running cells have written, and whether each file is new."""

    def refuse(self, job: Job, reply: Reply, why: str) -> None:
        """Its worker does not have the job's code and files as they are here."""

    def restart(self) -> None:
        """Forget what was loaded."""

    def interrupt(self) -> None: ...

    def close(self) -> None: ...


class LocalSlot:
    def __init__(self, budget: float = _BUDGET) -> None:
        self._process, self._budget = WorkerProcess(), budget

    def run(self, job: Job, cells: Cells, on_loaded: Callable[[], None]) -> Reply:
        def attempt(batch: Batch) -> Reply:
            return self._process.run(batch, on_loaded)

        return job.run(cells, self._budget, attempt, self.restart)

    def written_elsewhere(self, job: Job, reply: Reply) -> dict[str, bool]:
        paths = journal.being_written(job.setting.databases, but_by=reply.journal)
        return {job.current.machine.names.key(path): is_new for path, is_new in paths.items()}

    def refuse(self, job: Job, reply: Reply, why: str) -> None:
        raise AssertionError("a worker on this machine is never compared with it")

    def restart(self) -> None:
        self._process.close()

    def interrupt(self) -> None:
        self._process.interrupt()

    def close(self) -> None:
        self._process.close()


@contextlib.contextmanager
def local_slots(options: RunOptions) -> Iterator[Sequence[Slot]]:
    """One for each core."""
    yield [LocalSlot() for _ in range(options.jobs or process.cores())]
