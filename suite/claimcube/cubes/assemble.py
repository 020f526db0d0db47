"""Put the measurements of many cells together into one cube."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from claimcube.cells.outcome import Block, Measurements
from claimcube.errors import UsageError, within
from claimcube.labels import Axes, axis, checked_shape, size
from claimcube.value.labelled import Labelled


def assemble(grid: Axes, cells: Mapping[int, Measurements]) -> dict[str, Labelled]:
    """`cells` are keyed by flat position on the grid. Whatever none of them gives is NaN."""
    by_name: dict[str, dict[int, float | Block]] = defaultdict(dict)
    for position in sorted(cells):
        for name, value in cells[position].items():
            by_name[name][position] = value
    cube = {}
    for name, values in by_name.items():
        with within(f"variable {name!r}"):
            if name in grid:
                raise UsageError("has the name of a dimension of the grid: rename it")
            cube[name] = _variable(grid, values)
    return cube


def is_ragged(cells: Mapping[int, Measurements]) -> bool:
    """Whether cells disagree on the inner axes of some variable."""
    first: dict[str, object] = {}
    return any(
        first.setdefault(name, axes := getattr(value, "axes", None)) != axes
        for cell in cells.values()
        for name, value in cell.items()
    )


def _variable(grid: Axes, values: Mapping[int, float | Block]) -> Labelled:
    blocks = {position: value for position, value in values.items() if isinstance(value, Block)}
    if blocks and len(blocks) < len(values):
        raise UsageError("is a number in some cells and an array in others")
    inner = _inner_axes(list(blocks.values()))
    if shared := inner.keys() & grid.keys():
        raise UsageError(f"has its own dimension {shared.pop()!r}, which the grid has too")
    axes = {**grid, **inner}
    array = Labelled(axes, np.full(checked_shape(axes), np.nan))
    by_cell = array.values.reshape(size(grid), *checked_shape(inner))
    if not blocks:
        by_cell[list(values)] = np.array(list(values.values()))
    for position, block in blocks.items():
        own = Labelled(block.axes, np.frombuffer(block.data).reshape(checked_shape(block.axes)))
        where = [[array.index(dim)[label] for label in block.axes[dim]] for dim in inner]
        by_cell[position][np.ix_(*where)] = own.spread({d: block.axes[d] for d in inner}).values
    return array


def _inner_axes(blocks: list[Block]) -> Axes:
    if len({frozenset(block.axes) for block in blocks}) > 1:
        raise UsageError("has different dimensions in different cells")
    axes = {}
    for dim in blocks[0].axes if blocks else ():
        with within(dim):
            axes[dim] = axis(list(dict.fromkeys(x for block in blocks for x in block.axes[dim])))
    return axes
