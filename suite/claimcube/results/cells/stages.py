"""Follow `needs`: find which cells can run now, of an experiment or of those before it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from claimcube.claimfiles.replication import dims_of
from claimcube.labels import describe
from claimcube.results.cells.agenda import Key
from claimcube.results.cells.job import Job, Need, Task
from claimcube.results.cells.store import Store
from claimcube.results.contract import Rerun
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.of_claim_files import Definition, Input
from claimcube.results.workers.folders import Folders
from claimcube.results.workers.messages import Outcome

Fetch = Callable[[Job, Sequence[int]], list[Task]]


class _Lost(Exception):
    """A folder that a cell needs is gone or altered."""


class Stages:
    """`finished` has the cells that this run has run."""

    def __init__(self, store: Store, finished: dict[Key, Outcome]) -> None:
        self._store, self._finished = store, finished
        self.lost: set[Key] = set()  # cells that must run for their folders, though they are cached

    def runnable(self, job: Job, cells: Sequence[int], fetch: Fetch) -> list[Task]:
        """`fetch` fills in what the cache has of cells whose needs are met, and gives the rest."""
        while True:
            try:
                return self._runnable(job, cells, fetch)
            except _Lost:  # the new folder may differ, so all is looked up again
                for stage in job.stages():
                    stage.outcomes.clear()
                    stage.kept.clear()

    def _runnable(self, job: Job, cells: Sequence[int], fetch: Fetch) -> list[Task]:
        if not job.needs:
            return fetch(job, cells)
        job.awaited.update(cells)
        earlier = []
        for need in job.needs:
            earlier += self._runnable(need.job, sorted(set(need.cells(cells))), fetch)
        if own := fetch(job, self._met(job, [cell for cell in cells if cell not in job.outcomes])):
            self._check_folders(job, own)
            self._inherit(job)
        return earlier + own

    def reruns(
        self,
        job: Job,
        tasks: Sequence[Task],
        own: dict[int, Rerun],
        of_earlier: Callable[[Job], dict[int, Rerun]],
    ) -> dict[int, Rerun]:
        """Why each cell would run, or wait for one that does. `own` is what the cache says."""
        reruns = dict(own)
        for task in tasks:
            if (job.state, task.call) in self.lost:
                reruns[task.cell] = replace(own[task.cell], why="its folder is gone or altered")
            elif job.needs and own[task.cell].cause == "new":
                reruns[task.cell] = Rerun("new", "it has not run with these arguments and folders")
        cells = sorted(job.awaited - job.outcomes.keys() - reruns.keys())
        for need in job.needs:
            earlier = of_earlier(need.job)
            needed = need.cells(cells)
            names = list(map(describe, need.job.points(needed)))
            sharers = Counter(names)
            for cell, first, name in zip(cells, needed, names, strict=True):
                if rerun := earlier.get(first):
                    why = f"it needs {need.job.experiment.id}, which would run: {rerun.why}"
                    seconds = rerun.seconds and rerun.seconds / sharers[name]
                    reruns.setdefault(cell, replace(rerun, why=why, seconds=seconds))
        return reruns

    def _met(self, job: Job, cells: list[int]) -> list[int]:
        """Those whose needed cells all have folders. Where one failed, so does the later cell."""
        for need in job.needs:
            met = []
            for cell, needed in zip(cells, need.cells(cells), strict=True):
                if outcome := need.job.outcomes.get(needed):
                    if outcome.measurements:
                        met.append(cell)
                    else:
                        job.outcomes[cell] = _passed_on(outcome, need, needed)
            cells = met
        return cells

    def _check_folders(self, job: Job, tasks: list[Task]) -> None:
        folders, lost = Folders(job.setting.places.cache), list[Key]()
        wanted = {digest for task in tasks for _, digest in task.needed}
        gone = {digest for digest in wanted if not folders.is_intact(digest)}
        for need in job.needs if gone else ():
            needed = set(need.cells([task.cell for task in tasks]))
            cells = [cell for cell in needed if need.job.outcomes[cell].folder in gone]
            lost += [(need.job.state, call) for call in need.job.calls(cells)]
        for key in self._finished.keys() & lost:
            self._finished[key] = Outcome(error="its folder was altered in the run: check again")
        if lost:
            self.lost.update(lost)
            raise _Lost

    def _inherit(self, job: Job) -> None:
        """A project file that a later stage writes rests on the earlier stages too."""
        lineage: dict[Dependency, str] = {}
        for earlier in job.stages()[:-1]:
            used = self._store.union(earlier.used)
            own = {each.name for each in job.declared if isinstance(each, Input)}
            lineage |= {
                each: value
                for each, value in used.items()
                if each.is_inherited and not (isinstance(each, Input) and each.name in own)
            }
            experiment, (point,) = earlier.experiment, earlier.points([0])
            labels = {d: x for d, x in point.items() if d not in dims_of(experiment.replicate)}
            definition = Definition(experiment.id, tuple(labels.items()))
            lineage[definition] = earlier.definition_of(labels)
        job.inherit(lineage)


def _passed_on(outcome: Outcome, need: Need, cell: int) -> Outcome:
    name = f"{need.job.experiment.id} {describe(need.job.points([cell])[0])}".strip()
    if outcome.skipped:
        return Outcome(skipped=f"it needs {name}, which was skipped: {outcome.skipped}")
    return Outcome(error=outcome.error, failed_in=outcome.failed_in or name)
