"""What a worker's running cell is writing, in a file that outlasts a kill.

A run reads the journals of other workers to find collisions. If it never hears how a cell ended,
the next run learns from that cell's journal who wrote the files.
"""

import contextlib
import fcntl
import os
import pickle
import time
from collections.abc import Iterator
from typing import NamedTuple

from claimcube.labels import Label
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import NOTHING, packed, unpacked
from claimcube.results.dependencies.paths import JOURNALS
from claimcube.results.tracing.events import Status, framed, unframed
from claimcube.results.tracing.quiet import status_of
from claimcube.results.workers.messages import Signature


class Heading(NamedTuple):
    root: str
    signature: Signature
    point: dict[str, Label]


class Entries(NamedTuple):
    heading: Heading | None
    used: dict[Dependency, str]
    before: dict[str, Status]  # by the path of each file that was to be written
    ended: int | None

    def written(self) -> dict[str, bool]:
        """Those that really were, and for each whether it is new."""
        statuses = {path: status_of(path) for path in self.before}
        return {p: not was for p, was in self.before.items() if not was or statuses[p] != was}


class Journal:
    """Locked for as long as its worker lives."""

    def __init__(self, cache: str) -> None:
        os.makedirs(f"{cache}/{JOURNALS}", exist_ok=True)
        self.name = os.urandom(8).hex()
        self.path = f"{cache}/{JOURNALS}/{self.name}"
        self.descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)
        self._used: set[Dependency] = set()
        self._paths: set[str] = set()

    def note(self, path: str, heading: Heading, *usages: Dependencies) -> None:
        records: list[object] = []
        if not self._used:
            records.append({"heading": pickle.dumps(heading)})
        if sum(map(len, usages)) > len(self._used):
            new = {d: v for used in usages for d, v in used.items() if d not in self._used}
            self._used.update(new)
            records += [{"used": packed(NOTHING, new)[1]}] if new else []
        if path not in self._paths:
            self._paths.add(path)
            records.append((path, status_of(path)))
        os.write(self.descriptor, b"".join(map(framed, records)))

    def clear(self) -> None:
        """The run has dealt with all that is in it."""
        if self._paths:
            os.ftruncate(self.descriptor, 0)
            self._used, self._paths = set(), set()

    def close(self) -> None:
        if self._paths:
            os.write(self.descriptor, framed({"ended": time.time_ns()}))
        else:
            os.remove(self.path)
        os.close(self.descriptor)


def _entries(log: bytes) -> Entries:
    entries = Entries(None, {}, {}, None)
    for record in unframed(log)[0]:
        match record:
            case (str(path), status):
                entries.before.setdefault(path, status)
            case {"heading": heading}:
                entries = entries._replace(heading=pickle.loads(heading))
            case {"used": link}:
                entries.used.update(unpacked(link)[1])
            case {"ended": moment}:
                entries = entries._replace(ended=moment)
    return entries


def _journals(cache: str, of_the_living: bool) -> Iterator[tuple[str, bytes]]:
    with contextlib.suppress(FileNotFoundError):
        for name in os.listdir(f"{cache}/{JOURNALS}"):
            with contextlib.suppress(OSError), open(f"{cache}/{JOURNALS}/{name}", "rb") as file:
                if not (log := file.read()):
                    continue
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    is_alive = False
                except BlockingIOError:
                    is_alive = True
                if is_alive == of_the_living:
                    yield name, log


def being_written(cache: str, but_by: str) -> dict[str, bool]:
    """By path, what the running cells of any run have written, and whether each is new."""
    logs = (log for name, log in _journals(cache, of_the_living=True) if name != but_by)
    return {path: is_new for log in logs for path, is_new in _entries(log).written().items()}


def abandoned(cache: str, root: str) -> Iterator[Entries]:
    """Those of one project whose workers are gone. Each is removed once the next is asked for."""
    for name, log in list(_journals(cache, of_the_living=False)):
        entries = _entries(log)
        if entries.heading and entries.heading.root == root:
            yield entries
        if (
            not entries.heading
            or entries.heading.root == root
            or not os.path.isdir(entries.heading.root)
        ):
            with contextlib.suppress(FileNotFoundError):
                os.remove(f"{cache}/{JOURNALS}/{name}")
