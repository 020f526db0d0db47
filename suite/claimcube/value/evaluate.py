"""Compute a value on a cube, and work out which of its points that read."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from claimcube.errors import UsageError, nearest
from claimcube.labels import Axes, checked_shape, is_numeric
from claimcube.value.labelled import Cube, Floats, Labelled, joined
from claimcube.value.syntax import Along, Node, Number, Operation, Select, Variable, variables

_COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


class Evaluation:
    """A value on a cube. Whatever rests on a missing, NaN or infinite number is not finite."""

    def __init__(self, value: Node, cube: Cube, replicate: str | None = None) -> None:
        self._value, self._cube, self._replicate = value, cube, replicate
        self._axes: dict[int, Axes] = {}
        self._picked: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            self.result = self._compute(value)

    def reads(self, wanted: Axes | None = None) -> Iterator[tuple[str, Axes]]:
        """The blocks of each variable that the result, or its `wanted` part, rests on."""
        return self._reads(self._value, wanted or {})

    def _applies(self, dim: str) -> bool:
        return True

    def _compute(self, node: Node) -> Labelled:
        match node:
            case Number(value):
                result = Labelled({}, value)
            case Variable(name):
                if name not in self._cube:
                    raise UsageError(f"there is no variable {name!r}; {nearest(name, self._cube)}")
                result = self._cube[name]
            case Operation(operator, operands):
                result = _operate(operator, joined([self._compute(part) for part in operands]))
            case Select() | Along():
                result = self._compute(node.operand)
                if self._applies(node.dim):
                    result = self._apply(node, result)
        self._axes[id(node)] = result.axes
        return result

    def _apply(self, node: Select | Along, array: Labelled) -> Labelled:
        if isinstance(node, Select):
            where = array.locate(node.dim, node.selector, node.by_position)
            positions = [where] if isinstance(where, int) else where
            self._picked[id(node)] = tuple(array.axes[node.dim][i] for i in positions)
            result = array.take(node.dim, where)
        else:
            result = _along(array, node.dim, node.method)
        if node.dim == self._replicate and (isinstance(node, Along) or node.dim not in result.axes):
            raise UsageError(
                f"it reduces over {node.dim!r}, the replicates. A value is computed for each "
                "replicate and judged by the interval of their mean; to hold each to the bound "
                "set `every = true`, or to treat them as data set `replicate = false`"
            )
        return result

    def _reads(self, node: Node, wanted: Axes) -> Iterator[tuple[str, Axes]]:
        wanted = {dim: wanted.get(dim, labels) for dim, labels in self._axes[id(node)].items()}
        match node:
            case Variable(name):
                yield name, wanted
            case Operation(_, operands):
                for operand in operands:
                    yield from self._reads(operand, wanted)
            case Select(operand, dim) | Along(operand, dim):
                if self._applies(dim):
                    wanted = {**wanted, dim: self._read_along(node, wanted)}
                yield from self._reads(operand, wanted)

    def _read_along(self, node: Select | Along, wanted: Axes) -> Any:
        if isinstance(node, Select):
            return wanted.get(node.dim, self._picked[id(node)])
        labels = self._axes[id(node.operand)][node.dim]
        if node.method != "diff":
            return labels
        upper = set(wanted[node.dim])
        return tuple(x for i, x in enumerate(labels) if upper.intersection(labels[i : i + 2]))


class Outline(Evaluation):
    """A value on the grid alone, before any cell has run and shown its inner dimensions."""

    def __init__(self, value: Node, grid: Axes, replicate: str | None = None) -> None:
        self._grid = grid
        blank = Labelled(grid, np.broadcast_to(0.0, checked_shape(grid)))
        super().__init__(value, dict.fromkeys(variables(value), blank), replicate)

    def _applies(self, dim: str) -> bool:
        return dim in self._grid


def _poisoned(array: Labelled) -> Floats:
    """Infinity as NaN, since min, division and comparisons would all hide it."""
    return np.where(np.isfinite(array.values), array.values, np.nan)


def _operate(operator: str, operands: list[Labelled]) -> Labelled:
    axes, first, last = operands[0].axes, operands[0], operands[-1]
    a = _poisoned(first)
    if len(operands) == 1:
        return Labelled(axes, np.abs(a) if operator == "abs" else -a, first.magnitude)
    b = _poisoned(last)
    if operator in "+-":
        values = a + b if operator == "+" else a - b
        return Labelled(axes, values, np.maximum(first.magnitude, last.magnitude))
    if operator in "*/":
        spread = np.maximum(first.magnitude * np.abs(b), last.magnitude * np.abs(a))
        return (
            Labelled(axes, a * b, spread)
            if operator == "*"
            else Labelled(axes, a / b, spread / b / b)
        )
    unknown = np.isnan(a) | np.isnan(b)
    return Labelled(axes, np.where(unknown, np.nan, _COMPARISONS[operator](a, b)))


def _along(array: Labelled, dim: str, method: str) -> Labelled:
    axis, values = array.axis_of(dim), _poisoned(array)
    labels = array.axes[dim]
    if method == "rank":
        return Labelled(array.axes, np.apply_along_axis(_ranks, axis, values))
    if method == "diff":
        if not is_numeric(labels):
            raise UsageError(f".diff needs numeric labels, and {dim!r} has text: use two .sel")
        if len(labels) < 2:
            raise UsageError(f".diff along {dim!r} is empty: it has one label")
        upper, lower = (array.take(dim, list(range(i, len(labels) - 1 + i))) for i in (1, 0))
        return _operate("-", [upper, lower])
    reduced = getattr(np, method)(values, axis=axis)
    # An extreme is one of the numbers, so the size of the others does not blur it.
    picks_one = method in ("min", "max", "median") and array.given_magnitude is None
    magnitude = None if picks_one else array.magnitude.mean(axis=axis)
    return Labelled(array.with_axis(dim, None), reduced, magnitude)


def _ranks(values: Floats) -> Floats:
    """From 1 for the smallest; ties share their mean rank."""
    if np.isnan(values).any():
        return np.full(len(values), np.nan)
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
