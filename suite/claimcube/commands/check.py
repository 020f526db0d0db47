"""The gate, and the record that it holds results to."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from claimcube.claimfiles.model import Source
from claimcube.claimfiles.patterns import source_and_name
from claimcube.claimfiles.project import Project
from claimcube.commands.options import CheckOptions, Options, RecordOptions
from claimcube.commands.pipeline import judge_claims, producing, summed_up
from claimcube.commands.selection import choose, listener_of, load
from claimcube.errors import UsageError
from claimcube.output.notebook import Results
from claimcube.records.claim_result import ClaimResult
from claimcube.records.format import Record
from claimcube.records.store import Records
from claimcube.results.producers import Producers


def check(
    *patterns: str, strict: bool = False, no_run: bool = False, **given: Unpack[CheckOptions]
) -> Results:
    """Judge the claims and compare each with its record.

    `exit_code` is 0 if each agrees with its record, or holds where it has none; 1 if one does
    not; 2 if one could not be judged, or none was. With `strict`, drift is disagreement, and so
    is having no record. With `no_run` only the cache is used, and `would_run` has what it lacks.
    """
    options = replace(Options.of(given, CheckOptions), no_run=no_run)
    if no_run and options.fresh:
        raise UsageError("choose one of --no-run and --fresh")
    project, records = load(options, or_bundled=False)
    with producing(options, records, stand_ins=False) as producers:
        results = _judged_and_gone(project, records, producers, patterns, options)
        code = max(result.status(strict) for result in results)
        nothing_judged = all(result.declared_skip for result in results)
        return summed_up(results, code or 2 * nothing_judged, producers, options)


def record(*patterns: str, **given: Unpack[RecordOptions]) -> Results:
    """Accept today's results as the record. A claim that cannot be judged keeps its old one."""
    options = Options.of(given, RecordOptions)
    project, records = load(options, or_bundled=False)
    with producing(options, records, stand_ins=False) as producers:
        results = _judged_and_gone(project, records, producers, patterns, options)
    accepted = defaultdict(list)
    for result in results:
        if result.status() != 2:
            accepted[source_and_name(result.id)[0]].append(result)
    for source, own in accepted.items():
        with records.editing(source) as stored:
            _accept(stored, own)
            _note_costs(stored, own, project.sources.get(source))
    return summed_up(results, 2 * any(r.status() == 2 for r in results), producers, options)


def _judged_and_gone(
    project: Project,
    records: Records,
    producers: Producers,
    patterns: Sequence[str],
    options: Options,
) -> list[ClaimResult]:
    claims, gone = choose(project, records, patterns, options)
    results = judge_claims(claims, project, records, producers, options)
    listener_of(options).judged(gone)
    return [*results, *gone]


def _accept(stored: Record, results: Sequence[ClaimResult]) -> None:
    for result in results:
        _, name = source_and_name(result.id)
        if result.robustness is None:
            stored.robustness.pop(name, None)
        if result.claim:
            stored.claims[name] = result.judgement
        else:
            stored.claims.pop(name, None)


def _note_costs(stored: Record, results: Sequence[ClaimResult], source: Source | None) -> None:
    took: dict[str, dict[int, float]] = defaultdict(dict)
    for receipt in (r.receipt for r in results if r.receipt and r.receipt.seconds):
        took[receipt.request.experiment.name].update(receipt.seconds)
    for name, cells in took.items():
        seconds = max(0.001, statistics.fmean(cells.values()))
        # Timing noise must not show in every diff.
        if not 0.5 < stored.seconds_a_cell.get(name, 0) / seconds < 2:
            stored.seconds_a_cell[name] = float(f"{seconds:.2g}")
    for name in stored.seconds_a_cell.keys() - source.experiments.keys() if source else ():
        del stored.seconds_a_cell[name]
