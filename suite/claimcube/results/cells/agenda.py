"""The requests that a run has yet to answer, and the cells that they wait for."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.lanes import Lane
from claimcube.results.contract import Request
from claimcube.results.workers.messages import Outcome

Key = tuple[str, bytes]  # a job's state and a call: equal keys are one cell, whoever asks


@dataclass(eq=False)
class Group:
    """Requests of one job, which are answered together."""

    job: Job
    urgent: bool
    requests: list[Request] = field(default_factory=list)
    missing: Sequence[Task] = ()  # of one job: its own, or first an earlier stage's
    left: int = 0

    @property
    def stage(self) -> Job:
        return self.missing[0].job if self.missing else self.job


class Work(NamedTuple):
    lane: Lane
    new: list[Task]
    shared: list[Task]  # asked for earlier, and not finished


class Agenda:
    """Urgent groups come first, and then the cheapest, however the cells happen to finish."""

    def __init__(self, seconds_a_cell: Mapping[str, float]) -> None:
        self._seconds_a_cell = seconds_a_cell
        self._groups: list[tuple[Lane, int, Group]] = []  # a heap
        self._arrivals = itertools.count()
        self._lanes: dict[tuple[bool, str], Lane] = {}
        self.waiting: dict[Key, list[tuple[Task, Group]]] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    @property
    def next(self) -> Group:
        return self._groups[0][-1]

    def pop(self) -> Group:
        return heapq.heappop(self._groups)[-1]

    def add(self, groups: Sequence[Group]) -> list[Work]:
        urgent = self._add([group for group in groups if group.urgent], can_wait=False)
        return urgent + self._add([group for group in groups if not group.urgent], can_wait=True)

    def _add(self, groups: Sequence[Group], can_wait: bool) -> list[Work]:
        """A module's groups stay together, later ones too, to spare loading it again."""
        costs = {group: self._seconds(group) for group in groups}
        totals: dict[str, float] = defaultdict(float)
        for group, seconds in costs.items():
            totals[group.stage.setting.module] += seconds
        work = []
        for group in sorted(groups, key=costs.__getitem__):
            lane, module = Lane(can_wait, 0, ""), group.stage.setting.module
            if group.missing:
                first = Lane(can_wait, totals[module], module)
                lane = self._lanes.setdefault((can_wait, module), first)
                work.append(self._work(group, lane))
            heapq.heappush(self._groups, (lane, next(self._arrivals), group))
        return work

    def _seconds(self, group: Group) -> float:
        new = sum((group.stage.state, task.call) not in self.waiting for task in group.missing)
        return new * (self._seconds_a_cell.get(group.stage.experiment.id) or 1)

    def _work(self, group: Group, lane: Lane) -> Work:
        work, state = Work(lane, [], []), group.stage.state
        group.left = len(group.missing)
        for task in group.missing:
            askers = self.waiting.setdefault((state, task.call), [])
            askers.append((task, group))
            (work.shared if len(askers) > 1 else work.new).append(askers[0][0])
        return work

    def finish(self, key: Key, outcome: Outcome, used: set[bytes]) -> None:
        for task, group in self.waiting.pop(key):
            task.job.outcomes[task.cell] = outcome
            task.job.used |= used
            group.left -= 1
