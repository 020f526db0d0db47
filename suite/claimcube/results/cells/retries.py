"""Which cells run again before they are believed, and which experiments go one cell at a time."""

from collections import Counter, defaultdict
from collections.abc import Set
from enum import Enum, auto
from typing import NamedTuple

from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.settling import Settled
from claimcube.results.workers.messages import Outcome

_MOST_DISTURBANCES = 2


class Fate(Enum):
    KEEP = auto()
    REPORT = auto()  # it is given to the run, and not stored
    AGAIN = auto()
    LATER = auto()  # after the cells of other experiments, which may write its files anew
    HOLD = auto()  # until another failure has been tried alone


class Decision(NamedTuple):
    fate: Fate
    warning: str = ""


class Retries:
    def __init__(self) -> None:
        self._one_at_a_time: set[Job] = set()
        self._on_trial: dict[Job, Task] = {}  # a cell that failed beside others
        self._tried: set[Job] = set()
        self._held: dict[Job, list[tuple[Task, Outcome]]] = defaultdict(list)
        self._put_off: set[Task] = set()
        self._disturbances: Counter[Task] = Counter()
        self.suspects: dict[Task, Set[str]] = {}
        # Held failures whose trial is over: those to run again, and those that stand.
        self.released: list[Task] = []
        self.confirmed: list[tuple[Task, Outcome]] = []

    def needs_solitude(self, job: Job) -> bool:
        return job in self._one_at_a_time or job in self._on_trial

    def decide(
        self,
        task: Task,
        outcome: Outcome,
        settled: Settled | None,
        was_crowded: bool,
        unfinished: Set[str],
    ) -> Decision:
        """`settled` is None if its worker died. `unfinished` experiments have cells left."""
        job = task.job
        if settled and settled.collision:
            return self._collided(task, settled.collision)
        if settled and settled.disturbed and self._disturbances[task] < _MOST_DISTURBANCES:
            self._disturbances[task] += 1
            self.suspects[task] = settled.disturbed
            return Decision(Fate.AGAIN)
        if settled and settled.outdated:
            writers = {each.author.experiment for each in settled.outdated} - {job.experiment.id}
            if writers & unfinished and task not in self._put_off:
                self._put_off.add(task)
                return Decision(Fate.LATER, self._end_trial(task, worked=False))
            return Decision(Fate.REPORT, self._end_trial(task, worked=False))
        if outcome.error and was_crowded and (fate := self._failed_beside_others(task, outcome)):
            return Decision(fate)
        warning = self._end_trial(task, worked=not outcome.error)
        if settled and settled.disturbed:
            name = min(settled.disturbed)
            return Decision(Fate.REPORT, f"{name} keeps changing: cells that read it are not kept")
        # A failure or a skip may be due to this machine on this day, so neither is stored.
        return Decision(Fate.KEEP if outcome.measurements else Fate.REPORT, warning)

    def _collided(self, task: Task, file: str) -> Decision:
        job = task.job
        if job not in self._one_at_a_time:
            self._one_at_a_time.add(job)
            return Decision(
                Fate.AGAIN,
                f"{job.experiment.id} goes on one cell at a time, since one cell used {file} while "
                "another wrote it. Give each its own file, or list it in `ignore`",
            )
        self._disturbances[task] += 1
        if self._disturbances[task] <= _MOST_DISTURBANCES:
            return Decision(Fate.AGAIN)
        return Decision(Fate.REPORT, f"another run is writing {file}: check again once it is over")

    def _failed_beside_others(self, task: Task, outcome: Outcome) -> Fate | None:
        job = task.job
        if job in self._one_at_a_time:
            return Fate.AGAIN
        if job in self._on_trial:
            self._held[job].append((task, outcome))
            return Fate.HOLD
        if job in self._tried:
            return None
        self._on_trial[job] = task
        self._tried.add(job)
        return Fate.AGAIN

    def _end_trial(self, task: Task, worked: bool) -> str:
        job = task.job
        if self._on_trial.get(job) != task:
            return ""
        del self._on_trial[job]
        held = self._held.pop(job, [])
        if not worked:
            self.confirmed += held
            return ""
        self._one_at_a_time.add(job)
        self.released += [each for each, _ in held]
        return (
            f"{job.experiment.id} goes on one cell at a time, since one failed beside others and "
            "worked alone"
        )
