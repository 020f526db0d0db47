"""What a cell gives back, checked at the boundary and in a form that can be stored."""

import numbers
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from claimcube.errors import UsageError, within
from claimcube.labels import Label, axis


class Block(Struct, array_like=True):
    """An array of float64 over labelled dimensions."""

    axes: dict[str, tuple[Label, ...]]
    data: bytes


Measurements = dict[str, float | Block]


class Outcome(Struct, array_like=True, gc=False):
    """Exactly one of `measurements`, `skipped` and `error` is set."""

    measurements: Measurements | None = None
    skipped: str | None = None
    error: str | None = None
    seconds: float = 0.0
    # Digests of first-party files that the cell loaded but no import statement leads to.
    strays: dict[str, str] = {}
    home: str | None = None  # with strays: where its module was, since their paths are absolute


def measurements_of(returned: object) -> Measurements:
    if not isinstance(returned, Mapping) or not returned:  # a Dataset is a mapping too
        raise UsageError(
            'must return a mapping of names to numbers or DataArrays, such as {"score": 0.9}, '
            f"or a Dataset; it returned {repr(returned)[:60]}"
        )
    measurements: Measurements = {}
    for name, value in returned.items():
        if not isinstance(name, str):
            raise UsageError(f"returned the key {name!r}, which is not text")
        if isinstance(value, numbers.Real):
            measurements[str(name)] = float(value)
        else:
            with within(f"returned {name!r}"):
                measurements[str(name)] = measurement_of(value)
    return measurements


def measurement_of(value: Any) -> float | Block:
    import numpy as np

    labelled = hasattr(value, "dims") and hasattr(value, "coords")
    array = np.asarray(value) if hasattr(value, "__array__") else None
    if np.ma.isMaskedArray(value):
        array = np.ma.filled(value.astype(float), np.nan)
    if array is None or array.dtype.kind not in "biuf":
        raise UsageError(f"a number or a DataArray of numbers is due, not {repr(value)[:60]}")
    if array.ndim == 0:
        return float(array)
    if not labelled:
        raise UsageError("an array needs named dimensions: wrap it in xarray.DataArray")
    axes = {}
    for dim in value.dims:
        given = value[dim].values
        labels = (given if given.dtype.kind in "biufO" else given.astype(str)).tolist()
        if given.dtype.kind == "f":  # a float32 label of 0.1 must equal the 0.1 in a value
            labels = [float(str(label)) for label in given]
        with within(f"dimension {dim!r}"):
            axis(labels)
        axes[str(dim)] = tuple(labels)
    return Block(axes, array.astype(np.float64).tobytes())
