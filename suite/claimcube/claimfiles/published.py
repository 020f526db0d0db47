"""The numbers that a source published: rows in the claim file, or a table as it was printed."""

import io
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec import Struct

from claimcube.claimfiles import tables
from claimcube.claimfiles.schema import convert
from claimcube.claimfiles.spelling import (
    Labels,
    Names,
    Printed,
    half_a_digit,
    has_decimal_comma,
    printed_numbers,
    tidied,
)
from claimcube.claimfiles.tables import Line, Sheet
from claimcube.errors import UsageError, nearest, within
from claimcube.files import read_text, shown
from claimcube.labels import Axes, Label, describe


class PrintedTable(Struct):
    file: Path
    dims: list[str] = []
    wide: str | None = None
    variable: str | None = None
    scale: float = 1.0
    rename: dict[str, Label] = {}
    records: str | None = None
    fill: list[str] = []

    def __post_init__(self) -> None:
        if (self.wide is None) != (self.variable is None) or (self.wide and not self.dims):
            raise ValueError("`wide` goes with `variable`, and `dims`, the columns that label rows")
        if not (math.isfinite(self.scale) and self.scale):
            raise ValueError("scale must be a finite number other than 0")


class PublishedRow(dict[str, Label]):
    """Empty cells are left out. Text that is no number stays text, to be refused if it is read."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.written: dict[str, str] = {}  # a table's cells, since any may prove to be a label
        self.reach: dict[str, float] = {}  # half of each number's last digit
        self.spread: dict[str, Printed] = {}  # what was printed beside it
        self.scale = 1.0

    def __repr__(self) -> str:
        """All of it, since cached verdicts are keyed on this."""
        return repr((dict(self), self.written, self.reach, self.scale))


def published_rows(
    given: Any, claim_file: Path, grid: Axes, dims: Sequence[str]
) -> tuple[PublishedRow, ...]:
    if isinstance(given, list) and all(isinstance(row, dict) for row in given):
        return tuple(_inline(row, grid) for row in given)
    if not isinstance(given, str | Path | dict):
        raise UsageError("expected a list of rows, the path of a table, or { file = ... }")
    keys = given if isinstance(given, dict) else {"file": given}
    keys = {key: float(v) if isinstance(v, float) else v for key, v in keys.items()}
    if isinstance(rename := keys.get("rename"), dict):
        keys["rename"] = {k: str(v) if isinstance(v, float) else v for k, v in rename.items()}
    table = convert(keys, PrintedTable, claim_file)
    with within(shown(table.file)):
        return tuple(_from_table(table, grid, [*table.dims, *grid, *dims]))


def _inline(given: Mapping[str, Any], grid: Axes) -> PublishedRow:
    for key, value in given.items():
        if not isinstance(value, Label):
            raise UsageError(f"{key}: expected a number, text, true or false")
        if key in grid and value not in grid[key]:
            raise UsageError(f"{key} has no label {value!r}; {nearest(value, grid[key])}")
    row = PublishedRow(f"published row {{{describe(given)}}}")
    row.update({key: float(v) if isinstance(v, float) else v for key, v in given.items()})
    row.reach = {key: half_a_digit(v) for key, v in given.items() if not isinstance(v, str | bool)}
    return row


def _from_table(table: PrintedTable, grid: Axes, dims: Sequence[str]) -> Iterator[PublishedRow]:
    wanted = {*dims, *(theirs for theirs, ours in table.rename.items() if ours in dims)}
    header, lines = tables.rows_of(_sheet(table, wanted), wanted)
    renamable, known = Names(table.rename), Names(dims)
    texts = dict.fromkeys(cell for line in (header, *lines) for cell in line.cells)
    if absent := table.rename.keys() - map(renamable.find, texts):
        name = min(absent)
        raise UsageError(f"rename: the table has no {name!r}; {nearest(name, texts)}")

    def renamed(text: str) -> str:
        return str(table.rename.get(renamable.find(text) or "", text))

    names = _named([known.find(name) or name for name in map(renamed, header.cells)], table.dims)
    written = list(_long(table, names, _filled(table.fill, names, lines)))
    labelling = {*dims, table.wide}
    columns = dict.fromkeys(name for _, cells in written for name in cells)
    comma = has_decimal_comma(texts)
    numbers = {n: printed_numbers({row.get(n, "") for _, row in written}, comma) for n in columns}
    on_grid = {dim: Labels(labels) for dim, labels in grid.items()}
    for number, cells in written:
        row = PublishedRow(f"{shown(table.file)}: line {number}")
        row.written, row.scale = {n: renamed(t) for n, t in cells.items() if t}, table.scale
        for name, text in row.written.items():
            if name in labelling:
                label = on_grid[name].find(text) if name in on_grid else None
                row[name] = text if label is None else label
            else:
                _add(row, name, text, numbers[name].get(cells[name]))
        for dim in table.dims if row.reach else ():
            if dim not in row:
                raise UsageError(f"line {number} {tables.no_label(dim)}")
        yield row


def _sheet(table: PrintedTable, wanted: Collection[str]) -> Sheet:
    if table.file.suffix.lower() in (".xlsx", ".xls", ".json", ".parquet", ".nc", ".pdf"):
        raise UsageError("a published table is CSV, Markdown or LaTeX")
    tables.refuse_pointer(table.file)
    text = read_text(table.file)
    if table.file.suffix.lower() == tables.LATEX:
        from claimcube.claimfiles.latex import latex_sheets

        return tables.chosen_sheet(latex_sheets(text), wanted, table.records)
    if table.file.suffix.lower() in tables.MARKDOWN:
        return tables.chosen_sheet(tables.markdown_sheets(text), wanted, table.records)
    lines = io.StringIO(text).readlines()
    header, separator = tables.header_and_separator(lines[: tables.HEADER_WITHIN], wanted)
    rows = tables.lines_under(header, separator, lines[header.number :])
    return Sheet("", [header, *(Line(n, list(map(tidied, cells))) for n, cells in rows)])


def _named(names: list[str], dims: Sequence[str]) -> list[str]:
    """The corner above the rows' labels is often left empty."""
    for dim in dims:
        if dim not in names and not names[0]:
            names[0] = dim
        elif dim not in names:
            raise UsageError(tables.no_column(dim, names))
    for name in filter(None, names):
        tables.position_of(name, names)  # which refuses two of one name
    return names


def _filled(fill: Sequence[str], names: Sequence[str], lines: Sequence[Line]) -> Iterator[Line]:
    """An empty cell of these columns takes the label above it."""
    above = {}
    for name in fill:
        if (at := tables.position_of(name, names)) is None:
            raise UsageError(f"fill: the table {tables.no_column(name, names)}")
        above[at] = ""
    for number, cells in lines:
        above |= {at: cell for at, cell in enumerate(cells) if at in above and cell}
        yield Line(number, [above.get(at, cell) for at, cell in enumerate(cells)])


def _long(
    table: PrintedTable, names: Sequence[str], lines: Iterable[Line]
) -> Iterator[tuple[int, dict[str, str]]]:
    """A wide table gives a row for each of its numbers."""
    for number, cells in lines:
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if table.wide and table.variable:
            labels = {dim: row.pop(dim, "") for dim in table.dims}
            for name, cell in row.items():
                yield number, labels | {table.wide: name, table.variable: cell}
        else:
            yield number, row


def _add(row: PublishedRow, name: str, text: str, number: tuple[str, str | None] | None) -> None:
    if number is None:
        row[name] = text
    elif math.isfinite(float(number[0])):
        row[name] = scaled(value := Printed.of(number[0]), row.scale)
        row.reach[name] = half_a_digit(value, row.scale)
        if number[1]:
            row.spread[name] = Printed.of(number[1])


def scaled(number: Printed, scale: float) -> float:
    """In decimal, so that 68.4 hundredths are 0.684."""
    return float(Decimal(number.text) * Decimal(repr(scale)))
