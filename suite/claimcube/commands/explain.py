"""What a claim says and rests on, and what would have to run to judge it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from claimcube.cells.inputs import Unavailable
from claimcube.cells.job import Job
from claimcube.cells.needs import cells_of_claim
from claimcube.cells.pool import Task
from claimcube.cells.store import Store
from claimcube.files import shown
from claimcube.judging.records import Robustness
from claimcube.judging.verdict import Verdict
from claimcube.labels import Label
from claimcube.options import Options, Shared
from claimcube.session import Session


@dataclass(frozen=True)
class Cell:
    at: dict[str, Label]
    rerun: str | None  # why it would run; None if it is cached


@dataclass(frozen=True, repr=False)
class Explanation:
    verdict: Verdict  # from the cache; skipped if a cell is not there
    cells: list[Cell]
    robustness: Robustness | None

    @property
    def reruns(self) -> Mapping[str, int]:
        """How many cells would run, by reason."""
        return Counter(cell.rerun for cell in self.cells if cell.rerun)

    def __repr__(self) -> str:
        from claimcube.output.details import explanation_lines

        return "\n".join(line.plain for line in explanation_lines(self))


def explain(claim_id: str, **shared: Unpack[Shared]) -> Explanation:
    """Nothing is run."""
    with Session(Options(**shared)) as session:
        claim = session.suite.one(claim_id)
        (verdict,) = session.judge([claim], run=False)
        robustness = session.suite.record(claim.source).robustness.get(claim.name)
        if not (claim.test and claim.test.experiment.run):
            return Explanation(verdict, [], robustness)
        try:
            job = session.lab.job(claim.test.experiment)
        except Unavailable:
            return Explanation(verdict, [], robustness)
        cells = cells_of_claim(claim.test)
        why = _reasons(job, session.lab.fetch(job, cells), session.lab.store)
        listed = [Cell(at, why.get(n)) for n, at in zip(cells, job.points(cells), strict=True)]
        return Explanation(verdict, listed, robustness)


def _reasons(job: Job, missing: Sequence[Task], store: Store) -> dict[int, str]:
    """Each cell is compared with the state of the code in which it last ran."""
    reasons = dict.fromkeys((t.cell for t in missing), "it has not run with these arguments")
    left = {task.call: task.cell for task in missing}
    for state, manifest in store.states(job.function):
        for call, outcome in store.get(state, list(left)).items():
            names = sorted(manifest.keys() | job.manifest.keys())
            changes = [
                _change(job, name, manifest.get(name))
                for name in names
                if manifest.get(name) != job.manifest.get(name)
            ]
            changes += [f"{shown(Path(p))} changed" for p in job.stale_files(outcome)]
            reasons[left.pop(call)] = ", ".join(changes)
    return reasons


def _change(job: Job, entry: str, before: str | None) -> str:
    kind, _, name = entry.partition(" ")
    now = job.manifest.get(entry)
    if kind == "module" and now and (path := job.code.modules[name].path):
        entry = shown(Path(path))
    if before is None or now is None:
        return f"{entry} is {'now' if now else 'no longer'} used"
    return f"{name} went from {before} to {now}" if kind == "library" else f"{entry} changed"
