"""What this machine must have in order to use a result that was made on another."""

import os

from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.libraries import UNRELEASED
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import OfPath
from claimcube.results.dependencies.of_software import Library


def release_of(installed: str) -> str:
    """The version alone, unless the library was edited or came from git or a folder."""
    return installed if installed.endswith(UNRELEASED) else installed.partition(" ")[0]


class Release(Library, frozen=True):
    """A library in any build, since each platform has its own."""

    def value(self, machine: Machine) -> str:
        return release_of(super().value(machine))


class NoFile(OfPath, frozen=True):
    """A tool looked for its own file, such as its settings, and found none."""

    def value(self, machine: Machine) -> str:
        path = machine.names.path(self.name)
        return "file" if os.path.isfile(path) and not machine.authors.now(path) else MISSING

    def ported(self, then: str, machine: Machine) -> Dependencies:
        return {self: then}
