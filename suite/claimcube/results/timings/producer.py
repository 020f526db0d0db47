"""The results of `benchmark` experiments. A cell is a round, and none outlives the run."""

import contextlib
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError, nearest, within
from claimcube.results.contract import (
    TIMED,
    Measured,
    Problem,
    Producer,
    Receipt,
    Request,
    Rerun,
    RunOptions,
)
from claimcube.results.measurements import Axis, Block, Measurements
from claimcube.results.timings.cases import Benchmark
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import Contest, Round, discover
from claimcube.results.timings.sides import Side, scratch_folder
from claimcube.results.timings.suite import Suite, configuration_above

MOST_CASES = 32  # each has a process, and all are set up at once


class Timer(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self._stack = contextlib.ExitStack()
        self._sides: dict[Path, Side] = {}
        self._contests: dict[tuple[Path, str], Contest] = {}

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        own = defaultdict(list)
        for request in requests:
            own[request.experiment].append(request)
        for experiment, its_requests in own.items():
            if not self.options.may_run:
                why = "a timing is never cached"
                untimed, rerun = Problem("skipped", why), Rerun("never cached", why)
                yield [
                    Receipt(r, problem=untimed, reruns=dict.fromkeys(r.cells, rerun))
                    for r in its_requests
                ]
                continue
            problem, seconds = None, 0.0
            try:
                contest = self._played(experiment, 1 + max(r.cells[-1] for r in its_requests))
                seconds = contest.seconds / len(contest.rounds)
            except Stopped as stop:
                problem = replace(
                    stop.problem, reason=f"{experiment.origin}: {stop.problem.reason}"
                )
            yield [
                Receipt(r, "", TIMED, problem, {} if problem else dict.fromkeys(r.cells, seconds))
                for r in its_requests
            ]

    def read(self, request: Request) -> Measured:
        contest = self._contests.get(_key(request.experiment)) if self._contests else None
        played = len(contest.rounds) if contest else 0
        return {i: _measurements(contest, i) for i in request.cells if contest and i < played}

    def close(self) -> None:
        self._stack.close()

    def _played(self, experiment: Experiment, rounds: int) -> Contest:
        with within(f"{experiment.place}: benchmark"):
            if (key := _key(experiment)) not in self._contests:
                self._contests[key] = self._contest(*key)
        contest = self._contests[key]
        while len(contest.rounds) < rounds:
            try:
                with Round() as current:
                    contest.play(current)
                contest.seconds += current.seconds_loading
            except Stopped as stop:
                others = [each for each in contest.contestants if each[1] != stop.case]
                if stop.problem.verdict == "error" or contest.rounds or not others:
                    raise
                contest.contestants = others
                continue
            self.cells_run += 1
            self.options.progress.progressed(len(contest.rounds), rounds, experiment.id)
        return contest

    def _contest(self, configuration: Path, name: str) -> Contest:
        if configuration not in self._sides:
            suite = Suite.for_claims(configuration)
            scratch = self._stack.enter_context(scratch_folder())
            options = self.options
            self._sides[configuration] = Side(suite, options.checkout, scratch, options.cache)
        side = self._sides[configuration]
        if len(cases := _named(side, name).cases) > MOST_CASES:
            raise UsageError(
                f"it has {len(cases)} combinations of parameters; at most {MOST_CASES}"
            )
        return Contest([(side, case) for case in cases])


def _named(side: Side, name: str) -> Benchmark:
    """Under the first setting of the variables in asv's `matrix`."""
    modules = sorted(side.suite.modules, key=lambda module: not name.startswith(f"{module.name}."))
    names = []
    for module in modules:
        for benchmark in discover(side, module):
            if benchmark.name == name:
                return benchmark
            names.append(benchmark.name)
    raise UsageError(f"there is no benchmark {name!r}; {nearest(name, names)}")


def _key(experiment: Experiment) -> tuple[Path, str]:
    return configuration_above(experiment.claim_file.parent), str(experiment.origin)


def _measurements(contest: Contest, round_: int) -> Measurements:
    """A combination that skips itself is NaN."""
    figures = dict(
        zip((case for _, case in contest.contestants), contest.rounds[round_], strict=True)
    )
    first = next(iter(figures))
    axes = {dim: Axis(len(own), tuple(own)) for dim, own in first.benchmark.axes.items()}
    columns = {
        name: [
            figures[case][name] if case in figures else math.nan for case in first.benchmark.cases
        ]
        for name in figures[first]
    }
    return {
        name: Block(axes, array("d", values).tobytes()) if axes else values[0]
        for name, values in columns.items()
    }
