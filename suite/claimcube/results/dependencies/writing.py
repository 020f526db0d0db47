"""The files and folders that one stretch of work wrote."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace

from claimcube.results.dependencies.activity import Write
from claimcube.results.dependencies.authors import GONE, mark_of
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.paths import ancestors, plain
from claimcube.results.tracing.events import Status
from claimcube.results.tracing.quiet import status_of

WRITING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_MOST_LINKS = 40  # in a row, as in Linux


@dataclass
class Written:
    """A call is reported before it is made, so what came of it is found out at the end."""

    before: Status
    is_own: bool  # all its content is this work's
    origin: str = ""  # else, the path at which its older content was
    is_a_log: bool = False  # it was only ever appended to
    is_readable: bool = False  # through a descriptor that also writes
    is_read_back: bool = False
    last_size: int = 0


class Writing:
    """`announce` is told of each path before it is written."""

    def __init__(self, machine: Machine, announce: Callable[[str], None]) -> None:
        self._machine, self._announce = machine, announce
        self.paths: dict[str, Written] = {}
        self.removed: set[str] = set()
        self.folders_wanted: set[str] = set()  # that it made, or would have

    def _real(self, path: str) -> str:
        names = self._machine.names
        return names.path(names.key(path))

    def get(self, path: str) -> Written | None:
        return self.paths.get(self._real(path)) if self.paths else None

    def is_own(self, path: str) -> bool:
        return bool((written := self.get(path)) and written.is_own)

    def beyond_own_links(self, path: str) -> str:
        """Where a link of the work's own leads, short of any link of the user's; else empty."""
        target = ""
        for _ in range(_MOST_LINKS):
            if not (self.is_own(path) and os.path.islink(path)):
                return target
            path = target = plain(os.path.join(os.path.dirname(path), os.readlink(path)))
        return ""

    def opened(self, path: str, flags: int, status: Status) -> None:
        if status and not stat.S_ISREG(status[-1]):
            return
        path = os.path.realpath(path)
        self._announce(path)
        is_own = bool(flags & os.O_TRUNC or (flags & os.O_CREAT and status is None))
        appends = flags & os.O_APPEND and flags & os.O_ACCMODE == os.O_WRONLY
        written = self.paths.setdefault(path, Written(status, is_own, path, is_a_log=True))
        written.is_own |= is_own
        written.is_a_log &= bool(appends)
        written.is_readable |= flags & os.O_ACCMODE != os.O_WRONLY

    def created(self, path: str, status: Status) -> None:
        self.folders_wanted.add(path)
        if status is None:
            self._announce(path := self._real(path))
            self.paths.setdefault(path, Written(None, True)).is_own = True

    def remove(self, path: str, status: Status) -> None:
        self.removed.add(path)
        if written := self.get(path):
            written.last_size = status[0] if status else 0
        else:
            self.paths[self._real(path)] = Written(status, False, path)

    def renamed(self, source: str | None, path: str, status: Status) -> None:
        """With no `source`, it came from where nothing counts, such as a scratch folder."""
        self._announce(path := self._real(path))
        before = self.paths[path].before if path in self.paths else status
        if source is None:
            self.paths[path] = Written(before, True)
            return
        self.remove(source, status_of(source))
        source = self._real(source)
        self.paths[path] = replace(self.paths[source], before=before, is_a_log=False)
        if os.path.isdir(source) or os.path.isdir(path):
            for inner in [each for each in self.paths if each.startswith(source + "/")]:
                self._announce(moved := path + inner[len(source) :])
                self.paths[moved] = replace(self.paths[inner], before=None)

    def settle(self) -> dict[str, Write]:
        """What was really changed, by path. The rest is forgotten."""
        writes = {}
        for path, written in list(self.paths.items()):
            is_gone = not os.path.lexists(path)
            now = None if is_gone else status_of(path)
            if written.before and now == written.before and not written.is_own:
                del self.paths[path]
                continue
            mark = GONE if is_gone else mark_of(path, self._machine.fingerprints)
            extends = "" if written.is_own else self._machine.names.key(written.origin)
            writes[path] = Write(mark, written.before is None, extends, written.is_a_log)
            written.is_read_back |= written.is_readable and bool(
                now[0] if now else written.last_size
            )
        return writes

    def folders_around(self) -> set[str]:
        return {folder for path in (*self.paths, *self.removed) for folder in ancestors(path)}
