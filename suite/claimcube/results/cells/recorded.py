"""What a record keeps of a cached cell whose files were edited where it did not reach."""

from claimcube.files import digest_of
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.of_code import Outline


class RestsOn:
    """A record has each file whole, so it must be the same from this cache as from an empty one."""

    def __init__(self, store: Store, current: CurrentValues) -> None:
        self._store, self._current = store, current
        self._edited: dict[bytes, bool] = {}
        self._known: dict[tuple[bytes, bytes, str], str] = {}

    def today(self, row: Row) -> str:
        if not (self._has_edits(row.base) or self._has_edits(row.rest)):
            return row.rests_on
        if (key := (row.base, row.rest, row.rests_on)) not in self._known:
            self._known[key] = self._renewed(row)
        return self._known[key]

    def _has_edits(self, start: bytes) -> bool:
        """In a link or its ancestors, which may be too many for recursion."""
        known, links, waiting = self._edited, self._store.links, [start]
        while start and start not in known:
            link = links[waiting[-1]]
            if unknown := [parent for parent in link.parents if parent not in known]:
                waiting += unknown
                continue
            outlines = (item for item in link.used.items() if type(item[0]) is Outline)
            is_edited = any(self._current[each] != value for each, value in outlines)
            known[waiting.pop()] = is_edited or any(known[parent] for parent in link.parents)
        return bool(start) and known[start]

    def _renewed(self, row: Row) -> str:
        """In a shared process a cell's links have more than it used, and the digest shows if so."""
        for keys in ((row.base, row.rest), (row.base,)):
            used = self._store.union(keys)
            if self._digest(used) == row.rests_on:
                now: Dependencies = {
                    each: self._current[each] for each in used if type(each) is Outline
                }
                return self._digest({**used, **now})
        return row.rests_on

    def _digest(self, used: Dependencies) -> str:
        machine = self._current.machine
        return digest_of(
            *sorted({e for d, value in used.items() for e in d.recorded(value, machine)})
        )
