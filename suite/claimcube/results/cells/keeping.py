"""Accept results for today's code and data, on the user's word that the edits do not matter."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from claimcube.results.cells.job import Job
from claimcube.results.cells.lookup import Lookup, shelf_of
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.dependencies.of_claim_files import Scope
from claimcube.results.dependencies.of_files import AbsentOrEqual, Code, File, OfPath, Output
from claimcube.results.dependencies.of_trees import files_in
from claimcube.results.dependencies.of_variables import VariablesNamedIn
from claimcube.results.reading import start_of

_LONGEST_TEXT = 16 << 20
Links = tuple[bytes, bytes]  # a base and a rest


class Keeper:
    def __init__(self, because: str) -> None:
        self._because = because
        self.changes: Counter[str] = Counter()  # the cells that were kept, by what had changed

    def __call__(self, job: Job, store: Store, calls: Sequence[bytes]) -> None:
        lookup, shelf = Lookup(job, store), shelf_of(job)
        held = lookup.current(calls)
        stale = store.latest(shelf, list(set(calls) - held.keys()))
        renewal, rows = _Renewal(job, store), []
        for row in stale:
            base, rest = renewal.of((row.base, row.rest))
            if lookup.holds(base, rest):
                self.changes[lookup.in_words(row.base, row.rest)] += 1
                reasons = dict.fromkeys([*row.kept.splitlines(), self._because])
                kept = "\n".join(reasons)
                rows.append(row._replace(base=base, rest=rest, stored=time.time(), kept=kept))
        self._store(job, store, rows, renewal.renewed)

    def _store(self, job: Job, store: Store, rows: list[Row], renewed: dict[Links, Links]) -> None:
        if not rows:
            return
        store.links.save(key for links in renewed.values() for key in links)
        store.put(shelf_of(job), rows)
        # The files that these cells wrote are accepted with them.
        authors, entries = job.current.machine.authors, {}
        new: dict[tuple[bytes, ...], Links] = dict(renewed.items())
        for key, written in authors.own_entries().items():
            if any(author.links in new for author in written.authors):
                signed = (replace(a, links=new.get(a.links, a.links)) for a in written.authors)
                entries[key] = replace(written, authors=tuple(signed))
        authors.put(entries)


class _Renewal:
    """Gives a job's links the values that their dependencies have now."""

    def __init__(self, job: Job, store: Store) -> None:
        self._job, self._store, self._machine = job, store, job.current.machine
        self._keys = {NOTHING: NOTHING}
        self._named: dict[frozenset[str], Dependencies] = {}
        self.renewed: dict[Links, Links] = {}

    def of(self, old: Links) -> Links:
        if old not in self.renewed:
            links = self._store.links
            for key, link in links.ancestors_first(old, self._keys.keys()):
                used = {each: self._value(each, then) for each, then in link.used.items()}
                self._keys[key] = links.join([self._keys[p] for p in link.parents], used)
            base = links[self._keys[old[0]]]
            self.renewed[old] = (
                links.join(base.parents, {**base.used, **self._job.declared}),
                links.add(self._keys[old[1]], self._may_be_used(self._store.union(old))),
            )
        return self.renewed[old]

    def _value(self, each: Dependency, then: str) -> str:
        current = self._job.current
        if each in self._job.declared:
            return self._job.declared[each]
        if isinstance(each, Scope) or not current.change(each, then):  # as a lost link stays lost
            return then
        return current[File(each.name) if isinstance(each, Output) else each]

    def _may_be_used(self, used: Dependencies) -> Dependencies:
        """The edited code never ran, so no one saw which functions it enters or files it opens."""
        current = self._job.current
        paths = {each: then for each, then in used.items() if isinstance(each, OfPath)}
        loaded = {each.name for each in paths if isinstance(each, Code)}
        edited = frozenset(
            each.name
            for each, then in paths.items()
            if current.change(each, then) or (isinstance(each, Code) and current[each] != then)
        )
        if edited not in self._named:
            self._named[edited] = self._named_in(edited)
        whole = (Code(name) for name in loaded if os.path.isfile(self._machine.names.path(name)))
        found = dict(self._named[edited])
        found.update((each, current[each]) for each in whole)
        return {each: value for each, value in found.items() if each not in used}

    @cached_property
    def _files(self) -> list[str]:
        machine = self._machine
        paths = files_in(machine.places.root, machine.places, self._job.setting.ignore)
        machine.authors.fetch(map(machine.names.key, paths))
        return [machine.names.name(path) for path in paths if not machine.authors.now(path)]

    def _named_in(self, edited: Iterable[str]) -> Dependencies:
        """The project's files that these name, and those that the code among them names in turn."""
        machine, current = self._machine, self._job.current
        ignore = tuple(given for given in self._job.setting.ignore if given.startswith("$"))
        found: dict[Dependency, str] = {}
        texts, seen = list(edited), set(edited)
        for source in texts:
            text = os.fsdecode(start_of(machine.names.path(source), _LONGEST_TEXT))
            if source.endswith(".py"):  # which may read a variable that it names
                variables = VariablesNamedIn(source, ignore)
                found[variables] = current[variables]
            words = set(re.findall(r"\w+", text)) | set(re.findall(r"[\w.+-]*\w", text))
            for name in self._files:
                if name not in seen and _spelling(name) in words:
                    seen.add(name)
                    kind = Code if name.endswith(".py") else File
                    is_in_any_clone = name in machine.tracked
                    each = kind(name) if is_in_any_clone else AbsentOrEqual(name, kind.__name__)
                    found[each] = current[each]
                    if kind is Code:
                        texts.append(name)
        return found


def _spelling(name: str) -> str:
    """The word by which code would import or open a file."""
    return name.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
