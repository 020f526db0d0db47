"""Judge a claim over the other defensible settings of its experiment."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr
from msgspec.structs import replace

from claimcube.claimfiles.model import Claim, Experiment
from claimcube.claimfiles.settings import on_experiment, with_choices
from claimcube.commands.cubes import with_provenance
from claimcube.commands.options import COMBINATIONS, CheckOptions, Options
from claimcube.commands.pipeline import judge_claims, producing
from claimcube.commands.selection import choose, listener_of, load
from claimcube.errors import UsageError
from claimcube.labels import MAX_CELLS
from claimcube.netcdf import save
from claimcube.output.details import robustness_lines
from claimcube.records.claim_result import ClaimResult
from claimcube.records.format import Robustness
from claimcube.records.staleness import choice_labels, is_current
from claimcube.records.store import Records
from claimcube.records.sweeps import Combination, summary_of, sweep_cube


@dataclass(frozen=True, repr=False)
class Sweep:
    id: str
    summary: Robustness
    cube: xr.Dataset
    results: Sequence[ClaimResult]  # the claim file's own setting first

    def __repr__(self) -> str:
        return "\n".join(line.plain for line in robustness_lines(self.id, self.summary))


def robustness(
    *patterns: str,
    limit: int = COMBINATIONS,
    headlines: bool = False,
    output: Path | str | None = None,
    **given: Unpack[CheckOptions],
) -> list[Sweep]:
    """Each claim over every combination of its alternatives, or a seeded sample of `limit`.

    The summary goes into the record of a claim that agrees with its own. Cubes go to `output`.
    """
    if limit < 2:
        raise UsageError(f"--limit must be at least 2, not {limit}")
    options = Options.of(given, CheckOptions)
    project, records = load(options)
    experiments = {
        claim: claim.assertion.experiment
        for claim in choose(project, records, patterns, options)[0]
        if claim.assertion and claim.assertion.experiment.choices
        if claim.kind != "table"  # which has no verdict to be sensitive
        if claim.headline or not headlines
    }
    if not experiments:
        raise UsageError("no chosen claim has an experiment with `alternatives`")
    variants = {experiment: _variants(experiment, limit) for experiment in experiments.values()}
    claims = [on_experiment(c, v) for c, e in experiments.items() for v in variants[e].values()]
    with producing(options, records, stand_ins=True) as producers:
        judged = iter(judge_claims(claims, project, records, producers, options))
    sweeps, preset = [], project.preset_suffix
    for claim, experiment in experiments.items():
        sweeps.append(
            sweep := _sweep(experiment, {at: next(judged) for at in variants[experiment]})
        )
        if output is not None:
            save(sweep.cube, Path(output, claim.source, f"{claim.name}{preset}.robustness.nc"))
        if not (project.bundled or options.settings or sweep.summary.tally.error):
            _keep(claim, sweep, records, options)
    return sweeps


def _variants(experiment: Experiment, limit: int) -> dict[Combination, Experiment]:
    choices = experiment.choices
    shape = [len(values) for values in choices.values()]
    if (total := math.prod(shape)) > MAX_CELLS:
        raise UsageError(f"{experiment.place}: {total:,} combinations; at most {MAX_CELLS:,}")
    others = random.Random(0).sample(range(1, total), min(limit, total) - 1)
    variants = {}
    for flat in (0, *sorted(others)):
        combination = tuple(map(int, np.unravel_index(flat, shape)))
        chosen = {name: choices[name][i] for name, i in zip(choices, combination, strict=True)}
        variants[combination] = with_choices(experiment, chosen)
    return variants


def _sweep(experiment: Experiment, results: Mapping[Combination, ClaimResult]) -> Sweep:
    own = next(iter(results.values()))
    judgements = {at: result.judgement for at, result in results.items()}
    if own.verdict == "skipped" and not any(j.points for j in judgements.values()):
        raise UsageError(f"{own.id} cannot be judged here: {own.reason}")
    assert own.receipt
    axes = {name: choice_labels(values) for name, values in experiment.choices.items()}
    cube = with_provenance(sweep_cube(axes, judgements), own.receipt, claim=own.id)
    return Sweep(own.id, summary_of(axes, judgements), cube, list(results.values()))


def _keep(claim: Claim, sweep: Sweep, records: Records, options: Options) -> None:
    own = sweep.results[0]
    if own.record is None or own.status(strict=True) or not is_current(claim, own.record):
        why = "no record agrees with this run"
        listener_of(options).warned(f"{claim.id}: not recorded, since {why}")
        return
    assert own.judgement.rests_on
    with records.editing(claim.source) as record:
        record.robustness[claim.name] = replace(sweep.summary, code=own.judgement.rests_on.code)
