"""The folder of a cell that has not finished, and a note of all that went into it so far.

The note is written before the cell may act on what it names, so it is whole after any kill.
"""

import contextlib
import fcntl
import itertools
import os
import time
from collections.abc import Iterable

from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.links import NOTHING, packed, unpacked
from claimcube.results.dependencies.of_files import Presence
from claimcube.results.dependencies.paths import DRAFTS, ancestors
from claimcube.results.tracing.events import framed, unframed
from claimcube.results.workers.folders import delete

FOLDER, NOTE, PRINTED = "folder", "used", "printed"  # the names of its parts
_PATIENCE = 2.0  # seconds, for the worker of a run that was just killed to let go


def hold(folder: str) -> None:
    """For a cell's own process, which could outlive its worker and go on writing."""
    fcntl.flock(os.open(os.path.dirname(folder), os.O_RDONLY), fcntl.LOCK_SH)


def _locked(place: str) -> int | None:
    """A descriptor that keeps others out, unless another worker or its cell is there."""
    lock, folder = -1, -1
    try:
        os.makedirs(place, exist_ok=True)
        lock = os.open(f"{place}/lock", os.O_RDWR | os.O_CREAT, 0o666)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        folder = os.open(place, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Whoever had it may have finished, and removed it, between our opening and locking.
        is_there = os.path.samestat(os.fstat(lock), os.stat(f"{place}/lock"))
        return os.dup(lock) if is_there else None
    except (BlockingIOError, FileNotFoundError, FileExistsError):
        return None
    finally:
        for descriptor in {lock, folder} - {-1}:
            os.close(descriptor)


def _claim(place: str) -> tuple[str, int]:
    """Where another run has the same cell, this one works beside it."""
    deadline = time.monotonic() + _PATIENCE
    for other in itertools.count(1):
        if (lock := _locked(place)) is not None:
            break
        if time.monotonic() < deadline:
            time.sleep(0.01)
        elif (lock := _locked(beside := f"{place}-{other}")) is not None:
            return beside, lock
    assert lock is not None
    return place, lock


class Draft:
    """Its path is the same at each attempt, since programs write it into their checkpoints."""

    def __init__(self, cache: str, key: str) -> None:
        self._place, self._lock = _claim(f"{cache}/{DRAFTS}/{key}")
        self.folder, self.printed = f"{self._place}/{FOLDER}", f"{self._place}/{PRINTED}"
        self._note = os.open(f"{self._place}/{NOTE}", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)

    def earlier(self, state: str, current: CurrentValues, is_remote: bool) -> Dependencies | None:
        """What interrupted attempts used, if it is all unchanged. `state` is what is declared."""
        with open(self._note, "rb", closefd=False) as file:
            records, torn = unframed(file.read())
        if torn or records[:1] != [state] or not os.path.isdir(self.folder):
            return None
        names = [record for record in records[1:] if isinstance(record, str)]
        written = {each for name in names for each in (name, *ancestors(name))}
        used: dict[Dependency, str] = {}
        for link in (record for record in records if isinstance(record, bytes)):
            for noted, then in unpacked(link)[1].items():
                if isinstance(noted, Presence) and noted.name in written:
                    continue
                here = noted.ported(then, current.machine) if is_remote else {noted: then}
                if any(current.change(each, value) for each, value in here.items()):
                    return None
                used |= here
        return used

    def begin_anew(self, state: str) -> None:
        self.spoil()
        delete(self.folder)
        delete(self.printed)
        os.mkdir(self.folder)
        os.write(self._note, framed(state))

    def note(self, used: Dependencies, written: Iterable[str]) -> None:
        """`written` names what the cell wrote outside its folder."""
        records = [packed(NOTHING, used)[1], *written] if used else list(written)
        if records:
            os.write(self._note, b"".join(map(framed, records)))

    def spoil(self) -> None:
        """No later attempt may resume from it."""
        os.ftruncate(self._note, 0)

    def close(self) -> None:
        os.close(self._note)
        is_finished = not os.path.lexists(self.folder)
        if is_finished:
            for name in (NOTE, PRINTED, "lock"):
                with contextlib.suppress(OSError):
                    os.remove(f"{self._place}/{name}")
        os.close(self._lock)
        if is_finished:
            with contextlib.suppress(OSError):
                os.rmdir(self._place)
