"""What finished cells wrote, to find a file that one wrote while another, beside it, used it."""

import time
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple


class Writes(NamedTuple):
    is_new: Mapping[str, bool]  # of each file
    presumed: Set[str]  # those that only changed while the cell ran, and so may be another's


class FinishedWrites:
    """Of one run. Files go by `Names.key`, which differs with the project's root."""

    def __init__(self) -> None:
        self._finished: list[tuple[float, str, Writes]] = []

    def add(self, root: str, writes: Writes) -> None:
        if writes.is_new:
            self._finished.append((time.monotonic(), root, writes))

    def since(self, root: str, began: float) -> dict[str, bool]:
        written: dict[str, bool] = {}
        for writes in self._after(root, began):
            written |= writes.is_new
        return written

    def presumed_since(self, root: str, began: float) -> set[str]:
        return {key for writes in self._after(root, began) for key in writes.presumed}

    def _after(self, root: str, began: float) -> Iterator[Writes]:
        for moment, their_root, writes in reversed(self._finished):
            if moment < began:
                break
            if their_root == root:
                yield writes
