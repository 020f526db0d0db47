"""What one push says of one experiment's cells, as JSON that is checked when it is read."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.links import KINDS
from claimcube.results.sharing.remote import SHA256, Damaged, sha256_of

Sha256 = Annotated[str, Meta(pattern=rf"\A{SHA256}\Z")]
Position = Annotated[int, Meta(ge=0)]
Document = TypeVar("Document")
NO_LINK = 0  # positions count from 1


class SharedLink(Struct, array_like=True):
    parents: list[Position]  # each before this one, so that there can be no circle
    used: list[tuple[list[Any], str]]  # a dependency's kind and fields, and its value


class SharedCell(Struct, omit_defaults=True):
    call: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    base: Position
    rest: Position
    rests_on: Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")]
    stored: Annotated[float, Meta(ge=0, lt=1e11)]
    outcome: bytes | None = None  # a small one; a larger one is an object
    outcome_object: Sha256 | None = None
    log_object: Sha256 | None = None
    folder_object: Sha256 | None = None  # the list of its files
    kept: Annotated[str, Meta(pattern=r"\A[^\x00\ud800-\udfff]*\Z")] = ""


class Index(Struct):
    scope: str
    links: list[SharedLink]
    cells: list[SharedCell]

    def __post_init__(self) -> None:
        for position, link in enumerate(self.links, 1):
            if any(parent >= position for parent in link.parents):
                raise ValueError("its links are out of order")
        if any(max(cell.base, cell.rest) > len(self.links) for cell in self.cells):
            raise ValueError("a cell names a link that it lacks")


def as_json(document: object) -> bytes:
    """Python's own encoder takes any name that a file can have, as msgspec's does not."""
    return json.dumps(msgspec.to_builtins(document), separators=(",", ":")).encode()


def from_json(name: str, data: bytes, kind: type[Document]) -> Document:
    try:
        return msgspec.convert(json.loads(data), kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as problem:
        raise Damaged(f"{name} is not in claimcube's format ({problem})") from None


def folder_of(scope: bytes) -> str:
    return f"cells/{scope.decode()}"


def name_of(index: Index, data: bytes) -> str:
    newest = int(max(cell.stored for cell in index.cells))
    return f"{folder_of(index.scope.encode())}/{newest:011}-{sha256_of(data)}"


def newest_first(names: Sequence[str]) -> list[str]:
    """Without what a killed push, or another program, left there."""
    return sorted((n for n in names if re.fullmatch(rf"\d{{11}}-{SHA256}", n)), reverse=True)


def spelled(used: Dependencies) -> list[tuple[list[Any], str]]:
    rows = [(list(msgspec.to_builtins(each)), value) for each, value in used.items()]
    return sorted(rows, key=repr)


def parsed(link: SharedLink) -> Dependencies:
    """Raises ValueError or msgspec's ValidationError. Only the known kinds can be made."""
    used: dict[Dependency, str] = {}
    for fields, value in link.used:
        if not (kind := KINDS.get(str(fields[0])) if fields else None):
            raise ValueError("it has a kind of dependency that this release does not know")
        used[msgspec.convert(fields, kind)] = value
    return used
