"""The numbers that a source published, as a cube that a value can be computed on."""

import difflib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Experiment, Row
from claimcube.claimfiles.published import PublishedRow, scaled
from claimcube.claimfiles.spelling import (
    Labels,
    half_a_digit,
    summaries,
    typed_labels,
    why_no_number,
)
from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Operation,
    Pick,
    dimensions,
    variables,
    walk,
)
from claimcube.claimfiles.tables import column_of
from claimcube.cubes.assemble import OWN_POSITIONS, labels_along, variable_of
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError, within
from claimcube.labels import Label, axis, checked_shape
from claimcube.results.contract import UNREAD

SPREAD = " ±"  # after a variable's name: what was printed beside its numbers
_MOST_NAMED = 4


def published_cube(
    experiment: Experiment, value: Node, measured: xr.Dataset | None
) -> xr.Dataset | None:
    """What a value reads of the rows, NaN where they are silent; None if they do not bear on it.

    With a measured cube, the rows are laid on its labels.
    """
    if measured is not None and experiment.published and not is_table(experiment.published):
        _refuse_misspelling(experiment, variables(value), measured)
    if not _bears_on(experiment.published, value):
        return None
    return Laid(experiment, value, measured).cube


def unmatched_labels(experiment: Experiment, value: Node, measured: xr.Dataset) -> str | None:
    """Words for the labels in a published table that are none of ours."""
    if not (_bears_on(experiment.published, value) and is_table(experiment.published)):
        return None
    strays = []
    for dim, found in Laid(experiment, value, measured).found.items():
        summed_up = summaries(list(found))
        strays += [f"{dim} {x!r}" for x, at in found.items() if at is None and x not in summed_up]
    if not strays:
        return None
    more = f" and {len(strays) - _MOST_NAMED} more" if len(strays) > _MOST_NAMED else ""
    return f"nothing here matches the published {', '.join(strays[:_MOST_NAMED])}{more}"


def is_table(rows: Sequence[Row]) -> bool:
    return bool(rows and getattr(rows[0], "written", None))


def labels_rows(rows: Sequence[Row], dim: str) -> bool:
    column = column_of(rows, dim)
    return any(column in _cells(row) for row in rows)


def _cells(row: Row) -> Row:
    return getattr(row, "written", None) or row


def _measures(value: Node) -> list[str]:
    return list(dict.fromkeys(name.removesuffix(SPREAD) for name in variables(value)))


def _asks_what_is_missing(node: Node) -> bool:
    match node:
        case Along(method="count" | "dropna" | "last") | Along(skipna=True) | Pick(skipna=True):
            return True
        case Operation("isnull" | "notnull" | "isfinite"):
            return True
    return False


def _bears_on(rows: Sequence[Row], value: Node) -> bool:
    if not rows:
        return False
    # Where rows are silent is not where numbers are missing, so these would mean something else.
    if any(map(_asks_what_is_missing, walk(value))):
        return False
    columns = {column_of(rows, name) for name in _measures(value)}
    return any(column in row for row in rows for column in columns)


class Laid:
    """The rows on a cube's labels. A row that leaves a dimension out covers all of it."""

    def __init__(self, experiment: Experiment, value: Node, measured: xr.Dataset | None) -> None:
        self._rows = experiment.published
        self._column = functools.cache(functools.partial(column_of, self._rows))
        self.found: dict[str, dict[Label, int | None]] = {}  # each published label's position
        self.reaches: dict[str, Floats] = {}  # half of each number's last digit
        self.cube = self._blank(experiment, value) if measured is None else measured.copy()
        blanks = dict(self.cube.data_vars.variables)
        for name in variables(value):
            if (measure := name.removesuffix(SPREAD)) in blanks:
                self._fill(name, measure, blanks[measure])

    def _label(self, row: Row, dim: str) -> Label | None:
        return _cells(row).get(self._column(dim))

    def _blank(self, experiment: Experiment, value: Node) -> xr.Dataset:
        """With nothing measured, a key is a dimension if the value says so or it holds text."""
        grid, names = experiment.grid, [n for n in _measures(value) if n not in experiment.grid]
        named = {self._column(dim): dim for dim in (*dimensions(value), *experiment.dims)}
        taken = {*grid, *map(self._column, _measures(value))}
        axes, dims = dict(grid), {}
        for name in names:
            rows = [row for row in self._rows if self._column(name) in row]
            keys = (k for row in rows for k, v in row.items() if k in named or type(v) is str)
            dims[name] = [named.get(key, key) for key in dict.fromkeys(keys) if key not in taken]
        rows = [row for row in self._rows if any(self._column(name) in row for name in names)]
        for dim in dict.fromkeys(dim for own in dims.values() for dim in own):
            given = dict.fromkeys(self._label(row, dim) for row in rows)
            labels: Any = [label for label in given if label is not None]
            if is_table(rows):
                summed_up = summaries(labels)
                labels = typed_labels([text for text in labels if text not in summed_up])
            with within(dim):
                axes[dim] = axis(labels)
        own = {name: {dim: axes[dim] for dim in (*grid, *dims[name])} for name in names}
        arrays = {n: (list(a), np.broadcast_to(np.nan, checked_shape(a))) for n, a in own.items()}
        return xr.Dataset(arrays, {dim: np.array(labels) for dim, labels in axes.items()})

    def _fill(self, name: str, measure: str, blank: xr.Variable) -> None:
        column = self._column(measure)
        dims = list(map(str, blank.dims))
        finders = {dim: self._finder(dim) for dim in dims if labels_rows(self._rows, dim)}
        data, reach = np.full(blank.shape, np.nan), np.zeros(blank.shape)
        for row in (row for row in self._rows if column in row):
            at: Any = tuple(finders[dim](row) if dim in finders else slice(None) for dim in dims)
            if None in at:
                continue
            if isinstance(number := row[column], str):
                raise UsageError(f"{_place(row)}: {why_no_number(column, number)}")
            number, half = _spread(row, column) if name != measure else _number(row, column)
            if (~np.isnan(before := data[at]) & (before != number)).any():
                raise UsageError(f"{_place(row)}: another row gives a different {column} there")
            data[at], reach[at] = number, half
        own = {OWN_POSITIONS: blank.encoding.get(OWN_POSITIONS)}
        self.cube[name], self.reaches[name] = xr.Variable(dims, data, encoding=own), reach

    def _finder(self, dim: str) -> Callable[[Row], int | slice | None]:
        positions = {label: i for i, label in enumerate(labels_along(self.cube, dim))}
        known, found = Labels(positions), self.found.setdefault(dim, {})

        def find(row: Row) -> int | slice | None:
            if (label := self._label(row, dim)) is None:
                return slice(None)
            if label not in found:
                ours = label if label in positions else known.find(str(label))
                found[label] = None if ours is None else positions[ours]
            return found[label]

        return find


def _number(row: Row, column: str) -> tuple[float, float]:
    number = float(row[column])
    return number, getattr(row, "reach", {}).get(column, half_a_digit(number))


def _spread(row: Row, column: str) -> tuple[float, float]:
    assert isinstance(row, PublishedRow)
    if (spread := row.spread.get(column)) is None:
        return np.nan, 0.0
    return scaled(spread, abs(row.scale)), half_a_digit(spread, row.scale)


def _place(row: Row) -> str:
    return getattr(row, "place", "a published row")


def _refuse_misspelling(experiment: Experiment, names: Sequence[str], measured: xr.Dataset) -> None:
    """A row may hold what was not measured here. But a typo would leave a point unjudged."""
    arrays = [variable_of(measured, name) for name in names]
    axes = {str(dim): labels_along(array, str(dim)) for array in arrays for dim in array.dims}
    keys = set().union(*experiment.published) - experiment.grid.keys()
    inner = {dim: Labels(labels) for dim, labels in axes.items() if dim in keys}
    known = {*measured.variables, *measured.dims, *measured.encoding.get(UNREAD, ())}
    for row in experiment.published:
        lacking = [name for name in (*names, *axes) if name not in row]
        for key, given in row.items():
            if key not in known:
                typed, choices = key, lacking
            elif isinstance(given, str) and key in inner and inner[key].find(given) is None:
                typed, choices = given, list(map(str, axes[key]))
            else:
                continue
            if close := difflib.get_close_matches(typed, choices, n=1, cutoff=0.65):
                hint = f"did you mean {close[0]!r}?"
                raise UsageError(f"{_place(row)}: {typed!r} is unknown; {hint}")
