"""Which cells a free worker takes next.

Cells wait in lanes, one a module, cheapest first. A worker pays for each module that it loads, and
two that start one together both compile it. So a worker passes over a lane that another has, unless
what is left in it repays the loading.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from claimcube.results.cells.job import Job, Task

# A worker joins others if each has this many times the loading's length left to do:
_BEFORE_LESS_URGENT_WORK = 2
_BEFORE_DEARER_WORK = 30


class Lane(NamedTuple):
    """They sort in the order in which their results are given."""

    can_wait: bool
    seconds: float  # expected, of the cells that it began with
    module: str


@dataclass
class _Pace:
    loading: float = 0.0
    latest: float = 0.0
    a_cell: float = 0.0  # the less of the last two, since a cell that compiles is no guide


class Lanes:
    def __init__(self, workers: int, keep_modules: bool) -> None:
        """Without `keep_modules`, no one can tell which process a worker's next cell will meet."""
        self._workers, self._keep_modules = workers, keep_modules
        self._waiting: dict[Lane, deque[Task]] = {}
        self._loaded: dict[object, str] = {}
        self._paces: dict[str, _Pace] = defaultdict(_Pace)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, lane: Lane, tasks: Collection[Task]) -> None:
        if tasks:
            self._waiting.setdefault(lane, deque()).extend(tasks)

    def hand_back(self, lane: Lane, tasks: list[Task]) -> None:
        if tasks:
            self._waiting.setdefault(lane, deque()).extendleft(reversed(tasks))

    def hurry(self, lane: Lane, tasks: Iterable[Task]) -> None:
        """Move those of the tasks that still wait in a later lane to this one."""
        wanted = set(tasks)
        for later in [other for other in self._waiting if other > lane and wanted]:
            waiting = self._waiting.pop(later)
            self.add(lane, [task for task in waiting if task in wanted])
            self.add(later, [task for task in waiting if task not in wanted])

    def loss(self, worker: object) -> float:
        """The seconds of loading that the worker would throw away by taking its next cells now."""
        loaded = self._loaded.get(worker)
        if loaded is None or self._choice(worker).module == loaded:
            return 0.0
        return self._paces[loaded].loading

    def take(self, worker: object, most: int, of: Job | None) -> tuple[Lane, list[Task]]:
        """A job's first batch is one cell, since nothing says yet how slow they are."""
        waiting = self._waiting[lane := self._choice(worker)]
        most = min(most, len(waiting) // (2 * self._workers))
        tasks = [waiting.popleft()]
        while len(tasks) < most and waiting[0].job is tasks[0].job is of:
            tasks.append(waiting.popleft())
        if not waiting:
            del self._waiting[lane]
        if self._keep_modules:
            self._loaded[worker] = lane.module
        return lane, tasks

    def timed(self, lane: Lane, a_cell: float, loading: float | None) -> None:
        pace = self._paces[lane.module]
        pace.a_cell, pace.latest = min(a_cell, pace.latest), a_cell
        if loading is not None:
            pace.loading = loading

    def _choice(self, worker: object) -> Lane:
        own, modules = self._loaded.get(worker), list(self._loaded.values())

        def reluctance(lane: Lane) -> tuple[bool, bool, bool, Lane]:
            pace, others = self._paces[lane.module], modules.count(lane.module)
            left = pace.a_cell * len(self._waiting[lane]) / max(others, 1)
            if lane.module == own or not others or left > _BEFORE_DEARER_WORK * pace.loading:
                return False, lane.can_wait, False, lane
            return left <= _BEFORE_LESS_URGENT_WORK * pace.loading, lane.can_wait, True, lane

        return min(self._waiting, key=reluctance)
