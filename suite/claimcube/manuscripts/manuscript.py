"""One file of a paper: its marks and tables against the record, and its corrected text."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Protocol

from claimcube.claimfiles.layouts import Layout
from claimcube.claimfiles.patterns import source_and_name
from claimcube.claimfiles.references import Reference, words_of
from claimcube.errors import UsageError, within
from claimcube.files import shown
from claimcube.manuscripts import latex_marks, latex_tables, markdown_marks, markdown_tables
from claimcube.manuscripts.corrections import InLine, corrected_number, corrected_verdict
from claimcube.manuscripts.marks import (
    Broken,
    Ignored,
    Lines,
    Mark,
    TableBlock,
    TableComment,
    with_tables,
)
from claimcube.output.tabulation import tabulate
from claimcube.records.claim_result import ClaimResult
from claimcube.records.quoting import quoted

_NEAR = 200  # characters on each side of a mark that may bear on its meaning


class Quotable(Protocol):
    """The recorded results. Each method raises UsageError for what is unknown or out of date."""

    def result(self, claim_id: str, preset: str | None) -> ClaimResult | None: ...
    def layout(self, table_id: str, preset: str | None) -> Layout: ...
    def has_source(self, name: str) -> bool: ...


@dataclass(frozen=True)
class CheckedMark:
    file: str
    line: int
    id: str
    field: str
    printed: str
    recorded: float | str
    corrected: str | None  # what should stand there; None if it agrees

    def __str__(self) -> str:
        what = self.id if self.field == "estimate" else f"{self.id} ({self.field})"
        return (
            f"{self.file}:{self.line}: {what} reads {self.printed}; the record has {self.corrected}"
        )


@dataclass(frozen=True)
class CheckedTable:
    file: str
    line: int
    id: str
    printed: str
    corrected: str | None  # what should stand between its comments; None if it agrees

    def __str__(self) -> str:
        """With the lines that differ."""
        old, new = (
            [" ".join(line.split()) for line in text.splitlines() if line.strip()]
            for text in (self.printed, self.corrected or self.printed)
        )
        return "\n".join(
            [
                f"{self.file}:{self.line}: the table {self.id} is not the record's",
                *(f"  - {line}" for line in old if line not in new),
                *(f"  + {line}" for line in new if line not in old),
            ]
        )


@dataclass(frozen=True)
class IgnoredMark:
    file: str
    line: int
    why: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: ignored: {self.why}"


@dataclass
class Manuscript:
    text: str  # corrected
    marks: list[CheckedMark] = field(default_factory=list)
    tables: list[CheckedTable] = field(default_factory=list)
    ignored: list[IgnoredMark] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def checked(path: Path, text: str, recorded: Quotable) -> Manuscript:
    suffixes = *markdown_marks.SUFFIXES, *latex_marks.SUFFIXES
    if path.suffix.lower() not in suffixes:
        known = ", ".join(suffixes)
        return Manuscript(text, errors=[f"{shown(path)}: marks are read in {known} files"])
    if "\0" in text:
        return Manuscript(text, errors=[f"{shown(path)} holds zero bytes: save it as UTF-8"])
    return _Checker(path, text, recorded).manuscript()


class _Checker:
    def __init__(self, path: Path, text: str, recorded: Quotable) -> None:
        self._name, self._text, self._recorded = shown(path), text, recorded
        self._latex = path.suffix.lower() in latex_marks.SUFFIXES
        self._lines, self._made = Lines(text), Manuscript(text)
        self._edits: list[tuple[slice, str]] = []

    def manuscript(self) -> Manuscript:
        text, made = self._text, self._made
        marks = latex_marks.marks_in(text) if self._latex else markdown_marks.marks_in(text)
        for found in with_tables(text, self._lines, marks):
            line = self._lines.number(found.at)
            try:
                match found:
                    case Mark():
                        self._mark(found, line)
                    case TableBlock():
                        self._table(found, line)
                    case TableComment():
                        self._unclosed(found, line)
                    case Ignored(why=why):
                        made.ignored.append(IgnoredMark(self._name, line, why))
                    case Broken(problem=problem):
                        raise UsageError(problem)
            except UsageError as mistake:
                made.errors.append(f"{self._name}:{line}: {mistake}")
        pieces, kept = [], 0
        for place, corrected in self._edits:
            pieces += [text[kept : place.start], corrected]
            kept = place.stop
        made.text = "".join([*pieces, text[kept:]])
        return made

    def _mark(self, mark: Mark, line: int) -> None:
        reference, printed = Reference.parse(mark.says), self._text[mark.shown]
        if (result := self._recorded.result(reference.id, reference.preset)) is None:
            raise UsageError(f"there is no claim {reference.id!r} under this preset")
        answer = quoted(reference, result)
        if isinstance(answer, str):
            corrected = corrected_verdict(printed, answer)
        else:
            number = Decimal(repr(answer)).scaleb(2 if reference.percent else 0)
            unit = result.claim.unit if result.claim else ""
            corrected = corrected_number(self._in_line(mark), number, reference, unit)
            answer = float(number)
        self._made.marks.append(
            CheckedMark(self._name, line, reference.id, reference.part, printed, answer, corrected)
        )
        if mark.warning:
            self._made.warnings.append(f"{self._name}:{line}: {mark.warning}")
        if corrected is not None:
            self._edits.append((mark.shown, corrected))

    def _in_line(self, mark: Mark) -> InLine:
        start, _ = self._lines.around(mark.at)
        before = self._text[max(start, mark.at - _NEAR) : mark.at]
        after = self._text[mark.end : mark.end + _NEAR]
        if not self._latex:
            return InLine(before, self._text[mark.shown], after, "-")
        after = re.split(r"(?<!\\)%", after, maxsplit=1)[0]  # a bare % starts a comment
        return InLine(before, self._text[mark.shown], after, r"\ensuremath{-}")

    def _unclosed(self, comment: TableComment, line: int) -> None:
        """People also write comments such as "% table w/o the baseline"."""
        first_word = (comment.says or "").strip('"').split()[0]
        if self._recorded.has_source(source_and_name(first_word)[0]):
            closer = "% /table" if self._latex else "<!-- /table -->"
            raise UsageError(f"the table is not closed by {closer}")
        why = "a comment that names no claim file's table, and is not closed"
        self._made.ignored.append(IgnoredMark(self._name, line, why))

    def _table(self, block: TableBlock, line: int) -> None:
        table_id, preset, only_rows = _table_words(block.says, self._latex)
        layout = self._recorded.layout(table_id, preset)
        with within(layout.place):
            grid = tabulate(layout, lambda i, other: self._recorded.result(i, other or preset))
        printed = self._text[block.inside]
        old = [re.sub(r"^[ \t>]*", "", row) for row in re.split(r"\r\n?|\n", printed)]
        if self._latex:
            new = latex_tables.lines_of(grid, latex_tables.has_booktabs(self._text))
            new = latex_tables.rows_of(grid) if only_rows else new
            agrees = latex_tables.reads_as(old, only_rows) == latex_tables.reads_as(new, only_rows)
        else:
            new = markdown_tables.lines_of(grid)
            agrees = markdown_tables.reads_as(old) == markdown_tables.reads_as(new)
        corrected = None
        if not agrees:
            corrected = "".join((block.indent + row).rstrip() + block.line_end for row in new)
            corrected = self._encodable(corrected)
            self._edits.append((block.inside, corrected))
        self._made.tables.append(CheckedTable(self._name, line, table_id, printed, corrected))

    def _encodable(self, table: str) -> str:
        """A file that is not UTF-8 gets nothing but ASCII, since its encoding is not known."""
        if table.isascii() or not re.search("[\udc80-\udcff]", self._text):
            return table
        if self._latex:
            raise UsageError("the table has characters that need UTF-8: save the file as UTF-8")
        return table.encode("ascii", "xmlcharrefreplace").decode()


def _table_words(says: str, latex: bool) -> tuple[str, str | None, bool]:
    """The table's ID, any preset, and whether only its rows are wanted."""
    table_id, *words = words_of(says)
    preset = None
    for word in words:
        if word.startswith("preset="):
            preset = word.removeprefix("preset=")
        elif not (latex and word == "body"):
            raise UsageError(
                f"a table's comment cannot hold {word!r}: only preset=NAME, and in LaTeX `body`"
            )
    return table_id, preset, "body" in words
