"""Arrays from rows: a tidy table of results, or the numbers that a source published."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from claimcube.claimfiles.model import Row
from claimcube.claimfiles.tables import place_of, same_name, why_no_number
from claimcube.errors import UsageError, within
from claimcube.labels import Axes, axis, checked_shape, describe
from claimcube.results.contract import UNREAD


def axes_of(rows: Sequence[Row], dims: Sequence[str]) -> Axes:
    axes = {}
    for dim in dims:
        with within(dim):
            axes[dim] = axis(list(dict.fromkeys(row[dim] for row in rows if dim in row)))
    return axes


def filled(rows: Sequence[Row], name: str, axes: Axes) -> NDArray[np.float64]:
    """A row that leaves a dimension out covers all of it; one off the axes covers nothing."""
    array = np.full(checked_shape(axes), np.nan)
    indexes = {dim: {label: i for i, label in enumerate(axes[dim])} for dim in axes}
    for row in rows:
        if name in row and all(row[dim] in indexes[dim] for dim in axes if dim in row):
            where = tuple(indexes[dim][row[dim]] if dim in row else slice(None) for dim in axes)
            if isinstance(value := row[name], str):
                why = why_no_number(value)
                raise UsageError(f"{place_of(row)}: {name} = {value!r} is no number: {why}")
            if (~np.isnan(before := array[where]) & (before != value)).any():
                raise UsageError(f"{place_of(row)}: another row gives a different {name} there")
            array[where] = value
    return array


def table_cube(rows: Sequence[Row], dims: Sequence[str], names: Sequence[str] | None) -> xr.Dataset:
    """Only the named columns are read as numbers, so a column of notes does no harm."""
    seen, axes = set(), axes_of(rows, dims)
    for row in rows:
        if (point := tuple((dim, row[dim]) for dim in dims)) in seen:
            raise UsageError(f"{place_of(row)} repeats {describe(point)}: is `dims` complete?")
        seen.add(point)
    numeric = {k: None for row in rows for k, v in row.items() if not isinstance(v, str)}
    known = set().union(*rows) - axes.keys()
    columns = {name: same_name(name, known) for name in (numeric if names is None else names)}
    arrays = {name: (dims, filled(rows, own, axes)) for name, own in columns.items() if own}
    cube = xr.Dataset(arrays, {dim: list(labels) for dim, labels in axes.items()})
    cube.encoding[UNREAD] = set(numeric)
    return cube
