"""Compute a value on a cube."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from claimcube.claimfiles.syntax import (
    AVERAGES,
    COMPARISONS,
    Along,
    Node,
    Number,
    Operation,
    Pick,
    Relation,
    Select,
    Span,
    Variable,
    operands,
    readings,
    walk,
)
from claimcube.cubes import omissions, statistics, terms
from claimcube.cubes.assemble import PRECISION, labels_along, variable_of, why_unreadable
from claimcube.cubes.choosing import Best, Labels
from claimcube.cubes.omissions import Omissions
from claimcube.cubes.terms import Term
from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.labels import Label, canonical, describe
from claimcube.plan.reads import check_diff, no_dimension
from claimcube.plan.selection import check_positions, check_selector, selected

Positions = dict[str, int]
_MOST_NAMED = 1000
_ZERO = Term.of(xr.DataArray(0.0))


class Evaluation:
    """A value on a cube, with each step kept so that a missing number can be traced.

    Two sides may have different labels along the `independent` dimensions. `given` holds steps that
    are already computed, by the `id` of their node.
    """

    def __init__(
        self,
        value: Node,
        cube: xr.Dataset,
        independent: Collection[str] = (),
        given: Mapping[int, Term] | None = None,
    ) -> None:
        self._value, self._cube, self._independent = value, cube, independent
        self._given = given or {}
        self._terms: dict[int, Term] = {}
        self._variables: dict[str, Term] = {}
        self._kept: dict[int, tuple[str, Any]] = {}  # the positions that a selection took
        self._best: dict[int, Best] = {}
        self.reduced: dict[str, tuple[int, str]] = {}  # as in a Judgement, of the widest step
        self.cuts: list[str] = []  # where `.dropna` dropped numbers that were there
        with np.errstate(all="ignore"):
            self.result, self.omissions = self._compute(value)

    def term_of(self, node: Node) -> Term:
        """A step of the value."""
        return self._terms[id(node)]

    @property
    def averaged(self) -> dict[str, int]:
        """The dimensions that the value averages over, with their numbers of labels."""
        dims: list[str] = []
        for node in walk(self._value, criteria=False):
            if isinstance(node, Relation) or (isinstance(node, Along) and node.method in AVERAGES):
                dims += node.dims
        return {dim: self.reduced[dim][0] for dim in sorted(dims)}

    def choices(self) -> Iterator[tuple[Labels, Labels]]:
        """The labels that `.idxmax` and `.idxmin` chose for `.sel`, after the place of each."""
        if not self._best:
            return iter(())
        return self._choices(self._value, {})

    def _choices(self, node: Node, used: dict[str, set[Label]]) -> Iterator[tuple[Labels, Labels]]:
        """Only at the `used` labels: the cells of the others may not have run."""
        if isinstance(node, Pick):
            for place, chosen in self._best[id(node)]:
                if all(label in used[dim] for dim, label in place.items() if dim in used):
                    yield place, chosen
        if isinstance(node, Select):
            labels = labels_along(self.term_of(node.operand).array, node.dim)
            kept = {labels[i] for i in np.ravel(self._kept[id(node)][1])}
            used = used | {node.dim: kept if node.drops_dim else kept & used.get(node.dim, kept)}
        elif isinstance(node, Along | Pick | Relation):
            used = {dim: labels for dim, labels in used.items() if dim not in node.dims}
        for operand in operands(node):
            yield from self._choices(operand, used)

    def _compute(self, node: Node) -> tuple[Term, Omissions]:
        if id(node) in self._given:
            return self._given[id(node)], Omissions()
        computed = [self._compute(operand) for operand in operands(node)]
        inner, omitted = [term for term, _ in computed], [each for _, each in computed]
        self._terms[id(node)] = term = self._step(node, inner)
        taken: dict[str, Any] = dict([self._kept[id(node)]]) if id(node) in self._kept else {}
        if isinstance(node, Pick):
            taken = self._best[id(node)].positions_in(inner[0])
        return term, omissions.after(node, inner, omitted, taken, self._independent)

    def _step(self, node: Node, inner: list[Term]) -> Term:
        match node:
            case Number(value):
                return Term.of(xr.DataArray(float(value)))
            case Variable(name):
                return self._variable(name)
            case Operation(operator):
                if operator == "isfinite":
                    self._refuse_unreadable(node)
                return terms.operate(operator, inner)
            case Select(dim=dim):
                return self._take(node, inner[0], dim, locate(_having(inner[0], dim).array, node))
            case Along(dims=dims):
                return self._along(node, _having(inner[0], *dims))
            case Pick(dims=dims):
                operand, criterion = (_having(term, *dims) for term in inner)
                self._note_reduced(criterion, dims)
                self._best[id(node)] = best = self._best_of(node, node.criterion, criterion)
                return best.take_from(operand)
            case Relation(dims=dims):
                first, second = (_having(term, *dims) for term in inner)
                self._note_reduced(first, dims)
                return statistics.RELATIONS[node.method](first, second, dims)

    def _variable(self, name: str) -> Term:
        if name not in self._variables:
            array = variable_of(self._cube, name)
            is_single = self._cube.variables[name].attrs.get(PRECISION) == "float32"
            self._variables[name] = Term.of(array, terms.SINGLE if is_single else terms.DOUBLE)
        return self._variables[name]

    def _best_of(self, node: Along | Pick, criterion: Node, term: Term) -> Best:
        if isinstance(criterion, Operation) and criterion.operator in COMPARISONS:
            # The first step that meets a condition. xarray gives step 0 where none does.
            met = term if node.method == "idxmax" else terms.operate("==", [term, _ZERO])
            term = terms.operate("where", [term, met])
        return Best(term, node.dims, node.method, node.skipna)

    def _refuse_unreadable(self, node: Node) -> None:
        """A table's cell that is no number is held as infinity, and must not pass for a blow-up."""
        for reading in readings(node):
            if (term := self._terms.get(id(reading))) is None:
                continue
            for index in np.argwhere(np.isinf(term.array.values))[:_MOST_NAMED].tolist():
                at = dict(zip(map(str, term.array.dims), index, strict=True))
                if why := self._why_unreadable(*self._source(at, reading)):
                    raise UsageError(why)

    def _take(self, node: Node, term: Term, dim: str, where: Any) -> Term:
        self._kept[id(node)] = dim, where
        return term.take(dim, where)

    def _note_reduced(self, term: Term, dims: tuple[str, ...]) -> None:
        if self._given:  # a resample, which no one asks about
            return
        for dim in dims:
            self.reduced[dim] = max(_covered(term, dim), self.reduced.get(dim, (0, "")))

    def _along(self, node: Along, term: Term) -> Term:
        dim, array = node.dims[0], term.array
        if node.method not in ("diff", "dropna"):
            self._note_reduced(term, node.dims)
        match node.method:
            case "rank":
                return terms.ranks(term, dim)
            case "diff":
                check_diff(dim, array[dim].dtype.kind in "iufmM", array.sizes[dim])
                return terms.difference(term, dim)
            case "dropna":
                return self._dropna(node, term, dim)
            case "idxmax" | "idxmin":
                return self._best_of(node, node.operand, term).as_term()
            case "last":
                return statistics.last(term, dim)
            case "integrate":
                return statistics.integral(term, dim)
        if node.skipna:
            return statistics.reduce_present(term, node.dims, node.method, node.option)
        return statistics.reduce(term, node.dims, node.method, node.option)

    def _dropna(self, node: Along, term: Term, dim: str) -> Term:
        present = term.array.notnull()
        others = [other for other in present.dims if other != dim]
        some = present.any(others).values
        kept = some if node.option == "all" else present.all(others).values
        if not kept.any():
            raise UsageError(f".dropna along {dim!r} leaves nothing")
        if kept.sum() < some.sum():
            cut = (
                f'.dropna("{dim}") keeps {kept.sum()} of the {some.sum()} labels that have numbers'
            )
            self.cuts.append(cut)
        return self._take(node, term, dim, np.flatnonzero(kept))

    def why_not_finite(self, at: Positions) -> str:
        """The number of the cube, or the step, that spoils the result at these positions."""
        at, node = self._source(at, self._value)
        labels = self._labels(at, node)
        place = f" at {describe(labels)}" if labels else ""
        match node:
            case Variable(name):
                is_nan = np.isnan(self.term_of(node).array.isel(at).item())
                what = "missing or NaN" if is_nan else "infinite"
                return self._why_unreadable(at, node) or f"{name} is {what}{place}"
            case Relation(method=method):
                return f"{method} is undefined{place}: its numbers do not vary, or are too few"
        return f"the value divides by zero, overflows or is undefined{place}"

    def _labels(self, at: Positions, node: Node) -> dict[str, Label]:
        array = self.term_of(node).array
        return {dim: labels_along(array, dim)[at[dim]] for dim in map(str, array.dims)}

    def _why_unreadable(self, at: Positions, node: Node) -> str | None:
        if not isinstance(node, Variable):
            return None
        return why_unreadable(self._cube, node.name, self._labels(at, node))

    def _source(self, at: Positions, node: Node) -> tuple[Positions, Node]:
        """The first step that is not finite, among those that a step's number rests on."""
        wanted: dict[str, Any] = {dim: [position] for dim, position in at.items()}
        suspects = list(operands(node))
        match node:
            case _ if id(node) in self._kept:
                dim, where = self._kept[id(node)]
                wanted[dim] = [np.ravel(where)[at.get(dim, 0)]]
            case Along(dims=(dim,), method="diff"):
                wanted[dim] = [at[dim], at[dim] + 1]
            case Along(dims=(dim,), method="rank"):
                del wanted[dim]
            case Operation("where"):  # its first operand may have gaps that do not matter
                suspects.reverse()
            case Pick(operand, criterion):
                chosen = self._best[id(node)].chosen_at(at, self.term_of(operand))
                wanted |= {dim: [position] for dim, position in chosen.items()}
                suspects = [operand if chosen else criterion]
        for suspect in suspects:
            term = self.term_of(suspect)
            own = {str(d): wanted.get(str(d), range(n)) for d, n in term.array.sizes.items()}
            part = np.ix_(*own.values())
            spoilt, infinite = term.unknown[part], np.isinf(term.array.values[part])
            if spoilt.any():
                # An infinity is named first, since the step may have skipped the missing numbers.
                index = np.argwhere(infinite if infinite.any() else spoilt)[0]
                found = {dim: int(own[dim][i]) for dim, i in zip(own, index, strict=True)}
                return self._source(found, suspect)
        return at, node


def _covered(term: Term, dim: str) -> tuple[int, str]:
    """How many labels `.where` has kept, and unless they are very many, their digest."""
    others = tuple(axis for axis, name in enumerate(term.array.dims) if name != dim)
    kept = np.asarray(~term.left_out.all(axis=others))
    if len(kept) > _MOST_NAMED:
        return int(kept.sum()), ""
    labels = itertools.compress(labels_along(term.array, dim), kept.tolist())
    return int(kept.sum()), digest_of(sorted(str(canonical(label)) for label in labels))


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
        if index is not None and isinstance(wanted, list) and array[dim].dtype == bool:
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
