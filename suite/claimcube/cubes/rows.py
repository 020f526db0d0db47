"""Cubes from rows: a tidy table of results, or the numbers that a source published."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from claimcube.cubes.table import TableRow, same_name, why_no_number
from claimcube.errors import UsageError, within
from claimcube.labels import Axes, axis, checked_shape, describe
from claimcube.spec.model import Experiment, Row
from claimcube.value.labelled import Cube, Labelled
from claimcube.value.syntax import Node, dimensions, variables


def _place(row: Row) -> str:
    return getattr(row, "place", None) or f"published row {{{describe(row)}}}"


def _number(row: Row, name: str) -> float:
    if isinstance(value := row[name], str):
        raise UsageError(f"{_place(row)}: {name} = {value!r} is no number: {why_no_number(value)}")
    return value


def _axes(rows: Sequence[Row], dims: Sequence[str]) -> Axes:
    axes = {}
    for dim in dims:
        with within(dim):
            axes[dim] = axis(list(dict.fromkeys(row[dim] for row in rows if dim in row)))
    return axes


def _fill(rows: Sequence[Row], name: str, axes: Axes) -> Labelled:
    """A row that leaves a dimension out covers all of it; one off the axes covers nothing."""
    array = Labelled(axes, np.full(checked_shape(axes), np.nan))
    indexes = {dim: array.index(dim) for dim in axes}
    for row in rows:
        if name in row and all(row[dim] in indexes[dim] for dim in axes if dim in row):
            where = tuple(indexes[dim][row[dim]] if dim in row else slice(None) for dim in axes)
            value, before = _number(row, name), array.values[where]
            if (~np.isnan(before) & (before != value)).any():
                raise UsageError(f"{_place(row)}: another row gives a different {name} there")
            array.values[where] = value
    return array


class TableCube(Mapping[str, Labelled]):
    """Columns become variables when they are read, so a column of notes does no harm."""

    def __init__(self, rows: Sequence[Row], dims: Sequence[str]) -> None:
        self._rows, self._axes = rows, _axes(rows, dims)
        self._filled: dict[str, Labelled] = {}
        seen = set()
        for row in rows:
            if (point := tuple((dim, row[dim]) for dim in dims)) in seen:
                raise UsageError(f"{_place(row)} repeats {describe(point)}: is `dims` complete?")
            seen.add(point)

    @cached_property
    def _names(self) -> list[str]:
        """A column of text alone is no variable to list."""
        numeric = (k for row in self._rows for k, v in row.items() if not isinstance(v, str))
        return [name for name in dict.fromkeys(numeric) if name not in self._axes]

    def __getitem__(self, name: str) -> Labelled:
        if name not in self._filled:
            column = same_name(name, set().union(*self._rows) - self._axes.keys())
            if column is None:
                raise KeyError(name)
            self._filled[name] = _fill(self._rows, column, self._axes)
        return self._filled[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _column(rows: Sequence[Row], name: str) -> str:
    """In a table, a column's name may be in other letters than the variable's."""
    is_table = bool(rows) and isinstance(rows[0], TableRow)
    return (is_table and same_name(name, set().union(*rows))) or name


def _refuse_misspelling(
    rows: Sequence[Row], names: Sequence[str], measured: Cube, grid: Axes
) -> None:
    """A row may hold what was not measured here. But a typo would leave a point unjudged."""
    axes = {dim: labels for name in names for dim, labels in measured[name].axes.items()}
    others = [] if isinstance(measured, TableCube) else [a.axes for a in measured.values()]
    known = {*measured, *axes, *grid}.union(*others)
    for row in (row for row in rows if not isinstance(row, TableRow)):
        lacking = [name for name in (*names, *axes) if name not in row]
        for key, given in row.items():
            if key not in known:
                typed, choices = key, lacking
            elif isinstance(given, str) and key not in grid and given not in axes.get(key, [given]):
                typed, choices = given, list(map(str, axes[key]))
            else:
                continue
            if close := difflib.get_close_matches(typed, choices, n=1, cutoff=0.65):
                raise UsageError(f"{_place(row)}: {typed!r} is unknown; did you mean {close[0]!r}?")


def published_cube(experiment: Experiment, value: Node, measured: Cube | None) -> Cube:
    """The published rows on the axes of the measured variables, NaN where they are silent."""
    rows, names = experiment.published, variables(value)
    if measured is not None:
        _refuse_misspelling(rows, names, measured, experiment.grid)
        return {name: _fill(rows, _column(rows, name), measured[name].axes) for name in names}
    cube = {}
    for name in names:
        # With nothing measured, a key is a dimension if the value says so or it holds text.
        column = _column(rows, name)
        own = [row for row in rows if column in row]
        named = dimensions(value).union(experiment.dims)
        inner = [k for row in own for k, v in row.items() if k in named or isinstance(v, str)]
        inner = [k for k in dict.fromkeys(inner) if k not in experiment.grid and k not in names]
        cube[name] = _fill(own, column, {**experiment.grid, **_axes(own, inner)})
    return cube


def published_cells(experiment: Experiment, name: str) -> Labelled:
    """1 at the grid points for which some row gives this variable, and NaN elsewhere."""
    grid, name = experiment.grid, _column(experiment.published, name)
    marks = [
        {**{dim: row[dim] for dim in grid if dim in row}, "": 1}
        for row in experiment.published
        if name in row
    ]
    return _fill(marks, "", grid)
