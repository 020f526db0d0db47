"""netCDF files. Only the wanted variables and their coordinates are decoded and loaded."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from claimcube.errors import UsageError
from claimcube.labels import MAX_POINTS
from claimcube.netcdf import pop_true_names
from claimcube.results.contract import UNREAD
from claimcube.results.files.formats import KINDS_READ


def read_netcdf(
    path: Path, names: Sequence[str] | None, coordinates: Sequence[str], warn: Callable[[str], None]
) -> xr.Dataset:
    try:
        with netCDF4.Dataset(path) as file:
            attributes = {name: file.getncattr(name) for name in file.ncattrs()}
            renamed = pop_true_names(attributes)
            stored = {renamed.get(name, name): name for name in file.variables}
            asked = [stored[name] for name in (*(names or ()), *coordinates) if name in stored]
            cube = _loaded(file, _usable(file, warn) if names is None else asked)
    except (OSError, ValueError, RuntimeError) as problem:
        if isinstance(problem, OSError) and path.suffix.lower() not in (".nc", ".nc4", ".cdf"):
            raise UsageError(f"is of no kind that can be read. They are {KINDS_READ}") from None
        cause = getattr(problem, "strerror", None) or problem
        raise UsageError(f"cannot be read as netCDF: {cause}") from None
    cube = cube.rename({a: b for a, b in renamed.items() if a in cube.variables or a in cube.dims})
    cube = cube.set_coords([name for name in coordinates if name in cube])
    cube.attrs = {name: value for name, value in attributes.items() if name != "coordinates"}
    cube.encoding[UNREAD] = set(stored)
    return cube


def _usable(file: Any, warn: Callable[[str], None]) -> list[str]:
    """For a whole cube, which one variable that no claim may read must not spoil."""
    bad = {}
    for dim in file.dimensions.keys() & file.variables.keys():
        try:
            if not _loaded(file, [dim]).get_index(dim).is_unique:
                bad[dim] = f"{dim} repeats a label"
        except (ValueError, UsageError):
            bad[dim] = f"the labels of {dim} cannot be read"
    usable = []
    for name, variable in file.variables.items():
        why = next((bad[dim] for dim in variable.dimensions if dim in bad), _misshapen(variable))
        if why is None:
            usable.append(name)
        elif name not in bad:
            warn(f"{name} is left out of the cube: {why}")
    return usable


def _misshapen(variable: Any) -> str | None:
    if (count := math.prod(variable.shape)) > MAX_POINTS:
        return f"it has {count:,} numbers; at most {MAX_POINTS:,}"
    return "it has one dimension twice" if len(set(variable.dimensions)) < variable.ndim else None


def _loaded(file: Any, names: Sequence[str]) -> xr.Dataset:
    kept = {*names, *(dim for name in names for dim in file[name].dimensions)}
    for name in names:
        if why := _misshapen(file[name]):
            raise UsageError(f"{name}: {why}")
    store = xr.backends.NetCDF4DataStore(file)
    variables = {
        name: store.open_store_variable(name, variable)
        for name, variable in file.variables.items()
        if name in kept
    }
    raw = xr.Dataset(variables).load()
    # Only what xarray marked as a duration is one: other numbers in "hours" stay as they are.
    durations = {n: "timedelta" in str(v.attrs.get("dtype")) for n, v in variables.items()}
    cube = xr.decode_cf(raw, decode_timedelta=durations).load()
    for name in map(str, raw.data_vars):
        stored, decoded = raw[name].variable, cube[name].variable
        for missing in (_unwritten(file[name], stored), _invalid(stored, decoded)):
            if missing is not None and missing.any():
                cube[name] = cube[name].variable.where(~missing)
    return cube


def _invalid(raw: xr.Variable, decoded: xr.Variable) -> xr.Variable | None:
    """What lies outside the valid range is missing by the conventions, and xarray keeps it."""
    limits = raw.attrs.get(
        "valid_range", [raw.attrs.get(key) for key in ("valid_min", "valid_max")]
    )
    given = np.array([limit for limit in np.ravel(limits) if limit is not None])
    if raw.dtype.kind not in "iuf" or np.size(limits) != 2 or given.dtype.kind not in "iuf":
        return None
    if not len(given):
        return None
    low, high = limits
    if raw.dtype.kind != "f" and given.dtype.kind == "f" and decoded.dtype.kind == "f":
        raw = decoded  # packed whole numbers, with the range of what they stand for
    elif raw.dtype.kind == "f":  # 0.1 in single precision is above 0.1 in double
        low, high = (None if limit is None else raw.dtype.type(limit) for limit in limits)
    elif str(raw.attrs.get("_Unsigned")).lower() == "true":
        unsigned = np.dtype(f"u{raw.dtype.itemsize}")
        raw = raw.astype(unsigned)
        low, high = (None if x is None else np.array(x).astype(unsigned) for x in limits)
    return (raw < (-np.inf if low is None else low)) | (raw > (np.inf if high is None else high))


def _unwritten(stored: Any, raw: xr.Variable) -> xr.Variable | None:
    """What was never written holds the library's default, which xarray does not mask."""
    if "_FillValue" in raw.attrs or raw.dtype.kind not in "iuf" or raw.dtype.itemsize == 1:
        return None
    fill = stored.get_fill_value()
    return None if fill is None else raw == fill
