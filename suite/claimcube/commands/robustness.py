"""Judge a claim over the other defensible settings of its experiment."""

import json
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from claimcube.commands.replicate import dataset
from claimcube.errors import UsageError
from claimcube.judging.records import Robustness, Tally, read_record, write_record
from claimcube.judging.verdict import Verdict
from claimcube.labels import MAX_CELLS, Axes, Label, axis, checked_shape
from claimcube.options import COMBINATIONS, Options, Shared
from claimcube.session import Session
from claimcube.spec.model import Claim, Experiment
from claimcube.value.labelled import Labelled

if TYPE_CHECKING:
    import xarray as xr

Combination = tuple[int, ...]  # a position in each choice; 0 is the claim file's own value


@dataclass(frozen=True, repr=False)
class Sweep:
    id: str
    summary: Robustness
    cube: "xr.Dataset"
    verdicts: Sequence[Verdict]  # the claim file's own setting first

    def __repr__(self) -> str:
        from claimcube.output.details import robustness_lines

        return "\n".join(line.plain for line in robustness_lines(self.id, self.summary))


def robustness(
    *patterns: str,
    limit: int = COMBINATIONS,
    headlines: bool = False,
    output: Path | str | None = None,
    **shared: Unpack[Shared],
) -> list[Sweep]:
    """Each claim over every combination of its alternatives, or a seeded sample of `limit`.

    The summary goes into the record of a claim that agrees with its own. Cubes go to `output`.
    """
    if limit < 2:
        raise UsageError(f"--limit must be at least 2, not {limit}")
    options = Options(**shared)
    with Session(options) as session:
        claims = [
            claim
            for claim in session.select(patterns)[0]
            if claim.test and _choices(claim, options) and (claim.headline or not headlines)
        ]
        if not claims:
            raise UsageError("no chosen claim has an experiment with `alternatives`")
        settings: dict[Experiment, dict[Combination, Experiment]] = {}
        variants = {claim: _variants(claim, options, limit, settings) for claim in claims}
        judged = iter(session.judge([v for own in variants.values() for v in own.values()]))
        sweeps = []
        for claim, own in variants.items():
            sweep = _sweep(session, claim, {combination: next(judged) for combination in own})
            _keep(session, claim, sweep, output)
            sweeps.append(sweep)
        return sweeps


def _choices(claim: Claim, options: Options) -> dict[str, list[Any]]:
    """Each open choice's values, the claim file's own first. `--set` closes a choice."""
    assert claim.test
    experiment, choices = claim.test.experiment, {}
    for name in sorted(experiment.alternatives.keys() - options.settings.keys()):
        values: list[Any] = []
        for value in (experiment.params[name], *experiment.alternatives[name]):
            if value not in values:
                values.append(value)
        if len(values) > 1:
            choices[name] = values
    return choices


def _variants(
    claim: Claim,
    options: Options,
    limit: int,
    made: dict[Experiment, dict[Combination, Experiment]],
) -> dict[Combination, Claim]:
    assert claim.test
    experiment, choices = claim.test.experiment, _choices(claim, options)
    if experiment not in made:
        shape = [len(values) for values in choices.values()]
        if (total := math.prod(shape)) > MAX_CELLS:
            raise UsageError(f"{experiment.place}: {total:,} combinations; at most {MAX_CELLS:,}")
        others = random.Random(0).sample(range(1, total), min(limit, total) - 1)
        made[experiment] = {}
        for flat in (0, *sorted(others)):
            combination = tuple(map(int, np.unravel_index(flat, shape)))
            chosen = {name: choices[name][i] for name, i in zip(choices, combination, strict=True)}
            made[experiment][combination] = replace(
                experiment, params={**experiment.params, **chosen}
            )
    return {
        combination: replace(claim, test=replace(claim.test, experiment=variant))
        for combination, variant in made[experiment].items()
    }


def _labels(values: list[Any]) -> tuple[Label, ...]:
    try:
        axis(values)
        return tuple(values)
    except UsageError:  # lists, tables or mixed types
        return tuple(json.dumps(value, default=str) for value in values)


def _margin(verdict: Verdict) -> float:
    """How far inside the bound the estimate lies, at the point where that is least."""
    return min(point.margin for point in verdict.judgement.points)


def _effects(axes: Axes, margins: Mapping[Combination, float]) -> dict[str, float]:
    """Each choice's range of main effects. They are fitted together: a sample is not balanced."""
    if not margins:
        return {}
    at = np.array(list(margins))
    columns = [at[:, [i]] == np.unique(at[:, i]) for i in range(len(axes))]
    design, response = np.hstack(columns).astype(float), np.array(list(margins.values()))
    fitted = np.linalg.lstsq(design - design.mean(axis=0), response - response.mean())[0]
    parts = np.split(fitted, np.cumsum([column.shape[1] for column in columns])[:-1])
    noise = 1e-9 * np.abs(response).max()
    spreads = [float(np.ptp(part)) for part in parts]
    return {
        name: float(f"{s:.3g}") * bool(s > noise) for name, s in zip(axes, spreads, strict=True)
    }


def _sweep(session: Session, claim: Claim, verdicts: Mapping[Combination, Verdict]) -> Sweep:
    assert claim.test
    axes = {name: _labels(values) for name, values in _choices(claim, session.options).items()}
    judged = {at: verdict for at, verdict in verdicts.items() if verdict.judgement.points}
    if not judged and (first := next(iter(verdicts.values()))).verdict == "skipped":
        raise UsageError(f"{claim.id} cannot be judged here: {first.reason}")
    effects = _effects(axes, {at: _margin(verdict) for at, verdict in judged.items()})
    summary = Robustness(
        combinations=math.prod(checked_shape(axes)),
        judged=len(verdicts),
        tally=Tally.of(verdicts.values()),
        moved_most_by=max(effects, key=effects.__getitem__) if any(effects.values()) else None,
        effects=effects,
        by_choice={
            name: {
                str(label): Tally.of(v for at, v in verdicts.items() if at[choice] == position)
                for position, label in enumerate(labels)
            }
            for choice, (name, labels) in enumerate(axes.items())
        },
    )
    names = "estimate", "low", "high", "margin", "holds", "fails"
    values = np.full((*checked_shape(axes), len(names)), np.nan)
    for at, v in judged.items():
        values[at] = (
            v.estimate,
            v.low,
            v.high,
            _margin(v),
            v.verdict == "holds",
            v.verdict == "fails",
        )
    ascending = {name: axis(labels) for name, labels in axes.items()}
    cube = {name: Labelled(axes, values[..., i]).part(ascending) for i, name in enumerate(names)}
    labelled = dataset(session, claim.test.experiment, cube, claim=claim.id)
    return Sweep(claim.id, summary, labelled, list(verdicts.values()))


def _keep(session: Session, claim: Claim, sweep: Sweep, output: Path | str | None) -> None:
    from claimcube.cubes.netcdf import save

    if output is not None:
        save(sweep.cube, Path(output, claim.source, f"{claim.name}.robustness.nc"))
    own, options = sweep.verdicts[0], session.options
    if session.suite.bundled or options.settings or sweep.summary.tally.error:
        return
    if own.record is None or own.status(strict=True):
        options.listener.warned(f"{claim.id}: not recorded, since no record agrees with this run")
        return
    path = session.suite.record_files[claim.source]
    record = read_record(path)
    record.robustness[claim.name] = sweep.summary
    write_record(path, record)
