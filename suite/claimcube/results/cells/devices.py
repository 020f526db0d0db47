"""Hand out a machine's GPUs, whole or in shares."""

import contextlib
import math
import os
import threading
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from claimcube.errors import UsageError
from claimcube.results.dependencies.of_hardware import Gpu, visible_gpus
from claimcube.results.workers.messages import Setting

Taken = tuple[Gpu, ...]


def _share(wanted: float) -> Fraction:
    """Of each device that it takes. Ten tenths must fit, whatever floats make of them."""
    return min(Fraction(1), Fraction(wanted).limit_denominator(10**6))


class Devices:
    """For one thread at a time."""

    def __init__(self, gpus: Sequence[Gpu]) -> None:
        self._free = dict.fromkeys(gpus, Fraction(1))

    def lack(self, wanted: float) -> str:
        """In words, if the cell could not run even alone."""
        if wanted <= len(self._free):
            return ""
        return (
            f"it takes gpus = {wanted:g}, and this machine has {len(self._free) or 'none'} "
            "(by CUDA_VISIBLE_DEVICES, or else nvidia-smi)"
        )

    def has_room(self, wanted: float) -> bool:
        return not wanted or len(self._fitting(wanted)) >= wanted

    def _fitting(self, wanted: float) -> list[Gpu]:
        share = _share(wanted)
        return [gpu for gpu, free in self._free.items() if free >= share]

    def take(self, wanted: float, preferred: Taken = ()) -> Taken:
        """The emptiest. A worker that gets the `preferred` ones again need not load anew."""
        if not wanted:
            return ()
        ranked = sorted(self._fitting(wanted), key=lambda g: (-self._free[g], g not in preferred))
        taken = tuple(ranked[: math.ceil(wanted)])
        for gpu in taken:
            self._free[gpu] -= _share(wanted)
        return taken

    def give_back(self, wanted: float, taken: Taken) -> None:
        for gpu in taken:
            self._free[gpu] += _share(wanted)


class Capacity:
    """The cores and GPUs of a cluster's worker, for which its threads wait their turn."""

    def __init__(self, cores: int) -> None:
        self._cores = self._free_cores = cores
        self._turn, self._last = threading.Condition(), threading.local()

    @cached_property
    def _devices(self) -> Devices:
        return Devices(visible_gpus(os.environ))

    @contextlib.contextmanager
    def held(self, setting: Setting) -> Iterator[Taken]:
        """Raises UsageError if it has too few GPUs. A cell that wants more cores has them all."""
        cores, gpus, devices = min(setting.cpus, self._cores), setting.gpus, Devices(())
        with self._turn:
            if gpus and (lack := (devices := self._devices).lack(gpus)):
                raise UsageError(lack)
            self._turn.wait_for(lambda: cores <= self._free_cores and devices.has_room(gpus))
            self._free_cores -= cores
            taken = self._last.taken = devices.take(gpus, getattr(self._last, "taken", ()))
        try:
            yield taken
        finally:
            with self._turn:
                self._free_cores += cores
                devices.give_back(gpus, taken)
                self._turn.notify_all()
