"""Read a tidy table: one row a point, one column a dimension or a variable."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from claimcube.errors import UsageError, nearest, within
from claimcube.files import read_text, shown
from claimcube.labels import Label, canonical, describe

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "inf", "-inf"}
_SUMMARY = re.compile(r"(grand )?totals?|average|avg|mean|overall", re.IGNORECASE)
_HEADER_WITHIN = 30  # rows


class TableRow(dict[str, Label]):
    """Empty cells are left out. Text that is no number stays text, to be refused if it is read."""

    place: str = ""


def read_rows(path: Path, dims: Sequence[str], all_dims: bool = False) -> list[TableRow]:
    with within(shown(path)):
        try:
            header, lines = _from_header(unicodedata.normalize("NFC", read_text(path)), dims)
        except csv.Error as problem:
            raise UsageError(f"is not a table: {problem}") from None
        header = [same_name(name, dims) or name for name in header]
        for dim in dims if all_dims else ():
            if dim not in header:
                raise UsageError(f"has no column {dim!r}; {nearest(dim, filter(None, header))}")
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise UsageError(f"has two columns named {twice[0]!r}")
        if not lines:
            raise UsageError("has no rows under its header")
        rows = [_row(header, number, cells, dims, all_dims) for number, cells in lines]
        for dim in dims if all_dims else ():
            _refuse_summary(rows, dim)
    for dim in dims:
        _type_labels(rows, dim)
    for row in rows:
        row.place = f"{shown(path)}: {row.place}"
    return rows


def same_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that this is, in any case of letters where that leaves no doubt."""
    alike = [other for other in known if other.casefold() == name.casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def _refuse_summary(rows: list[TableRow], dim: str) -> None:
    """A paper's closing "Average" row would count as one more data set."""
    labels = list(dict.fromkeys(str(row[dim]) for row in rows))
    if len(labels) > 2 and _SUMMARY.fullmatch(labels[-1]):
        first = next(row for row in rows if row[dim] == labels[-1])
        raise UsageError(
            f"{first.place}: {dim} = {labels[-1]!r} looks like a summary of the rows above: "
            "delete it, or move it up if it is data"
        )


def _from_header(text: str, dims: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the row that names the dimensions, which settles the separator too."""

    def split(separator: str, limit: int | None = None) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, limit))
        return [(number, cells) for number, cells in rows if any(cells)]

    def named(cells: list[str]) -> int:
        return len({same_name(cell, dims) for cell in cells} - {None})

    candidates = [
        (named(cells), len(cells) > 1, -position, len(cells), separator)
        for separator in ",;\t|"
        for position, (_, cells) in enumerate(split(separator, _HEADER_WITHIN))
    ]
    if not candidates:
        raise UsageError("is empty")
    *_, position, _, separator = max(candidates, key=lambda candidate: candidate[:4])
    (_, header), *lines = split(separator)[-position:]
    return header, [(number, cells) for number, cells in lines if cells != header]


def _row(
    header: list[str], number: int, cells: list[str], dims: Sequence[str], all_dims: bool
) -> TableRow:
    if any(cells[len(header) :]):
        raise UsageError(f"line {number} has more cells than the header: is a comma unquoted?")
    row = TableRow()
    row.place = f"line {number}"
    for name, text in zip(header, cells, strict=False):
        if name in dims and text:
            row[name] = text
        elif name and text.lower() not in _MISSING:
            row[name] = _number(text)
    if all_dims and (empty := [dim for dim in dims if dim not in row]):
        raise UsageError(f"line {number} has no {empty[0]}: every row needs all of its labels")
    return row


def _number(text: str) -> float | str:
    plain = text.replace("\N{MINUS SIGN}", "-")
    return float(plain) if _NUMBER.fullmatch(plain) and math.isfinite(float(plain)) else text


def _type_labels(rows: list[TableRow], dim: str) -> None:
    """A column of labels is numeric only if all of it is, and no two labels then become one."""
    texts = {str(row[dim]) for row in rows if dim in row}
    if {text.lower() for text in texts} <= {"true", "false"}:
        for row in filter(lambda row: dim in row, rows):
            row[dim] = str(row[dim]).lower() == "true"
        return
    numbers = {text: canonical(_number(text)) for text in texts}
    if not any(isinstance(n, str) or abs(n) >= 2**53 for n in numbers.values()) and len(
        set(numbers.values())
    ) == len(texts):
        for row in rows:
            if dim in row:
                row[dim] = numbers[str(row[dim])]


def why_no_number(text: str) -> str:
    if re.search(r"\d\s*(\(|±|\+/?-)", text):
        return "it holds a value and its spread; give each a column of its own"
    if re.fullmatch(r"[+-]?[\d., '\u00a0\u202f]+", text):
        return "write decimals with a point, and no thousands separator"
    return "write a plain number, with no unit or mark, or leave the cell empty"


def column_of(rows: Sequence[Mapping[str, Label]], name: str) -> str:
    """In a table, a column's name may be in other letters than the variable's."""
    is_table = bool(rows) and isinstance(rows[0], TableRow)
    return (is_table and same_name(name, set().union(*rows))) or name


def place_of(row: Mapping[str, Label]) -> str:
    return getattr(row, "place", None) or f"published row {{{describe(row)}}}"
