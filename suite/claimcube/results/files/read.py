"""From files of any kind, one or many, to a cube."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from claimcube.claimfiles.spelling import in_natural_order, typed_labels
from claimcube.claimfiles.tables import no_column, refuse_pointer
from claimcube.errors import UsageError, within
from claimcube.files import shown
from claimcube.labels import checked_shape, describe
from claimcube.results.contract import UNREAD
from claimcube.results.files.delimited import read_delimited
from claimcube.results.files.events import read_events
from claimcube.results.files.formats import Format, Wanted, check_rows, format_of
from claimcube.results.files.frames import read_parquet
from claimcube.results.files.inspect_logs import read_inspect_log
from claimcube.results.files.json_files import read_json
from claimcube.results.files.patterns import Found
from claimcube.results.files.sheets import read_latex, read_markdown, read_xlsx
from claimcube.results.files.yaml_files import read_yaml
from claimcube.results.rows import Rows, Table

Warn = Callable[[str], None]
_READERS: dict[Format, Callable[[Path, Wanted], Table]] = {
    "delimited": read_delimited,
    "events": read_events,
    "inspect": read_inspect_log,
    "json": read_json,
    "latex": read_latex,
    "markdown": read_markdown,
    "parquet": read_parquet,
    "xlsx": read_xlsx,
    "yaml": read_yaml,
}


def read_results(
    path: Path, dims: Sequence[str], text: Sequence[str] = (), suffix: str | None = None
) -> xr.Dataset:
    """All the numbers in one file, which is of the kind that `suffix` or its own ending says."""
    if (kind := format_of(path.with_suffix(suffix) if suffix else path)) == "netcdf":
        return gridded_cube([Found(path, {})], None, (), text, lambda _: None)
    rows = Rows(_READERS[kind](path, Wanted(dims, text)), dims, {}, text)
    return rows.cube(rows.variables())


def table_of(files: Sequence[Found], wanted: Wanted) -> Table:
    """One table of them all. The labels in a file's path replace any columns of the same names."""
    from_path = list(files[0].labels)
    inner = replace(wanted, dims=[dim for dim in wanted.dims if dim not in from_path])
    tables, count = [], 0
    for found in files:
        with within(shown(found.path)):
            tables.append(_table(found, inner))
        check_rows(count := count + len(tables[-1].frame))
    if len(files) == 1 and not from_path:
        return tables[0]
    lengths = [len(table.frame) for table in tables]
    starts = [0, *accumulate(lengths)]
    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    for dim in from_path:
        frame[dim] = pd.Categorical([found.labels[dim] for found in files]).repeat(lengths)
    indexes, places = [t.frame.index for t in tables], [t.place for t in tables]

    def place(row: int) -> str:
        which = bisect_right(starts, row) - 1
        return places[which](int(indexes[which][row - starts[which]]))

    return Table(
        frame,
        list(dict.fromkeys([*from_path, *(name for table in tables for name in table.names)])),
        place,
        untyped=set(from_path).union(*(table.untyped for table in tables)),
        absent=[start for start, table in zip(starts, tables, strict=False) if table.absent],
        from_path=from_path,
        decimal_comma=any(table.decimal_comma for table in tables),
    )


def _table(found: Found, wanted: Wanted) -> Table:
    absent = Table(pd.DataFrame(index=[0]), (), lambda _: shown(found.path), absent=[0])
    if not found.exists:
        return absent
    if (kind := format_of(found.path)) == "netcdf":
        raise UsageError("is not a table, as the other files are")
    refuse_pointer(found.path)
    table = _READERS[kind](found.path, wanted)
    if not len(table.frame):  # such as the events of a run that crashed at once
        return replace(absent, names=table.names)
    return _filled(table, wanted.fill) if wanted.fill else table


def _filled(table: Table, names: Sequence[str]) -> Table:
    columns = {}
    for name in names:
        if name not in table.frame:
            raise UsageError(f"fill: the table {no_column(name, table.names)}")
        column = table.frame[name]
        columns[name] = column.mask(column.astype(str).str.strip() == "").ffill()
    return replace(table, frame=table.frame.assign(**columns))


def gridded_cube(
    files: Sequence[Found],
    names: Sequence[str] | None,
    coordinates: Sequence[str],
    text: Collection[str] | bool,
    warn: Warn,
) -> xr.Dataset:
    from claimcube.results.files.gridded import read_netcdf  # netCDF4 is slow to import

    cubes: dict[tuple[str, ...], xr.Dataset] = {}
    for found in (found for found in files if found.exists):
        with within(shown(found.path)):
            if (point := tuple(found.labels.values())) in cubes:
                at = describe(found.labels) or "the one point"
                raise UsageError(f"is a second file for {at}: put a {{name}} in place of the *")
            refuse_pointer(found.path)
            cubes[point] = read_netcdf(found.path, names, coordinates, warn)
    if not files[0].labels:
        return cubes[()]
    written = {dim: in_natural_order({f.labels[dim] for f in files}) for dim in files[0].labels}
    cube = _stacked(cubes, written)
    for dim, texts in written.items():
        if isinstance(text, bool) or dim not in text:
            cube = cube.assign_coords({dim: np.array(typed_labels(texts, text is not False))})
    cube.encoding[UNREAD] = set().union(*(own.encoding[UNREAD] for own in cubes.values()))
    return cube


def _stacked(cubes: dict[tuple[str, ...], xr.Dataset], axes: dict[str, list[str]]) -> xr.Dataset:
    largest = max(cubes.values(), key=lambda cube: cube.nbytes)
    for array in largest.data_vars.values():
        checked_shape(axes | {str(dim): range(n) for dim, n in array.sizes.items()})
    try:
        parts = [cube.drop_vars(list(axes), errors="ignore") for cube in cubes.values()]
        joined = xr.concat(parts, "file ", "all", "different", "equals", join="outer")
        index = pd.MultiIndex.from_tuples(list(cubes), names=list(axes))
        coordinates = xr.Coordinates.from_pandas_multiindex(index, "file ")
        return (
            joined.assign_coords(coordinates).unstack("file ").reindex(axes).transpose(*axes, ...)
        )
    except ValueError as problem:
        raise UsageError(f"its files do not fit together: {problem}") from None
