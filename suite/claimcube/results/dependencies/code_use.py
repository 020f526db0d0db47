"""Which parts of the project's Python files one stretch of work used."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_code import AllFunctions, Function, NamedFunctions
from claimcube.results.dependencies.of_files import Code
from claimcube.results.dependencies.summaries import Details, Summary


@dataclass(frozen=True)
class Held:
    """The files that a process has loaded, as they were then, and the functions that it entered."""

    files: dict[str, tuple[Summary, Details]] = field(default_factory=dict)
    entered: frozenset[tuple[str, str]] = frozenset()
    owing: frozenset[int] = frozenset()  # processes that live on, as a pool's do
    # What was worked out from these, for the next cell, which mostly enters the same.
    known: dict[object, dict[Dependency, str]] = field(default_factory=dict)


class CodeUse:
    def __init__(self, machine: Machine, held: Held) -> None:
        self._machine, self._before = machine, held
        self._files, self._entered = held.files, set(held.entered)
        self._unwatched: Counter[str] = Counter()
        self._whole: set[str] = set()
        self._owing = set(held.owing)  # the processes that have yet to say what they entered
        self._named: set[str] = set()
        self._is_searched = False

    @property
    def held(self) -> Held:
        entered, owing = frozenset(self._entered), frozenset(self._owing)
        if self._files is not self._before.files:
            return Held(self._files, entered, owing)
        return replace(self._before, entered=entered, owing=owing)

    def loaded(self, path: str) -> None:
        self._unwatched[path] += 1
        if path not in self._files and (summary := self._machine.summary(path)):
            self._files = {**self._files, path: (summary, summary.details)}

    def watched(self, path: str) -> None:
        self._unwatched[path] -= 1

    def used(self, path: str, names: Iterable[str]) -> None:
        self._entered.update((path, name) for name in names)

    def taken(self, path: str) -> None:
        """With no path, that of every file."""
        self._whole.add(path)

    def looked_up(self, name: str) -> None:
        """By a library. With no name, it may have gone through them all."""
        self._named.add(name)
        self._is_searched |= not name

    def owes(self, process: int, is_due: bool) -> None:
        if is_due:
            self._owing.add(process)
        else:
            self._owing.discard(process)

    def close(self) -> dict[Dependency, str]:
        whole = self._whole | set(+self._unwatched) | ({""} if self._owing else set())
        key = frozenset(whole), frozenset(self._entered), frozenset(self._named)
        if self._files is not self._before.files:
            return self._dependencies(whole)
        if key not in self._before.known:
            self._before.known[key] = self._dependencies(whole)
        return self._before.known[key]

    def _dependencies(self, whole: set[str]) -> dict[Dependency, str]:
        files = {path: self._machine.names.name(path) for path in sorted(self._files)}
        entered = {(path, name) for path, name in self._entered if path in files}
        mentions = [
            mention
            for path, (_, details) in self._files.items()
            for name, mention in details.mentions.items()
            if not name or (path, name) in entered or path in whole
        ]
        if "" in whole or any(mention.needs_all for mention in mentions):
            whole = set(files)
        used: dict[Dependency, str] = {}
        for path, name in entered:
            if path not in whole and (body := self._files[path][0].bodies.get(name)):
                used[Function(files[path], name)] = body
        parts = {files[path]: self._files[path][0] for path in files if path not in whole}
        used |= {Code(files[path]): self._files[path][0].whole for path in whole & files.keys()}
        values = {value for mention in mentions for value in mention.values}
        if self._is_searched or any(m.reflects for m in mentions) or values & self._module_names():
            used |= {AllFunctions(name): each.outline_with_spares for name, each in parts.items()}
        elif parts:
            names = self._named.union(*(mention.names for mention in mentions))
            named = NamedFunctions(tuple(parts), " ".join(sorted(names)))
            used[named] = named.spelled({name: each.spares for name, each in parts.items()})
        return used

    def _module_names(self) -> set[str]:
        """Those under which code may hold one of the project's modules."""
        names: set[str] = set()
        for path in self._files:
            folder, name = os.path.split(path.removesuffix(".py"))
            names.update((name, os.path.basename(folder)))
        aliases = [pair for _, details in self._files.values() for pair in details.imports]
        while new := {alias for alias, name in aliases if name in names} - names:
            names |= new
        return names
