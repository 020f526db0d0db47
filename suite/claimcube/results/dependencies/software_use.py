"""Which libraries and programs one stretch of work used, and what its imports looked for."""

import os

from claimcube.results.dependencies.libraries import site_of
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_software import (
    Import,
    Library,
    Metadata,
    Module,
    Program,
    Site,
    Version,
)
from claimcube.results.dependencies.usage import Usage
from claimcube.results.tracing.origins import ENGINE


class SoftwareUse:
    def __init__(self, usage: Usage, machine: Machine, loaded: frozenset[str]) -> None:
        """`loaded` has the names of the libraries that were loaded before."""
        self._usage, self._machine, self._names = usage, machine, machine.names
        self.loaded = set(loaded)

    def _site_name(self, site: str) -> str:
        return "" if site in self._machine.places.search else self._names.name(site)

    def _load(self, site: str, file: str) -> tuple[list[str], bool]:
        """The names of a library file's distributions, and whether they vouch for it."""
        libraries = self._machine.libraries(self._site_name(site))
        owners = libraries.owners(file)
        names = owners or libraries.namesake(file)
        for name in names:
            self._usage.add_lasting(Library(name, self._site_name(site)))
        self.loaded.update(names)
        return names, bool(owners)

    def opened(self, source: str) -> bool:
        """Says whether a library accounts for the file."""
        if not (place := site_of(source)) or source.startswith(ENGINE):
            return True
        site, file = place
        top, _, rest = file.partition("/")
        if top.endswith("-info") and rest in ("METADATA", "PKG-INFO"):
            name = self._machine.libraries().described_by(top)
            if name != "claimcube":
                self._usage.add_lasting(Metadata(name, self._site_name(site)))
        if top.endswith(("-info", ".pth")) or top.startswith(("__editable__", "_virtualenv")):
            return True
        return "__pycache__" in file or self._load(site, file)[1]

    def imported(self, path: str) -> None:
        """By the project's code. It may have been loaded before we looked."""
        if not (place := site_of(path)) or path.startswith(ENGINE):
            return
        site = self._site_name(place[0])
        for library in self._load(*place)[0]:
            for name in self._machine.libraries(site).beneath(library):
                self._usage.add_lasting(Version(name, site))

    def sought(self, name: str) -> None:
        if self._names.whereabouts(name) == "elsewhere":
            self._names.anchor(name)
        self._usage.add(Import(name))

    def sought_in(self, path: str) -> None:
        self._usage.add(Module(self._names.name(path)))

    def python_started(self, sites: tuple[str, ...]) -> None:
        for site in sites:
            self._usage.add(Site(self._names.name(site)))

    def may_be_a_program(self, path: str) -> bool:
        """Says whether it is a name on the PATH, which then counts by what is found there."""
        folder, name = os.path.split(path)
        is_on_the_path = bool(name) and (not folder or folder in self._machine.program_folders)
        if is_on_the_path:
            self._usage.add(Program(name))
        return is_on_the_path
