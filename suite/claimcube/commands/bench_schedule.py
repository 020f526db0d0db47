"""Which benchmarks take the next round. Each is judged at the same looks, whatever the order."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from claimcube.commands import bench_verdicts
from claimcube.results.timings.rounds import Contest, Round
from claimcube.results.timings.survey import Finding

_LEAST_SLICE = 1.0  # seconds
# A round imports its module anew, so each is given this many times as long as that takes.
_OF_SUSPECTS, _OF_FIRST_ROUNDS, _OF_THE_REST = 0.5, 5, 10


@dataclass(eq=False)
class Trial:
    """A benchmark that is being timed."""

    finding: Finding
    contest: Contest
    among: float  # how many share the chance of a false alarm
    ratios: list[float] = field(default_factory=list)  # of each measure, so far
    lead: float = 0.0  # the largest of them, less its standard error

    @property
    def played(self) -> int:
        return len(self.contest.rounds)

    def note_round(self) -> None:
        means = bench_verdicts.typical(self.contest.rounds)
        self.ratios = [now / base for now, base in means.values()]
        self.lead = max(map(self._less_its_error, means))

    def _less_its_error(self, measure: str) -> float:
        logs = [math.log(now[measure] / base[measure]) for now, base in self.contest.rounds]
        error = statistics.stdev(logs) / math.sqrt(len(logs)) if len(logs) > 1 else 0.0
        return math.exp(statistics.fmean(logs) - error)


class Schedule:
    """Suspects are decided first. Then all get one round, which finds the next suspects."""

    def __init__(self, factor: float, play: Callable[[Trial, Round], None]) -> None:
        self.open: list[Trial] = []
        self._factor, self._play = factor, play

    def is_suspect(self, trial: Trial) -> bool:
        return any(ratio > self._factor for ratio in trial.ratios)

    def _suspects(self) -> list[Trial]:
        """One that is noisy, or that two looks have not decided, takes long. It can wait."""
        early = (each for each in self.open if each.played < bench_verdicts.LOOKS[1])
        return sorted((each for each in early if each.lead > self._factor), key=lambda e: -e.lead)

    def _doubtful(self) -> list[Trial]:
        """They need more rounds in any case, and tracing the rest of a suite may take minutes."""
        early = (each for each in self.open if each.played < bench_verdicts.LOOKS[-2])
        return sorted(filter(self.is_suspect, early), key=lambda each: -each.lead)

    def rounds(self, to_the_end: bool) -> Iterator[Trial]:
        """Plays until only the unsuspected are left, or to the end. Gives each round's first."""
        while True:
            unplayed = (each for each in self.open if not each.played)
            if queue := self._suspects():
                slices = _OF_SUSPECTS
            elif queue := sorted(unplayed, key=lambda each: each.finding.rank):
                slices = _OF_FIRST_ROUNDS
            elif not to_the_end and (queue := self._doubtful()):
                slices = _OF_SUSPECTS
            elif to_the_end and self.open:
                queue, slices = sorted(self.open, key=lambda each: -each.played), _OF_THE_REST
            else:
                return
            yield queue[0]
            self._round(queue, slices)

    def _round(self, queue: list[Trial], slices: float) -> None:
        """The cases of one module share its import."""
        module, start = queue[0].finding.case.module, time.monotonic()
        has_found_one, played = False, []
        with Round() as current:
            for trial in (each for each in queue if each.finding.case.module == module):
                is_new = not trial.played
                self._play(trial, current)
                played.append(trial)
                has_found_one |= is_new and self.is_suspect(trial)
                share = _OF_SUSPECTS if has_found_one else slices
                loading = current.seconds_loading
                if time.monotonic() - start - loading > share * max(_LEAST_SLICE, loading):
                    break
        for trial in played:
            trial.contest.seconds += current.seconds_loading / len(played)
