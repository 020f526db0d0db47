"""What a traced process did. An event is a fact, and `dependencies` decides what it means.

Paths are absolute. A `program` is the command line of the process that made the call, and is empty
for a Python with our hooks.
"""

from __future__ import annotations

import marshal
from typing import Any, NamedTuple, Optional, Tuple, Union

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Size, times of the last write and of the last change, inode and mode. None if it is missing.
Status = Optional[Tuple[int, int, int, int, int]]


class Opened(NamedTuple):
    path: str
    flags: int
    status: Status
    program: tuple[str, ...] = ()


class Asked(NamedTuple):
    """By stat, access and the like."""

    path: str
    status: Status
    program: tuple[str, ...] = ()


class TimeRead(NamedTuple):
    """Python took a time from the status of the file with this inode."""

    inode: int


class Listed(NamedTuple):
    """With `patterns`, only the names that match one of them were wanted."""

    path: str
    patterns: tuple[str, ...] = ()
    program: tuple[str, ...] = ()


class Followed(NamedTuple):
    """It was read as a link, or entered as a folder."""

    path: str
    program: tuple[str, ...] = ()


class AskedIfALink(NamedTuple):
    """By lstat and the like."""

    path: str
    program: tuple[str, ...] = ()


class Created(NamedTuple):
    """A folder or a link is about to be made."""

    path: str
    status: Status
    program: tuple[str, ...] = ()


class Removed(NamedTuple):
    path: str
    status: Status
    program: tuple[str, ...] = ()


class Renamed(NamedTuple):
    """`status` is the destination's."""

    source: str
    path: str
    status: Status
    program: tuple[str, ...] = ()


class HardLinked(NamedTuple):
    """This file is about to get another name, whose making is an event of its own."""

    path: str
    status: Status
    program: tuple[str, ...] = ()


class Launched(NamedTuple):
    """`path` is as it was given, so it may be a bare name."""

    path: str
    arguments: tuple[str, ...]
    folder: str


class WorkingFolderUsed(NamedTuple):
    """For a relative path; or, with none, it was asked for."""

    relative: str = ""
    program: tuple[str, ...] = ()


class CodeLoaded(NamedTuple):
    """A source file was read in order to run it."""

    path: str
    status: Status


class FunctionsWatched(NamedTuple):
    """The process that loaded this file can say which of its functions are used."""

    path: str


class FunctionsUsed(NamedTuple):
    """They were entered, or their code was taken."""

    path: str
    names: tuple[str, ...]


class CodeTaken(NamedTuple):
    """Something has a file's source or code, and may use any of it. With no path, every file's."""

    path: str = ""


class NameLookedUp(NamedTuple):
    """A library looked for it in one of the project's modules; or, with no name, for anything."""

    name: str = ""


class ReportDue(NamedTuple):
    """The process says only as it ends which functions it entered."""

    process: int


class ReportMade(NamedTuple):
    process: int


class ModuleEntered(NamedTuple):
    path: str


class ModuleLeft(NamedTuple):
    path: str


class Imported(NamedTuple):
    """The project's code imported this file, which may have been loaded already."""

    path: str


class ModuleSought(NamedTuple):
    """In one folder; or, with none, along the search path that the process was given."""

    name: str
    folder: str = ""


class EntryPointsRead(NamedTuple):
    group: str


class VariableRead(NamedTuple):
    """A pattern stands for all that match it, and `*` for the whole environment."""

    pattern: str


class PythonStarted(NamedTuple):
    """Another Python has set the hooks. `sites` are its folders of libraries."""

    process: int
    sites: tuple[str, ...]


class Excused(NamedTuple):
    """Until `Resumed`, what the kernel reports of this path is reported better by the hooks."""

    path: str
    only_once: bool = True


class Resumed(NamedTuple):
    path: str


class Unseen(NamedTuple):
    """Some work cannot be traced. It was given the `paths`, if any are known."""

    why: str
    paths: tuple[str, ...] = ()


Event = Union[
    Opened,
    Asked,
    TimeRead,
    Listed,
    Followed,
    AskedIfALink,
    Created,
    Removed,
    Renamed,
    HardLinked,
    Launched,
    WorkingFolderUsed,
    CodeLoaded,
    FunctionsWatched,
    FunctionsUsed,
    CodeTaken,
    NameLookedUp,
    ReportDue,
    ReportMade,
    ModuleEntered,
    ModuleLeft,
    Imported,
    ModuleSought,
    EntryPointsRead,
    VariableRead,
    PythonStarted,
    Excused,
    Resumed,
    Unseen,
]
_TYPES = Event.__args__  # type: ignore[attr-defined]
_NUMBERS = {kind: number for number, kind in enumerate(_TYPES)}
_HEADER = 4
_MARSHAL_VERSION = 2  # which every Python reads and writes alike


def framed(plain: object) -> bytes:
    """A record for a log that many processes append to."""
    body = marshal.dumps(plain, _MARSHAL_VERSION)  # type: ignore[arg-type]
    return len(body).to_bytes(_HEADER, "little") + body


def unframed(log: bytes) -> tuple[list[Any], bytes]:
    """The whole records in a piece of a log, and the start of the next."""
    records, start = [], 0
    while start + _HEADER <= len(log):
        end = start + _HEADER + int.from_bytes(log[start : start + _HEADER], "little")
        if end > len(log):
            break
        records.append(marshal.loads(log[start + _HEADER : end]))
        start = end
    return records, log[start:]


def encoded(event: Event) -> bytes:
    return framed((_NUMBERS[type(event)], *event))


def decoded(records: list[Any]) -> Iterator[Event]:
    for number, *fields in records:
        yield _TYPES[number](*fields)
