"""A cube from a tidy table: one row a point, one column a dimension or a variable."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from claimcube.claimfiles.spelling import (
    Labels,
    look_alike,
    maybe_thousands,
    summaries,
    sums_up,
    why_no_number,
)
from claimcube.claimfiles.tables import no_column, no_label
from claimcube.errors import UsageError, nearest, within
from claimcube.labels import Label, checked_shape, describe
from claimcube.results.columns import Coded, labels_in, numbers_in
from claimcube.results.contract import CAUSES, UNREAD
from claimcube.results.measurements import labels_of

Worths = Mapping[str, Mapping[str, float]]  # by column, the number that each text stands for
Where = Mapping[str, Label | list[Label]]


@dataclass(frozen=True)
class Table:
    """The columns that were read of a file, or of several."""

    frame: pd.DataFrame
    names: Sequence[str]  # of all its columns, read or not
    place: Callable[[int], str]  # of a row, by its entry in the frame's index
    untyped: Collection[str] = ()  # columns whose text may stand for numbers
    absent: Collection[int] = ()  # rows that stand for a run that left no file
    from_path: Collection[str] = ()  # columns whose labels are parts of the files' names
    decimal_comma: bool = False  # some number in it has one


class Rows:
    """A table's rows, each at its point. `text` names columns whose labels are kept as written."""

    def __init__(
        self,
        table: Table,
        dims: Sequence[str],
        where: Where,
        text: Collection[str] | bool,
        worths: Worths | None = None,
    ) -> None:
        self._table, self._text, self._worths = table, text, worths or {}
        for name in (*dims, *where, *self._worths, *(() if isinstance(text, bool) else text)):
            self._require(name)
        for name, wanted in where.items():
            with within("where"):
                self._keep(name, wanted if isinstance(wanted, list) else [wanted])
        coded = {dim: self._labels(dim) for dim in dims}
        self._labelled = np.ones(len(self._table.frame), bool)
        for along in coded.values():
            self._labelled &= along.codes >= 0
        if not self._labelled.any():
            raise UsageError("no row has all of its labels")
        counted = self._labelled | self._table.frame.index.isin(table.absent)
        if not counted.all():  # a footnote or a row of units must not make text of a column
            coded = {dim: self._labels(dim, counted) for dim in dims}
        for dim in dims:
            self._refuse_summaries(dim, coded[dim])
        self._axes = {
            dim: along.naturally_ordered() if dim in table.from_path else along.ordered()
            for dim, along in coded.items()
        }
        self._shape = checked_shape({dim: along.labels for dim, along in self._axes.items()})
        self._flat = np.zeros(len(counted), np.intp)
        for along in self._axes.values():
            self._flat *= len(along.labels)
            self._flat += along.codes

    def _require(self, name: str) -> None:
        if name not in self._table.frame:
            raise UsageError(f"the table {no_column(name, self._table.names)}")

    def _is_text(self, name: str) -> bool:
        return not isinstance(self._text, bool) and name in self._text

    def _labels(self, name: str, rows: NDArray[np.bool_] | None = None) -> Coded:
        is_untyped = name in self._table.untyped
        with within(f"column {name!r}"):
            column = self._table.frame[name] if rows is None else self._table.frame[name][rows]
            as_text = self._is_text(name)
            if self._table.decimal_comma and name not in self._table.from_path:
                as_text |= bool(maybe_thousands(map(str, column.unique())))
            coded = labels_in(column, is_untyped, as_text, self._text is not False)
        if rows is None:
            return coded
        codes = np.full(len(rows), -1)
        codes[rows] = coded.codes
        return Coded(coded.labels, codes)

    def _numbers(self, name: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        column = self._table.frame[name]
        if worths := self._worths.get(name):
            column = column.astype(object).map(lambda cell: worths.get(str(cell).strip(), cell))
        return numbers_in(column, self._table.decimal_comma)

    def _keep(self, name: str, wanted: Sequence[Label]) -> None:
        coded, frame = self._labels(name), self._table.frame
        labels = labels_of(coded.labels)
        known, codes = Labels(labels), []
        for label in wanted:
            if (own := known.find(str(label))) is None:
                raise UsageError(f"no row has {name} = {label!r}; {nearest(label, labels)}")
            codes.append(labels.index(own))
        unknown = frame.index.isin(self._table.absent) & (coded.codes < 0)
        self._table = replace(self._table, frame=frame[np.isin(coded.codes, codes) | unknown])

    def _place(self, row: Any) -> str:
        return self._table.place(int(self._table.frame.index[row]))

    def _refuse_summaries(self, dim: str, coded: Coded) -> None:
        if coded.labels.dtype != object or self._is_text(dim):
            return
        if suspects := summaries(labels := coded.labels.tolist()):
            label = suspects[0]
            raise UsageError(
                f"{self._place(np.argmax(coded.codes == labels.index(label)))}: {dim} = {label!r} "
                "looks like a summary of the other rows: delete it or leave it out with `where`, "
                f'or if it is data, add text = ["{dim}"]'
            )

    def cube(self, names: Sequence[str], coordinates: Sequence[str] = ()) -> xr.Dataset:
        """A cell that holds no number is infinite here, so that nothing can skip it as missing."""
        arrays, causes = {}, {}
        for name in names:
            if name in self._table.frame and name not in (*self._axes, *coordinates):
                values, unreadable = self._numbers(name)
                arrays[name] = self._array(name, values, unreadable)
                causes[name] = self._cause(name, unreadable)
        cube = self._dataset(arrays, coordinates)
        cube.encoding[CAUSES] = causes
        return cube

    def variables(self) -> list[str]:
        """The columns that have a number, or nothing at all."""
        names = []
        for name in self._table.frame:
            if name not in self._axes and not self._is_text(name):
                values, unreadable = self._numbers(name)
                if np.isfinite(values).any() or not unreadable.any():
                    names.append(name)
        return names

    def whole(self, coordinates: Sequence[str], warn: Callable[[str], None]) -> xr.Dataset:
        """To be saved: with NaN for a cell that is no number, and without a column that clashes."""
        arrays, mistakes = {}, []
        for name in (name for name in self.variables() if name not in coordinates):
            values, unreadable = self._numbers(name)
            values = np.where(unreadable, np.nan, values).astype(values.dtype)
            try:
                arrays[name] = self._array(name, values, unreadable)
            except UsageError as mistake:
                mistakes.append((name, mistake))
            if unreadable.any():
                warn(f"{self._no_number(name, unreadable.argmax())}; it is NaN in the cube")
        for name, problem in mistakes:
            if not arrays:
                raise problem
            warn(f"{name} is left out of the cube: {problem}")
        return self._dataset(arrays, coordinates)

    def _dataset(self, arrays: Mapping[str, NDArray[Any]], others: Sequence[str]) -> xr.Dataset:
        dims = list(self._axes)
        coordinates: dict[str, Any] = {dim: along.labels for dim, along in self._axes.items()}
        coordinates |= {name: self._coordinate(name) for name in others if name not in dims}
        cube = xr.Dataset({name: (dims, array) for name, array in arrays.items()}, coordinates)
        cube.encoding[UNREAD] = set(filter(None, self._table.names))
        return cube

    def _array(self, name: str, values: NDArray[Any], unreadable: NDArray[Any]) -> NDArray[Any]:
        """Rows of one point fill each other's gaps, as in a training log."""
        given = ~np.isnan(values)
        for row in np.flatnonzero(given & ~self._labelled):
            self._refuse_unlabelled(name, row, unreadable[row])
        given &= self._labelled
        flat, own = (self._flat, values) if given.all() else (self._flat[given], values[given])
        array = np.full(self._shape, np.nan, values.dtype)
        array.reshape(-1)[flat] = own
        if (differ := array.reshape(-1)[flat] != own).any():
            self._refuse_repeat(name, values, given & (self._flat == flat[differ.argmax()]))
        return array

    def _refuse_unlabelled(self, name: str, row: Any, is_unreadable: bool) -> None:
        """Unless it holds a unit, a note or a total, none of which is a result."""
        cells = self._table.frame.iloc[row].astype(object).fillna("").map(lambda c: str(c).strip())
        axes = self._axes.items()
        is_total = any(sums_up(cells[d]) and cells[d] not in a.labels.tolist() for d, a in axes)
        if is_total or (is_unreadable and not any(map(str.isdigit, cells[name]))):
            return
        dim = min(self._axes, key=lambda dim: len(cells[dim]))
        raise UsageError(f"{self._place(row)} {no_label(dim)}")

    def _refuse_repeat(self, name: str, values: NDArray[Any], at_point: NDArray[Any]) -> None:
        first = at_point.argmax()
        other = (at_point & (values != values[first])).argmax()
        point = describe(self._point(first)) or "the one point"
        raise UsageError(
            f"{self._place(other)} repeats {point} with another {name} than "
            f"{self._place(first)}: is `dims` complete?"
        )

    def _point(self, row: Any) -> dict[str, Label]:
        return {dim: labels_of(a.labels[a.codes[[row]]])[0] for dim, a in self._axes.items()}

    def _no_number(self, name: str, row: Any) -> str:
        return f"{self._place(row)}: {why_no_number(name, str(self._table.frame[name].iloc[row]))}"

    def _cause(self, name: str, unreadable: NDArray[Any]) -> Callable[[Any], str | None]:
        def cause(point: Mapping[str, Label]) -> str | None:
            rows = unreadable.copy()
            for dim, along in self._axes.items():
                rows &= along.codes == labels_of(along.labels).index(point[dim])
            if rows.any():
                return self._no_number(name, rows.argmax())
            for dim, along in self._axes.items():
                if isinstance(own := point[dim], str) and (twin := look_alike(own, along.labels)):
                    missing = f"{name} is missing or NaN at {describe(point)}"
                    return f"{missing}: are the labels {own!r} and {twin!r} meant to be one?"
            return None

        return cause

    def _coordinate(self, name: str) -> tuple[list[str], NDArray[Any]]:
        """A column of labels, along the shortest dimension that decides it, or else along all."""
        self._require(name)
        coded = self._labels(name)
        given = self._labelled & (coded.codes >= 0)
        codes = coded.codes[given]
        by_length = sorted(self._axes.items(), key=lambda item: len(item[1].labels))
        choices = [([dim], along.codes[given], (len(along.labels),)) for dim, along in by_length]
        for dims, positions, shape in [
            *choices,
            (list(self._axes), self._flat[given], self._shape),
        ]:
            found = np.full(shape, -1).reshape(-1)
            found[positions] = codes
            if (found[positions] == codes).all():
                if (found < 0).any():
                    return dims, np.array([*coded.labels, None], object)[found].reshape(shape)
                return dims, coded.labels[found].reshape(shape)
        raise UsageError(f"two rows of one point differ in {name}: is `dims` complete?")
