"""Refuse to compare two sides that left out different labels.

If one method solves one task of three and the other all three, their mean times say nothing about
which is faster. Sides that are written with different conditions, such as two subgroups, differ on
purpose. So it is an error only where the numbers made them differ: under the same condition, or
through `.dropna` or `skipna`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from claimcube.claimfiles.syntax import (
    AVERAGES,
    COMPARISONS,
    Along,
    Node,
    Operation,
    Pick,
    Relation,
    Select,
    Variable,
    operands,
    with_operands,
)
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.terms import Term
from claimcube.errors import UsageError
from claimcube.labels import canonical, describe
from claimcube.results.measurements import labels_of

Dims = tuple[str, ...]
_ADVICE = "say what a missing number is worth with .fillna, or select the same labels on both"
_NOTHING = xr.Variable((), np.uint64(0))


@dataclass(frozen=True)
class Omissions:
    """What a step of a value has left out. A set of labels is held as the sum of their hashes."""

    conditions: frozenset[Node] = frozenset()  # the forms of those that `.where` was given
    skips_missing: bool = False
    dropped: Mapping[str, xr.Variable] = field(default_factory=dict)  # by `.dropna`, by dimension
    averaged: Mapping[Dims, xr.Variable] = field(default_factory=dict)  # from each of its averages

    def is_written_like(self, other: "Omissions") -> bool:
        return self.skips_missing or other.skips_missing or self.conditions == other.conditions


def after(
    node: Node,
    inner: Sequence[Term],
    omitted: Sequence[Omissions],
    taken: Mapping[str, Any],
    independent: Collection[str],
) -> Omissions:
    """Those of a step, from those of its operands and the positions that it took."""
    match node:
        case Operation("where", (_, condition)):
            return replace(omitted[0], conditions=omitted[0].conditions | {_form(condition)})
        case Operation(operator):
            if operator in ("-", "/", *COMPARISONS):
                _compare(inner, omitted)
            return _united(omitted)
        case Select(dim=dim, method="isel"):  # such as each run's last steps, whichever they are
            dropped = {name: own for name, own in omitted[0].dropped.items() if name != dim}
            return _taken(replace(omitted[0], dropped=dropped), taken)
        case Select() | Pick():
            return _taken(omitted[0], taken)
        case Along(dims=(dim,), method="dropna"):
            gone = np.delete(np.arange(inner[0].array.sizes[dim]), taken[dim])
            dropped = {**omitted[0].dropped, dim: _hashes(inner[0], dim, gone).sum()}
            return _taken(replace(omitted[0], dropped=dropped), taken)
        case Along(dims=(dim,), method="diff" | "rank" as method):
            for dims, lost in omitted[0].averaged.items():
                if dim in lost.dims and (lost != lost.isel({dim: 0})).any():
                    raise UsageError(f"the labels of {dim!r} {_different(dims)}")
            return _taken(omitted[0], {dim: slice(1, None)} if method == "diff" else {})
        case Along(Operation(operator) as condition, dims, "idxmax" | "idxmin") if (
            operator in COMPARISONS
        ):  # which leaves out the runs that never meet it
            conditions = omitted[0].conditions | {_form(condition)}
            return replace(_reduced(omitted[0], dims), conditions=conditions)
        case Along(dims=dims):
            reduced = _reduced(omitted[0], dims)
            if node.method in AVERAGES and not set(dims) & set(independent):
                return _averaged(reduced, inner[0], dims, node.skipna)
            return reduced
        case Relation(dims=dims):
            return _united([_reduced(each, dims) for each in omitted])
    return Omissions()


def compare_samples(terms: Sequence[Term], omitted: Sequence[Omissions]) -> None:
    """For two independent samples, whose replicates cannot be set side by side."""
    first, second = omitted
    if not first.is_written_like(second):
        return
    for dims in first.averaged.keys() & second.averaged.keys():
        kinds = []
        for term, each in zip(terms, omitted, strict=True):
            lost, present = xr.broadcast(xr.DataArray(each.averaged[dims]), term.array.notnull())
            kinds.append(set(lost.values[present.values].tolist()))
        if kinds[0] != kinds[1]:
            raise UsageError(f"the two sides {_different(dims)}")


def _compare(terms: Sequence[Term], omitted: Sequence[Omissions]) -> None:
    first, second = omitted
    for dims in first.averaged.keys() & second.averaged.keys():
        if first.is_written_like(second) and (first.averaged[dims] != second.averaged[dims]).any():
            raise UsageError(f"the two sides {_different(dims)}")
    array, is_same_filter = terms[0].array, first.conditions == second.conditions
    if first.conditions and is_same_filter and set(array.dims) == set(terms[1].array.dims):
        differs = terms[0].left_out != terms[1].transposed(list(map(str, array.dims))).left_out
        if differs.any():
            at = zip(map(str, array.dims), np.argwhere(differs)[0], strict=True)
            place = describe({dim: labels_along(array, dim)[i] for dim, i in at})
            raise UsageError(f"only one side left out {place or 'its number'}: {_ADVICE}")


def _different(dims: Dims) -> str:
    return f"left out different labels along {' and '.join(map(repr, dims))}: {_ADVICE}"


def _form(node: Node) -> Node:
    """A condition without its names and selections, so that it is the same for two methods."""
    if isinstance(node, Variable):
        return Variable("")
    if isinstance(node, Select | Pick):
        return _form(node.operand)
    return with_operands(node, [_form(operand) for operand in operands(node)])


def _hashes(term: Term, dim: str, positions: np.ndarray) -> xr.Variable:
    """Of the labels at some positions, and 0 at the others, which may be very many."""
    names = [f"{dim}={canonical(x)}" for x in labels_of(term.array[dim].values[positions])]
    hashes = np.zeros(term.array.sizes[dim], np.uint64)
    hashes[positions] = pd.util.hash_array(np.array(names, object))
    return xr.Variable(dim, hashes)


def _averaged(omitted: Omissions, term: Term, dims: Dims, skipna: bool) -> Omissions:
    skipped = np.isnan(term.array.values) if skipna else term.left_out
    lost = omitted.averaged.get(dims, _NOTHING)
    if skipped.any():
        each = mask = xr.Variable(term.array.dims, skipped)
        for dim in dims:
            anywhere = mask.any([other for other in mask.dims if other != dim])
            each = each * _hashes(term, dim, np.flatnonzero(anywhere))
        lost = lost + each.sum(dims)
    dropped = [omitted.dropped[dim] for dim in dims if dim in omitted.dropped]
    return replace(
        omitted,
        skips_missing=omitted.skips_missing or skipna or bool(dropped),
        averaged={**omitted.averaged, dims: sum(dropped, lost)},
    )


def _taken(omitted: Omissions, positions: Mapping[str, Any]) -> Omissions:
    averaged = {
        dims: lost.isel(positions, missing_dims="ignore") for dims, lost in omitted.averaged.items()
    }
    return replace(omitted, averaged=averaged)


def _reduced(omitted: Omissions, dims: Dims) -> Omissions:
    averaged = {}
    for over, lost in omitted.averaged.items():
        own = [dim for dim in dims if dim in lost.dims]
        least = lost.min(own)
        averaged[over] = least.where(least == lost.max(own), lost.sum(own))
    return replace(omitted, averaged=averaged)


def _united(several: Sequence[Omissions]) -> Omissions:
    dropped, averaged = dict[str, xr.Variable](), dict[Dims, xr.Variable]()
    for each in several:
        dropped |= each.dropped
        for dims, lost in each.averaged.items():
            before = averaged.get(dims)
            averaged[dims] = lost if before is None else before.where(before != 0, lost)
    conditions = frozenset[Node]().union(*(each.conditions for each in several))
    return Omissions(conditions, any(each.skips_missing for each in several), dropped, averaged)
