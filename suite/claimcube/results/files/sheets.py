"""Tables that people lay out by hand: in a spreadsheet, in Markdown or in LaTeX."""

import datetime
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from claimcube.claimfiles import tables
from claimcube.claimfiles.spelling import has_decimal_comma, printed_numbers, tidied
from claimcube.claimfiles.tables import Line, Sheet
from claimcube.errors import UsageError, needing_extra
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, opened
from claimcube.results.rows import Table


def read_markdown(path: Path, wanted: Wanted) -> Table:
    with opened(path) as text:
        sheets = tables.markdown_sheets(text.read())
    sheet = tables.chosen_sheet(sheets, wanted.in_header, wanted.records)
    return _table(sheet, wanted, f"{shown(path)}: line")


def read_latex(path: Path, wanted: Wanted) -> Table:
    """Its entries are as a paper prints them, so a spread or a mark after a number is dropped."""
    from claimcube.claimfiles.latex import latex_sheets

    with opened(path) as text:
        sheet = tables.chosen_sheet(latex_sheets(text.read()), wanted.in_header, wanted.records)
    table, columns = _table(sheet, wanted, f"{shown(path)}: line"), {}
    for name in set(table.frame) - {*wanted.dims, *wanted.labels}:
        numbers = printed_numbers(set(table.frame[name]), table.decimal_comma)
        columns[name] = table.frame[name].replace({cell: own[0] for cell, own in numbers.items()})
    return replace(table, frame=table.frame.assign(**columns))


def read_xlsx(path: Path, wanted: Wanted) -> Table:
    try:
        with (
            needing_extra("xlsx", "a spreadsheet"),
            warnings.catch_warnings(action="ignore"),  # of styles and extensions, never of values
            pd.ExcelFile(path, "openpyxl") as book,
        ):
            tops = [_sheet(book, title, tables.HEADER_WITHIN) for title in book.sheet_names]
            title = tables.chosen_sheet(tops, wanted.in_header, wanted.records).title
            sheet = _sheet(book, title, None)
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as problem:
        raise UsageError(f"cannot be read as xlsx: {problem}") from None
    table = _table(sheet, wanted, f"{shown(path)}: sheet {title!r}, row")
    return replace(table, decimal_comma=False)  # its numbers are stored as numbers


def _sheet(book: pd.ExcelFile, title: str, rows: int | None) -> Sheet:
    frame = pd.read_excel(book, title, header=None, nrows=rows, dtype=object, na_filter=False)
    cells = frame.to_numpy().tolist()
    return Sheet(title, [Line(i, list(map(_text, row))) for i, row in enumerate(cells, 1)])


def _text(cell: object) -> str:
    """A spreadsheet's types are its guesses, so its cells are read as a CSV file's are."""
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return "#ERROR" if cell != cell else tidied(str(cell))  # pandas gives NaN for an error


def _table(sheet: Sheet, wanted: Wanted, unit: str) -> Table:
    header, rows = tables.rows_of(sheet, wanted.in_header)
    columns = wanted.among(header.cells)
    padded = [[*row.cells, *[""] * (len(header.cells) - len(row.cells))] for row in rows]
    cells = {name: [row[at] for row in padded] for name, at in columns.items()}
    frame = pd.DataFrame(cells, [row.number for row in rows], dtype=object)
    comma = has_decimal_comma(cell for row in rows for cell in row.cells)
    return Table(
        frame, header.cells, lambda line: f"{unit} {line}", untyped=columns, decimal_comma=comma
    )
