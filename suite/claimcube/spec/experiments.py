"""Turn an experiment's table, and the one that it extends, into an Experiment."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimcube.cubes.table import read_rows
from claimcube.errors import UsageError, nearest, within
from claimcube.labels import MAX_CELLS, Axes, axis, size
from claimcube.spec.model import Experiment, Input, Row
from claimcube.spec.schema import ExperimentTable, InputTable


def function_name(key: str, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+", text):
        raise UsageError(f'{key} = {text!r} must name a function as "module:function"')
    return text


def replicate_of(given: str | bool | None, inherited: str | None) -> str | None:
    if given is True or given == "":
        raise UsageError('replicate names a dimension, such as "seed", or is false')
    return inherited if given is None else given or None


def beside(claim_file: Path, path: str) -> Path:
    if "\0" in path:
        raise UsageError(f"{path!r} is not a path")
    return claim_file.parent / path


def build_input(name: str, table: InputTable, claim_file: Path) -> Input:
    if (table.path is None) == (table.provider is None):
        raise UsageError("give either `path` or `from`")
    return Input(
        name,
        claim_file,
        None if table.path is None else beside(claim_file, table.path),
        function_name("from", table.provider),
        function_name("stand_in", table.stand_in),
        function_name("prepare", table.prepare),
    )


def build_experiment(
    blank: Experiment, table: ExperimentTable, base: Experiment | None, inputs: Mapping[str, Input]
) -> Experiment:
    """`blank` gives the ID and the file; `base` is the experiment that the table extends."""
    old = base or blank
    for name in table.inputs or ():
        if name not in inputs:
            raise UsageError(f"inputs: there is no [input.{name}]; {nearest(name, inputs)}")
    grid = {dim: labels for dim, labels in old.grid.items() if dim not in table.params}
    params = {name: value for name, value in old.params.items() if name not in table.grid}
    params |= table.params
    alternatives = {name: values for name, values in old.alternatives.items() if name in params}
    new = replace(
        blank,
        says=table.says,
        run=function_name("run", table.run) or old.run,
        file=old.file if table.file is None else beside(blank.claim_file, table.file),
        dims=old.dims if table.dims is None else tuple(table.dims),
        inputs=old.inputs if table.inputs is None else tuple(inputs[n] for n in table.inputs),
        fidelity=table.fidelity or old.fidelity,
        replicate=replicate_of(table.replicate, old.replicate),
        grid=grid | _grid(table.grid),
        params=params,
        alternatives=alternatives | _alternatives(table.alternatives, params),
    )
    _check(new)
    with within("published"):
        return replace(new, published=_published(table.published, new, old))


def _grid(given: Mapping[str, Any]) -> dict[str, Any]:
    grid = {}
    for dim, labels in given.items():
        with within(f"grid.{dim}"):
            if not isinstance(labels, list):
                raise UsageError("must be a list of labels; a fixed value belongs in params")
            grid[dim] = axis(labels)
    return grid


def _alternatives(given: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, list[Any]]:
    for name, values in given.items():
        if name not in params:
            raise UsageError(f"alternatives.{name} is not in params; {nearest(name, params)}")
        if not isinstance(values, list) or not values:
            raise UsageError(f"alternatives.{name} must be a list of other values")
    return dict(given)


def _check(experiment: Experiment) -> None:
    keywords = [*experiment.grid, *experiment.params, *(item.name for item in experiment.inputs)]
    if (experiment.run is None) == (experiment.file is None):
        raise UsageError("give either `run` or `file`")
    if twice := [name for name in keywords if keywords.count(name) > 1]:
        raise UsageError(f"{twice[0]!r} is given more than once in grid, params and inputs")
    if (cells := size(experiment.grid)) > MAX_CELLS:
        raise UsageError(f"the grid has {cells:,} cells; at most {MAX_CELLS:,}")
    if len(experiment.grid) > 24:
        raise UsageError("the grid has more than 24 dimensions; fixed values belong in params")
    if len(set(experiment.dims)) < len(experiment.dims):
        raise UsageError("dims names a column twice")
    if experiment.file and keywords:
        raise UsageError("an experiment with `file` runs nothing: drop grid, params and inputs")
    if experiment.file and is_table(experiment.file) and not experiment.dims:
        raise UsageError('a table needs `dims`, the columns that label a row: dims = ["seed"]')


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt")


def _published(given: Any, new: Experiment, old: Experiment) -> tuple[Row, ...]:
    if isinstance(given, str):
        return tuple(read_rows(beside(new.claim_file, given), [*new.grid, *new.dims]))
    if given is None:
        # Published numbers belong to the settings that they were measured under.
        same = all(getattr(new, k) == getattr(old, k) for k in ("run", "file", "params", "inputs"))
        return old.published if same and set(new.grid) == set(old.grid) else ()
    _check_labels(given, new.grid)
    return tuple(given)


def _check_labels(rows: list[Row], grid: Axes) -> None:
    for dim, labels in grid.items():
        known = set(labels) if rows else set()
        for row in rows:
            if dim in row and row[dim] not in known:
                raise UsageError(f"{dim} has no label {row[dim]!r}; {nearest(row[dim], labels)}")
