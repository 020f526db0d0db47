"""Find the stored cells whose dependencies are unchanged, and say why the others would run."""

import os
from collections.abc import Iterator, Sequence

from claimcube.results.cells.job import Job
from claimcube.results.cells.store import Row, Shelf, Store, Version
from claimcube.results.contract import Rerun
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.workers.messages import decoded

_MOST_NAMED = 5


def shelf_of(job: Job) -> Shelf:
    places = job.setting.places
    root = places.root
    if places.checkout:
        home, checkout = places.checkout
        root = root.replace(checkout, home, 1)
    return Shelf(os.fsencode(root), job.scope, not places.checkout)


class Lookup:
    def __init__(self, job: Job, store: Store) -> None:
        self._job, self._store, self._links = job, store, store.links
        self._shelf = shelf_of(job)
        self._holds = {NOTHING: True}
        self._bases: dict[bytes, bool] = {}
        self._changes: dict[bytes, list[str]] = {}
        self._words: dict[tuple[bytes, bytes], str] = {}

    def _own_changes(self, key: bytes) -> Iterator[str]:
        """In words, of one link."""
        declared = self._job.declared
        for each, value in self._links[key].used.items():
            if each in declared:
                if declared[each] != value:
                    yield each.change(value, declared[each])
            elif change := self._job.current.change(each, value):
                yield change

    def _newly_declared(self, base: bytes) -> list[str]:
        used = self._links[base].used
        return [f"{each} is now used" for each in self._job.declared if each not in used]

    def _link_holds(self, start: bytes) -> bool:
        """With its ancestors, which may be too many for recursion."""
        known, waiting = self._holds, [start]
        while start not in known:
            key = waiting[-1]
            parents = self._links[key].parents
            if not all(known.get(parent, True) for parent in parents):
                known[waiting.pop()] = False
            elif unknown := [parent for parent in parents if parent not in known]:
                self._links.fetch(unknown)
                waiting.append(unknown[0])
            else:
                known[waiting.pop()] = not any(self._own_changes(key))
        return known[start]

    def holds(self, base: bytes, rest: bytes) -> bool:
        if base not in self._bases:
            self._bases[base] = not self._newly_declared(base) and self._link_holds(base)
        return self._bases[base] and self._link_holds(rest)

    def current(self, calls: Sequence[bytes]) -> dict[bytes, Row]:
        """Only a cell whose latest result does not hold costs a look at its earlier ones."""
        latest = self._store.latest(self._shelf, calls)
        self._links.fetch({row.rest for row in latest})
        rows = {row.call: row for row in latest if self.holds(row.base, row.rest)}
        holding: dict[bytes, Version] = {}
        for version in self._store.versions(self._shelf, [c for c in calls if c not in rows]):
            if version.call not in holding and self.holds(version.base, version.rest):
                holding[version.call] = version
        earlier = self._store.get(self._shelf, holding.values())
        self._store.make_latest(self._shelf, earlier)
        rows |= {row.call: row for row in earlier}
        self._store.note_use(self._shelf, rows.values())
        return rows

    def reasons(self, calls: Sequence[bytes]) -> dict[bytes, Rerun]:
        """Each cell is compared with how things were when this project last had its result."""
        rows = {row.call: row for row in self._store.latest(self._shelf, calls)}
        others = self._store.versions(self._shelf, [call for call in calls if call not in rows])
        newest = {version.call: version for version in reversed(others)}
        rows |= {row.call: row for row in self._store.get(self._shelf, newest.values())}
        reasons = dict.fromkeys(calls, Rerun("new", "it has not run with these arguments"))
        for call, row in rows.items():
            seconds = decoded(row.outcome, row.rests_on).seconds
            reasons[call] = Rerun("changed", self.in_words(row.base, row.rest), seconds)
        return reasons

    def in_words(self, base: bytes, rest: bytes) -> str:
        if (base, rest) not in self._words:
            found = self._newly_declared(base)
            for key, _ in self._links.walk([base, rest]):
                if key not in self._changes:
                    self._changes[key] = list(self._own_changes(key))
                found += self._changes[key]
            found = list(dict.fromkeys(found))
            more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
            self._words[base, rest] = ", ".join(found[:_MOST_NAMED]) + more
        return self._words[base, rest]
