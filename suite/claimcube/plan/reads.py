"""Which cells a value reads, worked out on the grid's labels alone.

The dimensions inside a cell are not known yet, so whatever a value does along them is passed over.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from claimcube.claimfiles.model import Assertion, Experiment
from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Number,
    Operation,
    Pick,
    Relation,
    Select,
    Variable,
    operands,
    variables,
)
from claimcube.claimfiles.tables import column_of
from claimcube.errors import UsageError, nearest
from claimcube.labels import Axes, Label, is_numeric
from claimcube.plan.selection import selected


def cells_read(assertion: Assertion) -> list[int]:
    """Flat positions on the grid. A mistake in the value's use of the grid is refused here."""
    # With nothing covered by published rows, judging says so, and needs a cube to say it on.
    return positions(assertion.experiment.grid, _blocks(assertion)) or [0]


def labels_read(assertion: Assertion) -> dict[str, set[Label]]:
    blocks = list(_blocks(assertion))
    return {dim: {x for block in blocks for x in block[dim]} for dim in assertion.experiment.grid}


def _blocks(assertion: Assertion) -> Iterator[Axes]:
    outline = Outline(assertion.joined, assertion.experiment.grid)
    if assertion.bound.about_published and assertion.published is None:
        return _covered(assertion, outline)
    return (block for _, block in outline.reads({}))


def strides_of(grid: Axes) -> list[int]:
    return [math.prod(map(len, list(grid.values())[i + 1 :])) for i in range(len(grid))]


def positions(grid: Axes, blocks: Iterable[Axes]) -> list[int]:
    offsets = {
        dim: {label: i * stride for i, label in enumerate(labels)}
        for (dim, labels), stride in zip(grid.items(), strides_of(grid), strict=True)
    }
    read: set[int] = set()
    for block in blocks:
        own = ([offsets[dim][label] for label in block[dim]] for dim in grid)
        read.update(map(sum, itertools.product(*own)))
    return sorted(read)


def points_of(grid: Axes, cells: Iterable[int]) -> list[dict[str, Label]]:
    """The labels of flat positions."""
    axes = list(zip(grid.items(), strides_of(grid), strict=True))
    return [
        {dim: labels[cell // stride % len(labels)] for (dim, labels), stride in axes}
        for cell in cells
    ]


class Outline:
    """The grid's labels at each step of a value."""

    def __init__(self, value: Node, grid: Axes) -> None:
        self._value, self._grid = value, grid
        self._axes: dict[int, Axes] = {}
        self._picked: dict[int, tuple[Label, ...]] = {}
        # After .dropna only the numbers say which labels are left, so all of them are read.
        self._unsure: set[str] = set()
        self.axes = self._follow(value)

    def _follow(self, node: Node) -> Axes:
        inner = [self._follow(operand) for operand in operands(node)]
        axes: Axes
        match node:
            case Number():
                axes = {}
            case Variable(name):
                axes = {name: self._grid[name]} if name in self._grid else self._grid
            case Operation():
                axes = self._joined(inner)
            case Select():
                axes = self._select(node, inner[0])
            case Along():
                axes = self._along(node, inner[0])
            case Pick():
                axes = self._pick(node, *inner)
            case Relation(dims=dims, method="prob_better"):  # each side has its own sample
                axes = self._joined([self._without(dims, side) for side in inner])
            case Relation(dims=dims):
                axes = self._without(dims, self._joined(inner))
        self._axes[id(node)] = axes
        return axes

    def _joined(self, sides: list[Axes]) -> Axes:
        axes: dict[str, tuple[Label, ...]] = {}
        for dim, labels in itertools.chain.from_iterable(side.items() for side in sides):
            if axes.setdefault(dim, labels) != labels and dim not in self._unsure:
                raise UsageError(different_labels(dim, axes[dim], labels))
        return axes

    def _applies(self, dim: str, axes: Axes) -> bool:
        if dim in self._grid and dim not in axes:
            raise UsageError(no_dimension(dim, axes))
        return dim in axes

    def _select(self, node: Select, axes: Axes) -> Axes:
        if not self._applies(node.dim, axes):
            return axes
        labels = axes[node.dim]
        if node.dim not in self._unsure:
            labels = selected(node, labels)
        self._picked[id(node)] = labels
        kept = {**axes, node.dim: labels}
        return {dim: own for dim, own in kept.items() if dim != node.dim or not node.drops_dim}

    def _without(self, dims: tuple[str, ...], axes: Axes) -> Axes:
        dropped = [dim for dim in dims if self._applies(dim, axes)]
        return {dim: labels for dim, labels in axes.items() if dim not in dropped}

    def _pick(self, node: Pick, operand: Axes, criterion: Axes) -> Axes:
        axes = self._joined([self._without(node.dims, side) for side in (operand, criterion)])
        for dim in node.dims:
            if dim in operand and dim not in self._unsure:
                selected(Select(node.operand, dim, criterion[dim], "sel"), operand[dim])
        return axes

    def _along(self, node: Along, axes: Axes) -> Axes:
        if node.drops_dims:
            return self._without(node.dims, axes)
        dims = [dim for dim in node.dims if self._applies(dim, axes)]
        if node.method == "dropna":
            self._unsure.update(dims)
        if node.method == "diff" and dims and dims[0] not in self._unsure:
            check_diff(dims[0], is_numeric(axes[dims[0]]), len(axes[dims[0]]))
            return {**axes, dims[0]: axes[dims[0]][1:]}
        return axes

    def reads(self, wanted: Axes, node: Node | None = None) -> Iterator[tuple[str, Axes]]:
        """The blocks of each variable that the `wanted` part of the result rests on."""
        node = node or self._value
        own = self._axes[id(node)]
        wanted = {
            dim: labels if dim in self._unsure else wanted.get(dim, labels)
            for dim, labels in own.items()
        }
        match node:
            case Variable(name) if name not in self._grid:
                yield name, wanted
            case Select(dim=dim) if id(node) in self._picked:
                wanted.setdefault(dim, self._picked[id(node)])
            case Along(method="dropna"):  # a gap anywhere decides whether a label stays
                wanted = {}
            case Along(operand, (dim,), "diff") if dim in own:
                labels, upper = self._axes[id(operand)][dim], set(wanted[dim])
                near = (x for i, x in enumerate(labels) if upper.intersection(labels[i : i + 2]))
                wanted[dim] = tuple(near)
            case Pick(_, criterion, dims):  # any label that the criterion has may be chosen
                candidates = self._axes[id(criterion)]
                wanted |= {dim: candidates[dim] for dim in dims if dim in candidates}
            case Along(dims=dims):
                wanted = {dim: labels for dim, labels in wanted.items() if dim not in dims}
        for operand in operands(node):
            yield from self.reads(wanted, operand)


def _covered(assertion: Assertion, outline: Outline) -> Iterator[Axes]:
    """The reads of just those points that the published rows can be compared with."""
    experiment = assertion.experiment
    given = {name: _published_cells(experiment, name) for name in variables(assertion.value)}
    replicates = assertion.replicate_dims
    axes = {dim: labels for dim, labels in outline.axes.items() if dim not in replicates}
    for at in itertools.product(*axes.values()):
        reads = list(outline.reads({dim: (label,) for dim, label in zip(axes, at, strict=True)}))
        if all(_is_within(block, given[name]) for name, block in reads):
            yield from (block for _, block in reads)


def _published_cells(experiment: Experiment, name: str) -> dict[tuple[str, ...], set[Any]]:
    """The grid labels of the rows that give this variable, by the dimensions that a row names."""
    column, given = column_of(experiment.published, name), dict[tuple[str, ...], set[Any]]()
    for row in experiment.published:
        if column in row:
            dims = tuple(dim for dim in experiment.grid if dim in row)
            given.setdefault(dims, set()).add(tuple(row[dim] for dim in dims))
    return given


def _is_within(block: Axes, given: dict[tuple[str, ...], set[Any]]) -> bool:
    named = [dim for dim in block if any(dim in dims for dims in given)]
    own = [block[dim] for dim in named]
    points = (dict(zip(named, at, strict=True)) for at in itertools.product(*own))
    return all(
        any(tuple(point[dim] for dim in dims) in rows for dims, rows in given.items())
        for point in points
    )


def no_dimension(dim: str, dims: Any) -> str:
    return f"there is no dimension {dim!r} here; {nearest(dim, dims)}"


def different_labels(dim: str, left: Any, right: Any) -> str:
    return (
        f"the two sides have different labels along {dim!r}: {list(left[:6])} and {list(right[:6])}"
    )


def check_diff(dim: str, ordered: bool, count: int) -> None:
    if not ordered:
        raise UsageError(f".diff needs numeric labels, and {dim!r} has text: use two .sel")
    if count < 2:
        raise UsageError(f".diff along {dim!r} is empty: it has one label")
