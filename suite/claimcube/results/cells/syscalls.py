"""Linux reports each file that a process or any descendant opens, and waits until it is noted.

This is seccomp's user notification. Unlike a watch on a folder, it says whose open it was.
"""

import contextlib
import ctypes
import fcntl
import os
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple

# Where a call has its arguments: d is a folder's descriptor, p a path, f flags, h openat2's `how`.
_COMMON = [  # each with its number on x86-64 and on ARM64
    (257, 56, "open", "dpf"),  # openat
    (437, 437, "open", "dph"),  # openat2
    (322, 281, "open", "dp"),  # execveat
    (59, 221, "open", "p"),  # execve
    (258, 34, "mkdir", "dp"),
    (263, 35, "alter", "dp"),  # unlinkat
    (76, 45, "truncate", "p"),
    (264, 38, "rename", "dpdp"),
    (316, 276, "rename", "dpdp"),
    (267, 78, "follow", "dp"),  # readlinkat
    (80, 49, "follow", "p"),  # chdir
    (79, 17, "getcwd", ""),
]
_OLDER = {2: ("open", "pf"), 85: ("create", "p"), 83: ("mkdir", "p"), 82: ("rename", "pp")}
_OLDER |= {84: ("alter", "p"), 87: ("alter", "p"), 89: ("follow", "p")}
# The architecture's code, the number of seccomp itself, and the calls.
_MACHINES = {
    "x86_64": (0xC000003E, 317, {n: (action, at) for n, _, action, at in _COMMON} | _OLDER),
    "aarch64": (0xC00000B7, 277, {n: (action, at) for _, n, action, at in _COMMON}),
}
_AS_OPENS = {"create": os.O_WRONLY | os.O_CREAT | os.O_TRUNC, "truncate": os.O_WRONLY}
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _LISTENER, _KEEP_SPECULATION, _UNINTERRUPTED = 38, 8, 4, 32
_WORKING_FOLDER = -100


class Call(NamedTuple):
    action: str
    paths: list[str]  # absolute
    flags: int
    relative: bool


def report_calls() -> int | None:
    """From now on, this process's calls wait on the descriptor that is given, if one is."""
    system = os.uname()
    version = tuple(int(part) for part in system.release.split(".")[:2] if part.isdigit())
    if sys.platform != "linux" or system.machine not in _MACHINES or version < (5, 8):
        return None
    architecture, seccomp, calls = _MACHINES[system.machine]
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 0, len(calls) + 1, architecture), (_LOAD, 0, 0, 0)]
    steps += [(_IF_EQUAL, len(calls) - i, 0, number) for i, number in enumerate(calls)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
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


def answer(listener: int, note: Callable[[Call], int]) -> None:
    """Note one waiting call. It goes ahead, unless `note` gives the number of an error."""
    notice = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, notice)
    except OSError:  # it was killed meanwhile
        return
    ticket, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
    try:
        call = _decoded(thread, number, arguments)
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
    return Call(action, paths, flags, relative)
