"""The system calls that are traced, and how to read their arguments from the caller's memory."""

import ctypes
import os
import sys
from enum import Enum, auto
from typing import NamedTuple


class Action(Enum):
    OPEN = auto()
    ASK = auto()
    FOLLOW = auto()
    GET_WORKING_FOLDER = auto()
    CREATE = auto()
    REMOVE = auto()
    RENAME = auto()
    HARD_LINK = auto()
    EXECUTE = auto()
    CONNECT = auto()
    MOUNT = auto()
    ALTER = auto()  # a file's times, owner, permissions or attributes


class Syscall(NamedTuple):
    """`layout` has a letter for each argument.

    d is a folder's descriptor, p a path, D a file's descriptor, f flags, h openat2's `how`, v a
    command line, s a socket's address, and - anything else.
    """

    on_x86_64: int
    on_aarch64: int | None
    action: Action
    layout: str
    flags: int = 0


NOT_FOLLOWING = 0x100  # AT_SYMLINK_NOFOLLOW
OPENAT = Syscall(257, 56, Action.OPEN, "dpf")
NEWFSTATAT = Syscall(262, 79, Action.ASK, "dp-f")
STATX = Syscall(332, 291, Action.ASK, "dpf")
GETCWD = Syscall(79, 17, Action.GET_WORKING_FOLDER, "")
SYSCALLS = (
    GETCWD,
    OPENAT,
    NEWFSTATAT,
    STATX,
    Syscall(437, 437, Action.OPEN, "dph"),  # openat2
    Syscall(2, None, Action.OPEN, "pf"),  # open
    Syscall(85, None, Action.OPEN, "p", os.O_WRONLY | os.O_CREAT | os.O_TRUNC),  # creat
    Syscall(76, 45, Action.OPEN, "p", os.O_WRONLY),  # truncate
    Syscall(269, 48, Action.ASK, "dp"),  # faccessat
    Syscall(439, 439, Action.ASK, "dp-f"),  # faccessat2
    Syscall(4, None, Action.ASK, "p"),  # stat
    Syscall(6, None, Action.ASK, "p", NOT_FOLLOWING),  # lstat
    Syscall(21, None, Action.ASK, "p"),  # access
    Syscall(267, 78, Action.FOLLOW, "dp"),  # readlinkat
    Syscall(89, None, Action.FOLLOW, "p"),  # readlink
    Syscall(80, 49, Action.FOLLOW, "p"),  # chdir
    Syscall(258, 34, Action.CREATE, "dp"),  # mkdirat
    Syscall(83, None, Action.CREATE, "p"),  # mkdir
    Syscall(266, 36, Action.CREATE, "-dp"),  # symlinkat
    Syscall(88, None, Action.CREATE, "-p"),  # symlink
    Syscall(259, 33, Action.CREATE, "dp"),  # mknodat
    Syscall(133, None, Action.CREATE, "p"),  # mknod
    Syscall(263, 35, Action.REMOVE, "dp"),  # unlinkat
    Syscall(87, None, Action.REMOVE, "p"),  # unlink
    Syscall(84, None, Action.REMOVE, "p"),  # rmdir
    Syscall(264, 38, Action.RENAME, "dpdp"),  # renameat
    Syscall(316, 276, Action.RENAME, "dpdp"),  # renameat2
    Syscall(82, None, Action.RENAME, "pp"),  # rename
    Syscall(265, 37, Action.HARD_LINK, "dpdp"),  # linkat
    Syscall(86, None, Action.HARD_LINK, "pp"),  # link
    Syscall(59, 221, Action.EXECUTE, "pv"),  # execve
    Syscall(322, 281, Action.EXECUTE, "dpv"),  # execveat
    Syscall(42, 203, Action.CONNECT, "-s"),  # connect
    Syscall(165, 40, Action.MOUNT, "p"),  # mount
    Syscall(428, 428, Action.MOUNT, "dp"),  # open_tree
    Syscall(161, 51, Action.MOUNT, "p"),  # chroot
    Syscall(155, 41, Action.MOUNT, ""),  # pivot_root
    Syscall(308, 268, Action.MOUNT, ""),  # setns
    Syscall(268, 53, Action.ALTER, "dp"),  # fchmodat
    Syscall(452, 452, Action.ALTER, "dp"),  # fchmodat2
    Syscall(260, 54, Action.ALTER, "dp"),  # fchownat
    Syscall(280, 88, Action.ALTER, "dp"),  # utimensat
    Syscall(91, 52, Action.ALTER, "D"),  # fchmod
    Syscall(93, 55, Action.ALTER, "D"),  # fchown
    Syscall(190, 7, Action.ALTER, "D"),  # fsetxattr
    Syscall(199, 16, Action.ALTER, "D"),  # fremovexattr
    Syscall(188, 5, Action.ALTER, "p"),  # setxattr
    Syscall(189, 6, Action.ALTER, "p"),  # lsetxattr
    Syscall(197, 14, Action.ALTER, "p"),  # removexattr
    Syscall(198, 15, Action.ALTER, "p"),  # lremovexattr
    Syscall(90, None, Action.ALTER, "p"),  # chmod
    Syscall(92, None, Action.ALTER, "p"),  # chown
    Syscall(94, None, Action.ALTER, "p"),  # lchown
    Syscall(132, None, Action.ALTER, "p"),  # utime
    Syscall(235, None, Action.ALTER, "p"),  # utimes
    Syscall(261, None, Action.ALTER, "dp"),  # futimesat
)
MACHINE = os.uname().machine
_WORKING_FOLDER = -100
_LONGEST_PATH, _LONGEST_WORD, _MOST_WORDS, _POINTER = 4096, 1 << 17, 4096, 8


def number_of(syscall: Syscall) -> int | None:
    return syscall.on_x86_64 if MACHINE == "x86_64" else syscall.on_aarch64


BY_NUMBER = {number: call for call in SYSCALLS if (number := number_of(call)) is not None}


class Call(NamedTuple):
    action: Action
    thread: int
    paths: list[str]  # absolute
    relative: list[str]  # those of them that were given from the working folder
    flags: int
    words: tuple[str, ...]
    address: bytes


def _text(memory: int, address: int, longest: int = _LONGEST_PATH) -> str:
    start = os.pread(memory, 256, address) if address else b"\0"
    if b"\0" not in start:
        start = os.pread(memory, longest, address)
    return os.fsdecode(start.partition(b"\0")[0])


def _command_line(memory: int, address: int) -> tuple[str, ...]:
    words: list[str] = []
    while address and len(words) < _MOST_WORDS:
        pointer = os.pread(memory, _POINTER, address + _POINTER * len(words))
        if not any(pointer):
            break
        words.append(_text(memory, int.from_bytes(pointer, sys.byteorder), _LONGEST_WORD))
    return tuple(words)


def decoded(thread: int, number: int, arguments: list[int]) -> Call:
    """Raises PermissionError if the caller hides its memory, and OSError for a bad argument."""
    syscall = BY_NUMBER[number]
    paths, relative, flags, folder = [], [], syscall.flags, _WORKING_FOLDER
    words, address = (), b""  # type: tuple[tuple[str, ...], bytes]
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        for place, (role, argument) in enumerate(zip(syscall.layout, arguments, strict=False)):
            if role == "p":
                path = _text(memory, argument)
                if not path.startswith("/"):
                    link = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
                    path = f"{os.readlink(f'/proc/{thread}/{link}')}/{path}".rstrip("/")
                    if folder == _WORKING_FOLDER:
                        relative.append(path)
                paths.append(path or "/")
            elif role == "d":
                folder = ctypes.c_int(argument).value
            elif role == "f":
                flags = argument
            elif role == "D":
                paths.append(os.readlink(f"/proc/{thread}/fd/{argument}"))
            elif role == "h":
                flags = int.from_bytes(os.pread(memory, 8, argument), sys.byteorder)
            elif role == "v":
                words = _command_line(memory, argument)
            elif role == "s":
                address = os.pread(memory, min(arguments[place + 1], 128), argument)
    finally:
        os.close(memory)
    return Call(syscall.action, thread, paths, relative, flags, words, address)
