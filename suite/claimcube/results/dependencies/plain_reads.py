"""Small files that are only read, as a data set's are. There may be very many, so they wait here.

One goes the ordinary way as soon as anything else happens to it.
"""

import hashlib
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_files import File, ProjectFolder
from claimcube.results.dependencies.places import spells_out
from claimcube.results.dependencies.usage import Usage
from claimcube.results.fingerprints import SMALL, may_follow
from claimcube.results.tracing.events import Opened
from claimcube.results.tracing.quiet import status_from, status_of


class Facts(NamedTuple):
    """Of a file in one state. A process keeps them from cell to cell."""

    read: Opened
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
        self._known[read] = Facts(
            read, file, digest, spells_out(self._machine.places.root, content)
        )
        return self._known[read]

    def with_times_read(self, inodes: set[int]) -> list[str]:
        if not inodes:
            return []
        statuses = ((path, facts.read.status) for path, facts in self.waiting.items())
        return [path for path, status in statuses if status and status[3] in inodes]

    def close(self, activity: Activity) -> None:
        key_of = self._machine.names.key
        is_linked: dict[str, bool] = {}  # by folder, whether its files' keys are not their names
        for path, (read, file, _, spells_the_root) in self.waiting.items():
            key, folder = file.name, path.rpartition("/")[0]
            if folder not in is_linked:
                is_linked[folder] = key_of(path) != key
            if is_linked[folder]:
                activity.keys[file.name] = key = key_of(path)
            if status_of(path) != read.status and key not in activity.writes:
                activity.disturbed.add(key)
            if spells_the_root:
                self._usage.add(ProjectFolder())
