"""Dependencies on files and folders, each of which goes by its name in `Names`."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable
from typing import ClassVar

from claimcube.files import digest_of
from claimcube.results.dependencies.contract import Dependencies, Dependency, Entry, place_in_record
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.paths import NEVER_LISTED, is_ignored
from claimcube.results.tracing.events import Status
from claimcube.results.tracing.quiet import status_of

ANY = "any that a cell wrote"
_HASHED_BYTES = 32 << 20  # of a file that is only asked about, and that git does not track


def presence_of(status: Status) -> str:
    if status is None:
        return MISSING
    return "folder" if stat.S_ISDIR(status[-1]) else "file"


def entries_of(folder: str, pattern: str = "") -> frozenset[str]:
    """The names in it that match a part of a glob, where `**` stands for the folders."""
    try:
        if pattern == "**":
            names = [entry.name for entry in os.scandir(folder) if entry.is_dir()]
        else:
            names = fnmatch.filter(os.listdir(folder), pattern or "*")
    except OSError:
        return frozenset()
    return frozenset(names) - NEVER_LISTED


def _kinds_in(folder: str) -> dict[str, tuple[bool, bool, bool]]:
    """Of all but plain files. A listing tells them apart, with no call that could be traced."""
    try:
        with os.scandir(folder) as entries:
            others = [entry for entry in entries if not entry.is_file(follow_symlinks=False)]
    except OSError:
        return {}
    return {
        entry.name: (entry.is_symlink(), os.path.isdir(entry), os.path.isfile(entry))
        for entry in others
    }


class OfPath(Dependency, frozen=True):
    name: str
    is_writable: ClassVar[bool] = True
    word: ClassVar[str] = ""  # in a record, if it counts there

    def __str__(self) -> str:
        return self.name.removeprefix("@")

    def change(self, then: str, now: str) -> str:
        if now == MISSING:
            return f"{self} is gone"
        return f"{self} now exists" if then == MISSING else f"{self} changed"

    def if_there(self, name: str, then: str) -> Dependencies:
        """The same of another file, which may also be missing."""
        return {AbsentOrEqual(name, type(self).__name__): then}

    def is_the_machines(self, then: str) -> bool:
        """Outside the project: what is missing, a tool's own file, or a shared library."""
        is_a_tools = "/." in self.name or bool(re.search(r"\.so(\.|$)", self.name))
        return self.is_gits or (self.name.startswith("/") and (is_a_tools or then == MISSING))

    @property
    def is_gits(self) -> bool:
        return ".git" in self.name.split("/")

    def ported(self, then: str, machine: Machine) -> Dependencies:
        return {} if self.is_the_machines(then) else super().ported(then, machine)

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        if not self.word or then == MISSING or self.is_the_machines(then):
            return []
        return [(f"{self.word} {place_in_record(self.name)}", then)]


class File(OfPath, frozen=True):
    """It was read."""

    word: ClassVar[str] = "file"

    def value(self, machine: Machine) -> str:
        return machine.content(machine.names.path(self.name))

    def ported(self, then: str, machine: Machine) -> Dependencies:
        if self.is_the_machines(then) and not self.is_gits:
            return self.if_there(self.name, then)
        return super().ported(then, machine)

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        """Wherever it lies. If it differs between machines, they do other work."""
        if then == MISSING or self.is_gits or "-packages/" in self.name:
            return []
        return [(f"{self.word} {place_in_record(self.name)}", then)]


class Code(File, frozen=True):
    """It was run as Python, so its comments and layout do not count."""

    word: ClassVar[str] = "code"

    def value(self, machine: Machine) -> str:
        summary = machine.summary(machine.names.path(self.name))
        return summary.whole if summary else MISSING


class AskedAbout(OfPath, frozen=True):
    """It was not opened, but its size or time may stand for its content, as in a cache's key."""

    word: ClassVar[str] = "file"

    def value(self, machine: Machine) -> str:
        path = machine.names.path(self.name)
        status = status_of(path)
        if status and status[0] > _HASHED_BYTES and self.name not in machine.tracked:
            return f"{status[0]} bytes"  # beside its time
        return machine.content(path)


class Time(OfPath, frozen=True):
    """A checkout resets it, so it does not count once git tracks the file."""

    is_portable: ClassVar[bool] = False
    is_writable: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        status = status_of(machine.names.path(self.name))
        return str(status[1]) if status else MISSING

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return then == now or self.name in machine.tracked

    def change(self, then: str, now: str) -> str:
        return f"{self} is gone" if now == MISSING else f"the time of {self} changed"


class Presence(OfPath, frozen=True):
    """It was missing, or a folder. A folder that holds only what cells made is as good as none."""

    def value(self, machine: Machine) -> str:
        return presence_of(status_of(self.path(machine)))

    def path(self, machine: Machine) -> str:
        return machine.names.path(self.name)

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        if then == MISSING and now == "folder":
            return bool(machine.authors.made_among([self.path(machine)]))
        return then == now

    def is_the_machines(self, then: str) -> bool:
        return self.is_gits or self.name.startswith("/")


class NotHere(Presence, frozen=True):
    """A relative path led to nothing. Any working folder that has none is as good."""

    is_inherited: ClassVar[bool] = False

    def path(self, machine: Machine) -> str:
        return os.path.join(machine.places.working_folder, self.name)


class Output(OfPath, frozen=True):
    """A file that cells write. Deleting it reruns nothing, since what made it counts instead.

    Its value is the content that was read, or `ANY`.
    """

    def value(self, machine: Machine) -> str:
        return presence_of(status_of(machine.names.path(self.name)))

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        path = machine.names.path(self.name)
        if now == MISSING:
            return True
        if then == ANY:
            return bool(machine.authors.now(path) or machine.authors.now(os.path.realpath(path)))
        return then in (AskedAbout(self.name).value(machine), machine.content(path))

    def change(self, then: str, now: str) -> str:
        return f"{self} changed"


class WrittenBy(OfPath, frozen=True):
    """Which version of another experiment wrote a file that unseen work could have read."""

    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        written = machine.authors.now(machine.names.path(self.name))
        return written.authors[-1].version if written else MISSING

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return now in (then, MISSING)


class Listing(OfPath, frozen=True):
    """The names in a folder, and which are folders or links, but for what cells made.

    A cell that reads another experiment's files there names its own in `reader`. Then only that
    experiment's are left out.
    """

    pattern: str = ""
    ignore: tuple[str, ...] = ()
    reader: str = ""

    def value(self, machine: Machine) -> str:
        return self.digest(entries_of(machine.names.path(self.name), self.pattern), machine)

    def digest(self, entries: Iterable[str], machine: Machine) -> str:
        folder, root = machine.names.path(self.name), machine.places.root
        paths = [f"{folder}/{entry}" for entry in entries]
        made = machine.authors.made_among(paths)
        if self.reader:
            made = {p: w for p, w in made.items() if w.authors[-1].experiment == self.reader}
        kept = (p for p in paths if p not in made and not is_ignored(p, self.ignore, root))
        names, kinds = sorted(path[len(folder) + 1 :] for path in kept), _kinds_in(folder)
        if others := [(name, kinds[name]) for name in names if name in kinds]:
            return f"{digest_of(*names)} {digest_of(*others)}"
        return digest_of(*names)

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        """What a reader took from other cells may all have been deleted, as in a new clone."""
        return then == now or bool(self.reader and now == digest_of())

    def change(self, then: str, now: str) -> str:
        if self.pattern:
            return f"the list of files that match {self}/{self.pattern} changed"
        return f"the list of files in {self} changed"

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        is_the_root = self.name == "." and not self.pattern  # which any new file changes
        if is_the_root or then == digest_of() or self.is_the_machines(then):
            return []
        names = then.partition(" ")[0]  # another machine may have links in place of files
        if self.pattern:
            return [(f"matches {place_in_record(f'{self.name}/{self.pattern}')}", names)]
        return [(f"folder {place_in_record(self.name)}", names)]


class Link(OfPath, frozen=True):
    """Where a symbolic link leads."""

    def value(self, machine: Machine) -> str:
        return machine.names.name(os.path.realpath(machine.names.path(self.name)))

    def change(self, then: str, now: str) -> str:
        return f"the target of {self} changed"

    def is_the_machines(self, then: str) -> bool:
        return self.name.startswith("/") or then.startswith("/")


class IsALink(OfPath, frozen=True):
    """It was asked about in a way that tells. Whether it exists is for other kinds to say."""

    is_portable: ClassVar[bool] = False
    is_writable: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        path = machine.names.path(self.name)
        if os.path.islink(path):
            return "link"
        return "no link" if os.path.lexists(path) else MISSING

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return now in (then, MISSING)

    def change(self, then: str, now: str) -> str:
        return f"{self} is now a link" if now == "link" else f"{self} is no longer a link"


class AbsentOrEqual(OfPath, frozen=True):
    """Another place where the same work might have found a file, and need not."""

    kind: str
    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        kinds = {kind.__name__: kind for kind in (File, Code, AskedAbout, Presence, Listing)}
        if status_of(machine.names.path(self.name)) is None:
            return MISSING
        return kinds[self.kind](self.name).value(machine)

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        if now in (then, MISSING):
            return True
        return bool(machine.authors.now(os.path.normpath(machine.names.path(self.name))))


class WorkingFolder(Dependency, frozen=True):
    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def __str__(self) -> str:
        return "the working folder"

    def value(self, machine: Machine) -> str:
        return machine.names.name(machine.places.working_folder)


class ProjectFolder(Dependency, frozen=True):
    """The work spells out where the project is, so a copy would lead it to the original."""

    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False

    def __str__(self) -> str:
        return "the project's folder"

    def value(self, machine: Machine) -> str:
        return machine.places.root
