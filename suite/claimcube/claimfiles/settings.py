"""Experiments with other settings than their claim file gives."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from claimcube.claimfiles.model import Claim, Experiment
from claimcube.errors import UsageError, nearest


def check_overrides(
    experiments: Iterable[Experiment], settings: Mapping[str, Any], inputs: Iterable[str]
) -> None:
    """An override that nothing would use is a mistake, since the run would look like it did."""
    for name, value in settings.items():
        if not _is_plain(value):
            raise UsageError(f"the setting {name} must be something that a claim file can hold")
    chosen = {stage for experiment in experiments for stage in experiment.stages}
    for option, given, known in (
        ("--input", inputs, {item.name for e in chosen for item in e.inputs}),
        ("--set", settings, {name for e in chosen for name in e.params}),
    ):
        if unknown := set(given) - known:
            name = min(unknown)
            hint = nearest(name, sorted(known))
            raise UsageError(f"{option}: no chosen experiment has {name!r} to replace; {hint}")


def _is_plain(value: object) -> bool:
    """Only such a value is spelled out whole in a cell's key."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | datetime.date | datetime.time | None)


def with_settings(experiment: Experiment, settings: Mapping[str, Any]) -> Experiment:
    """Those that it, or one that it needs, has as params are replaced, and are no open choice."""
    needs = {name: with_settings(needed, settings) for name, needed in experiment.needs.items()}
    return _with(experiment, settings, needs)


def with_choices(experiment: Experiment, chosen: Mapping[str, Any], prefix: str = "") -> Experiment:
    """The same for settings that are named as in `Experiment.choices`, each of one experiment."""
    needs = {name: with_choices(e, chosen, f"{e.name}.") for name, e in experiment.needs.items()}
    own = {name: chosen[prefix + name] for name in experiment.params if prefix + name in chosen}
    return _with(experiment, own, needs)


def _with(
    experiment: Experiment, settings: Mapping[str, Any], needs: Mapping[str, Experiment]
) -> Experiment:
    if not settings.keys() & experiment.params.keys() and needs == experiment.needs:
        return experiment
    return replace(
        experiment,
        needs=needs,
        params={name: settings.get(name, given) for name, given in experiment.params.items()},
        alternatives={k: v for k, v in experiment.alternatives.items() if k not in settings},
    )


def on_experiment(claim: Claim, experiment: Experiment) -> Claim:
    assert claim.assertion
    if experiment is claim.assertion.experiment:
        return claim
    return replace(claim, assertion=replace(claim.assertion, experiment=experiment))
