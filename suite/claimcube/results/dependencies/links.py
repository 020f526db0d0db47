"""The stored form of dependencies. A link holds some, and adds them to its parent's."""

import hashlib
import marshal
from collections.abc import Iterator

from msgspec.structs import astuple

from claimcube.results.dependencies import (
    of_claim_files,
    of_files,
    of_software,
    of_trees,
    of_variables,
)
from claimcube.results.dependencies.contract import Dependencies, Dependency

NOTHING = b""
_MODULES = of_claim_files, of_files, of_software, of_trees, of_variables  # which define the kinds


def _subclasses(kind: type[Dependency]) -> Iterator[type[Dependency]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


KINDS = {kind.__name__: kind for kind in _subclasses(Dependency)}


def packed(parent: bytes, used: Dependencies) -> tuple[bytes, bytes]:
    """A link's key and bytes. marshal takes any name that a file can have, as msgpack does not."""
    rows = [(type(each).__name__, value, *astuple(each)) for each, value in used.items()]
    link = marshal.dumps((parent, sorted(rows, key=repr)), 2)
    return hashlib.sha256(link).digest()[:16], link


def unpacked(link: bytes) -> tuple[bytes, dict[Dependency, str]]:
    parent, rows = marshal.loads(link)
    return parent, {KINDS[kind](*fields): value for kind, value, *fields in rows}
