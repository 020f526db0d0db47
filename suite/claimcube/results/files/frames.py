"""Tables whose cells have types: data frames and Parquet."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from claimcube.claimfiles.spelling import Names
from claimcube.errors import UsageError, needing_extra
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_rows
from claimcube.results.rows import Table

_LIST = list, np.ndarray


def frame_table(frame: pd.DataFrame, wanted: Wanted, place: Callable[[int], str]) -> Table:
    """The named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    picked, names = picked_columns(frame, wanted)
    return Table(unlisted(picked, wanted), names, place)


def picked_columns(frame: pd.DataFrame, wanted: Wanted) -> tuple[pd.DataFrame, list[str]]:
    columns = list(_flattened(frame, wanted))
    names = [name for name, _ in columns]
    own = {name: columns[at][1] for name, at in wanted.among(names).items()}
    return pd.DataFrame(own, frame.index, copy=False), names


def _first(column: pd.Series) -> Any:
    if column.dtype != object or not len(column):
        return None
    first = column.iloc[0]
    return column.iloc[column.notna().argmax()] if pd.isna(first) is True else first


def _flattened(
    frame: pd.DataFrame, wanted: Wanted, prefix: str = ""
) -> Iterator[tuple[str, pd.Series]]:
    """Nested keys are joined by dots. A list of objects gives a list for each of their keys."""
    for key, column in frame.items():
        name = prefix + (".".join(filter(None, map(str, key))) if type(key) is tuple else str(key))
        if _lists_objects(_first(column)) and _is_asked_within(name, wanted):
            column = column.map(_by_key)
        if isinstance(_first(column), dict):
            inner = [cell if isinstance(cell, dict) else {} for cell in column.tolist()]
            yield from _flattened(
                pd.DataFrame(inner, frame.index, dtype=object), wanted, f"{name}."
            )
        else:
            yield name, column


def _lists_objects(cell: Any) -> bool:
    while isinstance(cell, _LIST) and len(cell):
        if isinstance(cell := cell[0], dict):
            return True
    return False


def _is_asked_within(name: str, wanted: Wanted) -> bool:
    asked = *wanted.dims, *wanted.labels, *(wanted.numbers or ())
    is_named = any(each.casefold().startswith(f"{name.casefold()}.") for each in asked)
    return is_named or wanted.numbers is None


def _by_key(cell: Any) -> dict[str, list[Any]] | None:
    """From a list of objects, or of lists of them, an object of lists."""
    if not isinstance(cell, _LIST):
        return None
    items = [item if isinstance(item, dict) else _by_key(item) or {} for item in cell]
    keys = dict.fromkeys(key for item in items for key in item)
    return {key: [item.get(key) for item in items] for key in keys}


def unlisted(frame: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    """Lists become rows, along a dimension that is a list too, or along one that has no column."""
    places, frame = frame.index, frame.reset_index(drop=True)
    while (longer := _one_level_unlisted(frame, wanted)) is not None:
        places, frame = places[longer.index], longer.reset_index(drop=True)
    return frame.set_axis(places)


def _one_level_unlisted(frame: pd.DataFrame, wanted: Wanted) -> pd.DataFrame | None:
    lists = [name for name in frame if isinstance(_first(frame[name]), _LIST)]
    lacking = [dim for dim in wanted.dims if dim not in frame]
    leading = [dim for dim in wanted.dims if dim in lists]
    if not (leading or (lists and len(lacking) == 1)):
        return None
    lengths = {
        n: frame[n].map(lambda c: len(c) if isinstance(c, _LIST) else 0).tolist() for n in lists
    }
    leader = leading[0] if leading else max(lists, key=lambda name: sum(lengths[name]))
    alike = [name for name in lists if lengths[name] == lengths[leader]]
    if others := set(lists).intersection([*leading, *(wanted.numbers or ())]) - set(alike):
        raise UsageError(f"the lists {min(others)!r} and {leader!r} differ in length")
    check_rows(sum(lengths[leader]))
    frame = frame.explode(alike)
    return frame if leading else frame.assign(**{lacking[0]: frame.groupby(level=0).cumcount()})


def read_parquet(path: Path, wanted: Wanted) -> Table:
    with needing_extra("parquet", "Parquet"):
        import pyarrow as pa
        import pyarrow.parquet as pq
    try:
        with pq.ParquetFile(path) as file:
            check_rows(file.metadata.num_rows)
            names, columns = file.schema_arrow.names, None
            if wanted.numbers is not None:
                asked = [*wanted.dims, *wanted.labels, *wanted.numbers]
                found = map(Names(names).find, [*asked, *(name.split(".")[0] for name in asked)])
                columns = list(set(filter(None, found)))
            frame = file.read(columns, use_pandas_metadata=True).to_pandas()
    except (OSError, pa.ArrowException) as problem:
        raise UsageError(f"cannot be read as Parquet: {problem}") from None
    table = frame_table(frame, wanted, lambda row: f"{shown(path)}: row {row + 1}")
    return Table(table.frame, [*table.names, *names], table.place)
