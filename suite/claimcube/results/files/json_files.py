"""JSON: one object, a list of them, or one on each line, whatever the file's ending says."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec
import pandas as pd

from claimcube.claimfiles.spelling import Names
from claimcube.errors import UsageError, nearest
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_bytes, check_rows, opened
from claimcube.results.files.frames import picked_columns, unlisted
from claimcube.results.rows import Table

_CHUNK = 1 << 20  # characters of JSON Lines, so that what is not wanted is never all in memory
_SURROGATES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<lone>ud[89a-f]))", re.IGNORECASE)

Batch = tuple[Sequence[int], Sequence[Any]]  # the places of some rows, and the rows


def read_json(path: Path, wanted: Wanted) -> Table:
    frames, names, count = [], dict[str, None](), 0
    with opened(path) as text:
        unit, batches = _batches(text, wanted)
        for numbers, rows in (batch for batch in batches if batch[1]):
            check_rows(count := count + len(rows))
            if set(map(type, rows)) != {dict}:
                number = numbers[[type(row) is dict for row in rows].index(False)]
                raise UsageError(f"{unit} {number} is not an object of names and values")
            frame, own = picked_columns(pd.DataFrame(rows, numbers, dtype=object), wanted)
            frames.append(frame)
            names |= dict.fromkeys(own)
    if not frames:
        raise UsageError("has no records")
    return Table(
        unlisted(pd.concat(frames) if len(frames) > 1 else frames[0], wanted),
        list(names),
        lambda number: shown(path) + f": {unit} {number}" * (count > 1),
    )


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
    rows = _records(_decoded("".join(head) + text.read(), 1), wanted)
    return "record", iter([(range(1, len(rows) + 1), rows)])


def _is_whole(line: str) -> bool:
    try:
        return isinstance(_decoded(line, 1), dict)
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
            rows = [_decoded(lines[number - first], number) for number in numbers]
        if wanted.records:
            inner = [_records(row, wanted) for row in rows]
            numbers = [number for number, own in zip(numbers, inner, strict=True) for _ in own]
            rows = [row for own in inner for row in own]
        yield numbers, rows
        first, lines = first + len(lines), []


def _decoded(text: str, line: int) -> Any:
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
    return "\\" * bool(escape["lone"]) + escape[0]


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
    if all(isinstance(row, dict) for row in inner):
        if any(map(dims.find, document)):  # column by column, as pandas saves a frame
            return list(pd.DataFrame(document, dtype=object).to_dict("records"))
        # Rows by name: the names label the one dimension that nothing else gives.
        keys = Names({*document, *(name for row in inner for name in row)})
        lacking = [dim for dim in wanted.dims if not keys.find(dim) and "." not in dim]
        if len(lacking) == 1:
            return [row | {lacking[0]: name} for name, row in document.items()]
    return [document]
