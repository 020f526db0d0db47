"""The stored form of dependencies. A link holds some, and adds them to its parents'."""

import hashlib
import marshal
import zlib
from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from claimcube.results.dependencies import (
    of_claim_files,
    of_code,
    of_files,
    of_hardware,
    of_notebooks,
    of_other_machines,
    of_software,
    of_trees,
    of_variables,
)
from claimcube.results.dependencies.contract import Dependencies, Dependency

NOTHING = b""
KEY_BYTES = 16
_MEAN_RUN = 32
# These define the kinds.
_MODULES = (
    of_claim_files,
    of_code,
    of_files,
    of_hardware,
    of_notebooks,
    of_other_machines,
    of_software,
    of_trees,
    of_variables,
)


def _subclasses(kind: type[Dependency]) -> Iterator[type[Dependency]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


KINDS = {kind.__name__: kind for kind in _subclasses(Dependency)}


def packed(parents: bytes, used: Dependencies) -> tuple[bytes, bytes]:
    """A link's key and bytes. `parents` has their keys end to end.

    marshal takes any name that a file can have, as msgpack does not.
    """
    rows = [(type(each).__name__, value, *astuple(each)) for each, value in used.items()]
    link = marshal.dumps((parents, sorted(rows, key=repr)), 2)
    return hashlib.sha256(link).digest()[:KEY_BYTES], link


def unpacked(link: bytes) -> tuple[bytes, dict[Dependency, str]]:
    parents, rows = marshal.loads(link)
    return parents, {KINDS[kind](*fields): value for kind, value, *fields in rows}


def runs(items: Sequence[bytes]) -> Iterator[list[bytes]]:
    """A list in pieces. Where one ends depends on the item there, and not on its position.

    So two lists that differ in a few items have nearly all their pieces in common.
    """
    run: list[bytes] = []
    for item in items:
        run.append(item)
        if len(run) > 1 and zlib.crc32(item) % _MEAN_RUN == 0:
            yield run
            run = []
    if run:
        yield run
