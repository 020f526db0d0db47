"""What Linux says of other processes. Elsewhere it says nothing."""

import contextlib
import os
from collections import defaultdict


def text_of(process: int | str, name: str) -> str:
    try:
        with open(f"/proc/{process}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def command_line(thread: int) -> tuple[str, ...]:
    return tuple(text_of(thread, "cmdline").removesuffix("\0").split("\0"))


def descendants() -> list[int]:
    """Of this process."""
    children = defaultdict(list)
    with contextlib.suppress(OSError):
        for name in filter(str.isdigit, os.listdir("/proc")):
            if fields := text_of(name, "stat").rpartition(")")[2].split():
                children[int(fields[1])].append(int(name))
    found = list(children[os.getpid()])
    for process in found:
        found += children[process]
    return found


def children() -> list[int]:
    """Of this process's first thread. Where Linux does not list them, all its descendants."""
    listed = text_of("self", f"task/{os.getpid()}/children").split()
    return list(map(int, listed)) or descendants()


def open_files(process: int) -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{process}/fd"):
            with contextlib.suppress(OSError):
                found.add(os.readlink(f"/proc/{process}/fd/{descriptor}"))
    return found


def can_be_read(process: int) -> bool:
    """Whether its memory can, which a tracer needs."""
    try:
        os.close(os.open(f"/proc/{process}/mem", os.O_RDONLY))
    except OSError:
        return False
    return True
