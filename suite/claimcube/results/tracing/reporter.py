"""How the hooks in a Python report to its tracer."""

from __future__ import annotations

import os
from _thread import _local

from . import quiet
from .events import Event, Opened, encoded, framed
from .origins import is_first_party

LOG, OWN = "CLAIMCUBE_EVENTS", "CLAIMCUBE_OWN_PACKAGE"
# Set where the kernel reports nothing, to a file in which each write is announced beforehand.
WITHOUT_KERNEL = "CLAIMCUBE_WRITES"


class _ThreadState(_local):
    is_reported = False  # the file that is being opened, by the hook that opens it
    patterns: tuple[str, ...] = ()  # of the glob that is listing folders


class Reporter:
    """Any number of processes can append to the log."""

    def __init__(self) -> None:
        self._log, self._own = os.environ[LOG], os.environ[OWN]
        self._writes = os.environ.get(WITHOUT_KERNEL, "")
        self.has_kernel = not self._writes
        self.thread = _ThreadState()
        self.loading: list[str] = []  # the first-party modules that are being run, outermost first
        self.frozen: dict[str, bytes] = {}  # what compiled code may have frozen into itself
        self.reports_modules = False  # whether it matters which module's loading used a thing
        self.sources: set[str] = set()  # the first-party files that were read in order to run
        self.script = ""  # that this Python was started with, until it begins
        self._reported: set[object] = set()
        self._inodes_read: dict[str, int] = {}  # by path; a set of pairs is several times slower
        self._descriptor = self._opened(self._log)

    def _opened(self, path: str) -> int:
        with self.unreported():
            return quiet.opener(path, os.O_WRONLY | os.O_APPEND)

    def unreported(self) -> _Unreported:
        return _Unreported(self.thread)

    def is_first_party(self, path: object) -> bool:
        return isinstance(path, str) and is_first_party(path, self._own)

    def report(self, *events: Event) -> None:
        record = encoded(events[0]) if len(events) == 1 else b"".join(map(encoded, events))
        try:
            os.write(self._descriptor, record)
        except OSError:  # the program closed all its files
            self._descriptor = self._opened(self._log)
            os.write(self._descriptor, record)

    def is_new(self, kind: type, subject: object) -> bool:
        """True once; or, with `reports_modules`, once for each module that is being loaded."""
        key = kind, subject, self.loading[-1] if self.reports_modules and self.loading else ""
        if key in self._reported:
            return False
        self._reported.add(key)
        return True

    def is_a_new_read(self, path: str, inode: int) -> bool:
        """The inode tells apart what one relative path leads to from two working folders."""
        if self.loading:
            return self.is_new(Opened, (path, inode))
        if self._inodes_read.get(path) == inode:
            return False
        self._inodes_read[path] = inode
        return True

    def report_once(self, event: Event) -> None:
        if self.is_new(type(event), event):
            self.report(event)

    def announce_write(self, path: str) -> None:
        """The log is read later, and others must know of a write before it is made."""
        descriptor = self._opened(self._writes)
        try:
            os.write(descriptor, framed((path, quiet.status_of(path))))
        finally:
            os.close(descriptor)

    def forget(self) -> None:
        self._reported.clear()
        self._inodes_read.clear()


class _Unreported:
    """Keeps the audit hook from reporting an open a second time."""

    def __init__(self, thread: _ThreadState) -> None:
        self._thread = thread

    def __enter__(self) -> None:
        self._before, self._thread.is_reported = self._thread.is_reported, True

    def __exit__(self, *_: object) -> None:
        self._thread.is_reported = self._before
