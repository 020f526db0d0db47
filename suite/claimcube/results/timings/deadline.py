"""A moment at which all work on benchmarks stops."""

import math
import time


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float | None = None, within: "Deadline | None" = None) -> None:
        self._at = math.inf if seconds is None else time.monotonic() + seconds
        self._within = within

    def bring_forward(self, seconds: float) -> None:
        """To at most so long from now."""
        self._at = min(self._at, time.monotonic() + seconds)

    @property
    def left(self) -> float:
        own = self._at - time.monotonic()
        return min(own, self._within.left) if self._within else own

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime
