"""Which of a result's dependencies go to another machine, and in what form.

`Dependency.ported` is the default. It suits a cluster, whose workers the run has just compared
with this machine. A pulled result has no such witness, so more is asked of it here.
"""

import os
from collections.abc import Mapping

from msgspec.structs import astuple, replace

from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import (
    ANY,
    AbsentOrEqual,
    AskedAbout,
    File,
    OfPath,
    ProjectFolder,
    WorkingFolder,
)
from claimcube.results.dependencies.of_other_machines import NoFile, Release, release_of
from claimcube.results.dependencies.of_software import Library, Program
from claimcube.results.dependencies.of_variables import OfVariables, Place
from claimcube.results.dependencies.places import is_within

_CACHE = "CLAIMCUBE_CACHE"
_IN_PLACE = "//$"  # before a variable's name. No path is stored with two slashes at its start.
# Between a whole path and the same from the project's root: the work may have gone either way.
_OR = "\0"


def _folder(variable: str, machine: Machine) -> str:
    """Empty unless the variable names a folder here."""
    if variable == _CACHE:
        return machine.places.cache
    given = machine.places.environment.get(variable, "")
    return os.path.normpath(given).rstrip("/") if given.startswith("/") else ""


class Outgoing:
    """For results that hold on this machine now."""

    def __init__(self, machine: Machine, used: Dependencies) -> None:
        self._machine = machine
        bare = machine.places._replace(environment={})
        self._without_variables = Machine(bare, machine.fingerprints, authors=machine.authors)
        variables = sorted({"HOME", _CACHE} | {d.name for d in used if isinstance(d, Place)})
        folders = {_folder(variable, machine): variable for variable in variables}
        folders.pop("", None)
        self._places: Mapping[str, str] = dict(sorted(folders.items(), reverse=True))

    def __call__(self, used: Dependencies) -> Dependencies:
        return {
            self._renamed(ported, value): value
            for each, then in used.items()
            for ported, value in self._ported(each, then).items()
        }

    def _renamed(self, each: Dependency, then: str) -> Dependency:
        renamed = type(each)(*map(self._from_its_place, astuple(each)))
        if isinstance(each, OfPath) and each.name.startswith("/"):
            beside = os.path.relpath(each.name, self._machine.places.root)
            if not (each.is_the_machines(then) or self._is_reached_from_a_place(beside)):
                return replace(renamed, name=f"{self._from_its_place(each.name)}{_OR}{beside}")
        return renamed

    def _ported(self, each: Dependency, then: str) -> Dependencies:
        machine = self._machine
        match each:
            case Library(name, site):
                return {Release(name, site): release_of(then)}
            case Place():
                return {each: ""}
            case OfVariables():
                return each.ported(then, self._without_variables)
            case WorkingFolder() | ProjectFolder():  # paths may lead to other files from another
                return {each: then}
            case Program(name) if not then.startswith("/") and self._is_a_file(f"{then}/{name}"):
                return {each: then}  # one of the project's own
            case AbsentOrEqual(name):
                return {} if self._is_reached_from_a_place(name) else {each: then}
            case OfPath():
                return self._of_a_path(each, then)
        return each.ported(then, machine)

    def _of_a_path(self, each: OfPath, then: str) -> Dependencies:
        machine = self._machine
        if isinstance(each, AskedAbout) and then.endswith(" bytes"):
            # Its time stood for its content, and a copy has another time.
            each = File(each.name)
            then = each.value(machine)
        if not (each.is_portable and each.is_the_machines(then)):
            return each.ported(then, machine)
        if each.is_gits and not each.name.startswith("/"):  # the work looked at the history
            return {each: then}
        if then == ANY and each.value(machine) == MISSING:  # it was only looked for
            return {NoFile(each.name): MISSING}
        if then == MISSING:
            return {NoFile(each.name) if "/." in each.name else each: then}
        if isinstance(each, AskedAbout):
            return each.if_there(each.name, then)
        return each.ported(then, machine)

    def _is_a_file(self, name: str) -> bool:
        return os.path.isfile(self._machine.names.path(name))

    def _is_reached_from_a_place(self, name: str) -> bool:
        """And so not from the project, as `../data` is."""
        root = self._machine.places.root
        path = os.path.normpath(os.path.join(root, name))
        apart = (folder for folder in self._places if not is_within(root, folder))
        return name.startswith("..") and any(is_within(path, folder) for folder in apart)

    def _from_its_place(self, field: object) -> object:
        """Another user's `~/data` is in another home."""
        if isinstance(field, str) and field.startswith("/"):
            for folder, variable in self._places.items():
                if is_within(field, folder):
                    return f"{_IN_PLACE}{variable}{field[len(folder) :]}"
        return field


def incoming(used: Dependencies, machine: Machine) -> Dependencies:
    here: dict[Dependency, str] = {}
    for each, then in used.items():
        if isinstance(each, Place):
            here[each] = each.value(machine)
        elif isinstance(each, OfVariables):
            here |= each.ported(then, machine)
        elif isinstance(each, OfPath) and _OR in each.name:
            names = [str(_in_its_place(name, machine)) for name in each.name.split(_OR)]
            found = [name for name in names if os.path.lexists(machine.names.path(name))]
            here |= {replace(each, name=name): then for name in found or names[-1:]}
        else:
            here[type(each)(*(_in_its_place(field, machine) for field in astuple(each)))] = then
    return here


def _in_its_place(field: object, machine: Machine) -> object:
    """Where the variable is not set, the path stays one that leads to nothing."""
    if isinstance(field, str) and field.startswith(_IN_PLACE):
        variable, slash, rest = field.removeprefix(_IN_PLACE).partition("/")
        if folder := _folder(variable, machine):
            return folder + slash + rest
    return field


def variables_hashed(used: Dependencies) -> set[str]:
    values = (value for each, value in used.items() if isinstance(each, OfVariables))
    return {entry.rpartition("=")[0] for value in values for entry in value.split("\0") if entry}


def paths_outside(used: Dependencies) -> set[str]:
    fields = (field for each, value in used.items() for field in (*astuple(each), value))
    texts = (text for field in fields for text in (field if isinstance(field, tuple) else [field]))
    paths = (text for text in texts if isinstance(text, str) and text.startswith("/"))
    return {path.removeprefix("//").partition(_OR)[0] for path in paths}
