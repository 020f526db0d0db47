"""The kinds of experiment, and what gets the results of each. The quickest to obtain come first.

A producer is imported only once it is needed, so that listing claims loads no machinery.
"""

from collections.abc import Callable

from claimcube.results.cells.kinds import Command, Function
from claimcube.results.contract import Kind, Producer
from claimcube.results.files.kind import File
from claimcube.results.timings.kind import Benchmark


def _reader() -> type[Producer]:
    from claimcube.results.files.reader import Reader

    return Reader


def _runner() -> type[Producer]:
    from claimcube.results.cells.runner import Runner

    return Runner


def _timer() -> type[Producer]:
    from claimcube.results.timings.producer import Timer

    return Timer


PRODUCERS: dict[type[Kind], Callable[[], type[Producer]]] = {
    File: _reader,
    Function: _runner,
    Command: _runner,
    Benchmark: _timer,
}
KINDS = tuple(PRODUCERS)
