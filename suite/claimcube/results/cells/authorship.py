"""Note which cell wrote each file."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from claimcube.labels import Label, describe
from claimcube.results.cells.job import root_of
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.activity import Write
from claimcube.results.dependencies.authors import GONE, Author, Written, mark_of
from claimcube.results.dependencies.links import NOTHING, unpacked
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.places import Places
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.tracing.quiet import status_of
from claimcube.results.workers.journal import abandoned
from claimcube.results.workers.messages import Signature

_MOST_AUTHORS = 64  # of a file that many add to, such as a log: the first and the last are kept
Drafts = dict[str, Written | None]


def author_of(
    signature: Signature, point: Mapping[str, Label], links: tuple[bytes, ...], version: str
) -> Author:
    labels = {dim: label for dim, label in point.items() if dim not in signature.replicate_dims}
    cell = f"{signature.experiment} {describe(point)}".strip()
    return Author(signature.experiment, labels, cell, signature.definition, links, version)


def drafts_of(
    machine: Machine, signature: Signature, writes: Mapping[str, Write], is_contested: bool
) -> Drafts:
    """Each file's entry, with those of its earlier authors whose work it may still hold."""
    authors, drafts = machine.authors, Drafts()
    authors.fetch([*writes, *(write.extends for write in writes.values() if write.extends)])
    for key, write in writes.items():
        if write.mark == GONE:
            drafts[key] = None
            continue
        is_new = write.is_new or any(entry.is_new for entry in authors.entries(key))
        source = key if is_contested else write.extends
        if source == key and write.is_new and key not in authors.written_in_this_run:
            source = ""  # the entry is of a file that has since been deleted
        earlier = authors.entries(source)[:1] if source else []
        drafts[key] = Written(
            write.mark, is_new, signature.claim_file, earlier[0].authors if earlier else ()
        )
    return drafts


def signed(drafts: Drafts, authors: Iterable[Author]) -> Drafts:
    new = list(authors)
    return {key: draft and _with_authors(draft, new) for key, draft in drafts.items()}


def _with_authors(draft: Written, new: list[Author]) -> Written:
    distinct: dict[object, Author] = {}
    for author in (*draft.authors, *new):
        key = author.experiment, author.definition, author.links
        distinct.pop(key, None)
        distinct[key] = author
    kept = list(distinct.values())
    if len(kept) > _MOST_AUTHORS:
        kept = kept[: _MOST_AUTHORS // 2] + kept[-_MOST_AUTHORS // 2 :]
    return replace(draft, authors=tuple(kept))


def adopt_abandoned(machine: Machine, store: Store) -> None:
    """The files of cells that were stopped or killed are theirs too."""
    for entries in abandoned(machine.places.cache, machine.places.root):
        assert entries.heading
        _, signature, point = entries.heading
        writes = {}
        for path, is_new in entries.written().items():
            status, key = status_of(path), machine.names.key(path)
            if status and not (entries.ended and status[2] > entries.ended):
                writes[key] = Write(mark_of(path, machine.fingerprints), is_new, key)
        declared = unpacked(signature.declared)[1] if signature.declared else {}
        link = store.put_link(NOTHING, entries.used | declared)
        author = author_of(signature, point, (link,), link.hex())
        machine.authors.put(signed(drafts_of(machine, signature, writes, True), [author]))


def made_by_cells(claim_files: Iterable[Path], cache: Path) -> set[Path]:
    """The files and folders of a project that would not be there but for its cells."""
    made: set[Path] = set()
    for root in {os.path.realpath(root_of(claim_file)) for claim_file in claim_files}:
        places = Places(root, (), root, os.path.realpath(cache), {})
        with contextlib.closing(Fingerprints(cache)) as fingerprints:
            machine = Machine(places, fingerprints)
            with contextlib.closing(Store(cache)) as store, contextlib.closing(machine.authors):
                adopt_abandoned(machine, store)
                made |= machine.authors.all_made()
    return made
