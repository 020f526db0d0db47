"""The cells that would have to run before some claims could be judged."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from claimcube.labels import Label
from claimcube.plan.reads import points_of
from claimcube.results.contract import Receipt


@dataclass(frozen=True)
class WouldRun:
    """Those of one experiment that have one reason."""

    experiment: str
    why: str
    cells: list[dict[str, Label]]
    seconds: float | None  # for all of them, one after another; None where no cell was ever timed


def would_run(receipts: Iterable[Receipt], recorded: Mapping[str, float]) -> list[WouldRun]:
    """`recorded` has the seconds that a cell takes, by experiment."""
    groups: dict[tuple[str, str], dict[tuple[tuple[str, Label], ...], float | None]] = {}
    for receipt in (each for each in receipts if each.reruns):
        experiment, reruns = receipt.request.experiment, receipt.reruns
        timed = [*receipt.seconds.values(), *(r.seconds for r in reruns.values() if r.seconds)]
        usual = statistics.fmean(timed) if timed else recorded.get(experiment.id)
        for rerun, at in zip(reruns.values(), points_of(experiment.grid, [*reruns]), strict=True):
            cells = groups.setdefault((experiment.id, rerun.why), {})
            cells[tuple(at.items())] = rerun.seconds or usual
    return [
        WouldRun(*key, list(map(dict, cells)), total(cells.values()))
        for key, cells in groups.items()
    ]


def total(seconds: Iterable[float | None]) -> float | None:
    each = list(seconds)
    return None if None in each else sum(filter(None, each))
