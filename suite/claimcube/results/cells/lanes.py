"""Which cells a free worker takes next.

Cells wait in lanes, one a module, cheapest first. A worker pays for each module that it loads, and
two that start one together both compile it. So a worker joins a lane that another has only if what
is left in it repays the loading.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from claimcube.results.cells.job import Job, Task

# A worker joins others if each has this many times the loading's length left to do:
_RATHER_THAN_WAIT = 1
_BEFORE_LESS_URGENT_WORK = 2
_BEFORE_DEARER_WORK = 30
_PLENTY = 500  # cells for each worker, which repay any loading even if they do nothing


class Lane(NamedTuple):
    """They sort in the order in which their results are given."""

    can_wait: bool
    seconds: float  # expected, of the cells that it began with
    module: str


@dataclass
class _Pace:
    loading: float | None = None
    since: float | None = None  # when the latest cell began
    latest: float = 0.0
    a_cell: float = 0.0  # the less of the last two, since a cell that compiles is no guide


class Lanes:
    def __init__(self, workers: int, keep_modules: bool) -> None:
        """Without `keep_modules`, no one can tell which process a worker's next cell will meet."""
        self.workers, self._keep_modules = workers, keep_modules
        self._waiting: dict[Lane, deque[Task]] = {}
        self._loaded: dict[object, str] = {}
        self._paces: dict[str, _Pace] = defaultdict(_Pace)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, lane: Lane, tasks: Collection[Task]) -> None:
        if tasks:
            self._waiting.setdefault(lane, deque()).extend(tasks)

    def hand_back(self, lane: Lane, tasks: list[Task]) -> None:
        """Cells that run again keep the order of a plain loop."""
        if not tasks:
            return
        waiting = self._waiting.setdefault(lane, deque())
        last = max(task.cell for task in tasks)
        while waiting and waiting[0].job is tasks[0].job and waiting[0].cell < last:
            tasks = [*tasks, waiting.popleft()]
        waiting.extendleft(sorted(tasks, key=lambda task: task.cell, reverse=True))

    def hurry(self, lane: Lane, tasks: Iterable[Task]) -> None:
        """Move those of the tasks that still wait in a later lane to this one."""
        wanted = set(tasks)
        for later in [other for other in self._waiting if other > lane and wanted]:
            waiting = self._waiting.pop(later)
            self.add(lane, [task for task in waiting if task in wanted])
            self.add(later, [task for task in waiting if task not in wanted])

    def loss(self, worker: object, has_room: Callable[[Job], bool]) -> float:
        """The seconds of loading that the worker would throw away by taking its next cells now."""
        loaded, lane = self._loaded.get(worker), self.choice(worker, has_room)
        if loaded is None or lane is None or lane.module == loaded:
            return 0.0
        return self._paces[loaded].loading or 0.0

    def take(self, worker: object, lane: Lane, most: int, of: Job | None) -> list[Task]:
        """A job's first batch is one cell, since nothing says yet how slow they are."""
        waiting = self._waiting[lane]
        most = min(most, len(waiting) // (2 * self.workers))
        tasks = [waiting.popleft()]
        while len(tasks) < most and waiting[0].job is tasks[0].job is of:
            tasks.append(waiting.popleft())
        if not waiting:
            del self._waiting[lane]
        if self._keep_modules:
            self._loaded[worker] = lane.module
        return tasks

    def loaded(self, lane: Lane, seconds: float) -> None:
        pace = self._paces[lane.module]
        pace.loading, pace.since = seconds, time.monotonic()

    def timed(self, lane: Lane, a_cell: float) -> None:
        pace = self._paces[lane.module]
        pace.a_cell, pace.latest = min(a_cell, pace.latest), a_cell
        pace.since = time.monotonic()

    def choice(self, worker: object, has_room: Callable[[Job], bool]) -> Lane | None:
        """None if the worker should wait."""
        own, modules = self._loaded.get(worker), list(self._loaded.values())
        ranked = []
        for lane, waiting in self._waiting.items():
            if not has_room(waiting[0].job):
                continue
            pace, others = self._paces[lane.module], modules.count(lane.module)
            loading, share = pace.loading or 0.0, len(waiting) / max(others, 1)
            if (
                lane.module == own
                or not others
                or pace.a_cell * share > _BEFORE_DEARER_WORK * loading
            ):
                ranked.append((False, lane.can_wait, False, lane))
            elif share >= _PLENTY or self._repays(pace, share):
                is_little = pace.a_cell * share <= _BEFORE_LESS_URGENT_WORK * loading
                ranked.append((is_little, lane.can_wait, True, lane))
        return min(ranked)[-1] if ranked else None

    def _repays(self, pace: _Pace, cells: float) -> bool:
        if pace.loading is None or pace.since is None:
            return False
        a_cell = max(pace.latest, time.monotonic() - pace.since)  # which the running one has taken
        return a_cell * cells > _RATHER_THAN_WAIT * pace.loading
