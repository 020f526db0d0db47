"""Hand cells to workers, within the cores and devices that there are."""

import os
import queue
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from claimcube.results.cells.agenda import Work
from claimcube.results.cells.devices import Devices, Taken
from claimcube.results.cells.intake import Attempt, Finished, Intake
from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.lanes import Lane, Lanes
from claimcube.results.cells.slots import Slot
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.of_hardware import visible_gpus
from claimcube.results.workers.messages import Outcome
from claimcube.results.workers.process import WorkerDied

_LARGEST_BATCH = 2000
_QUICK = 0.05  # seconds, of a cell that may share a batch
_BETWEEN_LOOKS = 0.02  # seconds, for a worker that may come to be worth starting


@dataclass
class Running:
    lane: Lane
    tasks: list[Task]
    began: float
    is_alone: bool  # nothing may start beside it
    devices: Taken
    was_crowded: bool = False
    loaded: float | None = None  # when, if its worker had to load first


class Pool:
    """A thread feeds each slot. A death costs one cell: the other slots never notice."""

    def __init__(self, slots: Sequence[Slot], store: Store, is_local: bool) -> None:
        self._slots, self._is_local = slots, is_local
        self._intake, self._taking_in = Intake(store), threading.Lock()
        self._lanes, self._turn = Lanes(len(slots), is_local), threading.Condition()
        self._threads: list[threading.Thread] = []
        self._finished: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()
        # Of batches: how many have finished, were given to the run, and have been dealt with there.
        self._put = self._given = self._dealt_with = 0
        self._stopping = False
        self._left: dict[str, int] = {}  # the number of cells, by each experiment that has some
        self._put_off: list[tuple[Lane, Task]] = []
        self.cells = 0
        self.running: dict[Slot, Running] = {}
        self._last_devices: dict[Slot, Taken] = {}

    @cached_property
    def _devices(self) -> Devices:
        return Devices(visible_gpus(os.environ))

    def _gpus(self, job: Job) -> float:
        """That a cell takes of this machine's. A cluster's workers hand out their own."""
        return job.setting.gpus if self._is_local else 0

    def add(self, work: Sequence[Work]) -> None:
        with self._turn:
            for lane, new, shared in work:
                self._lanes.hurry(lane, shared)
                self.cells += len(new)
                if new:
                    self._queue(lane, new)
            self._turn.notify_all()
        self._feed_new_slots()

    def _queue(self, lane: Lane, tasks: list[Task]) -> None:
        job = tasks[0].job
        if self._gpus(job) and (lack := self._devices.lack(self._gpus(job))):
            self._finished.put(Finished([(task, Outcome(error=lack)) for task in tasks]))
            self._put += 1
        else:
            self._lanes.add(lane, tasks)
            self._count(job, len(tasks))

    def _feed_new_slots(self) -> None:
        """A cluster gains some as its workers arrive."""
        self._lanes.workers = len(self._slots)
        for slot in self._slots[len(self._threads) : self.cells]:
            self._threads.append(threading.Thread(target=self._feed, args=[slot], daemon=True))
            self._threads[-1].start()

    def _count(self, job: Job, change: int) -> None:
        if left := self._left.pop(job.experiment.id, 0) + change:
            self._left[job.experiment.id] = left

    def next(self, timeout: float) -> Finished:
        """An empty batch, if none finishes in time."""
        self._feed_new_slots()
        with self._turn:
            self._dealt_with = self._given
            self._turn.notify_all()
        try:
            finished = self._finished.get(timeout=timeout)
        except queue.Empty:
            return Finished()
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

    def _has_room_for(self, job: Job) -> bool:
        """A cell that wants more cores than there are has them all."""
        if not self.running:
            return True
        if self._intake.retries.needs_solitude(job) or any(
            r.is_alone for r in self.running.values()
        ):
            return False
        if self._gpus(job) and not self._devices.has_room(self._gpus(job)):
            return False
        taken = sum(running.tasks[0].job.setting.cpus for running in self.running.values())
        return not self._is_local or taken + job.setting.cpus <= len(self._slots)

    def _take(self, slot: Slot, most: int, of: Job | None) -> Running | None:
        with self._turn:
            # The verdicts on its last cells may ask for more seeds of the module that it has.
            if loss := self._lanes.loss(slot, self._has_room_for):
                put = self._put
                self._turn.wait_for(lambda: self._dealt_with >= put or self._stopping, loss)
            while not self._stopping:
                if lane := self._lanes.choice(slot, self._has_room_for):
                    return self._start(slot, lane, self._lanes.take(slot, lane, most, of))
                self._turn.wait(_BETWEEN_LOOKS if self._lanes else None)
            return None

    def _start(self, slot: Slot, lane: Lane, tasks: list[Task]) -> Running:
        is_alone = self._intake.retries.needs_solitude(tasks[0].job)
        devices: Taken = ()
        if gpus := self._gpus(tasks[0].job):
            devices = self._devices.take(gpus, self._last_devices.get(slot, ()))
            self._last_devices[slot] = devices
        self.running[slot] = running = Running(lane, tasks, time.monotonic(), is_alone, devices)
        if len(self.running) > 1:
            for each in self.running.values():
                each.was_crowded = True
        return running

    def _feed(self, slot: Slot) -> None:
        most, job = 1, None
        try:
            while running := self._take(slot, most, job):
                job = running.tasks[0].job
                finished = self._attempt(slot, running)
                if finished.is_spoilt:
                    slot.restart()
                self._report(slot, running, finished)
                last = finished.cells[-1][1] if finished.cells else None
                is_quick = last and last.measurements and last.seconds < _QUICK
                most = min(2 * len(finished.cells), _LARGEST_BATCH) if is_quick else 1
        except BaseException as problem:
            self._finished.put(problem)
        finally:
            slot.close()

    def _attempt(self, slot: Slot, running: Running) -> Finished:
        job = running.tasks[0].job

        def on_loaded() -> None:
            with self._turn:
                running.loaded = time.monotonic()
                self._lanes.loaded(running.lane, running.loaded - running.began)

        def attempt() -> Attempt:
            left = frozenset(self._left)
            return Attempt(slot, running.tasks, running.began, running.was_crowded, left)

        try:
            cells = job.cells_of(running.tasks)._replace(devices=running.devices)
            reply = slot.run(job, cells, on_loaded)
        except WorkerDied as death:
            with self._taking_in:
                return self._intake.of_a_death(attempt(), str(death))
        with self._taking_in:
            return self._intake.of_a_reply(attempt(), reply) if reply.ran else Finished()

    def _report(self, slot: Slot, running: Running, finished: Finished) -> None:
        with self._turn:
            del self.running[slot]
            if running.devices:
                self._devices.give_back(self._gpus(running.tasks[0].job), running.devices)
            seconds = time.monotonic() - (running.loaded or running.began)
            self._lanes.timed(running.lane, seconds / max(len(finished.cells), 1))
            self._lanes.hand_back(running.lane, finished.again)
            self._put_off += [(running.lane, task) for task in finished.later]
            if finished.cells:
                self._count(running.tasks[0].job, -len(finished.cells))
            if not (self._lanes or self.running):
                for lane, task in self._put_off:
                    self._lanes.add(lane, [task])
                self._put_off = []
            self._finished.put(finished)
            self._put += 1
            self._turn.notify_all()
