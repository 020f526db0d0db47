"""`needs` and `only`: what an experiment takes from earlier ones, and where a dimension applies."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from claimcube.claimfiles.model import Experiment, Only
from claimcube.claimfiles.replication import dims_of
from claimcube.errors import UsageError, nearest, within
from claimcube.labels import Axes, Label, axis


def inheriting(experiment: Experiment, needs: Mapping[str, Experiment]) -> Experiment:
    """With the dimensions of those that it needs, and what they say of them."""
    if not needs:
        return experiment
    for name, needed in needs.items():
        if not needed.origin.has_folder:
            raise UsageError(
                f'needs.{name}: {needed.name} has no folder to give: add outputs = "folder" to it'
            )
    # One that it extends may have needed others, whose dimensions go with them.
    old_grid, old_only = _inherited(experiment.needs.values())
    own_grid = {dim: own for dim, own in experiment.grid.items() if own != old_grid.get(dim)}
    own_only = {dim: own for dim, own in experiment.only.items() if own != old_only.get(dim)}
    needs = {**experiment.needs, **needs}
    grid, only = _inherited(needs.values())
    first = next((each for each in needs.values() if each.replicate), experiment)
    return replace(
        experiment,
        needs=needs,
        grid=grid | own_grid,
        only=only | own_only,
        replicate=experiment.replicate or first.replicate,
        folds=experiment.folds if experiment.replicate else first.folds,
        fidelity=experiment.fidelity or first.fidelity,
    )


def _inherited(needs: Collection[Experiment]) -> tuple[dict[str, Any], dict[str, Axes]]:
    """Their grids joined, and the rules of `only` on which they agree."""
    grid: dict[str, tuple[Label, ...]] = {}
    for needed in needs:
        for dim, labels in needed.grid.items():
            grid[dim] = tuple(dict.fromkeys((*grid.get(dim, ()), *labels)))
    only = {
        dim: rule
        for needed in needs
        for dim, rule in needed.only.items()
        if all(other.only.get(dim) == rule for other in needs if dim in other.grid)
    }
    return grid, only


def only_of(given: Mapping[str, Any], grid: Axes) -> Only:
    only = {}
    for dim, rule in given.items():
        with within(f"only.{dim}"):
            _check_dimension(dim, grid)
            if not (isinstance(rule, dict) and rule):
                raise UsageError('must give labels of other dimensions: { method = "ours" }')
            only[dim] = {other: _labels(other, labels, grid) for other, labels in rule.items()}
    return only


def _check_dimension(dim: str, grid: Axes) -> None:
    if dim not in grid:
        raise UsageError(f"the grid has no dimension {dim!r}; {nearest(dim, grid)}")


def _labels(dim: str, given: Any, grid: Axes) -> tuple[Label, ...]:
    _check_dimension(dim, grid)
    labels = axis(given if isinstance(given, list) else [given])
    for label in labels:
        if label not in grid[dim]:
            raise UsageError(f"{dim} has no label {label!r}; {nearest(label, grid[dim])}")
    return labels


def check_stages(experiment: Experiment) -> None:
    if (experiment.needs or experiment.only) and not experiment.origin.runs_cells:
        raise UsageError(f"`needs` and `only` do not go with `{experiment.origin.key()}`")
    for name, needed in experiment.needs.items():
        with within(f"needs.{name}"):
            _check_labels(experiment, needed)
    for dim in experiment.only:
        with within(f"only.{dim}"):
            _check_rule(dim, experiment)


def _check_labels(experiment: Experiment, needed: Experiment) -> None:
    for dim, labels in needed.grid.items():
        if dim not in experiment.grid:
            raise UsageError(f"{dim} is a dimension of {needed.name}: choose its labels in grid")
        for label in experiment.grid[dim]:
            # A function may tell 1 from 1.0, so the two would be different cells.
            if not any(label == own and type(label) is type(own) for own in labels):
                hint = nearest(label, labels)
                raise UsageError(f"{needed.name} has no cell with {dim} = {label!r}; {hint}")


def _check_rule(dim: str, experiment: Experiment) -> None:
    if dim in dims_of(experiment.replicate):
        raise UsageError("one cell cannot stand for several replicates")
    reached = list(experiment.only[dim])
    for other in reached:
        if other == dim:
            raise UsageError("whether a dimension applies cannot rest on its own label")
        reached += [each for each in experiment.only.get(other, ()) if each not in reached]
    for other in (dim, *reached):
        _check_dimension(other, experiment.grid)
