"""A table's cell as plain text, Markdown or LaTeX, with nothing in it taken for markup."""

import html
import re

from claimcube.claimfiles.layouts import Markup
from claimcube.errors import needing_extra
from claimcube.output.formatting import printable
from claimcube.output.tabulation import Cell, Piece

_STAND_IN = 0xF0000  # private-use characters, which hold the data's place while markup is removed
# An underscore between letters is never emphasis.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$^@]|(?<![^\W_])_|_(?![^\W_])")
# pylatexenc has no spelling for | and " that prints right in the default font encoding.
_LATEX_SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
    | {"`": r"\textasciigrave{}"}
)


def plain(cell: Cell, markup: Markup | None) -> str:
    """What a reader sees of a cell whose written pieces are in `markup`."""
    if markup is None:
        return _one_line("".join(piece.text for piece in cell.pieces))
    source = "".join(
        piece.text if piece.kind == "written" else chr(_STAND_IN + i)
        for i, piece in enumerate(cell.pieces)
    )
    data = {_STAND_IN + i: piece.text for i, piece in enumerate(cell.pieces)}
    return _one_line(_without_markup(source, markup).translate(data))


def _without_markup(source: str, markup: Markup) -> str:
    if markup == "latex":
        with needing_extra("latex", "a table in LaTeX"):
            from pylatexenc.latex2text import LatexNodes2Text

        return str(LatexNodes2Text().latex_to_text(source))
    from markdown_it import MarkdownIt

    (line,) = MarkdownIt().parseInline(source)
    seen = ("text", "code_inline", "image")
    return "".join(token.content for token in line.children or () if token.type in seen)


def in_markdown(cell: Cell, markup: Markup | None) -> str:
    if markup == "markdown":
        text = _one_line("".join(map(_markdown_piece, cell.pieces)))
    else:
        text = _markdown_escaped(plain(cell, markup))
    return f"**{text}**" if cell.bold else text


def _markdown_piece(piece: Piece) -> str:
    if piece.kind == "written":
        return re.sub(r"(?<!\\)\|", r"\\|", piece.text)  # which would end the cell
    return _markdown_escaped(piece.text)


def _markdown_escaped(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", html.escape(text, quote=False))


def in_latex(cell: Cell, markup: Markup | None) -> str:
    if markup == "markdown" and any(piece.kind == "written" for piece in cell.pieces):
        text = _latex_escaped(plain(cell, markup))
    else:
        text = _one_line("".join(_latex_piece(piece, markup) for piece in cell.pieces))
    if not cell.bold:
        return text
    if "$" in text or r"\ensuremath" in text or r"\(" in text:
        return rf"\textbf{{\boldmath {text}}}"
    return rf"\textbf{{{text}}}"


def _latex_piece(piece: Piece, markup: Markup | None) -> str:
    if piece.kind == "written" and markup == "latex":
        return piece.text
    if piece.kind == "number":
        # These work in text and in mathematics alike, and the author's markup may be either.
        signs = {"-": r"\ensuremath{-}", "<": r"\ensuremath{<}", ",": "{,}"}
        return "".join(signs.get(x, x.translate(_LATEX_SPECIAL)) for x in piece.text)
    return _latex_escaped(piece.text)


def _latex_escaped(text: str) -> str:
    with needing_extra("latex", "a table in LaTeX"):
        from pylatexenc.latexencode import unicode_to_latex

    text = re.sub(r"-(?=-)", "-{}", text.translate(_LATEX_SPECIAL))  # else two make a dash
    return str(unicode_to_latex(text, non_ascii_only=True, unknown_char_warning=False))


def _one_line(text: str) -> str:
    return printable(re.sub(r"[ \t\r\n\f\v\x85\u2028\u2029]+", " ", text)).strip()
