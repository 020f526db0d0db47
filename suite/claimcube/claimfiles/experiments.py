"""Turn an experiment's table, and the one that it extends, into an Experiment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from claimcube.claimfiles.model import Experiment, Input, Origin, Row
from claimcube.claimfiles.published import published_rows
from claimcube.claimfiles.replication import folds_of, replicate_of
from claimcube.claimfiles.schema import (
    ExperimentTable,
    InputTable,
    convert,
    keys_of,
    refuse_unknown,
)
from claimcube.claimfiles.stages import check_stages, inheriting, only_of
from claimcube.errors import UsageError, nearest, within
from claimcube.labels import MAX_CELLS, axis, size

Kinds = Sequence[type[Origin]]


def function_name(key: str, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+", text):
        raise UsageError(f'{key} = {text!r} must name a function as "module:function"')
    return text


def build_input(name: str, table: InputTable, claim_file: Path) -> Input:
    if (table.path is None) == (table.provider is None):
        raise UsageError("give either `path` or `from`")
    return Input(
        name,
        claim_file,
        table.path,
        function_name("from", table.provider),
        function_name("stand_in", table.stand_in),
        function_name("prepare", table.prepare),
    )


def split_keys(raw: Any, kinds: Kinds) -> tuple[ExperimentTable, dict[str, Any]]:
    """The keys that every experiment has, and those that belong to its kind."""
    own = {key for kind in kinds for key in keys_of(kind)}
    refuse_unknown(raw, [*keys_of(ExperimentTable), *sorted(own)])
    if not isinstance(raw, dict):
        raise UsageError("must be a table")
    common = convert({key: raw[key] for key in raw if key not in own}, ExperimentTable)
    return common, {key: raw[key] for key in raw if key in own}


def build_origin(
    given: Mapping[str, Any], base: Experiment | None, kinds: Kinds, claim_file: Path
) -> Origin:
    named = [kind for kind in kinds if kind.key() in given]
    chosen = named or ([type(base.origin)] if base else [])
    if len(chosen) != 1:
        *others, last = (f"`{kind.key()}`" for kind in kinds)
        raise UsageError(f"give either {', '.join(others)} or {last}")
    (kind,) = chosen
    if foreign := given.keys() - keys_of(kind):
        raise UsageError(f"`{min(foreign)}` does not go with `{kind.key()}`")
    inherited = msgspec.structs.asdict(base.origin) if base and type(base.origin) is kind else {}
    return convert({**inherited, **given}, kind, claim_file)


def build_experiment(
    blank: Experiment,
    table: ExperimentTable,
    base: Experiment | None,
    inputs: Mapping[str, Input],
    needs: Mapping[str, Experiment],
) -> Experiment:
    """`blank` gives the name and the origin; `base` is the experiment that the table extends."""
    old = inheriting(base or blank.origin.with_defaults(blank), needs)
    for name in table.inputs or ():
        if name not in inputs:
            raise UsageError(f"inputs: there is no [input.{name}]; {nearest(name, inputs)}")
    grid = {dim: labels for dim, labels in old.grid.items() if dim not in table.params}
    only = {dim: rule for dim, rule in old.only.items() if dim in grid}
    grid |= _grid(table.grid)
    params = {name: value for name, value in old.params.items() if name not in table.grid}
    params |= table.params
    alternatives = {name: values for name, values in old.alternatives.items() if name in params}
    new = replace(
        blank,
        says=table.says,
        dims=old.dims if table.dims is None else tuple(table.dims),
        inputs=old.inputs if table.inputs is None else tuple(inputs[n] for n in table.inputs),
        fidelity=table.fidelity or old.fidelity,
        replicate=replicate_of(table.replicate, old.replicate),
        folds=folds_of(table.folds, old.folds),
        grid=grid,
        needs=old.needs,
        only={**only, **only_of(table.only, grid)},
        params=params,
        alternatives=alternatives | _alternatives(table.alternatives, params),
    )
    _check(new)
    with within("published"):
        return replace(new, published=_published(table.published, new, base or old))


def _grid(given: Mapping[str, Any]) -> dict[str, Any]:
    grid = {}
    for dim, labels in given.items():
        with within(f"grid.{dim}"):
            grid[dim] = axis(labels) if isinstance(labels, list) else _counted(labels)
    return grid


def _counted(given: Any) -> tuple[int, ...]:
    if not (isinstance(given, dict) and given.keys() == {"count"}):
        raise UsageError(
            "must be a list of labels, or { count = 30 }; a fixed value belongs in params"
        )
    if type(count := given["count"]) is not int or not 0 < count <= MAX_CELLS:
        raise UsageError(f"count must be a whole number from 1 to {MAX_CELLS:,}")
    return tuple(range(count))


def _alternatives(given: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, list[Any]]:
    for name, values in given.items():
        if name not in params:
            raise UsageError(f"alternatives.{name} is not in params; {nearest(name, params)}")
        if not isinstance(values, list) or not values:
            raise UsageError(f"alternatives.{name} must be a list of other values")
    return dict(given)


def _check(experiment: Experiment) -> None:
    keywords = [*experiment.grid, *experiment.params, *(item.name for item in experiment.inputs)]
    if twice := [name for name in keywords if keywords.count(name) > 1]:
        raise UsageError(f"{twice[0]!r} is given more than once in grid, params and inputs")
    if taken := [name for name in experiment.needs if name in keywords]:
        raise UsageError(f"needs.{taken[0]} has a name that is in grid, params or inputs")
    check_stages(experiment)
    if (cells := size(experiment.grid)) > MAX_CELLS:
        raise UsageError(f"the grid has {cells:,} cells; at most {MAX_CELLS:,}")
    if len(experiment.grid) > 24:
        raise UsageError("the grid has more than 24 dimensions; fixed values belong in params")
    if len(set(experiment.dims)) < len(experiment.dims):
        raise UsageError("dims names a column twice")
    if keywords and not experiment.origin.has_cells:
        key = experiment.origin.key()
        raise UsageError(f"an experiment with `{key}` has no cells: drop grid, params and inputs")
    experiment.origin.check(experiment)


def _published(given: Any, new: Experiment, old: Experiment) -> tuple[Row, ...]:
    if given is None:
        # Published numbers belong to the settings that they were measured under.
        before, now = (
            (e.origin.settings(), e.origin.paths(), e.params, e.inputs, set(e.grid), e.needs)
            for e in (old, new)
        )
        return old.published if before == now else ()
    return published_rows(given, new.claim_file, new.grid, new.dims)
