"""Take in what a worker has done: store the cells that can be kept, and say which run again."""

import time
from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple

from claimcube.results.cells.collisions import FinishedWrites
from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.lookup import shelf_of
from claimcube.results.cells.retries import Fate, Retries
from claimcube.results.cells.settling import Circumstances, Settled, Settler
from claimcube.results.cells.slots import Slot
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.links import unpacked
from claimcube.results.workers.messages import Outcome, Reply, decoded


@dataclass
class Finished:
    cells: list[tuple[Task, Outcome]] = field(default_factory=list)
    used: set[bytes] = field(default_factory=set)  # the keys of what they used
    warnings: list[str] = field(default_factory=list)
    again: list[Task] = field(default_factory=list)
    later: list[Task] = field(default_factory=list)
    is_spoilt: bool = False  # the worker may hold something that it read wrongly


class Attempt(NamedTuple):
    slot: Slot
    tasks: list[Task]
    began: float
    was_crowded: bool
    unfinished: Set[str]  # the experiments that have cells left


class Intake:
    """For one thread at a time."""

    def __init__(self, store: Store) -> None:
        self._store, self._writes = store, FinishedWrites()
        self.retries = Retries()
        self._raw: dict[bytes, tuple[bytes, Dependencies]] = {}
        self._settlers: dict[Job, Settler] = {}

    def of_a_death(self, attempt: Attempt, error: str) -> Finished:
        """A batch is tried again in smaller ones, until the cell that kills stands alone."""
        finished = Finished()
        if len(attempt.tasks) == 1:
            self._sort(attempt, attempt.tasks[0], Outcome(error=error), None, finished)
        else:
            finished.again += attempt.tasks
        return self._with_held(finished)

    def of_a_reply(self, attempt: Attempt, reply: Reply) -> Finished:
        job, finished, rows, now = attempt.tasks[0].job, Finished(), [], time.time()
        settled = self._settle(attempt, reply)
        if difference := next((cell.difference for cell in settled if cell.difference), ""):
            attempt.slot.refuse(job, reply, f"from this machine to that one, {difference}")
            return Finished(again=attempt.tasks)
        for task, ran, cell in zip(attempt.tasks, reply.ran, settled, strict=False):
            outcome = decoded(ran.outcome, cell.rests_on)
            if cell.outdated:
                provenance = self._settlers[job].resolution.provenance
                outcome = Outcome(error=provenance.refusal(cell.outdated))
            if self._sort(attempt, task, outcome, cell, finished) and job.origin.cache:
                rows.append(Row(cell.base, task.call, cell.rest, cell.rests_on, now, ran.outcome))
        self._store.put(shelf_of(job), rows)
        finished.again += attempt.tasks[len(reply.ran) :]
        return self._with_held(finished)

    def _settle(self, attempt: Attempt, reply: Reply) -> list[Settled]:
        job = attempt.tasks[0].job
        root = job.setting.places.root
        self._raw |= {
            key: unpacked(link) for key, link in reply.links.items() if key not in self._raw
        }
        if job not in self._settlers:
            self._settlers[job] = Settler(job, self._store, self._raw)

        def written_beside() -> dict[str, bool]:
            running = attempt.slot.written_elsewhere(job, reply)
            return running | self._writes.since(root, attempt.began)

        suspects = self.retries.suspects.get(attempt.tasks[0], frozenset())
        presumed = self._writes.presumed_since(root, attempt.began) if reply.unseen else set()
        around = Circumstances(written_beside, presumed, attempt.was_crowded, suspects)
        points = job.points([task.cell for task in attempt.tasks[: len(reply.ran)]])
        settled, writes = self._settlers[job].settle(points, reply, around)
        self._writes.add(root, writes)
        return settled

    def _sort(
        self, attempt: Attempt, task: Task, outcome: Outcome, cell: Settled | None, into: Finished
    ) -> bool:
        """Says whether it is to be stored."""
        fate, warning = self.retries.decide(
            task, outcome, cell, attempt.was_crowded, attempt.unfinished
        )
        if warning:
            into.warnings.append(warning)
        if cell and (cell.collision or cell.disturbed or cell.outdated):
            into.is_spoilt = True
        if fate == Fate.AGAIN:
            into.again.append(task)
        elif fate == Fate.LATER:
            into.later.append(task)
        elif fate != Fate.HOLD:
            into.cells.append((task, outcome))
            into.used.update((cell.base, cell.rest) if cell else ())
        return fate == Fate.KEEP

    def _with_held(self, finished: Finished) -> Finished:
        retries = self.retries
        finished.cells += retries.confirmed
        finished.again += retries.released
        retries.confirmed, retries.released = [], []
        return finished
