"""Cubes as xarray Datasets and netCDF files. Only this module needs xarray."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from claimcube.cells.outcome import measurement_of
from claimcube.cubes.assemble import assemble
from claimcube.errors import UsageError, within
from claimcube.files import replacing, shown
from claimcube.value.labelled import Cube

FORMAT = 1


def to_dataset(cube: Cube, provenance: Mapping[str, Any]) -> xr.Dataset:
    arrays = {
        name: xr.DataArray(
            np.array(array.values),
            coords={dim: list(labels) for dim, labels in array.axes.items()},
            dims=list(array.axes),
        )
        for name, array in cube.items()
    }
    # netCDF attributes cannot hold a bool, None or a mapping, so provenance is one JSON string.
    attributes = {"provenance": json.dumps({"format": FORMAT, **provenance}, default=str)}
    try:
        aligned = xr.align(*arrays.values(), join="outer", copy=False)
        return xr.Dataset(dict(zip(arrays, aligned, strict=True)), attrs=attributes)
    except ValueError as problem:
        raise UsageError(f"the variables do not fit in one cube: {problem}") from None


def save(cube: xr.Dataset, path: Path | str) -> None:
    """Write a cube as netCDF4, without harm to a program that has the old file open."""
    with replacing(Path(path)) as draft:
        try:
            # A loaded cube remembers the width of its text labels, and would cut longer ones.
            cube.drop_encoding().to_netcdf(draft, engine="netcdf4")
        except (ValueError, RuntimeError) as problem:
            raise UsageError(f"{shown(Path(path))} cannot be written: {problem}") from None


def read_cube(path: Path) -> Cube:
    with within(shown(path)):
        try:
            dataset = xr.load_dataset(path, engine="netcdf4", decode_timedelta=False)
        except (OSError, ValueError) as problem:
            cause = getattr(problem, "strerror", None) or problem
            raise UsageError(f"cannot be read as netCDF: {cause}") from None
        numeric = {k: v for k, v in dataset.data_vars.items() if v.dtype.kind in "biuf"}
        return assemble({}, {0: {str(name): measurement_of(v) for name, v in numeric.items()}})
