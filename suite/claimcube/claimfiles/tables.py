"""Find a table's header and walk its rows, for published tables and result files alike."""

import csv
import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from claimcube.claimfiles.spelling import Names, plain_numbers, tidied
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label

HEADER_WITHIN = 100  # rows
MARKDOWN = ".md", ".markdown", ".qmd"
LATEX = ".tex"
_POINTERS = {b"version https://git-lfs.": "git lfs pull", b"/annex/objects/": "git annex get"}


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """One of the tables in a file, as text."""

    title: str
    lines: Sequence[Line]


def _fit(line: Line, wanted: Names) -> tuple[int, bool, int, int]:
    named = {wanted.find(cell) for cell in line.cells} - {None}
    return len(named), len(line.cells) > 1, -line.number, len(line.cells)


def header_among(lines: Iterable[Line], wanted: Collection[str]) -> Line:
    """The first row that names the most of the wanted columns, so a title above does no harm."""
    names, tried = Names(wanted), []
    for line in islice((line for line in lines if any(line.cells)), HEADER_WITHIN):
        tried.append((fit := _fit(line, names), line))
        if fit[:2] == (len(wanted), True):
            break
    if not tried:
        raise UsageError("is empty")
    fit, best = max(tried)
    return best if fit[0] or not wanted else _likeliest([line for _, line in tried], wanted)


def _likeliest(lines: Sequence[Line], misspelt: Collection[str]) -> Line:
    """Where no row has a wanted name, so that the error can offer those of the true header."""

    def likeness(line: Line) -> tuple[bool, bool, bool, int]:
        cells = [cell.casefold()[:200] for cell in line.cells]
        is_close = any(difflib.get_close_matches(name.casefold(), cells) for name in misspelt)
        is_comment = line.cells[0].startswith(("# ", "% ", "//"))
        return not is_comment, len(cells) > 1, is_close, -line.number

    return max(lines, key=likeness)


def header_and_separator(head: Sequence[str], wanted: Collection[str]) -> tuple[Line, str]:
    """From the first lines of a text. The header settles the separator too."""
    found = []
    for separator in [s for s in ",;\t|" if any(s in line for line in head)] or [","]:
        reader = _reader(head, separator)
        lines = (Line(reader.line_num, list(map(tidied, cells))) for cells in reader)
        try:
            found.append((header_among(lines, wanted), separator))
        except UsageError:
            continue
    if not found:
        raise UsageError("is empty")
    return max(found, key=lambda pair: _fit(pair[0], Names(wanted)))


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(2**31 - 1)  # a cell may hold a model's whole answer
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def lines_under(header: Line, separator: str, text: Iterable[str]) -> Iterator[Line]:
    """The rows of the text that follows the header. It refuses a quote that swallows rows."""
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in chain(text, ["\n"]):  # an open quote takes the last one in too
            taken.append(line)
            yield line

    number = header.number + 1
    for cells in _reader(watched(), separator):
        if len(taken) > 1 and _swallows_rows(taken, cells, separator):
            raise UsageError(
                f"line {number} opens a quote and does not close it, which would hide the rows "
                "that follow: close it, or delete it"
            )
        if len(cells) > 1 or taken[0].strip(" \t\n"):
            yield Line(number, cells)
        number += len(taken)
        taken.clear()


def _swallows_rows(taken: list[str], cells: list[str], separator: str) -> bool:
    """A cell may span lines, unless it ends amiss or each of its lines looks like a row."""

    def numeric(row: list[str]) -> list[bool]:
        plain = plain_numbers(row)
        return [plain.get(cell, "nan") != "nan" for cell in row]

    try:
        list(_reader((re.sub(r'" +(?=\W)', '"', line) for line in taken), separator, strict=True))
    except csv.Error:
        return True
    own, *others = (numeric(line.split(separator)) for line in taken if line.strip())
    return any(own) and bool(others) and all(other == own for other in others)


def is_row(line: Line, header: Line) -> bool:
    """Not if it is blank or the header again. It refuses a row whose cells are out of place."""
    if len(line.cells) > len(header.cells) and any(map(tidied, line.cells[len(header.cells) :])):
        raise UsageError(f"line {line.number} has more cells than the header: is a comma unquoted?")
    cells = [cell.strip(" \t\ufeff") for cell in line.cells]
    named = set(header.cells).intersection(cells) - {""}
    if named and all(a == b for a, b in zip_longest(cells, header.cells, fillvalue="")):
        return False
    if len(named) > 1 and named >= set(header.cells) - {""}:
        raise UsageError(f"line {line.number} is another header: keep one table in a file")
    return any(cells)


def rows_of(sheet: Sheet, wanted: Collection[str]) -> tuple[Line, list[Line]]:
    header = header_among(sheet.lines, wanted)
    rows = [line for line in sheet.lines if line.number > header.number and is_row(line, header)]
    if not rows:
        raise UsageError("has no rows under its header")
    return header, rows


def chosen_sheet(sheets: Sequence[Sheet], wanted: Collection[str], title: str | None) -> Sheet:
    """The one with this title, and of several, the one whose header names the most columns."""
    sheets = [sheet for sheet in sheets if any(any(line.cells) for line in sheet.lines)]
    if not sheets:
        raise UsageError("has no table")
    titles = [sheet.title for sheet in sheets]
    if title is not None:
        if (own := Names(titles).find(title)) is None:
            raise UsageError(f"records: there is no table {title!r}; {nearest(title, titles)}")
        sheets = [sheet for sheet in sheets if sheet.title == own]
    fits = [_fit(header_among(sheet.lines, wanted), Names(wanted))[0] for sheet in sheets]
    best, *rivals = (sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == max(fits))
    if rivals:
        raise UsageError(
            f"has several tables that fit, under {best.title!r} and {rivals[0].title!r}: give each "
            f"its own heading, label or sheet, and name one, as in records = {best.title!r}"
        )
    return best


def markdown_sheets(text: str) -> list[Sheet]:
    """Its tables as they are shown, without markup, each with the heading above it."""
    from markdown_it import MarkdownIt

    sheets: list[Sheet] = []
    lines: list[Line] = []
    title = opened = ""
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "table_open":
            sheets.append(Sheet(title, lines := []))
        elif token.type == "tr_open" and token.map:
            lines.append(Line(token.map[0] + 1, []))
        elif token.type == "inline":
            parts, shown = token.children or [], []
            for before, part in zip([None, *parts], parts, strict=False):
                is_footnote = before is not None and before.content == "<sup>"
                if part.type in ("text", "code_inline") and not is_footnote:
                    shown.append(part.content)
                elif part.content.startswith("<br"):
                    shown.append(" ")
            if opened == "heading_open":
                title = tidied("".join(shown))
            elif opened in ("th_open", "td_open"):
                lines[-1].cells.append(tidied("".join(shown)))
        opened = token.type
    return sheets


def position_of(name: str, header: Sequence[str]) -> int | None:
    if (own := Names(header).find(name)) is None:
        return None
    if header.count(own) > 1:
        raise UsageError(f"has two columns named {own!r}")
    return header.index(own)


def no_column(name: str, header: Iterable[str]) -> str:
    return f"has no column {name!r}; {nearest(name, filter(None, header))}"


def no_label(dim: str) -> str:
    return f'has no {dim}: every row needs all of its labels, or fill = ["{dim}"] for the one above'


def refuse_pointer(path: Path) -> None:
    """A clone may hold a few lines in place of a large file."""
    try:
        with path.open("rb") as file:
            start = file.read(100)
    except OSError:  # which reading it will report
        return
    for mark, command in _POINTERS.items():
        if start.startswith(mark):
            kind = "Git LFS" if "lfs" in command else "git-annex"
            raise UsageError(f"is a {kind} pointer, and not the data: run `{command}`")


def column_of(rows: Sequence[Mapping[str, Label]], name: str) -> str:
    """In a published table, a column's name may be in other letters than the variable's."""
    is_table = bool(rows) and getattr(rows[0], "written", None)
    return (is_table and Names(set().union(*rows)).find(name)) or name
