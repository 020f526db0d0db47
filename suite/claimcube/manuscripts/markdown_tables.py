"""A table as Markdown's pipe table."""

from markdown_it import MarkdownIt

from claimcube.errors import UsageError
from claimcube.output.cell_text import in_markdown
from claimcube.output.tabulation import Grid

_PARSER = MarkdownIt("commonmark").enable("table")


def lines_of(grid: Grid) -> list[str]:
    """With a blank line at each end, which pandoc needs beside a comment."""
    heads = (
        [in_markdown(cell, grid.markup) for cell in line for _ in range(cell.span)]
        for line in grid.head
    )
    head = [", ".join(filter(None, labels)) for labels in zip(*heads, strict=True)]
    rule = "".join("|--:" if numeric else "|---" for numeric in grid.numeric) + "|"
    body = [_row([in_markdown(cell, grid.markup) for cell in row]) for row in grid.body]
    return ["", _row(head), rule, *body, ""]


def _row(cells: list[str]) -> str:
    return "".join(f"| {cell} " if cell else "| " for cell in cells) + "|"


def reads_as(lines: list[str]) -> object:
    """What a reader sees, so that a formatter may pad the columns or escape in its own way."""
    tokens = _PARSER.parse("\n".join(lines))
    if tokens and [t.type for t in tokens if t.level == 0] != ["table_open", "table_close"]:
        raise UsageError("there is more than a table between its comments: move the rest outside")
    if any(line.strip() and "|" not in line for line in lines):  # which would pass for a row
        raise UsageError("there is text under the table between its comments: move it outside")
    return _PARSER.renderer.render(tokens, _PARSER.options, {})
