"""What the cells of one process used, as links."""

from collections import defaultdict

from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import NOTHING, packed
from claimcube.results.dependencies.usage import Usage


class Manifest:
    """Cells that share a process depend on all that the earlier ones used."""

    def __init__(self, loading: Usage, shared: bool) -> None:
        self._shared = shared
        self.links: dict[bytes, bytes] = {}
        self._latest: tuple[object, tuple[bytes, bytes]] = None, (NOTHING, b"")
        self.base, self._last = self._link(NOTHING, loading.used), NOTHING
        self._loaded, self._so_far = loading.used, dict(loading.used)
        self._users: dict[str, set[Dependency]] = defaultdict(set)
        self._imports: dict[str, set[str]] = defaultdict(set)

    def _link(self, parent: bytes, used: Dependencies) -> bytes:
        if (parent, used) != self._latest[0]:  # cells mostly use the same, which may be much
            self._latest = (parent, used), packed(parent, used)
        key, link = self._latest[1]
        self.links[key] = link
        return key

    @property
    def of_a_blank_cell(self) -> tuple[bytes, bytes]:
        """As `add` would give for one that used nothing."""
        return self._last, NOTHING

    def add(self, cell: Usage) -> tuple[bytes, bytes]:
        """The keys of what a cell rests on beyond the loading, and of what it would have alone."""
        new = {each: value for each, value in cell.used.items() if self._so_far.get(each) != value}
        last = self._link(self._last, new) if new else self._last
        if not self._shared:
            return last, last
        self._last = last
        self._so_far |= new
        alone = self._as_if_alone(cell) - self._loaded.keys()
        own = {each: self._so_far[each] for each in alone if each in self._so_far}
        return last, self._link(NOTHING, own) if own else NOTHING

    def _as_if_alone(self, cell: Usage) -> set[Dependency]:
        """A record must not depend on which cell was the first to import a module."""
        self._users[""], self._imports[""] = set(), set()
        for module, used in cell.users.items():
            self._users[module] |= used
        for module, imported in cell.imports.items():
            self._imports[module] |= imported
        modules = [""]
        for module in modules:
            modules += self._imports[module].difference(modules)
        return {dependency for module in modules for dependency in self._users[module]}
