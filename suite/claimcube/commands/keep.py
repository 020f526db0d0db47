"""Accept cached results for today's code."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Unpack

import msgspec

from claimcube.claimfiles.patterns import source_and_name
from claimcube.commands.options import KeepOptions, Options
from claimcube.commands.pipeline import judge_claims, producing, summed_up
from claimcube.commands.selection import choose, load
from claimcube.errors import UsageError
from claimcube.labels import escaped
from claimcube.output.notebook import Results
from claimcube.records.store import Records
from claimcube.results.cells.keeping import Keeper


@dataclass(frozen=True)
class Kept:
    changes: Mapping[str, int]  # how many cells were kept, by what had changed
    results: Results  # the claims, as the cache now gives them

    @property
    def cells(self) -> int:
        return sum(self.changes.values())


def keep(*patterns: str, because: str, **given: Unpack[KeepOptions]) -> Kept:
    """Accept the claims' latest results, although what they rest on has changed. No cell is run.

    The reason stays with the results, and is added to each record that has their numbers.
    """
    if not (reason := escaped(" ".join(because.split())).replace("\0", "")):
        raise UsageError("--because needs a reason, which stays with the results")
    options, keeper = replace(Options.of(given, KeepOptions), no_run=True), Keeper(reason)
    project, records = load(options, or_bundled=False)
    claims, _ = choose(project, records, patterns, options)
    with producing(options, records, stand_ins=False, before_lookup=keeper) as producers:
        judged = judge_claims(claims, project, records, producers, options)
    is_incomplete = any(result.status() == 2 for result in judged)
    results = summed_up(judged, 2 if is_incomplete else 0, producers, options)
    _note_in_records(results, records)
    return Kept(dict(keeper.changes), results)


def _note_in_records(results: Results, records: Records) -> None:
    for result in results:
        kept, recorded = result.judgement.kept, result.record
        if kept and recorded and recorded.kept != kept and result.status(strict=True) == 0:
            source, name = source_and_name(result.id)
            with records.editing(source) as stored:
                if stored.claims.get(name) == recorded:
                    stored.claims[name] = msgspec.structs.replace(recorded, kept=kept)
