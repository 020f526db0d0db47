"""Cubes as netCDF files."""

import json
import re
from pathlib import Path
from typing import Any

import xarray as xr

from claimcube.errors import UsageError, within
from claimcube.files import replacing, shown

_RENAMED = "claimcube_names"  # an attribute: the true name of each that netCDF cannot hold
_ILLEGAL = re.compile(r"[/\x00-\x1f\x7f]|^[^\w\x80-\U0010ffff]|\s$|^$")


def save(cube: xr.Dataset, path: Path | str) -> None:
    """Write a cube as netCDF4, without harm to a program that has the old file open."""
    names, stored = {str(name) for name in (*cube.variables, *cube.dims)}, {}
    for name in sorted(filter(_ILLEGAL.search, names)):
        legal = _ILLEGAL.sub("_", name)
        while legal in names:
            legal += "_"
        names.add(legal)
        stored[name] = legal
    if stored:
        renamed = json.dumps({legal: name for name, legal in stored.items()})
        cube = cube.rename(stored).assign_attrs({_RENAMED: renamed})
    with replacing(Path(path)) as draft:
        try:
            # A loaded cube remembers the width of its text labels, and would cut longer ones.
            cube.drop_encoding().to_netcdf(draft, engine="netcdf4")
        except (ValueError, RuntimeError) as problem:
            raise UsageError(f"{shown(Path(path))} cannot be written: {problem}") from None


def load(path: Path | str) -> xr.Dataset:
    """Read a cube, with the names that it had before it was saved."""
    with within(shown(Path(path))):
        try:
            cube = xr.load_dataset(path, engine="netcdf4", decode_timedelta=False)
        except (OSError, ValueError) as problem:
            cause = getattr(problem, "strerror", None) or problem
            raise UsageError(f"cannot be read as netCDF: {cause}") from None
    return cube.rename(pop_true_names(cube.attrs))


def pop_true_names(attributes: dict[Any, Any]) -> dict[str, str]:
    """From a file's attributes: the name that each renamed variable or dimension had."""
    return dict(json.loads(attributes.pop(_RENAMED, "{}")))
