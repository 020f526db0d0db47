"""What finished cells wrote, to find a file that one wrote while another, beside it, used it."""

import time
from collections.abc import Mapping


class FinishedWrites:
    """Of one run. Files go by `Names.key`, which differs with the project's root."""

    def __init__(self) -> None:
        self._finished: list[tuple[float, str, Mapping[str, bool]]] = []

    def add(self, root: str, writes: Mapping[str, bool]) -> None:
        """`writes` says of each file whether it is new."""
        if writes:
            self._finished.append((time.monotonic(), root, writes))

    def since(self, root: str, began: float) -> dict[str, bool]:
        written: dict[str, bool] = {}
        for moment, their_root, writes in reversed(self._finished):
            if moment < began:
                break
            if their_root == root:
                written |= writes
        return written
