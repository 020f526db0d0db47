"""What a cell gives back, checked at the boundary and in a form that can be stored."""

import numbers
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from claimcube.errors import UsageError, within
from claimcube.labels import Label, axis, escaped


class Axis(Struct, array_like=True, frozen=True):
    size: int
    labels: tuple[Label, ...] | None = None  # None for a dimension without a coordinate
    dtype: str | None = None  # of dates and durations, whose labels are kept as text and integers


class Block(Struct, array_like=True):
    """An array of floats over named dimensions. Its type says how it was rounded."""

    axes: dict[str, Axis]
    data: bytes
    dtype: str = "float64"
    coordinates: dict[str, tuple[str, list[Label]]] = {}  # other labels, each along one dimension


Measurements = dict[str, float | Block]


def measurements_of(returned: object) -> Measurements:
    if not isinstance(returned, Mapping) or not returned:  # a Dataset is a mapping too
        raise UsageError(
            'must return a mapping of names to numbers or DataArrays, such as {"score": 0.9}, '
            f"or a Dataset; it returned {repr(returned)[:60]}"
        )
    measurements: Measurements = {}
    for name, value in returned.items():
        if not isinstance(name, str) or escaped(name) != name:
            raise UsageError(f"returned the key {name!r}, which is not text")
        if isinstance(value, numbers.Real) and not hasattr(value, "dtype"):
            measurements[str(name)] = float(value)
        else:
            with within(f"returned {name!r}"):
                measurements[str(name)] = _measurement(value)
    return measurements


def _measurement(value: Any) -> float | Block:
    import numpy as np

    array = np.asarray(value) if hasattr(value, "__array__") else None
    if np.ma.isMaskedArray(value) if hasattr(value, "mask") else False:
        array = np.ma.filled(value.astype(float), np.nan)
    if array is None or array.dtype.kind not in "biuf":
        raise UsageError(f"a number or a DataArray of numbers is due, not {repr(value)[:60]}")
    dtype = "float32" if array.dtype == np.float32 else "float64"
    if array.ndim == 0:
        return float(array) if dtype == "float64" else Block({}, array.tobytes(), dtype)
    if not (hasattr(value, "dims") and hasattr(value, "coords")):
        raise UsageError("an array needs named dimensions: wrap it in xarray.DataArray")
    axes = {}
    for dim, size in zip(value.dims, array.shape, strict=True):
        with within(f"dimension {dim!r}"):
            axes[str(dim)] = _axis(value[dim].values) if dim in value.coords else Axis(size)
    others = {
        str(name): (str(along.dims[0]), labels_of(along.values))
        for name, along in value.coords.items()
        if name not in axes and along.ndim == 1
    }
    return Block(axes, array.astype(dtype).tobytes(), dtype, others)


def _axis(coordinate: Any) -> Axis:
    labels = labels_of(coordinate)
    axis(labels)
    if coordinate.dtype.kind == "m":
        labels = coordinate.astype("int64").tolist()
    timed = coordinate.dtype.kind in "mM"
    return Axis(len(labels), tuple(labels), str(coordinate.dtype) if timed else None)


def labels_of(coordinate: Any) -> list[Label]:
    """A numpy array's labels as records and messages spell them."""
    if coordinate.dtype.kind == "f" and coordinate.dtype.itemsize < 8:
        return [float(str(label)) for label in coordinate]  # 0.1 must equal the 0.1 in a value
    if coordinate.dtype.kind == "O":  # text, or dates of another calendar
        return [x if isinstance(x, Label) else str(x) for x in coordinate.tolist()]
    plain = coordinate if coordinate.dtype.kind in "biuf" else coordinate.astype(str)
    return list(plain.tolist())
