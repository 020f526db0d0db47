"""The cache's links. A long list of dependencies is split into parts, which other lists share."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from claimcube.cache import Database
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import KEY_BYTES, NOTHING, packed, runs, unpacked
from claimcube.results.dependencies.of_claim_files import Declared, Scope

_LONGEST_WHOLE = 128  # dependencies, or parents, of a link that is not split


class Link(NamedTuple):
    parents: Sequence[bytes]
    used: Dependencies


LOST = Link((), {Scope(""): "lost"})  # in place of a link that is gone; it never holds


def keys_in(joined: bytes) -> list[bytes]:
    return [joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)]


class LinkStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._links: dict[bytes, Link] = {}
        self._unsaved: dict[bytes, bytes] = {}

    def __getitem__(self, key: bytes) -> Link:
        if key not in self._links:
            self.fetch([key])
        return self._links.get(key, LOST)

    def fetch(self, keys: Iterable[bytes]) -> None:
        """Many at once, which is quicker than one by one."""
        if wanted := {key for key in keys if key and key not in self._links}:
            for key, stored in self._database.get(list(wanted)).items():
                parents, used = unpacked(stored)
                self._links[key] = Link(keys_in(parents), used)

    def walk(
        self, keys: Iterable[bytes], seen: set[bytes] | None = None
    ) -> Iterator[tuple[bytes, Link]]:
        """These links and their ancestors, each once. Those in `seen`, which grows, are skipped."""
        waiting, seen = list(keys)[::-1], set() if seen is None else seen
        while waiting:
            if (key := waiting.pop()) and key not in seen:
                seen.add(key)
                yield key, (link := self[key])
                self.fetch(link.parents)
                waiting += reversed(link.parents)

    def ancestors_first(
        self, keys: Iterable[bytes], known: Container[bytes] = ()
    ) -> Iterator[tuple[bytes, Link]]:
        """These links and their ancestors, each once and after its parents, short of `known`."""
        waiting, given = list(keys)[::-1], {NOTHING}
        while waiting:
            if (key := waiting[-1]) in given or key in known:
                waiting.pop()
            elif due := [p for p in self[key].parents if not (p in given or p in known)]:
                self.fetch(due)
                waiting += reversed(due)
            else:
                given.add(waiting.pop())
                yield key, self[key]

    def join(self, parents: Sequence[bytes], used: Dependencies) -> bytes:
        """The key of a link with just this content. It is in memory only, until it is saved."""
        parents = [parent for parent in parents if parent]
        if not used and len(parents) < 2:
            return b"".join(parents)
        key, stored = packed(b"".join(parents), used)
        if key not in self._links:
            self._links[key], self._unsaved[key] = Link(parents, used), stored
        return key

    def add(self, parent: bytes, used: Dependencies) -> bytes:
        """As `join`, but in parts if it is long. What is declared stays in the topmost link."""
        if len(used) <= _LONGEST_WHOLE:
            return self.join([parent], used)
        declared: dict[Dependency, str] = {}
        others: dict[bytes, Dependency] = {}
        for each, value in used.items():
            if isinstance(each, Declared):
                declared[each] = value
            else:
                others[ascii(each).encode()] = each
        parts = [
            self.join([], {others[name]: used[others[name]] for name in run})
            for run in runs(sorted(others))
        ]
        while len(parts) > _LONGEST_WHOLE:
            parts = [self.join(run, {}) for run in runs(parts)]
        return self.join([parent, *parts], declared)

    def save(self, keys: Iterable[bytes]) -> None:
        """These links, and their ancestors."""
        new, waiting = {}, list(keys)
        while waiting:
            if stored := self._unsaved.pop(key := waiting.pop(), None):
                new[key] = stored
                waiting += self._links[key].parents
        if new:
            self._database.put(new)
