"""Get cells, from the cache or from workers."""

import contextlib
import functools
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from claimcube.claimfiles.model import Experiment, Input
from claimcube.labels import Label
from claimcube.plan.stages import covering
from claimcube.results.cells import notices
from claimcube.results.cells.agenda import Agenda, Group, Key
from claimcube.results.cells.definitions import definition_of
from claimcube.results.cells.job import Job, Need, Task, places_of
from claimcube.results.cells.logs import Logs
from claimcube.results.cells.lookup import Lookup, shelf_of
from claimcube.results.cells.receipts import receipt
from claimcube.results.cells.recorded import RestsOn
from claimcube.results.cells.rewrites import Rewrites
from claimcube.results.cells.stages import Stages
from claimcube.results.cells.store import Row, Store
from claimcube.results.cells.telling import Telling, named
from claimcube.results.contract import (
    FoundInput,
    Log,
    Measured,
    Producer,
    Receipt,
    Request,
    Rerun,
    RunOptions,
)
from claimcube.results.dependencies.authors import Authors
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import Code
from claimcube.results.dependencies.of_hardware import GpuModel
from claimcube.results.dependencies.paths import JOURNALS
from claimcube.results.dependencies.places import Places
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.workers.messages import Outcome, decoded

if TYPE_CHECKING:  # a run that finds every cell in the cache needs no workers
    from claimcube.results.cells.intake import Finished
    from claimcube.results.cells.pool import Pool


class Runner(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self.store, self._fingerprints = Store(options.cache), Fingerprints(options.cache)
        self._currents: dict[object, CurrentValues] = {}
        self._authors: dict[str, Authors] = {}  # by the project's root
        self._jobs: dict[Experiment, Job] = {}
        self._added: list[Request] = []
        self._agenda = Agenda(options.seconds_a_cell)
        self._cached: set[Key] = set()
        self._finished: dict[Key, Outcome] = {}
        self._before: dict[Key, Row] = {}  # what the cache had for cells that run afresh
        self._rewrites = Rewrites(self.store)
        self._stages = Stages(self.store, self._finished)
        self._logs = Logs(options.cache, self.store)
        self._noticed: set[bytes] = set()
        self._warned: set[str] = set()

    def close(self) -> None:
        self.store.close()
        self._logs.close()
        for authors in self._authors.values():
            authors.close()
        self._fingerprints.close()

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        self._added[:0] = requests
        if not self.options.may_run:
            while self._added:
                yield from map(self._receipts, self._groups())
            return
        agenda = self._agenda = Agenda(self.options.seconds_a_cell)
        pool = None
        with contextlib.ExitStack() as stack:
            while self._added or agenda:
                if work := agenda.add(self._groups()):
                    if not pool:
                        pool = stack.enter_context(self._pool())
                        telling = Telling(self.options.progress, pool)
                    pool.add(work)
                if pool and agenda.next.left:
                    telling.tell(len(agenda.waiting), agenda.next.stage)
                while pool and agenda.next.left:
                    self.options.meanwhile(time.monotonic() - telling.began)
                    self._take_in(pool.next(timeout=telling.interval))
                    telling.tell(len(agenda.waiting), agenda.next.stage)
                if (group := agenda.pop()).job.needs and self._runnable(group):
                    self._added += group.requests  # for its next stage
                else:
                    yield self._receipts(group)
        if self.cells_run:
            self._rewrites.check(self._warn)

    def add(self, requests: Sequence[Request]) -> bool:
        self._added += requests
        return True

    def _groups(self) -> list[Group]:
        """Of the requests that were added, each with the cells that the cache lacks."""
        groups: dict[tuple[Job, bool], Group] = {}
        for request in self._added:
            if (key := (self._job(request), request.urgent)) not in groups:
                groups[key] = Group(*key)
            groups[key].requests.append(request)
        for group in groups.values():
            tasks = self._runnable(group)
            if self.options.may_run:
                tasks = [task for task in tasks if task.job is tasks[0].job]
            group.missing = tasks
        self._added, self.cells_cached = [], len(self._cached)
        return list(groups.values())

    def _runnable(self, group: Group) -> list[Task]:
        cells = set[int]().union(*(request.cells for request in group.requests))
        return self._stages.runnable(group.job, sorted(cells), self._fetch)

    def _receipts(self, group: Group) -> list[Receipt]:
        reruns = {} if self.options.may_run else self._reruns(group.job, group.missing)
        used: dict[Dependency, str] = {}
        for job in group.job.stages():
            used |= (own := self.store.union(job.used))
            for notice in notices.of(job, own):
                self._warn(notice)
        return [receipt(group.job, request, reruns, used) for request in group.requests]

    def read(self, request: Request) -> Measured:
        job = self._job(request)
        self._stages.runnable(job, request.cells, functools.partial(self._fetch, asked=False))
        return job.measured(request.cells)

    def logs(self, request: Request) -> list[Log]:
        job = self._job(request)
        missing = self._stages.runnable(job, request.cells, self._fetch)
        return list(self._logs.of(job, request.cells, missing))

    def _job(self, request: Request) -> Job:
        if (experiment := request.experiment) not in self._jobs:
            inputs = dict(zip(experiment.all_inputs, request.inputs, strict=True))
            self._jobs[experiment] = self._new_job(experiment, inputs)
        return self._jobs[experiment]

    def _new_job(self, experiment: Experiment, inputs: Mapping[Input, FoundInput]) -> Job:
        grid = experiment.grid
        needs = [
            Need(name, self._new_job(covering(needed, grid), inputs), grid)
            for name, needed in experiment.needs.items()
        ]
        current = self._current(places_of(experiment, self.options))
        own = [inputs[item] for item in experiment.inputs]
        return Job(experiment, own, current, self.options, needs)

    def _current(self, places: Places) -> CurrentValues:
        if places[:3] not in self._currents:
            authors = self._authors.get(places.root)
            machine = Machine(places, self._fingerprints, self._definition, authors)
            self._currents[places[:3]] = CurrentValues(machine)
            if self.options.scheduler:  # whose workers' devices are not this machine's
                self._currents[places[:3]].seen[GpuModel()] = ""
            self._authors[places.root] = machine.authors
            if not authors and _has_journals(places):
                from claimcube.results.cells.authorship import adopt_abandoned

                adopt_abandoned(machine, self.store)
        return self._currents[places[:3]]

    def _definition(self, experiment_id: str, labels: Mapping[str, Label]) -> str:
        """As this run has it, with any settings that it was given; else as the claim file has."""
        stages = (stage for each in list(self._jobs) for stage in each.stages)
        in_this_run = (stage for stage in stages if stage.id == experiment_id)
        experiment = next(in_this_run, None) or self.options.experiments(experiment_id)
        return definition_of(experiment, labels) if experiment else MISSING

    def _fetch(self, job: Job, cells: Sequence[int], asked: bool = True) -> list[Task]:
        """Fill in what the cache has, and give back the rest."""
        if not (cells := [cell for cell in cells if cell not in job.outcomes]):
            return []
        calls, missing, taken = job.calls(cells), [], self._rewrites.cached[job.current]
        rows = {}
        if job.origin.cache:
            self.options.before_lookup(job, self.store, calls)
            rows = Lookup(job, self.store).current(calls)
        job.used.update(key for row in rows.values() for key in (row.base, row.rest))
        rests_on = RestsOn(self.store, job.current)
        for cell, call in zip(cells, calls, strict=True):
            key, row = (job.state, call), rows.get(call)
            if key in self._finished:
                job.outcomes[cell] = self._finished[key]
            elif key in self._agenda.waiting:  # if it has a row, this run may just have stored it
                missing.append(job.task(cell, call))
            elif row and not (asked and self.options.fresh) and key not in self._stages.lost:
                job.outcomes[cell] = decoded(row.outcome, rests_on.today(row))
                if row.kept:
                    job.kept[cell] = row.kept
                if asked:
                    self._cached.add(key)
                    taken.update((row.base, row.rest))
            else:
                missing.append(job.task(cell, call))
                if row:
                    self._before[key] = row
        return missing

    def _reruns(self, job: Job, missing: Sequence[Task]) -> dict[int, Rerun]:
        own = [task for task in missing if task.job is job]
        if job.origin.cache:
            reasons = Lookup(job, self.store).reasons([task.call for task in own])
            reruns = {task.cell: reasons[task.call] for task in own}
        else:
            reruns = {task.cell: Rerun("never cached", "it has `cache = false`") for task in own}
        return self._stages.reruns(job, own, reruns, lambda each: self._reruns(each, missing))

    def _take_in(self, batch: "Finished") -> None:
        self._notice(batch)
        self._logs.note(batch.cells)
        for task, outcome in batch.cells:
            self._finished[key := (task.job.state, task.call)] = outcome
            self._agenda.finish(key, outcome, batch.used)
        if batch.cells:
            self._rewrites.ran[batch.cells[0][0].job.current] |= batch.used
        self.cells_run += len(batch.cells)
        self._cached -= self._stages.lost
        self.cells_cached = len(self._cached)

    def _notice(self, batch: "Finished") -> None:
        """Warn of results that differ from the cached ones, and of code that was edited."""
        warnings = list(batch.warnings)
        for task, outcome in batch.cells if self._before else ():
            row = self._before.get((task.job.state, task.call))
            if row and row.kept:  # which must not come back when the new result stops holding
                self.store.drop_kept(shelf_of(task.job), row.version)
            before = row and decoded(row.outcome, row.rests_on)
            is_due = before and outcome.measurements and task.job.origin.repeatable
            if before and is_due and (names := _differing(before, outcome)):
                warnings.append(f"{named(task)} differs from its cached result, in {names}")
        for _, link in self.store.links.walk(batch.used, self._noticed):
            seen = batch.cells[0][0].job.current.seen
            for each, value in link.used.items():
                if isinstance(each, Code) and seen.setdefault(each, value) != value:
                    warnings.append(f"{each} changed during the run: check again")
        for warning in warnings:
            self._warn(warning)

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self.options.progress.warned(warning)

    @contextlib.contextmanager
    def _pool(self) -> Iterator["Pool"]:
        from claimcube.results.cells.pool import Pool
        from claimcube.results.cells.slots import local_slots

        options, opened = self.options, local_slots
        if options.scheduler:
            from claimcube.results.cells.cluster import cluster_slots

            opened = cluster_slots
        with (
            opened(options) as slots,
            contextlib.closing(Pool(slots, self.store, not options.scheduler)) as pool,
        ):
            yield pool


def _has_journals(places: Places) -> bool:
    with contextlib.suppress(OSError):
        return bool(os.listdir(f"{places.cache}/{JOURNALS}"))
    return False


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
