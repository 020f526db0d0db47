"""Find the stored cells whose dependencies are unchanged, and say why the others would run."""

from collections.abc import Iterator, Sequence

from claimcube.results.cells.job import Job
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.links import NOTHING


class Lookup:
    def __init__(self, job: Job, store: Store) -> None:
        self._job, self._store = job, store
        self._holds = {NOTHING: True}

    def changes(self, key: bytes, is_base: bool = False) -> Iterator[str]:
        """In words, of one link."""
        used, declared = self._store.link(key)[1], self._job.declared
        if is_base:
            yield from (f"{each} is now used" for each in declared if each not in used)
        for each, value in used.items():
            if each in declared:
                if declared[each] != value:
                    yield each.change(value, declared[each])
            elif change := self._job.current.change(each, value):
                yield change

    def holds(self, key: bytes, is_base: bool = False) -> bool:
        if key not in self._holds:
            unknown = []
            while key not in self._holds:
                unknown.append(key)
                key = self._store.link(key)[0]
            for child in reversed(unknown):
                self._holds[child] = self._holds[key] and not any(self.changes(child, is_base))
                key = child
        return self._holds[key]

    def current(self, calls: Sequence[bytes]) -> dict[bytes, Row]:
        bases = [base for base in self._store.bases(self._job.scope) if self.holds(base, True)]
        rows = [row for base in bases for row in self._store.get(base, calls)]
        rows.sort(key=lambda row: row.stored)  # the latest wins
        return {row.call: row for row in rows if self.holds(row.rest)}

    def reasons(self, calls: Sequence[bytes]) -> dict[bytes, str]:
        """Each cell is compared with how things were when it last ran."""
        reasons = dict.fromkeys(calls, "it has not run with these arguments")
        bases, words = self._store.bases(self._job.scope), dict[tuple[bytes, bytes], str]()
        rows = [row for base in bases for row in self._store.get(base, calls)]
        for call, row in {r.call: r for r in sorted(rows, key=lambda r: r.stored)}.items():
            if (row.base, row.rest) not in words:
                words[row.base, row.rest] = self.in_words(row.base, row.rest)
            reasons[call] = words[row.base, row.rest]
        return reasons

    def in_words(self, base: bytes, rest: bytes) -> str:
        found = [*self.changes(base, is_base=True)]
        found += [change for key, _ in self._store.chain(rest) for change in self.changes(key)]
        found = list(dict.fromkeys(found))
        return ", ".join(found[:5]) + (f" and {len(found) - 5} more" if len(found) > 5 else "")
