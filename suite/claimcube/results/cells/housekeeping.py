"""Measure the cache, and drop what has not been used for a while."""

import contextlib
import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import msgspec

from claimcube.cache import Database, InUse
from claimcube.results.cells.link_store import LinkStore
from claimcube.results.cells.store import TABLES, USE_NOTED_EVERY
from claimcube.results.dependencies.authors import DATABASE, WRITTEN, Written
from claimcube.results.dependencies.paths import DRAFTS, OUTPUTS
from claimcube.results.workers.folders import Folders, delete, entries_of
from claimcube.results.workers.messages import decoded

_DAY = 24 * 3600
_A_DRAFT = re.compile(r"(run-)?[0-9a-f]{16,}(-\d+)?")
_EXPENDABLE = re.compile(r"(cells|failures)-\d+\.sqlite")  # another release's, and failed cells'


@dataclass(frozen=True)
class ProjectSize:
    """A result that several projects use counts for one of them."""

    path: str
    results: int  # a cell has one for each state of the project in which it ran
    bytes: int  # of those, with their logs
    output_bytes: int
    last_used: float


def size_of(path: Path) -> int:
    total = 0
    files = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    for file in files if path.is_dir() else [str(path)]:
        with contextlib.suppress(OSError):  # a run may be deleting it
            total += os.lstat(file).st_size
    return total


def _opened(cache: Path) -> contextlib.closing[Database]:
    return contextlib.closing(Database(cache / DATABASE, TABLES + WRITTEN))


def project_sizes(cache: Path) -> list[ProjectSize]:
    """The largest first."""
    if not (cache / DATABASE).exists():
        return []
    query = "SELECT project, count(*), sum(length(outcome)), max(used) FROM cells GROUP BY project"
    with _opened(cache) as database, database.transaction() as db:
        outputs = Counter[bytes]()
        for digest, project in _folders_in_use(db).items():
            outputs[project] += size_of(cache / OUTPUTS / digest)
        sizes = [
            ProjectSize(os.fsdecode(project), count, size, outputs[project], used)
            for project, count, size, used in db.execute(query)
        ]
    return sorted(sizes, key=lambda each: -each.bytes - each.output_bytes)


def prune(cache: Path, days: float) -> int:
    """Gives the number of results that were dropped."""
    if not (cache / DATABASE).exists():
        return 0
    # A use is not noted if another was just before it, so the last one may be that much later.
    since = time.time() - (days * _DAY + USE_NOTED_EVERY if days else 0)
    with contextlib.closing(InUse(cache, alone=True)), _opened(cache) as database:
        with database.transaction() as db:
            dropped = db.execute("DELETE FROM cells WHERE used < ?", [since]).rowcount
            key = "scope, call, base, rest"
            db.execute(f"DELETE FROM latest WHERE ({key}) NOT IN (SELECT {key} FROM cells)")
            roots, folders = _links_in_use(db), _folders_in_use(db)
        needed = {key for key, _ in LinkStore(database).walk(roots)}
        with database.transaction() as db:
            unused = [row for row in db.execute("SELECT key FROM entries") if row[0] not in needed]
            db.executemany("DELETE FROM entries WHERE key = ?", unused)
        if dropped or unused:
            database.shrink()
        _drop_files(cache, since, folders.keys())
    return dropped


def _drop_files(cache: Path, since: float, folders_in_use: Container[str]) -> None:
    """Only by the names that we give, since the user may have chosen a folder with more in it."""
    for path in list(cache.glob(f"{OUTPUTS}/*")):
        is_unused = re.fullmatch("[0-9a-f]{32}", path.name) and path.name not in folders_in_use
        if is_unused and path.lstat().st_mtime < since:
            Folders(str(cache)).remove(path.name)
    for path in list(cache.glob(f"{DRAFTS}/*")):
        if _A_DRAFT.fullmatch(path.name) and _last_written(path) < since:
            delete(str(path))
    for path in list(cache.glob("*.sqlite")):
        if _EXPENDABLE.fullmatch(path.name) and path.name != DATABASE:
            parts = list(cache.glob(f"{path.name}*"))
            if max(map(_last_written, parts)) < since:
                for part in parts:
                    part.unlink(missing_ok=True)


def _last_written(path: Path) -> float:
    inside = entries_of(str(path)).values() if path.is_dir() else ()
    return max(status.st_mtime for status in (path.lstat(), *inside))


def _folders_in_use(db: sqlite3.Connection) -> dict[str, bytes]:
    """By digest, a project that uses each."""
    rows = db.execute("SELECT outcome, project FROM cells")
    named = ((decoded(outcome, "").folder, project) for outcome, project in rows)
    return {digest: project for digest, project in named if digest}


def _links_in_use(db: sqlite3.Connection) -> set[bytes]:
    """What a file's writer rested on must outlive its result, for as long as the file may."""
    keys = {key for row in db.execute("SELECT DISTINCT base, rest FROM cells") for key in row}
    for (entry,) in db.execute("SELECT entry FROM written"):
        written = msgspec.msgpack.decode(entry, type=Written)
        keys.update(key for author in written.authors for key in author.links)
    return keys
