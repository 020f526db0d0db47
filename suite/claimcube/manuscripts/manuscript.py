"""One file of a paper: its marks against the record, and its text with them corrected."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import shown
from claimcube.manuscripts import marks
from claimcube.manuscripts.printed import Printed
from claimcube.manuscripts.references import Reference
from claimcube.records.claim_result import ClaimResult

_VERDICT = re.compile(r"\b(holds?|fails?|inconclusive|skipped)\b", re.IGNORECASE)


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
        what = self.id + f" ({self.field})" * (self.field != "estimate")
        return (
            f"{self.file}:{self.line}: {what} reads {self.printed}; the record has {self.corrected}"
        )


@dataclass
class Manuscript:
    text: str  # corrected
    marks: list[CheckedMark] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def checked(path: Path, text: str, look_up: Callable[[Reference], ClaimResult]) -> Manuscript:
    latex = path.suffix.lower() in marks.LATEX_SUFFIXES
    if not (latex or path.suffix.lower() in marks.MARKDOWN_SUFFIXES):
        suffixes = ", ".join((*marks.MARKDOWN_SUFFIXES, *marks.LATEX_SUFFIXES))
        return Manuscript(text, errors=[f"{shown(path)}: marks are read in {suffixes} files"])
    if "\0" in text:
        return Manuscript(text, errors=[f"{shown(path)} holds zero bytes: save it as UTF-8"])
    manuscript, lines, name = Manuscript(text), marks.Lines(text), shown(path)
    pieces, kept = [], 0
    for mark in (marks.in_latex if latex else marks.in_markdown)(text):
        line = lines.number(mark.at)
        try:
            if mark.shown is None:
                raise UsageError(mark.problem)
            reference, printed = Reference.parse(mark.says), text[mark.shown]
            answer = reference.answer(look_up(reference))
            corrected = _corrected(printed, answer, r"\ensuremath{-}" if latex else "-")
        except UsageError as mistake:
            manuscript.errors.append(f"{name}:{line}: {mistake}")
            continue
        manuscript.warnings += [f"{name}:{line}: {mark.problem}"] * bool(mark.problem)
        recorded = answer if isinstance(answer, str) else float(answer)
        told = reference.id, reference.part, printed, recorded, corrected
        manuscript.marks.append(CheckedMark(name, line, *told))
        if corrected is not None:
            pieces += [text[kept : mark.shown.start], corrected]
            kept = mark.shown.stop
    manuscript.text = "".join([*pieces, text[kept:]])
    return manuscript


def _corrected(text: str, answer: Decimal | str, minus: str) -> str | None:
    if isinstance(answer, Decimal):
        printed = Printed.read(text)
        return None if printed.agrees_with(answer) else printed.replaced(answer, minus)
    if len(words := _VERDICT.findall(text)) != 1:
        raise UsageError(f"{text!r} must be one verdict: holds, fails, inconclusive or skipped")
    if answer.startswith(words[0].lower()):
        return None
    return _VERDICT.sub(answer.capitalize() if words[0].istitle() else answer, text)
