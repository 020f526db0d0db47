"""One stream of events, from the kernel and from the hooks."""

import os
import stat
from collections import Counter
from collections.abc import Callable

from . import processes, seccomp, sockets, syscalls
from .events import (
    Asked,
    AskedIfALink,
    Created,
    Event,
    Excused,
    Followed,
    HardLinked,
    Launched,
    Listed,
    Opened,
    PythonStarted,
    Removed,
    Renamed,
    Resumed,
    Unseen,
    WorkingFolderUsed,
    decoded,
    unframed,
)
from .origins import is_library
from .quiet import status_of
from .syscalls import NOT_FOLLOWING, Action, Call

_NAME_ONLY = getattr(os, "O_PATH", 0)
_UNNAMED = getattr(os, "O_TMPFILE", -1)


class Tracer:
    """`guard` gives the number of an error with which a call is to fail, or else 0."""

    def __init__(self, log: int, guard: Callable[[Call], int]) -> None:
        self._log, self._guard, self._unread = log, guard, b""
        self.on_event: Callable[[Event], None] = lambda _: None
        # The command lines of Pythons with our hooks. The first is a fork of this process.
        self.hooked = {processes.command_line(os.getpid())}
        self._programs: dict[int, tuple[str, ...]] = {}
        self._excused: Counter[str] = Counter()
        self._excused_until_resumed: Counter[str] = Counter()

    def forget(self) -> None:
        """Between stretches of work, since the numbers of processes are used again."""
        self._programs.clear()
        self._excused.clear()
        self._excused_until_resumed.clear()

    def read_log(self) -> None:
        while chunk := os.read(self._log, 1 << 16):
            records, self._unread = unframed(self._unread + chunk)
            for event in decoded(records):
                self._from_hooks(event)

    def _from_hooks(self, event: Event) -> None:
        if isinstance(event, Excused):
            excuses = self._excused if event.only_once else self._excused_until_resumed
            excuses[os.path.normpath(event.path)] += 1
        elif isinstance(event, Resumed):
            self._excused_until_resumed -= Counter([os.path.normpath(event.path)])
        else:
            if isinstance(event, PythonStarted):
                self.hooked.add(processes.command_line(event.process))
            self.on_event(event)

    def answer(self, listener: int) -> None:
        """Note one waiting call, and let it go on."""
        if not (notice := seccomp.receive(listener)):
            return
        self.read_log()
        error = 0
        try:
            if notice.number is None:
                self.on_event(Unseen("it runs a program of another architecture"))
            elif call := self._read(notice.thread, notice.number, notice.arguments):
                error = self._guard(call)
                if not error and not self._is_excused(call):
                    self._from_kernel(call)
        finally:
            seccomp.answer(listener, notice, error)

    def _read(self, thread: int, number: int, arguments: list[int]) -> Call | None:
        try:
            return syscalls.decoded(thread, number, arguments)
        except PermissionError:
            self.on_event(Unseen("one of its processes hides its memory"))
        except (OSError, OverflowError):  # the call is about to fail, or its caller is dead
            pass
        return None

    def _is_excused(self, call: Call) -> bool:
        if not (call.paths and (self._excused or self._excused_until_resumed)):
            return False
        path = os.path.normpath(call.paths[0])
        if call.action == Action.OPEN and not call.flags & os.O_ACCMODE and self._excused[path]:
            self._excused -= Counter([path])
            return True
        is_reading = call.action in (Action.OPEN, Action.ASK) and not call.flags & os.O_ACCMODE
        return is_reading and bool(self._excused_until_resumed[path])

    def _program(self, thread: int) -> tuple[str, ...]:
        if thread not in self._programs:
            self._programs[thread] = processes.command_line(thread)
        words = self._programs[thread]
        return () if words in self.hooked else words

    def _from_kernel(self, call: Call) -> None:
        program, emit = self._program(call.thread), self.on_event
        path = call.paths[-1] if call.paths else ""
        for relative in call.relative:
            emit(WorkingFolderUsed(relative, program))
        match call.action:
            case Action.OPEN if call.flags & _UNNAMED == _UNNAMED:
                pass
            case Action.OPEN if not call.flags & _NAME_ONLY:
                status = status_of(path)
                is_a_folder = status and stat.S_ISDIR(status[-1])
                if call.flags & os.O_DIRECTORY or (is_a_folder and program):
                    emit(Listed(path, (), program))
                elif is_a_folder:  # to flush it, as SQLite does; if Python lists it, a hook says so
                    emit(Followed(path))
                    emit(Asked(path, status))
                else:
                    emit(Opened(path, call.flags, status, program))
            case Action.OPEN | Action.ASK if not is_library(path):
                emit(Asked(path, status_of(path), program))
                if call.flags & (NOT_FOLLOWING if call.action == Action.ASK else os.O_NOFOLLOW):
                    emit(AskedIfALink(path, program))
            case Action.FOLLOW:
                emit(Followed(path, program))
            case Action.GET_WORKING_FOLDER:
                emit(WorkingFolderUsed("", program))
            case Action.CREATE:
                emit(Created(path, status_of(path), program))
            case Action.REMOVE:
                emit(Removed(path, status_of(path), program))
            case Action.HARD_LINK:
                emit(HardLinked(call.paths[0], status_of(call.paths[0]), program))
                emit(Created(path, status_of(path), program))
            case Action.RENAME:
                emit(Renamed(call.paths[0], path, status_of(path), program))
            case Action.EXECUTE:
                del self._programs[call.thread]
                emit(Launched(path, call.words, os.path.realpath(f"/proc/{call.thread}/cwd")))
            case Action.MOUNT:
                emit(Unseen("it mounts a folder, as a container does", tuple(call.paths)))
            case Action.CONNECT if stranger := sockets.stranger_at(call.thread, call.address):
                emit(Unseen(f"it connects to {stranger}, which may work for it"))
