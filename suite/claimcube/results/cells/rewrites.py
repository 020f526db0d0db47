"""Notice that results went stale during their run, as when one cell writes another's file."""

from collections import defaultdict
from collections.abc import Callable

from claimcube.errors import UsageError
from claimcube.results.cells.dependencies import MISSING, Present, described
from claimcube.results.cells.store import Store

_WRITABLE = "code ", "file ", "folder ", "matches ", "presence ", "size ", "either ", "link "


class Rewrites:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The keys of what cells used: those that the cache gave, and those that ran.
        self.cached: dict[Present, set[bytes]] = defaultdict(set)
        self.ran: dict[Present, set[bytes]] = defaultdict(set)

    def check(self, warn: Callable[[str], None]) -> None:
        for present in {*self.cached, *self.ran}:
            cached, ran = (self._store.union(keys[present]) for keys in (self.cached, self.ran))
            for name, value in cached.items():
                # Every output changes the root's listing, and code that is running is often edited.
                excused = name == "folder ." or (name.startswith("code ") and name in ran)
                now = present.now(name) if name.startswith(_WRITABLE) and not excused else value
                if now != value:
                    raise UsageError(
                        f"{described(name, value, now)} during the run, after results that rest "
                        "on it were taken from the cache: check again"
                    )
            for name, value in ran.items():
                if name.startswith("file ") and value != MISSING and present.now(name) != value:
                    warn(f"{name[5:]} changed after a cell had read it: check again")
