"""One run's way to results, whatever kinds its experiments are of."""

import itertools
from collections.abc import Generator, Sequence
from typing import Self

from claimcube.claimfiles.model import Experiment
from claimcube.results.contract import Kind, Log, Measured, Producer, Receipt, Request, RunOptions
from claimcube.results.inputs import Inputs
from claimcube.results.kinds import KINDS, PRODUCERS


class Producers:
    def __init__(self, options: RunOptions, inputs: Inputs) -> None:
        self.options, self.inputs = options, inputs
        self._started: dict[type[Producer], Producer] = {}
        self._waiting: list[Request] = []
        self._working: Producer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for producer in self._started.values():
            producer.close()

    @property
    def cells_run(self) -> int:
        return sum(producer.cells_run for producer in self._started.values())

    @property
    def cells_cached(self) -> int:
        return sum(producer.cells_cached for producer in self._started.values())

    def request(
        self, experiment: Experiment, cells: Sequence[int], variables: Sequence[str] | None = None
    ) -> Request:
        """Raises Unavailable if one of the experiment's inputs cannot be had."""
        found = tuple(self.inputs.find(item) for item in experiment.all_inputs)
        return Request(experiment, cells, variables, found)

    def obtain(self, requests: Sequence[Request]) -> Generator[list[Receipt], None, None]:
        """One producer works at a time: on what is urgent first, in the order of the kinds."""
        self._waiting = sorted(requests, key=_turn)
        while self._waiting:
            first = self._waiting[0]
            self._working = self._producer(first)
            own = [request for request in self._next_in_line() if request.urgent == first.urgent]
            del self._waiting[: len(own)]
            self._offer()
            yield from self._working.obtain(own)

    def add(self, requests: Sequence[Request]) -> None:
        """More for the `obtain` that is under way."""
        if requests:
            self._waiting = sorted([*self._waiting, *requests], key=_turn)
            self._offer()

    def _next_in_line(self) -> list[Request]:
        return list(
            itertools.takewhile(lambda r: self._producer(r) is self._working, self._waiting)
        )

    def _offer(self) -> None:
        if self._working and (own := self._next_in_line()) and self._working.add(own):
            del self._waiting[: len(own)]

    def read(self, request: Request) -> Measured:
        return self._producer(request).read(request)

    def logs(self, request: Request) -> list[Log]:
        return self._producer(request).logs(request)

    def _producer(self, request: Request) -> Producer:
        origin = request.experiment.origin
        assert isinstance(origin, Kind)
        if (made := PRODUCERS[type(origin)]()) not in self._started:
            self._started[made] = made(self.options)
        return self._started[made]


def _turn(request: Request) -> tuple[bool, int]:
    return not request.urgent, KINDS.index(type(request.experiment.origin))
