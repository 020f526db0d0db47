"""Rounds: the things compared take turns in random order, in processes new to that round."""

import math
import os
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from claimcube.results.timings.process import Launcher, Side, Worker
from claimcube.results.timings.suite import Benchmark, Case

TURN = 0.001  # seconds: quicker calls are timed in batches that take this long
MOST_TURNS, ROUND = 15, 0.25  # a round ends after so many turns, or seconds a contestant

Figures = dict[str, float]  # of one contestant in one round, by variable


class Sample(NamedTuple):
    """One turn. The first four are seconds a call."""

    wall: float
    cpu: float  # of all threads, and of the child processes that ended
    thread: float  # of the calling thread
    queued: float  # for which that thread was ready, and had no processor
    elapsed: float  # by the whole turn, setups included
    has_children: bool


class Round:
    """New processes: a worker for each place in a contest, kept while contests share a module."""

    def __init__(self) -> None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {None}
        self.core = _shuffled(list(cores))[0]
        self._launchers: dict[str, Launcher] = {}
        self._workers: dict[tuple[int, Side, str], Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        for held in (self._workers, self._launchers):
            while held:
                held.popitem()[1].close()

    def workers(self, places: Sequence[tuple[Side, str]]) -> list[Worker]:
        """One for each side and module, which it has been asked to import."""
        keys = [(i, *place) for i, place in enumerate(places)]
        if set(keys) != self._workers.keys() or not all(w.usable for w in self._workers.values()):
            self.discard()
            for python, side in {side.python: side for side, _ in places}.items():
                self._launchers[python] = Launcher(side)
            for i, side, module in _shuffled(keys):
                worker = self._workers[i, side, module] = Worker(self._launchers[side.python], side)
                worker.load(module)
        return [self._workers[key] for key in keys]


def discover(side: Side) -> list[Benchmark]:
    with Round() as current:
        (worker,) = current.workers([(side, "")])
        worker.answer()
        worker.ask("discover")
        found = msgspec.convert(worker.answer(), list[Benchmark], strict=False)
    return list({benchmark.name: benchmark for benchmark in found}.values())


def run_once(side: Side, case: Case) -> None:
    """Raises Stopped if it cannot be."""
    folder = working_folder(side, case)
    with Round() as current:
        (worker,) = current.workers([(side, case.benchmark.module)])
        worker.enter(case, folder)
        worker.ask("run_once")
        worker.answer()
        worker.leave()


def working_folder(side: Side, case: Case) -> Path:
    """Benchmarks that share a `setup_cache` share the folder in which it ran, once."""
    key = case.benchmark.setup_cache_key
    if key in side.folders:
        return side.folders[key]
    folder = Path(tempfile.mkdtemp(dir=side.scratch))
    if key is not None:
        with Round() as current:
            (worker,) = current.workers([(side, case.benchmark.module)])
            worker.enter(case, folder)
            worker.ask("fill_cache", timeout=case.benchmark.setup_cache_timeout)
            worker.answer()
        side.folders[key] = folder
    return folder


@dataclass(eq=False)
class Contest:
    """Cases that are compared with each other, and their figures in each round so far."""

    contestants: Sequence[tuple[Side, Case]]
    rounds: list[list[Figures]] = field(default_factory=list)
    seconds: float = 0.0
    _calls: list[int] = field(default_factory=list)  # in a turn of each contestant
    _warms_up: bool = True

    def play(self, current: Round) -> None:
        """Raises Stopped if a contestant crashes or skips itself."""
        start = time.monotonic()
        try:
            folders = [working_folder(side, case) for side, case in self.contestants]
            workers = current.workers([(side, c.benchmark.module) for side, c in self.contestants])
            for worker, (_, case), folder in zip(workers, self.contestants, folders, strict=True):
                worker.enter(case, folder)
            figures = self._measured(workers, _all(workers, "set_up"), current.core)
            for worker in workers:
                worker.resume()
                worker.leave()
        except BaseException:
            current.discard()
            raise
        self.rounds.append(figures)
        self.seconds += time.monotonic() - start

    def _measured(
        self, workers: Sequence[Worker], wishes: Sequence[dict[str, Any]], core: int | None
    ) -> list[Figures]:
        kind = self.contestants[0][1].benchmark.type
        if kind == "peakmemory":  # which no neighbour changes
            return [{"bytes": value} for value in _all(workers, "value")]
        for worker in workers:
            worker.pause()
        if kind != "time":
            return [{"value": _alone(worker, "value")} for worker in workers]
        turns = self._turns(workers, wishes, core)
        return summary(turns, own_clock=any(wish["own_clock"] for wish in wishes))

    def _turns(
        self, workers: Sequence[Worker], wishes: Sequence[dict[str, Any]], core: int | None
    ) -> list[list[Sample]]:
        def turn() -> list[Sample]:
            order = _shuffled(range(len(workers)))
            taken = {i: Sample(*_alone(workers[i], "turn", self._calls[i], core)) for i in order}
            return [taken[i] for i in sorted(taken)]

        fixed = [wish["calls"] for wish in wishes]
        self._calls = self._calls or [calls or 1 for calls in fixed]
        warm_up, first = max(wish["warm_up"] for wish in wishes), None
        if self._warms_up and (warm_up or not self.rounds):
            ready = time.monotonic() + warm_up * len(workers)
            first = turn()
            while time.monotonic() < ready:
                turn()
        turns: list[list[Sample]] = []
        while len(turns) < MOST_TURNS and _elapsed(turns) < ROUND * len(workers):
            turns.append(turn())
            if not self.rounds and (calls := _batches(self._calls, turns[-1], fixed)):
                self._calls, turns = calls, []
        if (
            first and not self.rounds
        ):  # a long call needs no warming up, unless the first was slower
            pairs = zip(first, turns[0], strict=True)
            self._warms_up = not all(b.wall > max(ROUND, a.wall / 1.25) for a, b in pairs)
        return turns


def _shuffled(items: Sequence[Any]) -> list[Any]:
    return random.SystemRandom().sample(items, len(items))


def _all(workers: Sequence[Worker], method: str) -> list[Any]:
    for worker in _shuffled(workers):
        worker.ask(method)
    return [worker.answer() for worker in workers]


def _alone(worker: Worker, method: str, *arguments: object) -> Any:
    with worker.running():
        worker.ask(method, *arguments)
        return worker.answer()


def _elapsed(turns: Sequence[Sequence[Sample]]) -> float:
    return sum(sample.elapsed for turn in turns for sample in turn)


def _batches(calls: Sequence[int], turn: Sequence[Sample], fixed: Sequence[int]) -> list[int]:
    """Larger ones if a turn was too short; the same for all, if they are about as quick."""
    if all(own or sample.elapsed > TURN / 2 for own, sample in zip(fixed, turn, strict=True)):
        return []
    due = [math.ceil(n * TURN / sample.elapsed) for n, sample in zip(calls, turn, strict=True)]
    if max(due) <= 4 * min(due):
        due = [max(due)] * len(due)
    return [own or max(n, before) for own, n, before in zip(fixed, due, calls, strict=True)]


def summary(turns: Sequence[Sequence[Sample]], own_clock: bool = False) -> list[Figures]:
    """Each contestant's `seconds`, and its `cpu_seconds` where all of them could be counted."""
    samples = [sample for turn in turns for sample in turn]
    counted = not own_clock and not any(sample.has_children for sample in samples)
    # One thread's wait for a processor is other programs' doing. Of several, that is not known.
    alone = counted and all(
        statistics.median(sample.cpu - 1.05 * sample.thread for sample in own) <= 0
        for own in zip(*turns, strict=True)
    )
    clocks = {"seconds": [[s.wall - alone * s.queued for s in turn] for turn in turns]}
    if counted:
        clocks["cpu_seconds"] = [[sample.cpu for sample in turn] for turn in turns]
    columns = zip(*map(_typical, clocks.values()), strict=True)
    return [dict(zip(clocks, column, strict=True)) for column in columns]


def _typical(turns: Sequence[Sequence[float]]) -> list[float]:
    """Each is taken against the others in its turn, so that a slow moment drops out of a ratio."""
    logs = [[math.log(max(seconds, 1e-12)) for seconds in turn] for turn in turns]
    levels = list(map(statistics.fmean, logs))
    return [
        math.exp(_middle(levels) + _middle([x - at for x, at in zip(own, levels, strict=True)]))
        for own in zip(*logs, strict=True)
    ]


def _middle(values: Sequence[float]) -> float:
    """The mean, without the highest and the lowest seventh."""
    cut = round(len(values) / 7)
    return statistics.fmean(sorted(values)[cut : len(values) - cut])
