"""Get cells, from the cache or from workers."""

import contextlib
import datetime
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from claimcube.cells.code import CodeFinder
from claimcube.cells.importer import Code
from claimcube.cells.inputs import Inputs
from claimcube.cells.job import Job
from claimcube.cells.pool import LocalSlot, Pool, Slot, Task
from claimcube.cells.process import cores
from claimcube.cells.store import Store, cache_folder
from claimcube.errors import UsageError, nearest, within
from claimcube.options import Options
from claimcube.spec.model import Experiment
from claimcube.suite import import_roots

Key = tuple[bytes, bytes]


class Lab:
    """One run's view of the code, the inputs and the cache."""

    def __init__(self, options: Options, fall_back: bool) -> None:
        if options.jobs is not None and options.jobs < 1:
            raise UsageError(f"--jobs must be at least 1, not {options.jobs}")
        for name, value in options.settings.items():
            if not _is_plain(value):
                raise UsageError(f"the setting {name} must be something that a claim file can hold")
        self._options, self._cache = options, cache_folder(options.cache)
        own = {name: Path(path).expanduser() for name, path in options.inputs.items()}
        self.inputs = Inputs(self._code, self._cache, own, fall_back)
        self._finders: dict[tuple[Path, ...], CodeFinder] = {}
        self._jobs: dict[Experiment, Job] = {}
        self.ran = 0
        self.cached: set[Key] = set()

    @cached_property
    def store(self) -> Store:
        return Store(self._cache)

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()

    def _code(self, claim_file: Path, function: str) -> Code:
        if (roots := import_roots(claim_file)) not in self._finders:
            self._finders[roots] = CodeFinder(roots, self._options.checkout)
        return self._finders[roots].code(function)

    def check_overrides(self, experiments: Sequence[Experiment]) -> None:
        """An override that nothing would use is a mistake, since the run would look like it did."""
        inputs = {item.name for experiment in experiments for item in experiment.inputs}
        params = {name for experiment in experiments for name in experiment.params}
        for option, given, known in (
            ("--input", self._options.inputs, inputs),
            ("--set", self._options.settings, params),
        ):
            for name in given.keys() - known:
                hint = nearest(name, sorted(known))
                raise UsageError(f"{option}: no chosen experiment has {name!r} to replace; {hint}")

    def job(self, experiment: Experiment) -> Job:
        """Raises Unavailable if one of its inputs cannot be had."""
        if experiment not in self._jobs:
            assert experiment.run
            with within(f"{experiment.place}: run"):
                code = self._code(experiment.claim_file, experiment.run)
            inputs = [self.inputs.find(item) for item in experiment.inputs]
            settings = self._options.settings
            params = {name: settings.get(name, given) for name, given in experiment.params.items()}
            self._jobs[experiment] = Job(replace(experiment, params=params), code, inputs)
        return self._jobs[experiment]

    def fetch(self, job: Job, cells: Sequence[int], counted: bool = True) -> list[Task]:
        """Fill in what the cache has, and give back the rest."""
        cells = [cell for cell in cells if cell not in job.outcomes]
        calls = job.calls(cells)
        stored = self.store.get(job.state, calls)
        found = {k: o for k, o in stored.items() if not (o.strays and job.stale_files(o))}
        if counted:
            self.cached.update((job.state, call) for call in found)
        missing = []
        for cell, call in zip(cells, calls, strict=True):
            if call in found:
                job.outcomes[cell] = found[call]
            else:
                missing.append(Task(job, cell, call))
        return missing

    def complete(
        self, missing: Mapping[Job, Sequence[Task]], seconds_a_cell: Callable[[Job], float]
    ) -> Iterator[Job]:
        """Run the missing cells, cheapest first, and give each job as soon as it is whole."""
        order = _cheapest_first({j: len(tasks) * seconds_a_cell(j) for j, tasks in missing.items()})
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
        for job in {(job.state, job.function): job for job in order}.values():
            self.store.remember(job.state, job.function, job.manifest)
        done, listener = 0, self._options.listener
        listener.progressed(done, len(waiting), order[-1].experiment.id)
        with self._slots(len(waiting)) as slots:
            pool = Pool([tasks[0] for tasks in waiting.values()], slots, self.store)
            with contextlib.closing(pool.run()) as batches:
                for batch in batches:
                    for first, outcome in batch:
                        for task in waiting[first.job.state, first.call]:
                            task.job.outcomes[task.cell] = outcome
                            left[task.job] -= 1
                    done, self.ran = done + len(batch), self.ran + len(batch)
                    yield from whole()
                    listener.progressed(
                        done, len(waiting), order[-1].experiment.id if order else ""
                    )

    def _slots(self, cells: int) -> contextlib.AbstractContextManager[Sequence[Slot]]:
        options = self._options
        if options.scheduler:
            from claimcube.cells.cluster import cluster_slots

            return cluster_slots(options.scheduler, options.jobs, options.listener)
        # The share of threads ignores how many cells there are, so that it cannot alter a result.
        jobs = options.jobs or cores()
        slots = [LocalSlot(self._cache, max(1, cores() // jobs)) for _ in range(min(jobs, cells))]
        return contextlib.nullcontext(slots)


def _is_plain(value: object) -> bool:
    """Only such a value is spelled out whole in a cell's key."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | datetime.date | datetime.time | None)


def _cheapest_first(cost: Mapping[Job, float]) -> list[Job]:
    """Jobs of one code stay together, since a worker starts afresh for each."""
    total: dict[str, float] = defaultdict(float)
    for job, seconds in cost.items():
        total[job.code.digest] += seconds
    return sorted(
        cost,
        key=lambda j: (total[j.code.digest], j.code.digest, cost[j]) if cost[j] else (0, "", 0),
    )
