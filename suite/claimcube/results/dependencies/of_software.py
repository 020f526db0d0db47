"""Dependencies on Python, on libraries, on what an import finds, and on programs."""

import os
import sys
from typing import ClassVar

from claimcube.files import digest_of
from claimcube.results.dependencies.contract import Dependencies, Dependency, Entry
from claimcube.results.dependencies.libraries import UNRELEASED
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import entries_of
from claimcube.results.dependencies.places import is_within
from claimcube.results.tracing.origins import is_library


class Python(Dependency, frozen=True):
    def value(self, machine: Machine) -> str:
        return "{}.{}".format(*sys.version_info)

    def change(self, then: str, now: str) -> str:
        return f"Python went from {then} to {now}"

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return [("python", then)]


class Metadata(Dependency, frozen=True):
    """A library's version was looked up. `site` is its folder, unless that is on the path."""

    name: str
    site: str = ""
    is_portable: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"{self.name} in {self.site}" if self.site else self.name

    def value(self, machine: Machine) -> str:
        return machine.libraries(self.site).version(self.name)

    def change(self, then: str, now: str) -> str:
        old, new = then.partition(" ")[0], now.partition(" ")[0]
        return f"{self} went from {old} to {new}" if old != new else f"{self}'s files changed"


class Version(Metadata, frozen=True):
    """Of a library that the project's code imports, or that such a library requires."""

    is_portable: ClassVar[bool] = True

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return [] if then == MISSING else [(f"version {self.name}", then)]


class Library(Metadata, frozen=True):
    """One that was loaded, with the files that it installed."""

    is_portable: ClassVar[bool] = True

    def value(self, machine: Machine) -> str:
        return machine.libraries(self.site).installed(self.name)

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return [(f"library {self.name}", then)] if then.endswith(UNRELEASED) else []


class EntryPoints(Dependency, frozen=True):
    """The plugins of one group; or, with none, of all."""

    group: str = ""
    is_portable: ClassVar[bool] = False

    def __str__(self) -> str:
        return "the libraries' entry points"

    def value(self, machine: Machine) -> str:
        return machine.libraries().entry_points(self.group)


class Site(Dependency, frozen=True):
    """What a folder of libraries adds to a Python's path, as editable installs do."""

    name: str
    is_portable: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"the editable installs in {self.name}"

    def value(self, machine: Machine) -> str:
        site = machine.names.path(self.name)
        names = entries_of(site, "*.pth") | entries_of(site, "__editable__*")
        return digest_of([(name, machine.content(f"{site}/{name}")) for name in sorted(names)])


class Import(Dependency, frozen=True):
    """What a top-level import would find, along the path that the run gives."""

    name: str
    is_inherited: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        return machine.names.whereabouts(self.name)

    def change(self, then: str, now: str) -> str:
        found = "nothing" if now == MISSING else "another module"
        return f"importing {self.name.removeprefix('@')} would find {found}"


class Module(Import, frozen=True):
    """What an import would find in one folder. Its name is the folder's, and then its own."""

    is_inherited: ClassVar[bool] = True

    def value(self, machine: Machine) -> str:
        folder, _, module = machine.names.path(self.name).rpartition("/")
        found = machine.names.candidates(folder, module)
        if found:
            return found[0]
        return f"in {machine.content(folder)}" if os.path.isfile(folder) else MISSING  # an archive

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        """Any folder could be imported, so one that cells made is as good as none."""
        if then == MISSING and now.endswith("/"):
            return bool(machine.authors.made_among([machine.names.path(self.name)]))
        return then == now

    def ported(self, then: str, machine: Machine) -> Dependencies:
        return {} if self.name.startswith("/") or "-packages/" in self.name else {self: then}


class Program(Dependency, frozen=True):
    """Which one the PATH finds."""

    name: str
    is_portable: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"the program {self.name}"

    def value(self, machine: Machine) -> str:
        candidates = (f for f in machine.program_folders if os.access(f"{f}/{self.name}", os.X_OK))
        folder = next(candidates, MISSING)
        if folder == os.path.dirname(sys.executable) or is_library(folder):
            path = f"{folder}/{self.name}"
            is_this_python = os.path.realpath(path) == os.path.realpath(sys.executable)
            if is_this_python or folder.startswith(("/usr/", "/bin")):
                return "beside Python"
            return machine.content(path)
        return machine.names.name(folder) if is_within(folder, machine.places.root) else folder
