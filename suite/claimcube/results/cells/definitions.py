"""Digests of how an experiment calls its cells."""

import json
from collections.abc import Mapping
from typing import Any

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.replication import dims_of
from claimcube.files import digest_of
from claimcube.labels import Label
from claimcube.plan.stages import applying
from claimcube.results.dependencies.machine import MISSING


def spelled_keyword(name: str, value: Any) -> str:
    # JSON keeps 1, 1.0 and true apart, as a function may. A table's order is kept for that reason.
    return json.dumps([name, value], default=repr)


def definition_of(experiment: Experiment, labels: Mapping[str, Label]) -> str:
    """A digest of how it would call a cell with these labels; `MISSING` if it has no such cell."""
    dims = experiment.grid.keys() - set(dims_of(experiment.replicate))
    applied = applying(dict.fromkeys(dims, "") | dict(labels), experiment.only).keys()
    if applied != labels.keys() or not labels.keys() <= dims:
        return MISSING
    if any(label not in experiment.grid[dim] for dim, label in labels.items()):
        return MISSING
    return whole_definition(experiment)


def whole_definition(experiment: Experiment) -> str:
    inputs = [(item.name, item.label, item.prepare) for item in experiment.inputs]
    params = [spelled_keyword(*item) for item in sorted(experiment.params.items())]
    needed = [(name, whole_definition(each)) for name, each in sorted(experiment.needs.items())]
    return digest_of(str(experiment.origin), params, inputs, *needed)
