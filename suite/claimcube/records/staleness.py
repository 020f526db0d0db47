"""Whether a record is still of the claim as it is written. Every output asks here."""

import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from claimcube.claimfiles.model import Assertion, Claim, Experiment
from claimcube.claimfiles.syntax import spelled, variables
from claimcube.claimfiles.tables import column_of
from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.labels import Label, axis, canonical
from claimcube.plan.reads import labels_read
from claimcube.records.comparison import same_published
from claimcube.records.format import Record, Robustness
from claimcube.verdicts.digest import wording_digest
from claimcube.verdicts.judgement import Judgement, RestsOn

_TOLD_APART = "experiment", "text", "value", "bound", "published"


def rests_on(assertion: Assertion, code: str) -> RestsOn:
    experiment = assertion.experiment
    settings = {**experiment.params, **experiment.origin.settings()}
    for stage in experiment.stages[:-1]:
        own = {**stage.params, **stage.origin.settings()}
        settings |= {f"{stage.name}.{name}": value for name, value in own.items()}
        if stage.origin.settings().get("repeatable") is False:
            settings["repeatable"] = False
    return RestsOn(msgspec.json.decode(msgspec.json.encode(settings)), _definition(assertion), code)


def _definition(assertion: Assertion) -> str:
    """Records hold it. A key at its default is left out, so that a new key outdates none."""
    experiment = assertion.experiment
    keys = {
        field.name: given
        for field in fields(assertion)
        if field.name not in _TOLD_APART
        and (given := getattr(assertion, field.name)) != field.default
    }
    paths = [*experiment.origin.paths(), *(i.path for i in experiment.inputs if i.path)]
    return digest_of(
        spelled(assertion.value),
        str(assertion.bound),
        _centres(assertion) if assertion.bound.about_published else None,
        sorted(keys.items()),
        sorted(experiment.origin.settings().items()),
        sorted(experiment.params.items()),
        sorted((dim, sorted(map(canonical, own))) for dim, own in labels_read(assertion).items()),
        sorted(experiment.dims),
        sorted((item.name, item.provider or "", item.prepare or "") for item in experiment.inputs),
        [_as_written(path, experiment) for path in paths],
        *_staging(experiment),
    )


def _staging(experiment: Experiment) -> list[object]:
    """What `only` and `needs` add to a definition."""
    rules = [(dim, sorted(rule.items())) for dim, rule in sorted(experiment.only.items())]
    needed = [
        (
            name,
            sorted(each.origin.settings().items()),
            sorted(each.params.items()),
            sorted((item.name, item.label, item.prepare or "") for item in each.inputs),
            _staging(each),
        )
        for name, each in sorted(experiment.needs.items())
    ]
    return [*rules, *needed]


def _as_written(path: Path, experiment: Experiment) -> str:
    folder = experiment.claim_file.parent
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name


def _centres(assertion: Assertion) -> object:
    if assertion.published is not None:
        return assertion.published
    rows = assertion.experiment.published
    columns = {column_of(rows, name) for name in variables(assertion.value)}
    if assertion.bound.to_printed_digits or any(getattr(row, "spread", None) for row in rows):
        return sorted(ascii(row) for row in rows if columns & row.keys())
    return sorted(ascii(sorted(row.items())) for row in rows if columns & row.keys())


def is_current(claim: Claim, recorded: Judgement) -> bool:
    """As far as the claim file shows: whether the code still gives it, only a check can tell."""
    if not (claim.assertion and recorded.points):
        return not (claim.assertion or recorded.points)
    if recorded.rests_on is None:
        return recorded.digest == wording_digest(
            claim.assertion, recorded.replicates, recorded.points
        )
    published = claim.assertion.published
    if published is not None and not same_published(published, recorded.points[0].published):
        return False
    try:
        return recorded.rests_on.definition == _definition(claim.assertion)
    except UsageError:  # it reads a label that the grid no longer has
        return False


def current_robustness(
    claim: Claim, record: Record, now: RestsOn | None = None
) -> Robustness | None:
    """The recorded summary, if it is of today's claim, alternatives and, where known, code."""
    summary, recorded = record.robustness.get(claim.name), record.claims.get(claim.name)
    if not (summary and recorded and claim.assertion and is_current(claim, recorded)):
        return None
    swept_with = summary.code or (recorded.rests_on and recorded.rests_on.code)
    if now and swept_with and swept_with != now.code:  # which may alter the alternatives alone
        return None
    choices = claim.assertion.experiment.choices
    today = {name: set(map(str, choice_labels(values))) for name, values in choices.items()}
    return summary if today == {name: set(own) for name, own in summary.by_choice.items()} else None


def choice_labels(values: Sequence[Any]) -> tuple[Label, ...]:
    try:
        axis(values)
        return tuple(values)
    except UsageError:  # lists, tables or mixed types
        return tuple(json.dumps(value, default=str) for value in values)
