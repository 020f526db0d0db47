"""Tell of a run's progress."""

import time
from typing import TYPE_CHECKING

from claimcube.labels import describe
from claimcube.results.cells.job import Job, Task
from claimcube.results.contract import Progress

if TYPE_CHECKING:  # a run that finds every cell in the cache needs no workers
    from claimcube.results.cells.pool import Pool

HEARTBEAT = 20.0  # seconds until a run first says what it is doing; each wait is longer


class Telling:
    """Says how far a pool is, and now and then what it is doing."""

    def __init__(self, progress: Progress, pool: "Pool") -> None:
        self._progress, self._pool = progress, pool
        self.began = time.monotonic()
        self.interval = min(1, HEARTBEAT)  # seconds, at most, between two calls of `tell`
        self._beat = self.began + HEARTBEAT

    def tell(self, left: int, awaited: Job) -> None:
        counts = self._pool.cells - left, self._pool.cells
        self._progress.progressed(*counts, awaited.experiment.id)
        if left and (now := time.monotonic()) > self._beat:
            running = list(self._pool.running.values())
            names = [f"{named(each.tasks[0])} ({now - each.began:.0f} s)" for each in running]
            self._progress.still_running(*counts, names)
            self._beat = now + min(max(HEARTBEAT, (now - self.began) / 2), 15 * HEARTBEAT)


def named(task: Task) -> str:
    return f"{task.job.experiment.id} {describe(task.job.points([task.cell])[0])}".strip()
