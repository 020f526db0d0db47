"""Whether work could give another result in another working folder, or in a copy of the project."""

import os
from collections.abc import Mapping

from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import (
    AskedAbout,
    File,
    NotHere,
    Presence,
    ProjectFolder,
    WorkingFolder,
)
from claimcube.results.dependencies.of_variables import OF_THE_MACHINE, OfVariables
from claimcube.results.dependencies.paths import is_in_a_cache, plain
from claimcube.results.dependencies.places import is_within, spells_out
from claimcube.results.dependencies.usage import Usage
from claimcube.results.dependencies.writing import Writing
from claimcube.results.tracing.events import Status


class Whereabouts:
    def __init__(self, usage: Usage, machine: Machine) -> None:
        self._usage, self._machine, self._places = usage, machine, machine.places
        self._relative: set[str] = set()
        self._from_the_root: set[str] = set()

    def climbed(self, path: str) -> None:
        """A path that goes up from the project leads to another file from a copy."""
        if is_within(path, self._places.root):
            self._from_the_root.add(plain(path))

    def working_folder_used(self, relative: str) -> None:
        if relative and "/.." not in relative:
            self._relative.add(plain(relative))
        else:
            self._usage.add(WorkingFolder())

    def text_read(self, text: bytes) -> None:
        if spells_out(self._places.root, text):
            self._usage.add(ProjectFolder())

    def close(self, asked: Mapping[str, Status], writing: Writing) -> None:
        used, folder = self._usage.used, self._places.working_folder
        for path in self._relative:
            is_missing = path in asked and asked[path] is None and not writing.get(path)
            if is_missing and is_within(path, folder):
                used.pop(Presence(self._machine.names.name(path)), None)
                self._usage.add(NotHere(os.path.relpath(path, folder)), MISSING)
            else:
                self._usage.add(WorkingFolder())
        # Nearly all may be files of the project, of which there is no more to say.
        others = [d for d in used if type(d) is not File or d.name.startswith("/")]
        for dependency in others:
            if isinstance(dependency, OfVariables) and used[dependency]:
                self._variables_read(dependency)
            elif type(dependency) is Presence or isinstance(dependency, File | AskedAbout):
                self._found_outside(dependency, used[dependency])

    def _variables_read(self, dependency: OfVariables) -> None:
        environment = self._places.environment
        for name in dependency.names(self._machine) if dependency.is_portable else ():
            if not OF_THE_MACHINE.match(name):
                self.text_read(os.fsencode(environment.get(name, "")))

    def _found_outside(self, dependency: File | AskedAbout | Presence, value: str) -> None:
        """It may have been found from the project's own place, where a copy has another."""
        path = dependency.name
        if path.startswith("/") and not is_in_a_cache(path, self._places):
            beside = os.path.relpath(path, self._places.root)
            for each, then in dependency.if_there(beside, value).items():
                self._usage.add(each, then)
            if path in self._from_the_root and isinstance(dependency, File | AskedAbout):
                self._usage.add(Presence(beside))
