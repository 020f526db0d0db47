"""Tables whose cells have types: data frames, Parquet and JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from claimcube.claimfiles.spelling import Names
from claimcube.errors import UsageError, nearest
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_bytes, check_rows, opened
from claimcube.results.rows import Table

_LIST = list, np.ndarray
_ROWS_AT_ONCE = 50_000  # of JSON Lines, so that what is not wanted is never all in memory


def frame_table(frame: pd.DataFrame, wanted: Wanted, place: Callable[[int], str]) -> Table:
    """The named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    picked, names = _picked(frame, wanted)
    return Table(_unlisted(picked, wanted), names, place)


def _picked(frame: pd.DataFrame, wanted: Wanted) -> tuple[pd.DataFrame, list[str]]:
    columns = list(_flattened(frame))
    names = [name for name, _ in columns]
    own = {name: columns[at][1] for name, at in wanted.among(names).items()}
    return pd.DataFrame(own, frame.index, copy=False), names


def _first(column: pd.Series) -> Any:
    if column.dtype != object or not len(column):
        return None
    first = column.iloc[0]
    return column.iloc[column.notna().argmax()] if pd.isna(first) is True else first


def _flattened(frame: pd.DataFrame, prefix: str = "") -> Iterator[tuple[str, pd.Series]]:
    """Nested keys are joined by dots."""
    for key, column in frame.items():
        name = prefix + (".".join(filter(None, map(str, key))) if type(key) is tuple else str(key))
        if isinstance(_first(column), dict):
            inner = [cell if isinstance(cell, dict) else {} for cell in column.tolist()]
            yield from _flattened(pd.DataFrame(inner, frame.index, dtype=object), f"{name}.")
        else:
            yield name, column


def _unlisted(frame: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
    """Lists become rows, along a dimension that is a list too, or along one that has no column."""
    lists = [name for name in frame if isinstance(_first(frame[name]), _LIST)]
    lacking = [dim for dim in wanted.dims if dim not in frame]
    leading = [dim for dim in wanted.dims if dim in lists]
    if not (leading or (lists and len(lacking) == 1)):
        return frame
    lengths = {
        n: frame[n].map(lambda c: len(c) if isinstance(c, _LIST) else 0).tolist() for n in lists
    }
    leader = leading[0] if leading else max(lists, key=lambda name: sum(lengths[name]))
    alike = [name for name in lists if lengths[name] == lengths[leader]]
    for name in set(lists).intersection([*leading, *(wanted.numbers or ())]) - set(alike):
        raise UsageError(f"the lists {name!r} and {leader!r} differ in length")
    check_rows(sum(lengths[leader]))
    frame = frame.explode(alike)
    return frame if leading else frame.assign(**{lacking[0]: frame.groupby(level=0).cumcount()})


def read_parquet(path: Path, wanted: Wanted) -> Table:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise UsageError('Parquet needs pyarrow: pip install "claimcube[parquet]"') from None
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


def read_json(path: Path, wanted: Wanted) -> Table:
    """One object, a list of them, or one on each line, whatever the file's ending says."""
    frames: list[pd.DataFrame] = []
    names, unit = dict[str, None](), "line"
    with opened(path) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
        head = list(islice(lines, 2))
        if not head:
            raise UsageError("is empty")
        if len(head) == 2 and _is_whole(head[0][1]):
            rows = _on_lines(chain(head, lines), wanted.records)
        else:
            blanks = "\n" * (head[0][0] - 1)
            document = _decoded(blanks + "".join(line for _, line in head) + text.read(), 1)
            rows, unit = enumerate(_records(document, wanted), 1), "record"
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            check_rows(len(frames) * _ROWS_AT_ONCE + len(some))
            numbers, objects = zip(*some, strict=True)
            if set(map(type, objects)) != {dict}:
                number = next(number for number, row in some if type(row) is not dict)
                raise UsageError(f"{unit} {number} is not an object of names and values")
            frame, own = _picked(pd.DataFrame(list(objects), list(numbers), dtype=object), wanted)
            frames.append(frame)
            names |= dict.fromkeys(own)
    if not frames:
        raise UsageError("has no records")
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    is_one = len(frame) == 1
    return Table(
        _unlisted(frame, wanted),
        list(names),
        lambda number: shown(path) + f": {unit} {number}" * (not is_one),
    )


def _is_whole(line: str) -> bool:
    try:
        return isinstance(_decoded(line, 1), dict)
    except UsageError:
        return False


def _on_lines(lines: Iterator[tuple[int, str]], key: str | None) -> Iterator[tuple[int, Any]]:
    size = 0
    for number, line in lines:
        check_bytes(size := size + len(line))
        value = _decoded(line, number)
        if key is None:
            yield number, value
        else:
            yield from ((number, row) for row in _records(value, Wanted((), records=key)))


def _decoded(text: str, line: int) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:  # Python writes NaN, which is no JSON, and reads it slower
            return json.loads(text.rstrip())
    except json.JSONDecodeError as problem:
        raise UsageError(f"line {line + problem.lineno - 1} is not JSON: {problem.msg}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"line {line} is nested too deeply, or has a huge number") from None


def _records(document: Any, wanted: Wanted) -> Sequence[Any]:
    key = wanted.records
    while key:
        known = document if isinstance(document, dict) else {}
        step, _, key = (key, "", "") if key in known else key.partition(".")
        if step not in known:
            raise UsageError(f"records: there is no key {step!r}; {nearest(step, known)}")
        document = known[step]
    if isinstance(document, list):
        return document
    inner = list(document.values()) if isinstance(document, dict) else []
    if inner and all(isinstance(row, dict) for row in inner):
        # Rows by name: the names label the one dimension that nothing else gives.
        keys = Names({*document, *(name for row in inner for name in row)})
        lacking = [dim for dim in wanted.dims if not keys.find(dim) and "." not in dim]
        if len(lacking) == 1:
            return [row | {lacking[0]: name} for name, row in document.items()]
    return [document]
