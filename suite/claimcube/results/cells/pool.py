"""Hand cells to workers, and store each as it finishes."""

import queue
import threading
from collections import deque
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from claimcube.labels import Label
from claimcube.results.cells.job import Job
from claimcube.results.cells.outcome import Outcome
from claimcube.results.cells.process import WorkerDied, WorkerProcess
from claimcube.results.cells.store import Store
from claimcube.results.cells.worker import Batch

_LARGEST_BATCH = 2000
# Quick cells share a message and a write. A kill can lose this many seconds of them, at most.
_BUDGET = 0.005


class Task(NamedTuple):
    job: Job
    cell: int
    call: bytes


class Slot(Protocol):
    """A place to run one batch at a time."""

    def run(self, job: Job, points: list[dict[str, Label]]) -> list[Outcome]:
        """The outcomes of the first points: at least one, and more if they are quick."""

    def interrupt(self) -> None: ...

    def close(self) -> None: ...


class LocalSlot:
    def __init__(self, cache: Path, threads: int, budget: float = _BUDGET) -> None:
        self._process, self._budget = WorkerProcess(cache, threads), budget

    def run(self, job: Job, points: list[dict[str, Label]]) -> list[Outcome]:
        batch = Batch(job.function, job.fixed, points, self._budget)
        return job.undisturbed(lambda: self._process.run(job.code, batch))

    def interrupt(self) -> None:
        self._process.interrupt()

    def close(self) -> None:
        self._process.close()


Finished = list[tuple[Task, Outcome]]


class Pool:
    """A thread feeds each slot. A death costs one cell: the other slots never notice."""

    def __init__(self, tasks: Sequence[Task], slots: Sequence[Slot], store: Store) -> None:
        self._waiting, self._slots, self._store = deque(tasks), slots, store
        self._turn, self._busy = threading.Condition(), 0
        self._finished: queue.SimpleQueue[Finished | BaseException | None] = queue.SimpleQueue()
        self._stopping = False

    def run(self) -> Generator[Finished, None, None]:
        threads = [threading.Thread(target=self._feed, args=[s], daemon=True) for s in self._slots]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                while (finished := self._finished.get()) is not None:
                    if isinstance(finished, BaseException):
                        raise finished
                    yield finished
        finally:
            self._stopping = True
            for slot in self._slots:
                slot.interrupt()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _take(self, most: int, of: Job | None) -> list[Task]:
        """A job's first batch is one cell, since nothing says yet how slow they are."""
        with self._turn:
            # Another slot may yet hand back part of its batch.
            self._turn.wait_for(lambda: self._waiting or not self._busy)
            if self._stopping or not self._waiting:
                return []
            self._busy += 1
            most = min(most, len(self._waiting) // (2 * len(self._slots)))
            tasks = [self._waiting.popleft()]
            while len(tasks) < most and self._waiting[0].job is tasks[0].job is of:
                tasks.append(self._waiting.popleft())
            return tasks

    def _hand_back(self, tasks: list[Task]) -> None:
        with self._turn:
            self._waiting.extendleft(reversed(tasks))
            self._busy -= 1
            self._turn.notify_all()

    def _feed(self, slot: Slot) -> None:
        most, job = 1, None
        try:
            while tasks := self._take(most, job):
                job, outcomes = tasks[0].job, []
                try:
                    outcomes = self._attempt(slot, tasks)
                    self._keep(job, list(zip(tasks, outcomes, strict=False)))
                finally:
                    self._hand_back(tasks[len(outcomes) :])
                quick = outcomes and outcomes[-1].measurements and outcomes[-1].seconds < 0.05
                most = min(2 * len(outcomes), _LARGEST_BATCH) if quick else 1
        except BaseException as problem:
            self._finished.put(problem)
        finally:
            slot.close()
            self._finished.put(None)

    def _attempt(self, slot: Slot, tasks: list[Task]) -> list[Outcome]:
        job = tasks[0].job
        try:
            return slot.run(job, job.points([task.cell for task in tasks]))
        except WorkerDied as death:
            # A batch is tried again in smaller ones, until the cell that kills stands alone.
            return [Outcome(error=str(death))] if len(tasks) == 1 else []

    def _keep(self, job: Job, finished: Finished) -> None:
        # A failure or a skip may be due to this machine on this day, so neither is stored.
        good = {task.call: outcome for task, outcome in finished if outcome.measurements}
        self._store.put(job.state, good)
        self._finished.put(finished)
