"""CSV and its relatives. pandas reads the rows; a screen first looks for what it would misread."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from claimcube.claimfiles import tables
from claimcube.claimfiles.spelling import MISSING, has_decimal_comma
from claimcube.claimfiles.tables import Line
from claimcube.errors import UsageError
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_bytes, check_rows, opened
from claimcube.results.rows import Table

_CHUNK = 1 << 20  # characters
_MISSING = sorted({spelled for word in MISSING for spelled in (word, word.upper(), word.title())})
# The default parser of pandas can miss a float's last digit before 3.1, which deprecates this key.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def read_delimited(path: Path, wanted: Wanted) -> Table:
    with opened(path) as text:
        head = list(islice(text, tables.HEADER_WITHIN))
    header, separator = tables.header_and_separator(head, wanted.in_header)
    body = _Body(path, header, separator)
    columns = wanted.among(header.cells)
    if lacking := [dim for dim in wanted.dims if dim not in columns]:
        raise UsageError(f"the table {tables.no_column(lacking[0], header.cells)}")
    labels = {columns[name] for name in (*wanted.dims, *wanted.labels) if name in columns}
    is_regular, has_padding, decimal_comma = body.screen()
    if decimal_comma:  # pandas would take 1.200 for 1.2
        labels = set(columns.values())
    skipped = [] if is_regular else body.not_rows()
    # Labels are read as text, but for plain counts, of which there may be millions.
    counts = set() if has_padding else _counts(head[header.number :], separator, labels)
    frame = body.frame(columns.values(), labels, counts)
    if any(frame[at].dtype != np.int64 or frame[at].max() >= 2**53 for at in counts):
        frame = body.frame(columns.values(), labels, ())
    if is_regular and _may_hold_a_header(frame, header):
        skipped = body.not_rows()
    frame = frame.drop(index=skipped, errors="ignore") if skipped else frame
    if not len(frame):
        raise UsageError("has no rows under its header")
    named = pd.DataFrame({name: frame[at] for name, at in columns.items()}, frame.index, copy=False)
    return Table(named, header.cells, body.place, untyped=columns, decimal_comma=decimal_comma)


def _counts(lines: list[str], separator: str, labels: Collection[int]) -> set[int]:
    rows = [line.split(separator) for line in lines if line.strip()]
    return {at for at in labels if all("".join(r[at : at + 1]).strip().isdigit() for r in rows)}


def _may_hold_a_header(frame: pd.DataFrame, header: Line) -> bool:
    """A second header leaves a column's name among the text of some column."""
    names = [start + name for name in header.cells if name for start in ("", "\ufeff")]
    return any(frame[at].isin(names).any() for at in frame if frame[at].dtype.kind == "O")


class _Body:
    """The lines under a header."""

    def __init__(self, path: Path, header: Line, separator: str) -> None:
        self._path, self._header, self._separator = path, header, separator

    def _skip_header(self, text: TextIO) -> TextIO:
        for _ in range(self._header.number):
            text.readline()
        return text

    def screen(self) -> tuple[bool, bool, bool]:
        """Whether each line is surely one row of few enough cells; whether a number starts with 0;
        and whether one has a decimal comma.

        Asked for some columns, pandas no longer counts a row's cells, and it reads 007 as 7.
        """
        separator = self._separator.encode()
        all_else = bytes(set(range(256)) - set(b'"\n' + separator))
        is_regular, has_padding, rows, size = True, False, 0, 0
        decimal_comma = False
        with opened(self._path) as text:
            self._skip_header(text)
            while chunk := (text.read(_CHUNK) + text.readline(_CHUNK * 64)).encode():
                marks = chunk.translate(None, all_else)
                check_rows(rows := rows + marks.count(b"\n"))
                check_bytes(size := size + len(chunk))
                if b'"' in marks:
                    marks = re.sub(rb'"[^"\n]*"', b"", marks.replace(b'""', b""))
                is_regular &= b'"' not in marks and separator * len(self._header.cells) not in marks
                has_padding = has_padding or _has_padding(chunk, separator)
                decimal_comma = decimal_comma or _has_decimal_comma(chunk, separator)
        return is_regular, has_padding, decimal_comma

    def _lines(self) -> Iterator[Line]:
        with opened(self._path) as text:
            yield from tables.lines_under(self._header, self._separator, self._skip_header(text))

    def not_rows(self) -> list[int]:
        """The slow and sure way, which refuses what the screen suspected, if it is so."""
        return [i for i, line in enumerate(self._lines()) if not tables.is_row(line, self._header)]

    def frame(
        self, columns: Collection[int], labels: Collection[int], counts: Collection[int]
    ) -> pd.DataFrame:
        used = sorted(set(columns)) or [0]
        missing: Mapping[int, list[str]] = {at: [""] if at in labels else _MISSING for at in used}
        # It warns of a column with both numbers and text, which is seen to later.
        with opened(self._path) as text, warnings.catch_warnings(action="ignore"):
            try:
                frame = pd.read_csv(
                    _Headed(self._separator, len(self._header.cells), self._skip_header(text)),
                    sep=self._separator,
                    usecols=used,
                    index_col=False,
                    dtype={str(at): object for at in labels if at not in counts},
                    keep_default_na=False,
                    na_values={str(at): words for at, words in missing.items()},
                    skipinitialspace=True,
                    **_EXACT_FLOATS,
                )
            except pd.errors.ParserError as problem:
                raise UsageError(f"is not a table: {problem}") from None
        return frame.set_axis(used, axis="columns")

    def place(self, row: int) -> str:
        line = next(islice(self._lines(), row, None), None)
        return f"{shown(self._path)}: {f'line {line.number}' if line else 'its last line'}"


def _has_padding(chunk: bytes, separator: bytes) -> bool:
    data = np.frombuffer(b"\n" + chunk, np.uint8)
    before = data[:-2]
    starts = (before <= ord('"')) | (before == ord(separator))
    return bool((starts & (data[1:-1] == ord("0")) & (data[2:] - ord("0") < 10)).any())


def _has_decimal_comma(chunk: bytes, separator: bytes) -> bool:
    if (b'"' if separator == b"," else b",") not in chunk:
        return False
    with_comma = rb'"[+-]?[\d.]+,\d+"' if separator == b"," else rb",(?<=\d,)\d"
    if not re.search(with_comma, chunk):
        return False
    rows = csv.reader(chunk.decode().splitlines(), delimiter=separator.decode())
    return has_decimal_comma({cell for row in rows for cell in row})


class _Headed:
    """Rows under a header of positions, so that pandas neither renames nor shifts a column."""

    def __init__(self, separator: str, width: int, rows: TextIO) -> None:
        self._header, self._rows = separator.join(map(str, range(width))) + "\n", rows

    def read(self, size: int = -1) -> str:
        header, self._header = self._header, ""
        return header + self._rows.read(size)

    def __iter__(self) -> Iterator[str]:  # by which pandas knows a file
        raise NotImplementedError
