"""JSON: one object, a list of them, or one on each line, whatever the file's ending says."""

import contextlib
import difflib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec
import numpy as np
import pandas as pd

from claimcube.claimfiles.spelling import Names
from claimcube.errors import UsageError, nearest
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_bytes, check_rows, opened
from claimcube.results.files.frames import picked_columns, unlisted
from claimcube.results.rows import Table

_CHUNK = 1 << 20  # characters of JSON Lines, so that what is not wanted is never all in memory
_SURROGATES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<lone>ud[89a-f]))", re.IGNORECASE)
_ID = re.compile(r"(^|[._ ])(id|idx|index|u?uid|seed|name)$", re.IGNORECASE)

Batch = tuple[Sequence[int], Sequence[Any]]  # the places of some rows, and the rows


def read_json(path: Path, wanted: Wanted) -> Table:
    with opened(path) as text:
        return _table(path, *_batches(text, wanted), wanted)


def document_table(path: Path, documents: Sequence[Any], wanted: Wanted) -> Table:
    """Of documents that are decoded already, from a format with the same kinds of value."""
    rows = [row for document in documents for row in _records(document, wanted)]
    return _table(path, "record", iter([(range(1, len(rows) + 1), rows)]), wanted)


def _table(path: Path, unit: str, batches: Iterator[Batch], wanted: Wanted) -> Table:
    frames: list[pd.DataFrame] = []
    names, count, identifier = dict[str, None](), 0, None
    for numbers, rows in (batch for batch in batches if batch[1]):
        check_rows(count := count + len(rows))
        if set(map(type, rows)) != {dict}:
            number = numbers[[type(row) is dict for row in rows].index(False)]
            raise UsageError(f"{unit} {number} is not an object of names and values")
        frame, own = picked_columns(pd.DataFrame(rows, numbers, dtype=object), wanted)
        if not frames:
            identifier = _identifier(rows, wanted)
        frames.append(frame)
        names |= dict.fromkeys(own)
    if not frames:
        raise UsageError("has no records")
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    frame = unlisted(_by_position(frame, list(names), identifier, wanted), wanted)

    def place(number: int) -> str:
        return f"{shown(path)}: {unit} {number}" if count > 1 else shown(path)

    return Table(frame, list(names), place)


def _identifier(rows: Sequence[dict[str, Any]], wanted: Wanted) -> str | None:
    """A key, outside `dims`, that is named as an ID is and tells the rows apart."""
    for key in filter(_ID.search, rows[0]):
        is_distinct = len({str(row.get(key)) for row in rows}) == len(rows)
        if is_distinct and not Names(wanted.dims).find(key):
            return key
    return None


def _by_position(
    frame: pd.DataFrame, names: Sequence[str], identifier: str | None, wanted: Wanted
) -> pd.DataFrame:
    """Rows that nothing else tells apart are numbered, along the first dimension with no column."""
    lacking = [dim for dim in wanted.dims if dim not in frame]
    if not lacking or len(frame) < 2:
        return frame
    labels = frame[[dim for dim in wanted.dims if dim in frame]].astype(str)
    if len(labels.columns) and not labels.duplicated().any():
        return frame
    # Two files may list their rows in other orders, so a position must not stand in for an ID.
    if (
        likely := [identifier]
        if identifier
        else difflib.get_close_matches(lacking[0], names, 1, 0.7)
    ):
        raise UsageError(f"the table has no column {lacking[0]!r}; did you mean {likely[0]!r}?")
    groups = [labels[dim].to_numpy() for dim in labels] or np.zeros(len(frame))
    return frame.assign(**{lacking[0]: frame.groupby(groups, dropna=False).cumcount()})


def _batches(text: TextIO, wanted: Wanted) -> tuple[str, Iterator[Batch]]:
    head: list[str] = []
    while len(written := [line for line in head if not line.isspace()]) < 2 and (
        line := text.readline()
    ):
        head.append(line)
    if not written:
        raise UsageError("is empty")
    if len(written) == 2 and _is_whole(written[0]):
        return "line", _on_lines(head, text, wanted)
    rows = _records(decoded("".join(head) + text.read(), 1), wanted)
    return "record", iter([(range(1, len(rows) + 1), rows)])


def _is_whole(line: str) -> bool:
    try:
        return isinstance(decoded(line, 1), dict)
    except UsageError:
        return False


def _on_lines(lines: list[str], text: TextIO, wanted: Wanted) -> Iterator[Batch]:
    first, size = 1, 0
    while lines := lines + text.readlines(_CHUNK):
        check_bytes(size := size + len(chunk := "".join(lines)))
        numbers: Sequence[int] = range(first, first + len(lines))
        rows: Sequence[Any] = ()
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            rows = msgspec.json.Decoder().decode_lines(chunk)
        if len(rows) != len(lines):  # some are blank or bad, or hold NaN
            numbers = [number for number in numbers if not lines[number - first].isspace()]
            rows = [decoded(lines[number - first], number) for number in numbers]
        if wanted.records:
            inner = [_records(row, wanted) for row in rows]
            numbers = [number for number, own in zip(numbers, inner, strict=True) for _ in own]
            rows = [row for own in inner for row in own]
        yield numbers, rows
        first, lines = first + len(lines), []


def decoded(text: str, line: int) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:  # Python writes NaN, which is no JSON, and reads it slower
            return json.loads(_SURROGATES.sub(_spelled_out, text.rstrip()))
    except json.JSONDecodeError as problem:
        raise UsageError(f"line {line + problem.lineno - 1} is not JSON: {problem.msg}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"line {line} is nested too deeply, or has a huge number") from None


def _spelled_out(escape: re.Match[str]) -> str:
    """Half of a pair, as in a text that was cut short within an emoji, is kept as it is written."""
    return "\\" + escape[0] if escape["lone"] else escape[0]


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
    if not (isinstance(document, dict) and document and wanted.dims):
        return [document]
    dims = Names(wanted.dims)
    for name, rows in document.items() if not any(map(dims.find, document)) else ():
        if (
            isinstance(rows, list)
            and rows
            and isinstance(rows[0], dict)
            and any(map(dims.find, rows[0]))
        ):
            raise UsageError(f"keeps its rows under a key: add records = {name!r}")
    inner = list(document.values())
    is_nested = any(dim.partition(".")[0] in document for dim in wanted.dims if "." in dim)
    if all(isinstance(row, dict) for row in inner) and not is_nested:
        if any(map(dims.find, document)):  # column by column, as pandas saves a frame
            return list(pd.DataFrame(document, dtype=object).to_dict("records"))
        # Rows by name: the names label the one dimension that nothing else gives.
        keys = Names({*document, *(name for row in inner for name in row)})
        lacking = [dim for dim in wanted.dims if not keys.find(dim) and "." not in dim]
        if len(lacking) == 1:
            return [row | {lacking[0]: name} for name, row in document.items()]
    return [document]
