"""Get cells, from the cache or from workers."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from claimcube.claimfiles.model import Experiment
from claimcube.labels import describe
from claimcube.results.cells.dependencies import Present
from claimcube.results.cells.job import Job, Task, places_of
from claimcube.results.cells.lookup import Lookup
from claimcube.results.cells.outcome import Outcome, decoded
from claimcube.results.cells.receipts import receipt
from claimcube.results.cells.store import Store
from claimcube.results.contract import Measured, Producer, Receipt, Request, RunOptions
from claimcube.results.fingerprints import Fingerprints

if TYPE_CHECKING:  # a run that finds every cell in the cache needs no workers
    from claimcube.results.cells.pool import Finished, Pool, Slot

Key = tuple[str, bytes]
HEARTBEAT = 20.0  # seconds until a run first says what it is doing; each wait is longer


class Runner(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self.store, self._fingerprints = Store(options.cache), Fingerprints(options.cache)
        self._presents: dict[object, Present] = {}
        self._jobs: dict[Experiment, Job] = {}
        self._cached: set[Key] = set()
        self._finished: dict[Key, Outcome] = {}
        self._before: dict[Key, Outcome] = {}  # what the cache had for cells that run afresh
        self._noticed: set[bytes] = set()
        self._warned: set[str] = set()

    def close(self) -> None:
        self.store.close()
        self._fingerprints.close()

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        by_job: dict[Job, list[Request]] = defaultdict(list)
        for request in requests:
            by_job[self._job(request)].append(request)
        missing = {
            job: self._fetch(job, sorted(set().union(*(request.cells for request in own))))
            for job, own in by_job.items()
        }
        self.cells_cached = len(self._cached)
        for job in self._complete(missing) if self.options.may_run else by_job:
            reruns = {} if self.options.may_run else self._reruns(job, missing[job])
            used = self.store.union(job.used)
            yield [receipt(job, request, reruns, used) for request in by_job[job]]

    def read(self, request: Request) -> Measured:
        job = self._job(request)
        self._fetch(job, request.cells, asked=False)
        return job.measured(request.cells)

    def _job(self, request: Request) -> Job:
        if (experiment := request.experiment) not in self._jobs:
            places = places_of(experiment, self.options)
            present = self._presents.setdefault(places[:3], Present(places, self._fingerprints))
            self._jobs[experiment] = Job(
                experiment, request.inputs, present, self._fingerprints, self.options
            )
        return self._jobs[experiment]

    def _fetch(self, job: Job, cells: Sequence[int], asked: bool = True) -> list[Task]:
        """Fill in what the cache has, and give back the rest."""
        if not (cells := [cell for cell in cells if cell not in job.outcomes]):
            return []
        calls, missing = job.calls(cells), []
        rows = Lookup(job, self.store).current(calls) if job.origin.cache else {}
        job.used.update(key for row in rows.values() for key in (row.base, row.rest))
        for cell, call in zip(cells, calls, strict=True):
            key, row = (job.state, call), rows.get(call)
            if key in self._finished:
                job.outcomes[cell] = self._finished[key]
            elif row and not (asked and self.options.fresh):
                job.outcomes[cell] = decoded(row.outcome, row.rests_on)
                if asked:
                    self._cached.add(key)
            else:
                missing.append(Task(job, cell, call))
                if row:
                    self._before[key] = decoded(row.outcome, row.rests_on)
        return missing

    def _reruns(self, job: Job, missing: Sequence[Task]) -> dict[int, str]:
        if not job.origin.cache:
            return {task.cell: "it has `cache = false`" for task in missing}
        reasons = Lookup(job, self.store).reasons([task.call for task in missing])
        return {task.cell: reasons[task.call] for task in missing}

    def _complete(self, missing: Mapping[Job, Sequence[Task]]) -> Iterator[Job]:
        """Run the missing cells, cheapest first, and give each job as soon as it is whole."""
        each = self.options.seconds_a_cell
        order = _cheapest_first(
            {job: len(tasks) * (each.get(job.experiment.id) or 1) for job, tasks in missing.items()}
        )
        waiting: dict[Key, list[Task]] = defaultdict(list)
        for job in order:
            for task in missing[job]:
                waiting[job.state, task.call].append(task)
        left = Counter({job: len(missing[job]) for job in order})
        order.reverse()

        def whole() -> Iterator[Job]:
            while order and not left[order[-1]]:
                yield order.pop()

        yield from whole()
        if not waiting:
            return
        from claimcube.results.cells.pool import Pool

        done, progress = 0, self.options.progress
        progress.progressed(done, len(waiting), order[-1].experiment.id)
        began = time.monotonic()
        beat = began + HEARTBEAT
        with self._slots(len(waiting)) as slots:
            pool = Pool([tasks[0] for tasks in waiting.values()], slots, self.store)
            with contextlib.closing(pool.run(pulse=min(1, HEARTBEAT))) as batches:
                for batch in batches:
                    self._notice(batch)
                    for first, outcome in batch.cells:
                        self._finished[first.job.state, first.call] = outcome
                        for task in waiting[first.job.state, first.call]:
                            task.job.outcomes[task.cell] = outcome
                            task.job.used |= batch.used
                            left[task.job] -= 1
                    done += len(batch.cells)
                    self.cells_run += len(batch.cells)
                    yield from whole()
                    progress.progressed(
                        done, len(waiting), order[-1].experiment.id if order else ""
                    )
                    if (now := time.monotonic()) > beat:
                        progress.still_running(done, len(waiting), _running(pool, now))
                        beat = now + min(max(HEARTBEAT, (now - began) / 2), 15 * HEARTBEAT)

    def _notice(self, batch: "Finished") -> None:
        """Warn of results that differ from the cached ones, and of code that was edited."""
        warnings = list(batch.warnings)
        for task, outcome in batch.cells if self._before else ():
            before = self._before.get((task.job.state, task.call))
            if before and outcome.measurements and (names := _differing(before, outcome)):
                warnings.append(f"{_named(task)} differs from its cached result, in {names}")
        for key in batch.used - self._noticed - {b""}:
            self._noticed.add(key)
            seen = batch.cells[0][0].job.present.seen
            for name, value in self.store.link(key)[1].items():
                if name.startswith("code ") and seen.setdefault(name, value) != value:
                    warnings.append(f"{name[5:]} changed during the run: check again")
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.options.progress.warned(warning)

    def _slots(self, cells: int) -> contextlib.AbstractContextManager[Sequence["Slot"]]:
        from claimcube.results.cells.pool import LocalSlot
        from claimcube.results.cells.process import cores

        options = self.options
        if options.scheduler:
            from claimcube.results.cells.cluster import cluster_slots

            return cluster_slots(options)
        # The share of threads ignores how many cells there are, so that it cannot alter a result.
        jobs = options.jobs or cores()
        slots = [LocalSlot(max(1, cores() // jobs)) for _ in range(min(jobs, cells))]
        return contextlib.nullcontext(slots)


def _named(task: Task) -> str:
    return f"{task.job.experiment.id} {describe(task.job.points([task.cell])[0])}".strip()


def _running(pool: "Pool", now: float) -> list[str]:
    return [f"{_named(task)} ({now - began:.0f} s)" for task, began in list(pool.running.values())]


def _differing(before: Outcome, now: Outcome) -> str:
    """As bytes, so that NaN equals itself."""
    old, new, encode = before.measurements or {}, now.measurements or {}, msgspec.msgpack.encode
    names = [name for name in old | new if encode(old.get(name)) != encode(new.get(name))]
    return ", ".join(
        f"{name} ({old[name]!r}, now {new[name]!r})"
        if isinstance(old.get(name), float) and isinstance(new.get(name), float)
        else name
        for name in names
    )


def _cheapest_first(cost: Mapping[Job, float]) -> list[Job]:
    """Jobs of one module stay together, since a worker starts afresh for each."""
    total: dict[str, float] = defaultdict(float)
    for job, seconds in cost.items():
        total[job.setting.module] += seconds
    return sorted(
        cost,
        key=lambda j: (
            (total[j.setting.module], j.setting.module, cost[j]) if cost[j] else (0, "", 0)
        ),
    )
