"""What the cells of one process used, in the form in which it is stored and recorded."""

import hashlib
import marshal
import os
from collections import defaultdict
from collections.abc import Iterable

from claimcube.files import digest_of
from claimcube.results.cells.dependencies import MISSING, Dependencies, Present, either, is_local
from claimcube.results.cells.libraries import UNRELEASED
from claimcube.results.cells.usage import Usage

NOTHING = b""


def packed(parent: bytes, used: Dependencies) -> tuple[bytes, bytes]:
    """A link's key and bytes. A link holds some dependencies, and adds them to its parent's."""
    link = marshal.dumps((parent, dict(sorted(used.items()))), 2)
    return hashlib.sha256(link).digest()[:16], link


def unpacked(link: bytes) -> tuple[bytes, dict[str, str]]:
    parent, used = marshal.loads(link)
    return parent, used


def _was_read(name: str, value: str) -> bool:
    kind, _, path = name.partition(" ")
    return kind in ("code", "file") and value != MISSING and ".git" not in path.split("/")


def in_record(name: str, value: str, present: Present) -> tuple[str, str] | None:
    """A dependency as it counts toward a record, which must be the same on any machine."""
    kind, _, subject = name.partition(" ")
    if kind == "library" and value.endswith(UNRELEASED):
        return name.partition(" in ")[0], value
    # What was read counts wherever it lies. If it differs between machines, they do other work.
    of_this_machine = is_local(name, value) and not _was_read(name, value)
    if value == MISSING or "-packages/" in subject or of_this_machine:
        return None
    if kind == "variable":  # one that names a place counts by what is read there
        values = {k: v for k, v in present.variables(subject).items() if not v.startswith("/")}
        values.pop("CLAIMCUBE_OBSERVE", None)
        unset = not values or values == {"PYTHONHASHSEED": "0"}
        return None if unset else (name, digest_of(*sorted(values.items())))
    if kind in ("version", "python"):
        return name.partition(" in ")[0], value
    is_there = kind == "presence" and value != "folder"
    if (
        kind in ("code", "file", "size", "matches")
        or is_there
        or (kind == "folder" and subject != ".")
    ):
        place = os.path.basename(subject) if subject.startswith("/") else subject.lstrip("@")
        return f"{kind} {place}", value
    return None


class Trail:
    """Cells that share a process depend on all that the earlier ones used."""

    def __init__(self, loading: Usage, present: Present, shared: bool, portable: bool) -> None:
        self._present, self._shared, self._portable = present, shared, portable
        self.links: dict[bytes, bytes] = {}
        self.base, self._last = self._link(NOTHING, loading.used), NOTHING
        self._loaded = self._recorded(loading.used, loading.used)
        self._plain = digest_of(*sorted(self._loaded))
        self._so_far = dict(loading.used)
        self._users: dict[str, set[str]] = defaultdict(set)
        self._imports: dict[str, set[str]] = defaultdict(set)

    def _link(self, parent: bytes, used: Dependencies) -> bytes:
        if self._portable:
            # A file that is this machine's own need not be on the client, but must not differ.
            own = [either(n, v) for n, v in used.items() if is_local(n, v) and _was_read(n, v)]
            used = {name: value for name, value in used.items() if not is_local(name, value)}
            used |= own
        key, link = packed(parent, used)
        self.links[key] = link
        return key

    def _recorded(self, names: Iterable[str], used: Dependencies) -> set[tuple[str, str]]:
        found = (in_record(name, used[name], self._present) for name in names if name in used)
        return {entry for entry in found if entry}

    def add(self, cell: Usage) -> tuple[bytes, str]:
        """The key of what a cell used after the loading, and the digest that records keep."""
        new = {name: value for name, value in cell.used.items() if self._so_far.get(name) != value}
        last = self._link(self._last, new) if new else self._last
        if not self._shared:
            own = self._recorded(new, new)
        else:
            self._last = last
            self._so_far |= new
            own = self._recorded(self._as_if_alone(cell), self._so_far)
        return last, digest_of(*sorted(self._loaded | own)) if own else self._plain

    def _as_if_alone(self, cell: Usage) -> set[str]:
        """A record must not depend on which cell was the first to import a module."""
        for kept, told in ((self._users, cell.users), (self._imports, cell.imports)):
            kept.pop("", None)
            for module, items in told.items():
                kept[module] |= items
        modules = [""]
        for module in modules:
            modules += self._imports[module].difference(modules)
        return {name for module in modules for name in self._users[module]}
