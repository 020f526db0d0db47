"""A table's column as labels or as numbers. Text is looked at once for each distinct cell."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from claimcube.claimfiles.spelling import in_natural_order, plain_numbers, tidied, typed_labels
from claimcube.errors import UsageError
from claimcube.labels import escaped
from claimcube.results.measurements import labels_of


@dataclass(frozen=True)
class Coded:
    labels: NDArray[Any]
    codes: NDArray[np.intp]  # each row's position among them, or -1 where it has no label

    def ordered(self) -> "Coded":
        """Numbers ascend, and text keeps its order."""
        if self.labels.dtype == object or (self.labels[:-1] < self.labels[1:]).all():
            return self
        return self._in_order(self.labels.argsort())

    def naturally_ordered(self) -> "Coded":
        """Text too, by the numbers in it."""
        if self.labels.dtype != object:
            return self.ordered()
        places = {label: i for i, label in enumerate(self.labels.tolist())}
        return self._in_order(np.array([places[label] for label in in_natural_order(places)]))

    def _in_order(self, order: NDArray[np.intp]) -> "Coded":
        positions = np.full(len(order) + 1, -1)
        positions[order] = np.arange(len(order))
        return Coded(self.labels[order], positions[self.codes])


def _distinct(column: pd.Series) -> tuple[NDArray[np.intp], pd.Index]:
    rows = len(column)
    if column.dtype == object:
        # Given only text, pandas 2 compares C strings, and so confuses lone surrogates.
        column = pd.concat([column, pd.Series([None], dtype=object)])
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # lists or tables
        codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    is_categorical = isinstance(cells, pd.CategoricalIndex)
    return codes[:rows], cells.astype(cells.categories.dtype) if is_categorical else cells


def labels_in(column: pd.Series, is_untyped: bool, as_text: bool, keep_zeros: bool) -> Coded:
    codes, cells = _distinct(column)
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("datetime64", "datetime", "date") and not as_text:
        return Coded(pd.to_datetime(cells, utc=True).tz_localize(None).to_numpy(), codes)
    if kind in ("integer", "boolean", "timedelta64") and not as_text:
        labels = np.array(cells.tolist() if cells.dtype == object else cells)
        if labels.dtype != object:
            return Coded(labels, codes)
    if kind in ("floating", "mixed-integer-float"):
        exact = np.array(labels_of(np.asarray(cells)), float)
        if not np.isfinite(exact).all():
            raise UsageError("a label is infinite")
        is_whole = (exact % 1 == 0).all() and (np.abs(exact) < 2**53).all()
        cells = pd.Index(exact.astype(np.int64) if is_whole else exact)
        if not as_text:
            return Coded(cells.to_numpy(), codes)
    given = cells.tolist()
    is_tidy = kind == "string" and _is_tidy(given)
    texts = given if is_tidy else [tidied(escaped(str(cell))) or None for cell in given]
    if texts != given:
        merged, distinct = pd.factorize(np.array(texts, object))
        codes, texts = np.append(merged, -1)[codes], distinct.tolist()
    labels = np.array(texts, object)
    if not as_text and (is_untyped or kind != "string") and len(labels):
        typed = typed_labels(labels.tolist(), keep_zeros)
        if not isinstance(typed[0], str):
            merged, labels = pd.factorize(np.array(typed))  # TRUE and True are one
            codes = np.append(merged, -1)[codes]
    return Coded(labels, codes)


def _is_tidy(texts: list[str]) -> bool:
    """Quickly, for a million names of questions."""
    joined = "".join(texts)
    return joined.isascii() and joined.isprintable() and " " not in joined and all(texts)


def numbers_in(
    column: pd.Series, decimal_comma: bool = False
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Its numbers, with durations in seconds, and the cells that are none, which are infinite."""
    column = column.infer_objects() if column.dtype == object else column
    if column.dtype.kind == "m":
        column = column / datetime.timedelta(seconds=1)
    if column.dtype.kind in "biuf":
        is_single = column.dtype.kind == "f" and column.dtype.itemsize == 4
        values = column.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
        return values, np.zeros(len(values), bool)
    codes, cells = _distinct(column)
    plain = plain_numbers(texts := list(map(str, cells.tolist())), decimal_comma)
    values = np.array([*(float(plain.get(text, "inf")) for text in texts), np.nan])
    return values[codes], np.array([*(text not in plain for text in texts), False])[codes]
