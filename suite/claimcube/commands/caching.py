"""Share the cache, measure it, and make room in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from claimcube.cache import cache_folder
from claimcube.commands.options import UNUSED_DAYS, Cached, Options, ShareOptions
from claimcube.commands.pipeline import judge_claims, producing, summed_up
from claimcube.commands.selection import choose, listener_of, load
from claimcube.errors import UsageError
from claimcube.output.formatting import counted
from claimcube.output.notebook import Results
from claimcube.records.would_run import WouldRun
from claimcube.results.cells import housekeeping
from claimcube.results.cells.housekeeping import ProjectSize, size_of
from claimcube.results.sharing.pulling import Puller
from claimcube.results.sharing.pushing import Pusher
from claimcube.results.sharing.remote import Remote
from claimcube.verdicts.cache import forget_verdicts


@dataclass(frozen=True)
class Pushed:
    url: str
    cells: int  # that the store now has
    folders: int
    bytes: int  # that were not there before
    variables: Sequence[str]  # whose hashes it has
    paths: Sequence[str]  # that it names, outside the project
    would_run: Sequence[WouldRun]  # the cells that have no result here


@dataclass(frozen=True)
class Pulled:
    url: str
    cells: int
    already_here: int
    folders: int  # that are here now, of those that were asked for
    bytes: int
    damaged: Sequence[str]  # what was passed over, and why
    would_run: Sequence[WouldRun]


@dataclass(frozen=True)
class CacheInfo:
    path: Path
    bytes: int
    projects: Sequence[ProjectSize]


@dataclass(frozen=True)
class Pruned:
    results: int
    bytes: int


def cache_push(
    url: str | Path, *patterns: str, outputs: bool = False, **given: Unpack[ShareOptions]
) -> Pushed:
    """Copy the claims' cached cells to a folder or an fsspec address. No cell is run.

    With `outputs`, their folders and logs go too.
    """
    options, remote = Options.of(given, ShareOptions), Remote(str(url))
    pusher = Pusher(remote, outputs)
    results = _going_through(patterns, options, pusher)
    if not pusher.sent:
        raise UsageError("no cell of these claims has a result here: run `claimcube check` first")
    revealed = sorted(pusher.variables), sorted(pusher.paths)
    folders = _counted(pusher.folders, "this cache", options)
    sent = len(pusher.sent), folders, sum(remote.sizes_moved)
    return Pushed(remote.shown, *sent, *revealed, results.would_run)


def cache_pull(
    url: str | Path, *patterns: str, outputs: bool = False, **given: Unpack[ShareOptions]
) -> Pulled:
    """Copy into the cache those of the claims' cells whose dependencies hold here.

    With `outputs`, their folders and logs come too. No cell is run.
    """
    options, remote = Options.of(given, ShareOptions), Remote(str(url))
    if not remote.exists():
        raise UsageError(f"nothing has been pushed to {remote.shown}")
    puller = Puller(remote, outputs, listener_of(options).warned)
    results = _going_through(patterns, options, puller)
    counts = len(puller.taken), len(puller.present - puller.taken)
    folders, size = _counted(puller.folders, remote.shown, options), sum(remote.sizes_moved)
    return Pulled(remote.shown, *counts, folders, size, puller.damaged, results.would_run)


def _counted(folders: Mapping[str, object], source: str, options: Options) -> int:
    """Of those that could be had."""
    if lacking := sum(not is_there for is_there in folders.values()):
        listener_of(options).warned(f"{source} lacks {counted(lacking, 'folder')} of these cells.")
    return len(folders) - lacking


def _going_through(patterns: Sequence[str], options: Options, visit: Pusher | Puller) -> Results:
    """The claims are judged, since a verdict may ask for more seeds."""
    options = replace(options, no_run=True)
    project, records = load(options)
    claims, _ = choose(project, records, patterns, options)
    with producing(options, records, stand_ins=False, before_lookup=visit) as producers:
        judged = judge_claims(claims, project, records, producers, options)
    for reason in dict.fromkeys(r.reason for r in judged if not (r.receipt or r.declared_skip)):
        listener_of(options).warned(f"Some claims were left out: {reason}")
    return summed_up(judged, 0, producers, options)


def cache_info(**given: Unpack[Cached]) -> CacheInfo:
    """The cache's size, and each project's part in it."""
    folder = cache_folder(Options.of(given, Cached).cache)
    return CacheInfo(folder, size_of(folder), housekeeping.project_sizes(folder))


def cache_prune(days: float = UNUSED_DAYS, **given: Unpack[Cached]) -> Pruned:
    """Drop the results and folders, of any project, that have not been used for so many days."""
    if not 0 <= days < math.inf:
        raise UsageError(f"--days must be a number from 0 up, not {days:g}")
    folder = cache_folder(Options.of(given, Cached).cache)
    before = size_of(folder)
    if dropped := housekeeping.prune(folder, days):
        forget_verdicts(folder)
    return Pruned(dropped, max(0, before - size_of(folder)))
