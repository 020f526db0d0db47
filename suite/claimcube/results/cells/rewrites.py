"""Notice that results went stale during their run, as when one cell writes another's file."""

from collections import defaultdict
from collections.abc import Callable

from claimcube.errors import UsageError
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.of_files import Code, File, Listing, Output, WrittenBy


class Rewrites:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The keys of what cells used: those that the cache gave, and those that ran.
        self.cached: dict[CurrentValues, set[bytes]] = defaultdict(set)
        self.ran: dict[CurrentValues, set[bytes]] = defaultdict(set)

    def check(self, warn: Callable[[str], None]) -> None:
        for current in {*self.cached, *self.ran}:
            current.machine.names.forget()
            cached, ran = (self._store.union(keys[current]) for keys in (self.cached, self.ran))
            for each, value in cached.items():
                # People add files to the root, and edit code that is running, all the time.
                is_the_root = isinstance(each, Listing) and (each.name, each.pattern) == (".", "")
                if not each.is_writable or is_the_root or (isinstance(each, Code) and each in ran):
                    continue
                if change := current.change_by_now(each, value):
                    raise UsageError(
                        f"{change} during the run, after results that rest on it were taken from "
                        "the cache: check again"
                    )
            for each, value in ran.items():
                if type(each) in (File, Output, WrittenBy) and current.change_by_now(each, value):
                    warn(f"{each} changed after a cell had read it: check again")
