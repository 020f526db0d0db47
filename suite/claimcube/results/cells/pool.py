"""Hand cells to workers, and store each as it finishes."""

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from claimcube.labels import Label
from claimcube.results.cells import process
from claimcube.results.cells.agenda import Work
from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.lanes import Lane, Lanes
from claimcube.results.cells.outcome import Outcome, Reply, decoded
from claimcube.results.cells.process import WorkerDied, WorkerProcess
from claimcube.results.cells.store import Row, Store
from claimcube.results.cells.trail import NOTHING, packed
from claimcube.results.contract import RunOptions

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


@contextlib.contextmanager
def local_slots(options: RunOptions) -> Iterator[Sequence[Slot]]:
    # The share of threads ignores how many cells there are, so that it cannot alter a result.
    cores = process.cores()
    jobs = options.jobs or cores
    yield [LocalSlot(max(1, cores // jobs)) for _ in range(jobs)]


class Finished(NamedTuple):
    cells: list[tuple[Task, Outcome]]
    used: set[bytes]  # the keys of what they used
    warnings: list[str]


class Pool:
    """A thread feeds each slot. A death costs one cell: the other slots never notice."""

    def __init__(self, slots: Sequence[Slot], store: Store, keep_modules: bool) -> None:
        self._slots, self._store = slots, store
        self._lanes, self._turn = Lanes(len(slots), keep_modules), threading.Condition()
        self._threads: list[threading.Thread] = []
        self._finished: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()
        # Of batches: how many have finished, were given to the run, and have been dealt with there.
        self._put = self._given = self._dealt_with = 0
        self._stopping = False
        self._bases: dict[tuple[str, bytes], bytes] = {}
        self.cells = 0
        self.running: dict[Slot, tuple[Task, float]] = {}  # each with the time that it began

    def add(self, work: Sequence[Work]) -> None:
        with self._turn:
            for lane, new, shared in work:
                self._lanes.hurry(lane, shared)
                self._lanes.add(lane, new)
                self.cells += len(new)
            self._turn.notify_all()
        for slot in self._slots[len(self._threads) : self.cells]:
            self._threads.append(threading.Thread(target=self._feed, args=[slot], daemon=True))
            self._threads[-1].start()

    def next(self, timeout: float) -> Finished:
        """An empty batch, if none finishes in time."""
        with self._turn:
            self._dealt_with = self._given
            self._turn.notify_all()
        try:
            finished = self._finished.get(timeout=timeout)
        except queue.Empty:
            return Finished([], set(), [])
        if isinstance(finished, BaseException):
            raise finished
        self._given += 1
        return finished

    def close(self) -> None:
        with self._turn:
            self._stopping, busy = True, list(self.running)
            self._turn.notify_all()
        for slot in busy:
            slot.interrupt()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def _take(self, slot: Slot, most: int, of: Job | None) -> tuple[Lane, list[Task]] | None:
        with self._turn:
            # The verdicts on its last cells may ask for more seeds of the module that it has.
            if self._lanes and (loss := self._lanes.loss(slot)):
                put = self._put
                self._turn.wait_for(lambda: self._dealt_with >= put or self._stopping, loss)
            self._turn.wait_for(lambda: self._lanes or self._stopping)
            if self._stopping:
                return None
            lane, tasks = self._lanes.take(slot, most, of)
            self.running[slot] = tasks[0], time.monotonic()
            return lane, tasks

    def _feed(self, slot: Slot) -> None:
        most, job = 1, None
        try:
            while taken := self._take(slot, most, job):
                lane, tasks = taken
                loads, job = not job or job.setting.module != lane.module, tasks[0].job
                finished = self._attempt(slot, tasks)
                self._report(slot, lane, tasks, finished, loads)
                last = finished.cells[-1][1] if finished.cells else None
                quick = last and last.measurements and last.seconds < 0.05
                most = min(2 * len(finished.cells), _LARGEST_BATCH) if quick else 1
        except BaseException as problem:
            self._finished.put(problem)
        finally:
            slot.close()

    def _report(
        self, slot: Slot, lane: Lane, tasks: list[Task], finished: Finished, loads: bool
    ) -> None:
        with self._turn:
            seconds = time.monotonic() - self.running.pop(slot)[1]
            if cells := finished.cells:
                loading = seconds - cells[0][1].seconds if loads else None
                self._lanes.timed(lane, (seconds - (loading or 0)) / len(cells), loading)
            self._lanes.hand_back(lane, tasks[len(cells) :])
            self._finished.put(finished)
            self._put += 1
            self._turn.notify_all()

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
