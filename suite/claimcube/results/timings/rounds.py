"""Rounds: the things compared take turns in random order, in processes new to that round."""

import math
import os
import random
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from claimcube.files import file_digest
from claimcube.results.timings.cases import Benchmark, Case, Module
from claimcube.results.timings.process import Launcher, Worker
from claimcube.results.timings.samples import Figures, Sample, summary
from claimcube.results.timings.sides import Side

TURN = 0.001  # seconds: quicker calls are timed in batches that take this long
MOST_TURNS, ROUND = 15, 0.25  # a round ends after so many turns, or seconds a contestant

Profile = list[tuple[str, str, float]]  # each function's file, name and own seconds a call


class Round:
    """New processes: a worker for each place in a contest, kept while contests share a module."""

    def __init__(self, seed: int | None = None) -> None:
        self._seed = random.SystemRandom().randrange(2**32) if seed is None else seed
        self.seconds_loading = 0.0
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {None}
        self.core = _shuffled(list(cores))[0]
        self._launchers: dict[str, Launcher] = {}
        self._workers: dict[tuple[int, Side, Module], Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        for held in (self._workers, self._launchers):
            while held:
                held.popitem()[1].close()

    def workers(self, places: Sequence[tuple[Side, Module]]) -> list[Worker]:
        """One for each side and module, which it has imported."""
        keys = [(i, *place) for i, place in enumerate(places)]
        if set(keys) != self._workers.keys() or not all(w.usable for w in self._workers.values()):
            self.discard()
            start = time.monotonic()
            for side, module in places:
                if side.python not in self._launchers:
                    self._launchers[side.python] = Launcher(side, module, self._seed)
            for i, side, module in _shuffled(keys):
                self._workers[i, side, module] = Worker(self._launchers[side.python], side)
            for key in _shuffled(keys):
                self._workers[key].load(key[2])
            for key in keys:
                self._workers[key].wait_until_loaded()
            self.seconds_loading = time.monotonic() - start
        return [self._workers[key] for key in keys]


def discover(side: Side, module: Module) -> list[Benchmark]:
    with Round(seed=0) as current:
        (worker,) = current.workers([(side, module)])
        return worker.discover()


def rehearse(worker: Worker, case: Case, folder: Path) -> None:
    worker.enter(case, folder)
    worker.ask("set_up")
    worker.answer()
    worker.ask("rehearse", case.benchmark.kind == "time")
    worker.answer()
    worker.leave()


def run_once(side: Side, case: Case) -> None:
    """Raises Stopped if it cannot be."""
    (folder,) = working_folders([(side, case)])
    with Round() as current:
        (worker,) = current.workers([(side, case.module)])
        rehearse(worker, case, folder)


def fill_caches(workers: Sequence[Worker], cases: Sequence[Case], folders: Sequence[Path]) -> None:
    for worker, case, folder in zip(workers, cases, folders, strict=True):
        worker.enter(case, folder)
        worker.ask("fill_cache", timeout=case.benchmark.setup_cache_timeout)
    for worker in workers:
        worker.answer()
        worker.abandon()


def working_folders(contestants: Sequence[tuple[Side, Case]], anew: bool = False) -> list[Path]:
    """Benchmarks that share a `setup_cache` share the folder in which it ran."""
    due = {}
    for side, case in contestants:
        if case.benchmark.setup_cache_key and (anew or _cache_key(case) not in side.folders):
            due[side, _cache_key(case)] = case
    if due:
        folders = [Path(tempfile.mkdtemp(dir=side.scratch)) for side, _ in due]
        with Round(seed=None if anew else 0) as current:
            places = [(side, case.module) for (side, _), case in due.items()]
            fill_caches(current.workers(places), list(due.values()), folders)
        for (side, key), folder in zip(due, folders, strict=True):
            if key in side.folders:
                shutil.rmtree(side.folders[key], ignore_errors=True)
            side.folders[key] = folder
    return [
        side.folders.get(_cache_key(case)) or Path(tempfile.mkdtemp(dir=side.scratch))
        for side, case in contestants
    ]


def _cache_key(case: Case) -> object:
    return case.benchmark.setup_cache_key, case.module.variables


@dataclass(eq=False)
class Contest:
    """Cases that are compared with each other, and their figures in each round so far."""

    contestants: Sequence[tuple[Side, Case]]
    rounds: list[list[Figures]] = field(default_factory=list)
    refills: bool = False  # `setup_cache` runs again for each round
    seconds: float = 0.0  # without the imports, which contests may share
    profiles: list[list[Profile]] = field(default_factory=list)  # of each contestant, by turn
    _calls: list[int] = field(default_factory=list)  # in a turn of each contestant
    _warms_up: bool = True

    def play(self, current: Round, profiled: bool = False) -> None:
        """Raises Stopped if a contestant crashes or skips itself."""
        try:
            folders = working_folders(self.contestants, self.refills)
            workers = current.workers([(side, case.module) for side, case in self.contestants])
            start = time.monotonic()
            for worker, (_, case), folder in zip(workers, self.contestants, folders, strict=True):
                worker.enter(case, folder)
            figures = self._measured(workers, _all(workers, "set_up"), current.core)
            if profiled and self._calls:
                self._profile(workers)
            for worker in workers:
                worker.resume()
                worker.leave()
        except BaseException:
            current.discard()
            raise
        self.rounds.append(figures)
        self.seconds += time.monotonic() - start

    @property
    def has_unlike_caches(self) -> bool:
        """Whether `setup_cache` gave the contestants different data."""
        if not self.contestants[0][1].benchmark.setup_cache_key:
            return False
        first, *others = map(_contents, working_folders(self.contestants))
        return any(other != first for other in others)

    def _profile(self, workers: Sequence[Worker]) -> None:
        end, self.profiles = time.monotonic() + ROUND * len(workers), []
        while len(self.profiles) < MOST_TURNS and (not self.profiles or time.monotonic() < end):
            turn = zip(workers, self._calls, strict=True)
            self.profiles.append([_alone(worker, "profile", calls) for worker, calls in turn])

    def _measured(
        self, workers: Sequence[Worker], wishes: Sequence[dict[str, Any]], core: int | None
    ) -> list[Figures]:
        kind = self.contestants[0][1].benchmark.kind
        if kind == "memory":  # which no neighbour changes
            return _all(workers, "measure")
        for worker in workers:
            worker.pause()
        if kind == "track":
            return [_alone(worker, "measure") for worker in workers]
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
        # A long call needs no warming up, unless the first was slower.
        if first and not self.rounds:
            pairs = zip(first, turns[0], strict=True)
            self._warms_up = not all(b.wall > max(ROUND, a.wall / 1.25) for a, b in pairs)
        return turns


def _contents(folder: Path) -> dict[Path, str]:
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): file_digest(path) for path in files}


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
