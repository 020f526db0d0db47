"""Compute a value on a cube."""

import itertools
from typing import Any

import numpy as np
import xarray as xr

from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Number,
    Operation,
    Select,
    Span,
    Variable,
    operands,
)
from claimcube.cubes import terms
from claimcube.cubes.assemble import PRECISION, labels_along, variable_of, why_unreadable
from claimcube.cubes.terms import Term
from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.labels import Label, canonical, describe
from claimcube.plan.reads import check_diff, no_dimension
from claimcube.plan.selection import check_positions, check_selector, selected

Positions = dict[str, int]
_MOST_NAMED = 1000


class Evaluation:
    """A value on a cube, with each step kept so that a missing number can be traced."""

    def __init__(self, value: Node, cube: xr.Dataset) -> None:
        self._value, self._cube = value, cube
        self._terms: dict[int, Term] = {}
        self._kept: dict[int, tuple[str, Any]] = {}  # the positions that a selection took
        self.reduced: dict[str, tuple[int, str]] = {}  # as in a Judgement, of the widest step
        with np.errstate(all="ignore"):
            self.result = self._compute(value)

    def term_of(self, node: Node) -> Term:
        """A step of the value."""
        return self._terms[id(node)]

    def _compute(self, node: Node) -> Term:
        inner = [self._compute(operand) for operand in operands(node)]
        match node:
            case Number(value):
                term = Term.of(xr.DataArray(float(value)))
            case Variable(name):
                single = name in self._cube and self._cube[name].attrs.get(PRECISION) == "float32"
                precision = terms.SINGLE if single else terms.DOUBLE
                term = Term.of(variable_of(self._cube, name), precision)
            case Operation(operator):
                term = terms.operate(operator, inner)
            case Select(dim=dim):
                term = self._take(node, inner[0], dim, locate(_having(inner[0], dim).array, node))
            case Along(dims=dims):
                term = self._along(node, _having(inner[0], *dims))
        self._terms[id(node)] = term
        return term

    def _take(self, node: Node, term: Term, dim: str, where: Any) -> Term:
        self._kept[id(node)] = dim, where
        return term.take(dim, where)

    def _along(self, node: Along, term: Term) -> Term:
        dim, array = node.dims[0], term.array
        for each in node.dims if node.method not in ("diff", "dropna") else ():
            self.reduced[each] = max(_covered(term, each), self.reduced.get(each, (0, "")))
        match node.method:
            case "rank":
                return terms.ranks(term, dim)
            case "diff":
                check_diff(dim, array[dim].dtype.kind in "iufmM", array.sizes[dim])
                return terms.difference(term, dim)
            case "dropna":
                present = array.notnull()
                others = [other for other in array.dims if other != dim]
                kept = present.any(others) if node.option == "all" else present.all(others)
                if not kept.any():
                    raise UsageError(f".dropna along {dim!r} leaves nothing")
                return self._take(node, term, dim, np.flatnonzero(kept.values))
        return terms.reduce(term, node.dims, node.method, node.option)

    def why_not_finite(self, at: Positions, node: Node | None = None) -> str:
        """The number of the cube, or the step, that spoils the result at these positions."""
        node = node or self._value
        array = self._terms[id(node)].array
        labels = {dim: labels_along(array, dim)[at[dim]] for dim in map(str, array.dims)}
        place = f" at {describe(labels)}" * bool(labels)
        if isinstance(node, Variable):
            what = "missing or NaN" if np.isnan(array.isel(at).item()) else "infinite"
            return why_unreadable(self._cube, node.name, labels) or f"{node.name} is {what}{place}"
        wanted: dict[str, Any] = {dim: [position] for dim, position in at.items()}
        if id(node) in self._kept:
            dim, where = self._kept[id(node)]
            wanted[dim] = [np.ravel(where)[at.get(dim, 0)]]
        elif isinstance(node, Along) and node.dims[0] in wanted:
            (position,) = wanted.pop(node.dims[0])
            if node.method == "diff":
                wanted[node.dims[0]] = [position, position + 1]
        for operand in reversed(operands(node)) if _is_where(node) else operands(node):
            term = self._terms[id(operand)]
            own = {str(d): wanted.get(str(d), range(n)) for d, n in term.array.sizes.items()}
            for index in np.argwhere(term.unknown[np.ix_(*own.values())])[:1]:
                found = {dim: int(own[dim][i]) for dim, i in zip(own, index, strict=True)}
                return self.why_not_finite(found, operand)
        return f"the value divides by zero, overflows or is undefined{place}"


def _covered(term: Term, dim: str) -> tuple[int, str]:
    """How many labels `.where` has kept, and unless they are very many, their digest."""
    others = tuple(axis for axis, name in enumerate(term.array.dims) if name != dim)
    kept = np.asarray(~term.left_out.all(axis=others))
    if len(kept) > _MOST_NAMED:
        return int(kept.sum()), ""
    labels = itertools.compress(labels_along(term.array, dim), kept.tolist())
    return int(kept.sum()), digest_of(sorted(str(canonical(label)) for label in labels))


def _is_where(node: Node) -> bool:
    """Its first operand may have gaps that do not matter, so the others are suspected first."""
    return isinstance(node, Operation) and node.operator == "where"


def _having(term: Term, *dims: str) -> Term:
    for dim in dims:
        if dim not in term.array.dims:
            raise UsageError(no_dimension(dim, term.array.dims))
    return term


def locate(array: xr.DataArray | xr.Dataset, node: Select) -> Any:
    """Where xarray finds a selector: one position, which drops the dimension, or an array."""
    check_selector(node)
    dim, selector = node.dim, node.selector
    everywhere = np.arange(array.sizes[dim])
    index = None if node.method == "isel" else array.xindexes.get(dim)
    wanted: Any = selector
    if isinstance(selector, Span | tuple):
        is_span = isinstance(selector, Span)
        wanted = slice(*vars(selector).values()) if is_span else list(wanted)
    try:
        if index is not None and array[dim].dtype == bool and isinstance(wanted, list):
            # xarray would take these for a mask.
            wanted = [labels_along(array, dim).index(label) for label in wanted]
        elif index is not None:
            wanted = index.sel({dim: wanted}).dim_indexers[dim]
        where = everywhere[wanted]
    except (LookupError, TypeError, ValueError, OverflowError):
        by_position = Select(node.operand, dim, selector, "isel") if index is None else node
        selected(by_position, labels_along(array, dim))  # which says what is wrong
        raise UsageError(f"{selector!r} selects nothing along {dim!r}") from None
    if node.method == "drop_sel":
        where = np.delete(everywhere, where)
    if where.ndim > 1:
        raise UsageError(f"{dim} has no position {selector!r}")
    check_positions(dim, np.ravel(where).tolist())
    return where if where.ndim else int(where)


def part_of(cube: xr.Dataset, labels: dict[str, list[Label]]) -> xr.Dataset:
    """The cube at some labels, in its own order and with every dimension kept."""
    for dim, own in labels.items():
        if dim not in cube.dims:
            raise UsageError(no_dimension(dim, cube.dims))
        cube = cube.isel({dim: np.sort(locate(cube, Select(Number(0), dim, tuple(own), "sel")))})
    return cube
