"""What a cell that is still running has used so far. In doubt it counts more than its end will."""

import stat
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.observation import Observation
from claimcube.results.dependencies.of_files import AskedAbout, Code, Listing, Presence, presence_of
from claimcube.results.dependencies.of_trees import Tree
from claimcube.results.dependencies.of_variables import Variables
from claimcube.results.dependencies.paths import is_in_a_cache, is_under
from claimcube.results.dependencies.places import is_within
from claimcube.results.dependencies.unseen import UnseenWatch

Key = TypeVar("Key")


def _added(entries: Mapping[Key, Any], known: set[Key]) -> list[Key]:
    """The newest keys come last, so this costs nothing for those that are known."""
    new = []
    for key in reversed(entries.keys()):  # type: ignore[call-overload]
        if key in known:
            break
        new.append(key)
    known.update(new)
    return new


class Interim:
    """Of one observation. Each call gives what is new since the last."""

    def __init__(self, observation: Observation, machine: Machine, ignore: tuple[str, ...]) -> None:
        self._observation, self._machine, self._ignore = observation, machine, ignore
        self._used: set[Dependency] = set()
        self._code: set[str] = set()
        self._asked: set[str] = set()
        self._listed: set[tuple[str, str]] = set()
        self._written: set[str] = set()
        self._trees: set[str] = set()

    def written(self) -> list[str]:
        paths = _added(self._observation.writing.paths, self._written)
        return list(map(self._machine.names.name, paths))

    def used(self) -> dict[Dependency, str]:
        so_far = self._observation.usage.used
        used = {each: so_far[each] for each in _added(so_far, self._used)}
        return used | self._whole_code() | self._questions() | self._listings()

    def unseen(self, watch: UnseenWatch) -> dict[Dependency, str]:
        watch.launched(self._observation.launches)
        if not (names := set(watch.trees) - self._trees):
            return {}
        self._trees |= names
        trees = (Tree(name, watch.why, self._ignore) for name in names)
        return self._valued([*trees, Variables(("*",), self._ignore)])

    def _valued(self, dependencies: Iterable[Dependency]) -> dict[Dependency, str]:
        return {each: each.value(self._machine) for each in dependencies}

    def _whole_code(self) -> dict[Dependency, str]:
        """As it was loaded. A process that is killed never says which functions it entered."""
        if len(loaded := self._observation.files.code) == len(self._code):
            return {}
        new, self._code = loaded - self._code, set(loaded)
        held, name = self._observation.code.held.files, self._machine.names.name
        return {Code(name(path)): held[path][0].whole for path in new & held.keys()}

    def _questions(self) -> dict[Dependency, str]:
        files, machine = self._observation.files, self._machine
        used: dict[Dependency, str] = {}
        for path in _added(files.asked, self._asked):
            status, name = files.asked[path], machine.names.name(path)
            if path in files.code or is_in_a_cache(path, machine.places):
                continue
            if is_under(path, files.passing):
                continue
            if status and stat.S_ISREG(status[-1]):
                used[AskedAbout(name)] = AskedAbout(name).value(machine)
            elif not status or is_within(path, machine.places.root):
                used[Presence(name)] = presence_of(status)
        return used

    def _listings(self) -> dict[Dependency, str]:
        files, machine, writing = self._observation.files, self._machine, self._observation.writing
        used: dict[Dependency, str] = {}
        for path, pattern in _added(files.listed_entries, self._listed):
            if is_in_a_cache(path, machine.places) or writing.is_own(path):
                continue
            listing = Listing(machine.names.name(path), pattern, self._ignore)
            entries = files.listed_entries[path, pattern]
            used[listing] = listing.digest(
                (entry for entry in entries if not writing.is_own(f"{path}/{entry}")), machine
            )
        return used
