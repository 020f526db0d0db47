"""Get cells, from the cache or from workers."""

import contextlib
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.project import import_roots
from claimcube.errors import within
from claimcube.files import shown
from claimcube.labels import describe
from claimcube.results.cells.code import CodeFinder
from claimcube.results.cells.job import Job
from claimcube.results.cells.pool import LocalSlot, Pool, Slot, Task
from claimcube.results.cells.process import cores
from claimcube.results.cells.store import Store
from claimcube.results.contract import Measured, Problem, Producer, Receipt, Request, RunOptions

Key = tuple[bytes, bytes]


class Runner(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self.store = Store(options.cache)
        self._finders: dict[tuple[Path, ...], CodeFinder] = {}
        self._jobs: dict[Experiment, Job] = {}
        self._cached: set[Key] = set()

    def close(self) -> None:
        self.store.close()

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
            yield [_receipt(job, request, reruns) for request in by_job[job]]

    def read(self, request: Request) -> Measured:
        job = self._job(request)
        self._fetch(job, request.cells, counted=False)
        return job.measured(request.cells)

    def _job(self, request: Request) -> Job:
        experiment = request.experiment
        if experiment not in self._jobs:
            if (roots := import_roots(experiment.claim_file)) not in self._finders:
                self._finders[roots] = CodeFinder(roots, self.options.checkout)
            with within(f"{experiment.place}: run"):
                code = self._finders[roots].code(str(experiment.origin))
            self._jobs[experiment] = Job(experiment, code, request.inputs)
        return self._jobs[experiment]

    def _fetch(self, job: Job, cells: Sequence[int], counted: bool = True) -> list[Task]:
        """Fill in what the cache has, and give back the rest."""
        if not (cells := [cell for cell in cells if cell not in job.outcomes]):
            return []
        calls = job.calls(cells)
        stored = self.store.get(job.state, calls)
        found = {k: o for k, o in stored.items() if not (o.strays and job.stale_files(o))}
        if counted:
            self._cached.update((job.state, call) for call in found)
        missing = []
        for cell, call in zip(cells, calls, strict=True):
            if call in found:
                job.outcomes[cell] = found[call]
            else:
                missing.append(Task(job, cell, call))
        return missing

    def _reruns(self, job: Job, missing: Sequence[Task]) -> dict[int, str]:
        """Each cell is compared with the state of the code in which it last ran."""
        reasons = dict.fromkeys((t.cell for t in missing), "it has not run with these arguments")
        left = {task.call: task.cell for task in missing}
        for state, manifest in self.store.states(job.function):
            for call, outcome in self.store.get(state, list(left)).items():
                changes = [
                    _change(job, name, manifest.get(name))
                    for name in sorted(manifest.keys() | job.manifest.keys())
                    if manifest.get(name) != job.manifest.get(name)
                ]
                changes += [f"{shown(Path(p))} changed" for p in job.stale_files(outcome)]
                reasons[left.pop(call)] = ", ".join(changes)
        return reasons

    def _complete(self, missing: Mapping[Job, Sequence[Task]]) -> Iterator[Job]:
        """Run the missing cells, cheapest first, and give each job as soon as it is whole."""
        each = self.options.seconds_a_cell
        order = _cheapest_first(
            {j: len(t) * each.get(j.experiment.id, 1) for j, t in missing.items()}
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
        for job in {(job.state, job.function): job for job in order}.values():
            self.store.remember(job.state, job.function, job.manifest)
        done, listener = 0, self.options.progress
        listener.progressed(done, len(waiting), order[-1].experiment.id)
        with self._slots(len(waiting)) as slots:
            pool = Pool([tasks[0] for tasks in waiting.values()], slots, self.store)
            with contextlib.closing(pool.run()) as batches:
                for batch in batches:
                    for first, outcome in batch:
                        for task in waiting[first.job.state, first.call]:
                            task.job.outcomes[task.cell] = outcome
                            left[task.job] -= 1
                    done, self.cells_run = done + len(batch), self.cells_run + len(batch)
                    yield from whole()
                    listener.progressed(
                        done, len(waiting), order[-1].experiment.id if order else ""
                    )

    def _slots(self, cells: int) -> contextlib.AbstractContextManager[Sequence[Slot]]:
        options = self.options
        if options.scheduler:
            from claimcube.results.cells.cluster import cluster_slots

            return cluster_slots(options.scheduler, options.jobs, options.progress)
        # The share of threads ignores how many cells there are, so that it cannot alter a result.
        jobs = options.jobs or cores()
        slots = [LocalSlot(options.cache, max(1, cores() // jobs)) for _ in range(min(jobs, cells))]
        return contextlib.nullcontext(slots)


def _change(job: Job, entry: str, before: str | None) -> str:
    kind, _, name = entry.partition(" ")
    now = job.manifest.get(entry)
    if kind == "module" and now and (path := job.code.modules[name].path):
        entry = shown(Path(path))
    if before is None or now is None:
        return f"{entry} is {'now' if now else 'no longer'} used"
    return f"{name} went from {before} to {now}" if kind == "library" else f"{entry} changed"


def _receipt(job: Job, request: Request, reruns: Mapping[int, str]) -> Receipt:
    measured = job.measured(request.cells)
    provenance = {"code": job.code.digest, "libraries": job.code.libraries}
    receipt = Receipt(
        request,
        rests_on=job.state.hex()[:16],
        seconds={cell: job.outcomes[cell].seconds for cell in measured},
        reruns={cell: reruns[cell] for cell in request.cells if cell in reruns},
        provenance=provenance,
    )
    if lacking := [cell for cell in request.cells if cell not in measured]:
        return replace(receipt, problem=_problem(job, lacking))
    return replace(receipt, digest=hashlib.sha256(msgspec.msgpack.encode(measured)).hexdigest())


def _problem(job: Job, cells: list[int]) -> Problem:
    """One line on the first failed cell, and its traceback if it has one."""
    known = {cell: job.outcomes[cell] for cell in cells if cell in job.outcomes}
    if not (errors := {cell: outcome.error for cell, outcome in known.items() if outcome.error}):
        skips = (outcome.skipped for outcome in known.values() if outcome.skipped)
        return Problem("skipped", next(skips, "its cells are not in the cache"))
    cell, error = next(iter(errors.items()))
    others = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    name = describe(job.points([cell])[0]) or job.function
    lines = error.splitlines()
    frames = [i for i, text in enumerate(lines) if text.startswith('  File "')]
    said = [text for text in lines[frames[-1] if frames else 0 :] if text[:1].strip()]
    reason = f"cell {name}{others}: {said[0] if said else lines[-1].strip()}"
    return Problem("error", reason, error if len(lines) > 1 else None)


def _cheapest_first(cost: Mapping[Job, float]) -> list[Job]:
    """Jobs of one code stay together, since a worker starts afresh for each."""
    total: dict[str, float] = defaultdict(float)
    for job, seconds in cost.items():
        total[job.code.digest] += seconds
    return sorted(
        cost,
        key=lambda j: (total[j.code.digest], j.code.digest, cost[j]) if cost[j] else (0, "", 0),
    )
