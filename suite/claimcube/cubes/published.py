"""The numbers that a source published, as a cube that a value can be computed on."""

import difflib
from collections.abc import Sequence

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Experiment, Row
from claimcube.claimfiles.syntax import Along, Node, dimensions, variables, walk
from claimcube.claimfiles.tables import TableRow, column_of, place_of
from claimcube.cubes.assemble import OWN_POSITIONS, labels_along, variable_of
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Term
from claimcube.errors import UsageError
from claimcube.labels import Axes
from claimcube.results.contract import UNREAD
from claimcube.results.rows import axes_of, filled


def published_value(
    experiment: Experiment, value: Node, measured: xr.Dataset | None
) -> Term | None:
    """The value on the published rows, NaN where they are silent; None if they do not bear on it.

    With a measured cube, the rows are laid on its labels.
    """
    rows, names = experiment.published, variables(value)
    if not rows:
        return None
    if measured is not None:
        _refuse_misspelling(experiment, names, measured)
    # Where rows are silent is not where numbers are missing, so these would mean something else.
    if any(isinstance(n, Along) and n.method in ("count", "dropna") for n in walk(value)):
        return None
    columns = {name: column_of(rows, name) for name in names}
    if not any(column in row for row in rows for column in columns.values()):
        return None
    cube = _alone(experiment, value, columns) if measured is None else _on(measured, rows, columns)
    return Evaluation(value, cube).result


def _on(measured: xr.Dataset, rows: Sequence[Row], columns: dict[str, str]) -> xr.Dataset:
    cube = measured.copy()
    for name in columns.keys() & set(measured.data_vars):
        dims = list(map(str, measured[name].dims))
        axes = {dim: tuple(labels_along(measured, dim)) for dim in dims}
        own = {OWN_POSITIONS: measured[name].encoding.get(OWN_POSITIONS)}
        cube[name] = xr.Variable(dims, filled(rows, columns[name], axes), encoding=own)
    return cube


def _alone(experiment: Experiment, value: Node, columns: dict[str, str]) -> xr.Dataset:
    """With nothing measured, a key is a dimension if the value says so or it holds text."""
    grid, named = experiment.grid, dimensions(value).union(experiment.dims)
    rows = [row for row in experiment.published if any(c in row for c in columns.values())]
    inner = {}
    for name, column in columns.items():
        keys = (
            k
            for row in rows
            if column in row
            for k, v in row.items()
            if k in named or type(v) is str
        )
        inner[name] = [k for k in dict.fromkeys(keys) if k not in grid and k not in columns]
    axes: Axes = {**grid, **axes_of(rows, [dim for dims in inner.values() for dim in dims])}
    own = {name: {dim: axes[dim] for dim in (*grid, *dims)} for name, dims in inner.items()}
    arrays = {n: (list(a), filled(rows, columns[n], a)) for n, a in own.items() if n not in grid}
    return xr.Dataset(arrays, {dim: np.array(labels) for dim, labels in axes.items()})


def _refuse_misspelling(experiment: Experiment, names: Sequence[str], measured: xr.Dataset) -> None:
    """A row may hold what was not measured here. But a typo would leave a point unjudged."""
    arrays = [variable_of(measured, name) for name in names]
    axes = {str(dim): labels_along(array, str(dim)) for array in arrays for dim in array.dims}
    inner = {dim: labels for dim, labels in axes.items() if dim not in experiment.grid}
    known = {*measured.variables, *measured.dims, *measured.encoding.get(UNREAD, ())}
    for row in (row for row in experiment.published if not isinstance(row, TableRow)):
        lacking = [name for name in (*names, *axes) if name not in row]
        for key, given in row.items():
            if key not in known:
                typed, choices = key, lacking
            elif isinstance(given, str) and key in inner and given not in inner[key]:
                typed, choices = given, list(map(str, axes[key]))
            else:
                continue
            if close := difflib.get_close_matches(typed, choices, n=1, cutoff=0.65):
                hint = f"did you mean {close[0]!r}?"
                raise UsageError(f"{place_of(row)}: {typed!r} is unknown; {hint}")
