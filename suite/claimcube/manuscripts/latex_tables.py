"""A table as LaTeX's tabular."""

import re
from collections.abc import Sequence

from claimcube.claimfiles.layouts import Markup
from claimcube.errors import UsageError
from claimcube.output.cell_text import in_latex
from claimcube.output.tabulation import Cell, Grid

_BOOKTABS = re.compile(r"^[^%\r\n]*(\\usepackage[^%\r\n]*\bbooktabs\b|\\toprule)", re.MULTILINE)
_TABULAR = re.compile(r"\\begin\{tabular\}((?!\\end\{tabular\}).)*\\end\{tabular\}", re.DOTALL)
_NO_ROW = re.compile(r"\\(begin|end|caption|label|(sub)*section|paragraph)\b")


def has_booktabs(text: str) -> bool:
    return bool(_BOOKTABS.search(text))


def lines_of(grid: Grid, booktabs: bool) -> list[str]:
    top, middle, bottom = r"\hline", r"\hline", r"\hline"
    if booktabs:
        top, middle, bottom = r"\toprule", r"\midrule", r"\bottomrule"
    columns = "".join("r" if numeric else "l" for numeric in grid.numeric)
    head = [_row(line, grid.markup) for line in grid.head]
    body = rows_of(grid)
    return [rf"\begin{{tabular}}{{{columns}}}", top, *head, middle, *body, bottom, r"\end{tabular}"]


def rows_of(grid: Grid) -> list[str]:
    return [_row(row, grid.markup) for row in grid.body]


def _row(cells: Sequence[Cell], markup: Markup | None) -> str:
    texts = []
    for cell in cells:
        text = in_latex(cell, markup)
        texts.append(rf"\multicolumn{{{cell.span}}}{{c}}{{{text}}}" if cell.span > 1 else text)
    row = " & ".join(texts).strip() + r" \\"
    # The line break or the rule before it would take [ or * for its own argument.
    return f"{{}}{row}" if row.startswith(("[", "*")) else row


def reads_as(lines: list[str], only_rows: bool) -> object:
    """The cells' words, so that a formatter may indent the rows and pad the columns."""
    text = "\n".join(lines).strip()
    if only_rows and text and (_NO_ROW.search(text) or not text.endswith(r"\\")):
        raise UsageError("there is more than rows between its comments: move the rest outside")
    if text and not only_rows and not _TABULAR.fullmatch(text):
        raise UsageError(
            "there is more than one tabular between its comments: move the rest outside, or "
            "add the word `body` if they stand inside your own tabular"
        )
    return re.sub(r"(?<!\\)&|\\\\", r" \g<0> ", text).split()
