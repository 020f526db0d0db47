"""Linux reports each file that a process or any descendant opens, and waits until it is noted.

This is seccomp's user notification. Unlike a watch on a folder, it says whose open it was.
"""

import contextlib
import ctypes
import fcntl
import os
import struct
import sys
from collections.abc import Callable, Container
from pathlib import Path
from typing import NamedTuple

# Where a call has its arguments: d is a folder's descriptor, p a path, f flags, h openat2's `how`.
_COMMON = [  # each with its number on x86-64 and on ARM64
    (257, 56, "open", "dpf"),  # openat
    (437, 437, "open", "dph"),  # openat2
    (322, 281, "execute", "dp"),  # execveat
    (59, 221, "execute", "p"),  # execve
    (258, 34, "mkdir", "dp"),
    (263, 35, "alter", "dp"),  # unlinkat
    (76, 45, "truncate", "p"),
    (264, 38, "rename", "dpdp"),
    (316, 276, "rename", "dpdp"),
    (267, 78, "follow", "dp"),  # readlinkat
    (80, 49, "follow", "p"),  # chdir
    (79, 17, "getcwd", ""),
    (262, 79, "stat", "dp"),  # newfstatat
    (332, 291, "stat", "dp"),  # statx
    (269, 48, "stat", "dp"),  # faccessat
    (439, 439, "stat", "dp"),  # faccessat2
]
_OLDER = {2: ("open", "pf"), 85: ("create", "p"), 83: ("mkdir", "p"), 82: ("rename", "pp")}
_OLDER |= {84: ("alter", "p"), 87: ("alter", "p"), 89: ("follow", "p")}
_OLDER |= dict.fromkeys((4, 6, 21), ("stat", "p"))
# The architecture's code, the number of seccomp itself, and the calls.
_MACHINES = {
    "x86_64": (0xC000003E, 317, {n: (action, at) for n, _, action, at in _COMMON} | _OLDER),
    "aarch64": (0xC00000B7, 277, {n: (action, at) for _, n, action, at in _COMMON}),
}
_AS_OPENS = {"create": os.O_WRONLY | os.O_CREAT | os.O_TRUNC, "truncate": os.O_WRONLY}
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_LOAD, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x06, 0x7FFF0000, 0x7FC00000
_IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT = 0x15, 0x25, 0x45
_NUMBER, _ARCHITECTURE, _CALLER_LOW, _CALLER_HIGH, _FOURTH_ARGUMENT = 0, 4, 8, 12, 40
_NEWFSTATAT, _OF_A_DESCRIPTOR = {"x86_64": 262, "aarch64": 79}, 0x1000
_NO_NEW_PRIVILEGES, _LISTENER, _KEEP_SPECULATION, _UNINTERRUPTED = 38, 8, 4, 32
_WORKING_FOLDER = -100


class Call(NamedTuple):
    action: str
    paths: list[str]  # absolute
    flags: int
    relative: bool
    thread: int


def _own_c_library() -> tuple[int, int]:
    """Where its code is in this process and its forks, if that is elsewhere in other programs."""
    inside = ctypes.cast(ctypes.CDLL(None).access, ctypes.c_void_p).value or 0
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        is_fixed = Path("/proc/sys/kernel/randomize_va_space").read_text().strip() == "0"
        for line in () if is_fixed or ctypes.CDLL(None).personality(-1) & 0x40000 else maps:
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            if start <= inside < end:
                return start, min(end, start | 0xFFFFFFFF)
    return 0, 0


def _filter(machine: str) -> list[tuple[int, int, int, int]]:
    """Each step is an operation, how many steps to skip if true and if false, and a number.

    Imports call stat thousands of times, and our hooks see Python's. So it passes from here.
    """
    architecture, _, calls = _MACHINES[machine]
    (high, start), (_, end) = (divmod(address, 1 << 32) for address in _own_c_library())
    of_stat = [
        (_IF_EQUAL, 0, 2, _NEWFSTATAT[machine]),
        (_LOAD, 0, 0, _FOURTH_ARGUMENT),
        (_IF_ANY_BIT, 5, 0, _OF_A_DESCRIPTOR),
        (_LOAD, 0, 0, _CALLER_HIGH),
        (_IF_EQUAL, 0, 4, high),
        (_LOAD, 0, 0, _CALLER_LOW),
        (_IF_ABOVE, 0, 2, start),
        (_IF_ABOVE, 1, 0, end),
        (_RETURN, 0, 0, _ALLOW),
    ]
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 0, len(calls) + 1, architecture)]
    steps.append((_LOAD, 0, 0, _NUMBER))
    for i, (number, (action, _)) in enumerate(calls.items()):
        steps.append((_IF_EQUAL, len(calls) - i + len(of_stat) * (action != "stat"), 0, number))
    return [*steps, (_RETURN, 0, 0, _ALLOW), *of_stat, (_RETURN, 0, 0, _NOTIFY)]


def report_calls() -> int | None:
    """From now on, this process's calls wait on the descriptor that is given, if one is."""
    system = os.uname()
    version = tuple(int(part) for part in system.release.split(".")[:2] if part.isdigit())
    if sys.platform != "linux" or system.machine not in _MACHINES or version < (5, 8):
        return None
    seccomp, steps = _MACHINES[system.machine][1], _filter(system.machine)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc, long = ctypes.CDLL(None), ctypes.c_long
    libc.prctl(_NO_NEW_PRIVILEGES, long(1), long(0), long(0), long(0))
    for more in (_UNINTERRUPTED, 0):  # the first needs Linux 5.19
        flags = long(_LISTENER | _KEEP_SPECULATION | more)
        if (listener := libc.syscall(long(seccomp), long(1), flags, program)) >= 0:
            with contextlib.suppress(OSError):  # from Linux 6.6, wake on the same core
                fcntl.ioctl(listener, _SET_FLAGS, 1)
            return int(listener)
    return None


def answer(listener: int, note: Callable[[Call], int], hooked: Container[int]) -> None:
    """Note one waiting call. It goes ahead, unless `note` gives the number of an error.

    A stat by a thread in `hooked` is not noted.
    """
    notice = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, notice)
    except OSError:  # it was killed meanwhile
        return
    ticket, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
    try:
        is_known = _CALLS[number][0] == "stat" and thread in hooked
        call = None if is_known else _decoded(thread, number, arguments)
    except (OSError, OverflowError):  # a bad address, or a program that hides its memory
        call = None
    error = note(call) if call else 0
    reply = struct.pack("QqiI", ticket, 0, -error, not error)
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SEND, reply)


_CALLS = _MACHINES.get(os.uname().machine, (0, 0, {}))[2]


def _decoded(thread: int, number: int, arguments: list[int]) -> Call:
    action, layout = _CALLS[number]
    paths, flags, folder, relative = [], 0, _WORKING_FOLDER, False
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        for role, argument in zip(layout, arguments, strict=False):
            if role == "d":
                folder = ctypes.c_int(argument).value
            elif role == "f":
                flags = argument
            elif role == "h":
                flags = int.from_bytes(os.pread(memory, 8, argument), sys.byteorder)
            else:
                path = os.fsdecode(os.pread(memory, 4096, argument).partition(b"\0")[0])
                if not path.startswith("/"):
                    relative |= folder == _WORKING_FOLDER
                    link = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
                    path = f"{os.readlink(f'/proc/{thread}/{link}')}/{path}"
                paths.append(path)
    finally:
        os.close(memory)
    if action in _AS_OPENS:
        action, flags = "open", _AS_OPENS[action]
    return Call(action, paths, flags, relative, thread)
