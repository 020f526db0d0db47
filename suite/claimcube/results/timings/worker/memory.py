"""How much memory a call takes."""

from __future__ import annotations

import contextlib
import re
import resource
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

LEAST = 10_000_000  # bytes: below this, a ratio would show only how the allocator rounds
_UNIT = 1 if sys.platform == "darwin" else 1024


def peaks_of(call: Callable[[], object]) -> dict[str, float]:
    """The whole process's peak, as asv has it; and what the call adds, with its children."""
    earlier, earlier_child = _peak(resource.RUSAGE_SELF), _peak(resource.RUSAGE_CHILDREN)
    # Or a larger peak of the setup's would hide this one.
    for process in ("self", *_descendants("self")):
        with contextlib.suppress(OSError):
            Path(f"/proc/{process}/clear_refs").write_text("5")
    before = _held()
    call()
    added, child = _held() - before, _peak(resource.RUSAGE_CHILDREN)
    if child > earlier_child:
        added += child
    return {"bytes": max(earlier, _peak(resource.RUSAGE_SELF)), "call_bytes": max(added, LEAST)}


def _peak(who: int) -> int:
    return resource.getrusage(who).ru_maxrss * _UNIT


def _held() -> int:
    """The peaks of this process and of those that live below it."""
    if sys.platform != "linux":
        return _peak(resource.RUSAGE_SELF)
    total = 0
    for process in ("self", *_descendants("self")):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{process}/status").read_text()
            total += sum(1024 * int(size) for size in re.findall(r"VmHWM:\s*(\d+)", status))
    return total


def _descendants(process: str) -> Iterator[str]:
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{process}/task").glob("*/children"):
            for child in listing.read_text().split():
                yield child
                yield from _descendants(child)
