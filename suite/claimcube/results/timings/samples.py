"""From the turns of one round to each contestant's figures."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

Figures = dict[str, float]  # of one contestant in one round, by variable


class Sample(NamedTuple):
    """One turn. The first four are seconds a call."""

    wall: float
    cpu: float  # of all threads, and of the child processes that ended
    thread: float  # of the calling thread
    queued: float  # for which that thread was ready, and had no processor
    elapsed: float  # by the whole turn, setups included
    has_children: bool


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
