"""Hand cells to workers, and store each as it finishes."""

import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

from claimcube.labels import Label
from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.outcome import Outcome, Reply, decoded
from claimcube.results.cells.process import WorkerDied, WorkerProcess
from claimcube.results.cells.store import Row, Store
from claimcube.results.cells.trail import NOTHING, packed

_LARGEST_BATCH = 2000
# Quick cells share a message and a write. A kill can lose this many seconds of them, at most.
_BUDGET = 0.005


class Slot(Protocol):
    """A place to run one batch at a time."""

    def run(self, job: Job, points: list[dict[str, Label]]) -> Reply: ...

    def interrupt(self) -> None: ...

    def close(self) -> None: ...


class LocalSlot:
    def __init__(self, threads: int, budget: float = _BUDGET) -> None:
        self._process, self._budget = WorkerProcess(threads), budget

    def run(self, job: Job, points: list[dict[str, Label]]) -> Reply:
        return job.run(points, self._budget, self._process.run, self._process.close)

    def interrupt(self) -> None:
        self._process.interrupt()

    def close(self) -> None:
        self._process.close()


class Finished(NamedTuple):
    cells: list[tuple[Task, Outcome]]
    used: set[bytes]  # the keys of what they used
    warnings: list[str]


class Pool:
    """A thread feeds each slot. A death costs one cell: the other slots never notice."""

    def __init__(self, tasks: Sequence[Task], slots: Sequence[Slot], store: Store) -> None:
        self._waiting, self._slots, self._store = deque(tasks), slots, store
        self._turn, self._busy = threading.Condition(), 0
        self._finished: queue.SimpleQueue[Finished | BaseException | None] = queue.SimpleQueue()
        self._stopping = False
        self._bases: dict[tuple[str, bytes], bytes] = {}
        self.running: dict[Slot, tuple[Task, float]] = {}  # each with the time that it began

    def run(self, pulse: float) -> Generator[Finished, None, None]:
        """Gives an empty batch whenever `pulse` seconds pass without one."""
        threads = [threading.Thread(target=self._feed, args=[s], daemon=True) for s in self._slots]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                while (finished := self._next(pulse)) is not None:
                    if isinstance(finished, BaseException):
                        raise finished
                    yield finished
        finally:
            self._stopping = True
            for slot in self._slots:
                slot.interrupt()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _next(self, pulse: float) -> Finished | BaseException | None:
        try:
            return self._finished.get(timeout=pulse)
        except queue.Empty:
            return Finished([], set(), [])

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
                    self.running[slot] = tasks[0], time.monotonic()
                    finished = self._attempt(slot, tasks)
                    outcomes = [outcome for _, outcome in finished.cells]
                    self._finished.put(finished)
                finally:
                    del self.running[slot]
                    self._hand_back(tasks[len(outcomes) :])
                quick = outcomes and outcomes[-1].measurements and outcomes[-1].seconds < 0.05
                most = min(2 * len(outcomes), _LARGEST_BATCH) if quick else 1
        except BaseException as problem:
            self._finished.put(problem)
        finally:
            slot.close()
            self._finished.put(None)

    def _attempt(self, slot: Slot, tasks: list[Task]) -> Finished:
        job = tasks[0].job
        try:
            return self._keep(job, tasks, slot.run(job, job.points([task.cell for task in tasks])))
        except WorkerDied as death:
            # A batch is tried again in smaller ones, until the cell that kills stands alone.
            cells = [(tasks[0], Outcome(error=str(death)))] if len(tasks) == 1 else []
            return Finished(cells, set(), [])

    def _keep(self, job: Job, tasks: list[Task], reply: Reply) -> Finished:
        self._store.put_links(reply.links)
        finished, rows, now = Finished([], set(), []), [], time.time()
        for task, ran in zip(tasks, reply.ran, strict=False):
            outcome, base = decoded(ran.outcome, ran.rests_on), self._base(job, ran.base)
            finished.cells.append((task, outcome))
            finished.used.update((base, ran.rest))
            if ran.disturbed:
                name = ran.disturbed.partition(" ")[2]
                finished.warnings.append(f"{name} keeps changing: cells that read it are not kept")
            # A failure or a skip may be due to this machine on this day, so neither is stored.
            elif outcome.measurements and job.origin.cache:
                rows.append(Row(base, task.call, ran.rest, ran.rests_on, now, ran.outcome))
        self._store.put(job.scope, rows)
        asked = "CLAIMCUBE_OBSERVE" in job.present.places.environment
        if sys.platform == "linux" and not (reply.natively or asked):
            finished.warnings.append(
                "This system does not report the files that native code and other programs open: "
                "name any such files in `depends`."
            )
        return finished

    def _base(self, job: Job, loaded: bytes) -> bytes:
        """The key of what the loading used, together with what the claim file declares."""
        if (job.state, loaded) not in self._bases:
            key, link = packed(NOTHING, self._store.link(loaded)[1] | job.declared)
            self._store.put_links({key: link})
            self._bases[job.state, loaded] = key
        return self._bases[job.state, loaded]
