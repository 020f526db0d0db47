"""Linux reports each traced call of a process or any descendant, and waits until it is noted.

This is seccomp's user notification. Unlike a watch on a folder, it says whose call it was.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
import sys
from typing import NamedTuple

from .quiet import BUFFER_SIZE, FLAG, MARK, use_marked_getcwd
from .syscalls import BY_NUMBER, GETCWD, MACHINE, NEWFSTATAT, OPENAT, STATX, Action, number_of

# The architecture's code, and the number of seccomp itself.
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_LOAD, _RETURN, _IF_EQUAL, _IF_ANY_BIT = 0x20, 0x06, 0x15, 0x45
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_IO_URING_SETUP, _OF_A_DESCRIPTOR = 425, 0x1000
_NO_NEW_PRIVILEGES, _LISTENER, _KEEP_SPECULATION, _UNINTERRUPTED = 38, 8, 4, 32


class Notice(NamedTuple):
    ticket: int
    thread: int
    number: int | None  # None for a call of another architecture, whose numbers differ
    arguments: list[int]


class _Step(NamedTuple):
    operation: int
    operand: int
    if_true: str = ""  # the label to jump to; by default, the next step
    if_false: str = ""


def _filter(with_alterations: bool) -> list[_Step | str]:
    """Steps, and the labels among them."""
    steps: list[_Step | str] = [
        _Step(_LOAD, _ARCHITECTURE),
        _Step(_IF_EQUAL, _MACHINES[MACHINE][0], if_false="notify"),
        _Step(_LOAD, _NUMBER),
        # A ring would open files with no call. Programs do without one, as they must in Docker.
        _Step(_IF_EQUAL, _IO_URING_SETUP, "fail"),
    ]
    labels = {number_of(NEWFSTATAT): "newfstatat", number_of(STATX): "statx"}
    labels |= {number_of(OPENAT): "openat", number_of(GETCWD): "getcwd"}
    for number, syscall in BY_NUMBER.items():
        if with_alterations or syscall.action != Action.ALTER:
            label = "marked?" if syscall.layout.startswith("d") else "notify"
            steps.append(_Step(_IF_EQUAL, number, labels.get(number, label)))
    return [
        *steps,
        _Step(_RETURN, _ALLOW),
        "getcwd",
        _Step(_LOAD, _ARGUMENTS + 8),
        _Step(_IF_EQUAL, BUFFER_SIZE, "allow", "notify"),
        "openat",
        _Step(_LOAD, _ARGUMENTS + 2 * 8),
        _Step(_IF_ANY_BIT, FLAG, "allow", "marked?"),
        "newfstatat",
        _Step(_LOAD, _ARGUMENTS + 3 * 8),
        _Step(_IF_ANY_BIT, _OF_A_DESCRIPTOR, "allow", "marked?"),
        "statx",
        _Step(_LOAD, _ARGUMENTS + 2 * 8),
        _Step(_IF_ANY_BIT, _OF_A_DESCRIPTOR, "allow"),
        "marked?",
        _Step(_LOAD, _ARGUMENTS),
        _Step(_IF_EQUAL, MARK & 0xFFFFFFFF, "allow"),
        "notify",
        _Step(_RETURN, _NOTIFY),
        "allow",
        _Step(_RETURN, _ALLOW),
        "fail",
        _Step(_RETURN, _FAIL | errno.ENOSYS),
    ]


def _assembled(program: list[_Step | str]) -> list[bytes]:
    steps: list[_Step] = []
    places = {}
    for item in program:
        if isinstance(item, str):
            places[item] = len(steps)
        else:
            steps.append(item)
    code = []
    for following, step in enumerate(steps, start=1):
        jumps = [places.get(label, following) - following for label in step[2:]]
        code.append(struct.pack("HBBI", step.operation, *jumps, step.operand))
    return code


def report_calls(with_alterations: bool) -> int | None:
    """From now on, this process's calls wait on the descriptor that is given, if one is."""
    version = tuple(int(part) for part in os.uname().release.split(".")[:2] if part.isdigit())
    if sys.platform != "linux" or MACHINE not in _MACHINES or version < (5, 8):
        return None
    steps = _assembled(_filter(with_alterations))
    code = ctypes.create_string_buffer(b"".join(steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    use_marked_getcwd()
    libc, long = ctypes.CDLL(None), ctypes.c_long
    libc.prctl(_NO_NEW_PRIVILEGES, long(1), long(0), long(0), long(0))
    for more in (_UNINTERRUPTED, 0):  # the first needs Linux 5.19
        flags = long(_LISTENER | _KEEP_SPECULATION | more)
        if (listener := libc.syscall(long(_MACHINES[MACHINE][1]), long(1), flags, program)) >= 0:
            with contextlib.suppress(OSError):  # from Linux 6.6, wake on the same core
                fcntl.ioctl(listener, _SET_FLAGS, 1)
            return int(listener)
    return None


def receive(listener: int) -> Notice | None:
    """A waiting call; None if its caller was killed meanwhile."""
    notice = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, notice)
    except OSError:
        return None
    ticket, thread, _, number, architecture, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
    is_native = architecture == _MACHINES[MACHINE][0]
    return Notice(ticket, thread, number if is_native else None, arguments)


def answer(listener: int, notice: Notice, error: int) -> None:
    """The call goes ahead, unless `error` is the number of one."""
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", notice.ticket, 0, -error, not error))
