"""The tables in a LaTeX file, as the text that their cells print."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from claimcube.claimfiles.spelling import tidied
from claimcube.claimfiles.tables import Line, Sheet
from claimcube.errors import UsageError, needing_extra

with needing_extra("latex", "a table in LaTeX"):
    from pylatexenc import latex2text, latexwalker, macrospec

# In the notation of pylatexenc: { is an argument, [ an optional one, and * a star.
_TABLES = {"tabular": "[{", "tabular*": "{[{", "tabularx": "{[{", "longtable": "[{"}
_ROW_ENDS = {"\\": "*[", "tabularnewline": "["}
_RULES = {"toprule": "[", "midrule": "[", "bottomrule": "[", "hline": "", "specialrule": "{{{"}
_UNPRINTED = {
    "cline": "{", "addlinespace": "[", "noalign": "{", "rule": "[{{", "label": "{",
    "rowcolor": "[{", "cellcolor": "[{", "color": "[{", "arrayrulecolor": "[{", "hdashline": "[",
    "phantom": "{", "hphantom": "{", "vphantom": "{", "hspace": "*{", "vspace": "*{",
    "cite": "*[[{", "citep": "*[[{", "citet": "*[[{", "footnote": "[{", "footnotemark": "[",
    "tnote": "{", "fontsize": "{{", "endhead": "", "endfirsthead": "", "caption": "*[{",
}  # fmt: skip
_PRINT_THE_LAST = {
    "multicolumn": "{{{", "multirow": "[{[{[{", "textcolor": "[{{", "colorbox": "[{{",
    "makecell": "[{", "shortstack": "[{", "thead": "[{", "rotatebox": "[{{", "scalebox": "{[{",
    "raisebox": "{[[{", "parbox": "[{{", "num": "[{", "href": "{{", "textsuperscript": "{",
    "textsubscript": "{",
}  # fmt: skip
_STYLES = re.compile(
    r"(text|math)(bf|it|rm|sf|tt|sc|sl|cal|normal)?|bm|boldsymbol|(bold|unbold)math|emph|em|"
    r"underline|uline|mbox|ensuremath|bf|it|rm|sf|tt|sc|\w+(series|shape|family)|selectfont|"
    r"tiny|small|[lL]arge|(script|footnote|normal)size|(script|text|display)style|centering"
)
_SYMBOLS = {"pm": "±", "textpm": "±", "times": "\N{MULTIPLICATION SIGN}", "!": "", "xspace": " "}
_START = re.compile(r"\\begin\s*\{(" + "|".join(map(re.escape, _TABLES)) + r")\}")
_FLOAT = re.compile(r"(?s)\\begin\{((?:sideways|wrap)?table\*?)\}.*?\\end\{\1\}")
_COMMENT = re.compile(r"\\.|(%.*)")
# The round brackets of its trims are no argument that pylatexenc knows.
_PARTIAL_RULE = re.compile(r"\\cmidrule *(\[[^\]\n]*\])? *(\([^)\n]*\))? *\{[^}\n]*\}")


@dataclass
class _Cell:
    nodes: list[Any] = field(default_factory=list)
    text: str = ""
    across: int = 1
    down: int = 1


@dataclass
class _Row:
    line: int = 0
    cells: list[_Cell] = field(default_factory=lambda: [_Cell()])
    is_under_a_rule: bool = False


def latex_sheets(text: str) -> list[Sheet]:
    """Each `tabular`, with the `\\label` of its table as its title."""
    text = _COMMENT.sub(lambda found: "" if found[1] else found[0], text)
    text = _PARTIAL_RULE.sub("", text)
    walker = latexwalker.LatexWalker(text, _context(), tolerant_parsing=False)
    floats, sheets, end = list(_FLOAT.finditer(text)), [], 0
    while found := _START.search(text, end):
        try:
            table, start, length = walker.get_latex_environment(found.start())
            rows = list(_rows(table.nodelist, walker))
        except (latexwalker.LatexWalkerError, RecursionError) as problem:
            line, cause = text.count("\n", 0, found.start()) + 1, getattr(problem, "msg", problem)
            raise UsageError(f"the table at line {line} is not LaTeX: {cause}") from None
        end = start + length
        around = next((each[0] for each in floats if each.start() < start < each.end()), "")
        label = re.search(r"\\label\{([^}]*)\}", around or text[start:end])
        sheets.append(Sheet(label[1] if label else "", _lines(rows)))
    return sheets


@functools.cache
def _context() -> Any:
    macros = _ROW_ENDS | _RULES | _UNPRINTED | _PRINT_THE_LAST
    context = latexwalker.get_default_latex_context_db()
    context.add_context_category(
        "tables",
        macros=[macrospec.MacroSpec(name, arguments) for name, arguments in macros.items()],
        environments=[macrospec.EnvironmentSpec(name, given) for name, given in _TABLES.items()],
        prepend=True,
    )
    return context


def _rows(nodes: Sequence[Any], walker: Any) -> Iterator[_Row]:
    row = _Row()
    for node in nodes:
        name = getattr(node, "macroname", None)
        if name in _ROW_ENDS:
            yield row
            row = _Row()
        elif name in _RULES:
            row.is_under_a_rule = True
        elif getattr(node, "specials_chars", None) == "&":
            row.cells.append(_Cell())
            row.line = row.line or walker.pos_to_lineno_colno(node.pos)[0]
        else:
            row.cells[-1].nodes.append(node)
    yield row


def _lines(rows: list[_Row]) -> list[Line]:
    # A row with no & is a title, or the heading of a group of rows.
    for before, row in itertools.pairwise(rows):
        row.is_under_a_rule |= before.is_under_a_rule and not before.line
    rows = [row for row in rows if row.line]
    for row in rows:
        for cell in row.cells:
            cell.text = _tidy(_text(cell.nodes, cell))
        row.cells = [cell for cell in row.cells for _ in range(cell.across)]
    texts = [[cell.text for cell in row.cells] for row in rows]
    for i, row in enumerate(rows):
        for column, cell in enumerate(row.cells):
            first = i if cell.down > 0 else max(0, i + cell.down + 1)
            for other in texts[first : first + abs(cell.down)]:
                if column < len(other) and not other[column]:
                    other[column] = cell.text
    ruled = [i for i, row in enumerate(rows) if i and row.is_under_a_rule]
    depth = ruled[0] if ruled and any(cell.across > 1 for cell in rows[0].cells) else 1
    if depth > 1:  # a heading that spans columns goes before each of theirs
        width = max(map(len, texts[:depth]))
        columns = ([own[i] for own in texts[:depth] if own[i:]] for i in range(width))
        texts[:depth] = [[" ".join(filter(None, dict.fromkeys(each))) for each in columns]]
    return [Line(row.line, own) for row, own in zip(rows[depth - 1 :], texts, strict=True)]


def _text(nodes: Sequence[Any], cell: _Cell) -> str:
    """What some nodes print. It notes in `cell` how many columns and rows they span."""
    parts = []
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        if isinstance(node, latexwalker.LatexMacroNode):
            parts.append(_of_macro(node, following, cell))
        elif isinstance(node, latexwalker.LatexCharsNode):
            parts.append(node.chars)
        elif isinstance(node, latexwalker.LatexSpecialsNode):
            parts.append(_converter().node_to_text(node))
        else:
            parts.append(_text(getattr(node, "nodelist", []), cell))
    return "".join(parts)


def _of_macro(node: Any, following: Any, cell: _Cell) -> str:
    name = node.macroname
    given = [each for each in (node.nodeargd.argnlist if node.nodeargd else ()) if each]
    if name in _UNPRINTED:
        return ""
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if name in _ROW_ENDS or name in _RULES:  # within a cell
        return " "
    if name in ("multicolumn", "multirow"):
        braced = next((each for each in given if getattr(each, "delimiters", "{")[0] == "{"), None)
        count = re.fullmatch(r"\s*(-?[1-9]\d{0,2})(\.\d+)?\s*", _text([braced], cell))
        if count and name == "multirow":
            cell.down = int(count[1])
        elif count:
            cell.across = abs(int(count[1]))
    if name in _PRINT_THE_LAST or _STYLES.fullmatch(name):
        mark = {"textsuperscript": "^", "textsubscript": "_"}.get(name, "")
        return mark + _text(given[-1:], cell)
    if given:
        is_accent = len(name) == 1 and "\\" not in given[0].latex_verbatim()
        return str(_converter().node_to_text(node) if is_accent else node.latex_verbatim())
    symbol = getattr(_converter().latex_context.get_macro_spec(name), "simplify_repl", None)
    if symbol and isinstance(symbol, str) and "%s" not in symbol and "%(" not in symbol:
        return symbol
    # The paper's own macro either wraps an entry, as \best{68.4} does, or is a name, as \ours is.
    wraps = isinstance(following, latexwalker.LatexGroupNode) and following.nodelist
    return " \0" if wraps else f"{name} "


@functools.cache
def _converter() -> Any:
    return latex2text.LatexNodes2Text()


def _tidy(text: str) -> str:
    """In the spelling that a table in plain text would have."""
    text = " ".join(tidied(text).split()).lstrip("\0 ")
    text = re.sub(r"(?<=\d) ?\0 ?(?=\d)", " ?", text).replace("\0", "")  # its meaning is unknown
    text = re.sub(r"(?<=\d) ?[\N{MULTIPLICATION SIGN}·] ?10\^ ?(?=[-+]?\d)", "e", text)
    text = re.sub(r"\^ ?([*†‡§¶\N{ASTERISK OPERATOR}\N{STAR OPERATOR}]+|[a-z]$)| ?[↑↓]", "", text)
    text = re.sub(r"(?<=[\d%]) ?_ ?(?:±? ?(?=\d)|(?=\())", _spread, text)
    text = re.sub(r"^\N{EN DASH}(?=\.?\d)", "-", text)
    return " ".join(text.split())


def _spread(subscript: re.Match[str]) -> str:
    """A number's subscript is its spread. In a name such as a1_2 it is none."""
    if not re.fullmatch(r"[-+\N{MINUS SIGN}\d.,% ]+", subscript.string[: subscript.start()]):
        return subscript[0]
    return " " if subscript.string[subscript.end()] == "(" else " ± "
