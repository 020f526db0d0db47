"""One run's way to results, whatever kinds its experiments are of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self

from claimcube.claimfiles.model import Experiment
from claimcube.results.contract import Kind, Measured, Producer, Receipt, Request, RunOptions
from claimcube.results.inputs import Inputs
from claimcube.results.kinds import KINDS


class Producers:
    def __init__(self, options: RunOptions, inputs: Inputs) -> None:
        self.options, self.inputs = options, inputs
        self._started: dict[type[Producer], Producer] = {}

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
        found = tuple(self.inputs.find(item) for item in experiment.inputs)
        return Request(experiment, cells, variables, found)

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        """One producer works at a time, in the order of the kinds."""
        own: dict[Producer, list[Request]] = defaultdict(list)
        for request in sorted(requests, key=lambda r: KINDS.index(type(r.experiment.origin))):
            own[self._producer(request)].append(request)
        for producer, its_requests in own.items():
            yield from producer.obtain(its_requests)

    def read(self, request: Request) -> Measured:
        return self._producer(request).read(request)

    def _producer(self, request: Request) -> Producer:
        origin = request.experiment.origin
        assert isinstance(origin, Kind)
        if (made := origin.producer()) not in self._started:
            self._started[made] = made(self.options)
        return self._started[made]
