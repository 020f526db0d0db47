"""Make a cube of an experiment's results.

Its numbers are float64, its numeric labels ascend, and whatever was not measured is NaN.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from claimcube.errors import UsageError, nearest, within
from claimcube.labels import Axes, Label, axis, checked_shape, size
from claimcube.results.contract import CAUSES, UNREAD, Measured
from claimcube.results.measurements import Axis, Block, Measurements, labels_of

PRECISION = "precision"  # an attribute, "float32" on a variable that was measured so
# In a variable's encoding: its own positions along a dimension where others have more labels.
OWN_POSITIONS = "claimcube_positions"

Values = Mapping[int, float | Block]  # of one variable, by cell


def assemble(grid: Axes, measured: Measured, variables: Sequence[str] | None = None) -> xr.Dataset:
    """With `variables`, the cube holds only those."""
    if isinstance(measured, xr.Dataset):
        return _normalised(measured, variables)
    return _from_cells(grid, measured, variables)


def _normalised(given: xr.Dataset, variables: Sequence[str] | None) -> xr.Dataset:
    numeric = [str(name) for name, v in given.data_vars.items() if v.dtype.kind in "biufm"]
    # What else is asked for holds labels, such as those of clusters.
    given = given.set_coords([n for n in variables or () if n in given and n not in numeric])
    labelling = [name for name in variables or () if name in given.coords]
    cube = given[[name for name in numeric if variables is None or name in variables] + labelling]
    for name, variable in list(cube.data_vars.variables.items()):
        attributes = {PRECISION: "float32"} if variable.dtype == np.float32 else {}
        if variable.dtype.kind == "m":
            variable = xr.Variable(variable.dims, variable.values / np.timedelta64(1, "s"))
            attributes = {"units": "s"}
        cube[name] = variable.astype(np.float64, copy=False)
        cube[name].attrs = variable.attrs | attributes
    for dim, index in cube.indexes.items():
        with within(f"dimension {dim!r}"):
            if not index.is_unique or index.hasnans or not len(index):
                axis(labels_of(cube[dim].values))  # which says what is wrong
        if index.dtype == np.float32:
            cube = cube.assign_coords({dim: labels_of(cube[dim].values)})
        if index.dtype.kind in "biuf" and not index.is_monotonic_increasing:
            cube = cube.sortby(dim)
    cube.encoding = {UNREAD: {*numeric, *map(str, given.dims), *given.encoding.get(UNREAD, ())}}
    cube.encoding[CAUSES] = given.encoding.get(CAUSES, {})
    return cube


def _from_cells(
    grid: Axes, cells: Mapping[int, Measurements], variables: Sequence[str] | None
) -> xr.Dataset:
    by_name: dict[str, dict[int, float | Block]] = defaultdict(dict)
    for position in sorted(cells):
        for name, value in cells[position].items():
            by_name[name][position] = value
    if clashes := by_name.keys() & grid.keys():
        name = min(clashes)
        raise UsageError(f"variable {name!r} has the name of a dimension of the grid: rename it")
    own = {}
    for name in by_name if variables is None else filter(by_name.__contains__, variables):
        with within(f"variable {name!r}"):
            own[name] = _inner_axes(grid, by_name[name])
    inner = _united(own.values())
    if clashes := own.keys() & inner.keys():
        raise UsageError(f"variable {min(clashes)!r} has the name of a dimension: rename it")
    arrays = {name: _variable(grid, inner, axes, by_name[name]) for name, axes in own.items()}
    cube = _labelled(arrays, grid, inner)
    for name in set(variables or ()) - by_name.keys() - grid.keys() - inner.keys():
        cube = cube.assign_coords(_coordinate(name, inner, (by_name[read] for read in own)))
    firsts = (next(iter(values.values())) for values in by_name.values())
    cube.encoding = {UNREAD: set(by_name).union(*(getattr(v, "axes", ()) for v in firsts))}
    return cube


def _labelled(
    arrays: Mapping[str, xr.Variable], grid: Axes, inner: Mapping[str, Axis]
) -> xr.Dataset:
    """Indexing the labels costs far more than a copy, and an experiment's claims share them."""
    layout = tuple((name, array.dims, array.shape) for name, array in arrays.items())
    blank = _blank(layout, tuple(grid.items()), tuple(inner.items()), ascii((grid, inner)))
    cube = blank.copy(data={name: array.data for name, array in arrays.items()})
    for name, array in arrays.items():
        cube.variables[name].attrs, cube.variables[name].encoding = array.attrs, array.encoding
    return cube


@functools.lru_cache(maxsize=8)
def _blank(
    layout: tuple[tuple[str, tuple[str, ...], tuple[int, ...]], ...],
    grid: tuple[tuple[str, Sequence[Label]], ...],
    inner: tuple[tuple[str, Axis], ...],
    spelling: str,
) -> xr.Dataset:
    """`spelling` keeps the labels 1, 1.0 and True apart in the cache."""
    coordinates: dict[str, Any] = {dim: list(labels) for dim, labels in grid}
    coordinates |= {dim: np.array(a.labels, a.dtype) for dim, a in inner if a.labels}
    arrays = {name: (dims, np.broadcast_to(np.nan, shape)) for name, dims, shape in layout}
    return xr.Dataset(arrays, coordinates)


def _coordinate(name: str, inner: Mapping[str, Axis], read: Iterable[Values]) -> dict[str, Any]:
    """Labels that the cells gave beside a dimension's own, such as each question's topic."""
    dim, given = None, dict[Label, Label]()
    for block in (value for values in read for value in values.values()):
        if isinstance(block, Block) and name in block.coordinates:
            dim, labels = block.coordinates[name]
            for at, label in zip(_labels(block.axes[dim]), labels, strict=True):
                if given.setdefault(at, label) != label:
                    raise UsageError(f"cells give {dim}={at} more than one {name}")
    if dim is None:
        return {}
    return {name: (dim, np.array([given.get(at) for at in _labels(inner[dim])], object))}


def _inner_axes(grid: Axes, values: Values) -> dict[str, Axis]:
    shapes = {tuple(getattr(value, "axes", {}).items()) for value in values.values()}
    if len({frozenset(dict(shape)) for shape in shapes}) > 1:
        if () in shapes:
            raise UsageError("is a number in some cells and an array in others")
        raise UsageError("has different dimensions in different cells")
    alike = list(values.values())[: 1 if len(shapes) == 1 else None]
    inner = _united(getattr(value, "axes", {}) for value in alike)
    if shared := inner.keys() & grid.keys():
        raise UsageError(f"has its own dimension {shared.pop()!r}, which the grid has too")
    return inner


def _labels(along: Axis) -> Sequence[Label]:
    return range(along.size) if along.labels is None else along.labels


def _united(several: Iterable[Mapping[str, Axis]]) -> dict[str, Axis]:
    by_dim: dict[str, list[Axis]] = defaultdict(list)
    for axes in several:
        for dim, along in axes.items():
            by_dim[dim].append(along)
    united = {}
    for dim, all_along in by_dim.items():
        with within(dim):
            labels = axis(list(dict.fromkeys(x for along in all_along for x in _labels(along))))
        labelled = any(along.labels for along in all_along)
        united[dim] = Axis(len(labels), labels if labelled else None, all_along[0].dtype)
    return united


def _variable(
    grid: Axes, inner: Mapping[str, Axis], own: Mapping[str, Axis], values: Values
) -> xr.Variable:
    axes: Any = {**grid, **{dim: _labels(inner[dim]) for dim in own}}
    data = np.full(checked_shape(axes), np.nan)
    by_cell = data.reshape(size(grid), *data.shape[len(grid) :])
    indexes = {dim: {label: i for i, label in enumerate(axes[dim])} for dim in own}

    def positions(of: Mapping[str, Axis]) -> dict[str, list[int]]:
        return {dim: [indexes[dim][x] for x in _labels(of[dim])] for dim in own}

    numbers = {cell: value for cell, value in values.items() if not isinstance(value, Block)}
    if numbers:
        by_cell[list(numbers)] = np.array(list(numbers.values()))
    blocks = {cell: value for cell, value in values.items() if isinstance(value, Block)}
    for cell, block in blocks.items():
        array = np.frombuffer(block.data, block.dtype).reshape(
            [a.size for a in block.axes.values()]
        )
        whole = all(block.axes[dim] == inner[dim] for dim in own)
        where: Any = () if whole else np.ix_(*positions(block.axes).values())
        by_cell[cell, *where] = array.transpose([list(block.axes).index(dim) for dim in own])
    single = any(block.dtype == "float32" for block in blocks.values())
    apart = {dim: at for dim, at in positions(own).items() if own[dim] != inner[dim]}
    attributes = {PRECISION: "float32"} if single else {}
    return xr.Variable(list(axes), data, attributes, {OWN_POSITIONS: apart})


def variable_of(cube: xr.Dataset, name: str) -> xr.DataArray:
    """A variable or a numeric coordinate, on its own labels."""
    if name not in cube.variables or cube.variables[name].dtype.kind not in "biuf":
        known = (cube.encoding.get(UNREAD, set()) - {name, *cube.dims}).union(cube.data_vars)
        raise UsageError(f"there is no variable {name!r}; {nearest(name, sorted(known))}")
    array = cube[name]
    if apart := array.encoding.get(OWN_POSITIONS):
        array = array.isel(apart)
    return array if array.dtype == np.float64 else array.astype(np.float64)


def why_unreadable(cube: xr.Dataset, name: str, point: Mapping[str, Label]) -> str | None:
    """Where a table's cell held something other than a number: its line, and what is wrong."""
    cause = cube.encoding.get(CAUSES, {}).get(name)
    return cause(point) if cause else None


def labels_along(array: xr.DataArray | xr.Dataset, dim: str) -> list[Label]:
    """Positions stand in where a dimension has no labels."""
    return labels_of(coordinate_of(array, dim))


def coordinate_of(array: xr.DataArray | xr.Dataset, dim: str) -> np.ndarray:
    """As `array[dim].values`, without making an array of the labels on their own labels."""
    variable = array.coords.variables.get(dim)
    return np.arange(array.sizes[dim]) if variable is None else variable.values
