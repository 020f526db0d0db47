"""Small files that are only read, as a data set's are. There may be very many, so they wait here.

One goes the ordinary way as soon as anything else happens to it.
"""

import hashlib
import os
import stat
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_files import File, ProjectFolder
from claimcube.results.dependencies.places import spells_out
from claimcube.results.dependencies.usage import Usage
from claimcube.results.fingerprints import SMALL, may_follow
from claimcube.results.tracing.events import Opened, Status
from claimcube.results.tracing.quiet import status_from, status_of


class Facts(NamedTuple):
    """Of a file in one state. A process keeps them from cell to cell."""

    read: Opened
    folder: str
    entry: str
    dependency: File
    digest: str
    spells_the_root: bool


class PlainReads:
    def __init__(
        self,
        usage: Usage,
        machine: Machine,
        known: dict[Opened, Facts],
        is_plain: Callable[[str], bool],
        began: int,
    ) -> None:
        self._usage, self._machine, self._known = usage, machine, known
        self._is_plain, self.began = is_plain, began
        self.waiting: dict[str, Facts] = {}

    def accept(self, read: Opened) -> bool:
        facts = self._known.get(read) or self._facts(read)
        if not facts or self.waiting.setdefault(read.path, facts) is not facts:
            return False
        self._usage.add(facts.dependency, facts.digest)
        return True

    def _facts(self, read: Opened) -> Facts | None:
        path, status = read.path, read.status
        if not status or not stat.S_ISREG(status[-1]) or status[0] > SMALL:
            return None
        if may_follow(status[2], self.began) or not self._is_plain(path):
            return None
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return None
        try:
            content, now = os.read(descriptor, status[0] + 1), status_from(os.fstat(descriptor))
        except OSError:
            return None
        finally:
            os.close(descriptor)
        if now != status or len(content) != status[0]:
            return None
        file, digest = File(self._machine.names.name(path)), hashlib.sha256(content).hexdigest()
        folder, _, entry = path.rpartition("/")
        spells_the_root = spells_out(self._machine.places.root, content)
        self._known[read] = Facts(read, sys.intern(folder), entry, file, digest, spells_the_root)
        return self._known[read]

    def with_times_read(self, inodes: set[int]) -> list[str]:
        if not inodes:
            return []
        statuses = ((path, facts.read.status) for path, facts in self.waiting.items())
        return [path for path, status in statuses if status and status[3] in inodes]

    def close(self, activity: Activity) -> None:
        for folder, files in self._by_folder().items():
            self._close_folder(folder, files, activity)
        if any(facts.spells_the_root for facts in self.waiting.values()):
            self._usage.add(ProjectFolder())

    def _by_folder(self) -> dict[str, list[Facts]]:
        found = defaultdict(list)
        for facts in self.waiting.values():
            found[facts.folder].append(facts)
        return found

    def _close_folder(self, folder: str, files: list[Facts], activity: Activity) -> None:
        key_of = self._machine.names.key
        if key_of(files[0].read.path) != files[0].dependency.name:  # a link leads to the folder
            activity.keys |= {each.dependency.name: key_of(each.read.path) for each in files}
        for each, now in zip(files, _statuses(folder, files), strict=True):
            if now != each.read.status and key_of(each.read.path) not in activity.writes:
                activity.disturbed.add(key_of(each.read.path))


def _statuses(folder: str, files: list[Facts]) -> list[Status]:
    """Following the folder's path once saves a third of the time."""
    try:
        descriptor = os.open(folder or "/", getattr(os, "O_PATH", os.O_RDONLY))
    except OSError:
        return [None] * len(files)
    try:
        return [status_of(each.entry, descriptor) for each in files]
    finally:
        os.close(descriptor)
