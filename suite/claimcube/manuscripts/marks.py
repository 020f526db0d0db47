"""Find the marks in a Markdown, Quarto or LaTeX text."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

MARKDOWN_SUFFIXES = ".md", ".markdown", ".qmd", ".rmd"
LATEX_SUFFIXES = ".tex", ".ltx", ".rnw"


@dataclass(frozen=True)
class Mark:
    at: int  # where it starts in the text
    says: str = ""  # the claim's ID and what follows it
    shown: slice | None = None  # the text that readers see; None for a broken mark
    problem: str = ""  # with `shown`, only worth a warning


class Lines:
    def __init__(self, text: str) -> None:
        self.starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text)), len(text) + 1]

    def number(self, position: int) -> int:
        return bisect.bisect_right(self.starts, position)


_OPENER = r"<!--\s*claim\s++(?P<says>[^<>/]*+/[^<>]*?)-->"
_CLOSER = r"<!--\s*/\s*claim\s*-->"
_SHOWN = re.compile(rf"((?:(?!<!--).){{0,200}}){_CLOSER}", re.DOTALL)
_MARKDOWN = re.compile(
    rf"\\[\\`<]|(?P<ticks>`+)|{_OPENER}|(?P<closer>{_CLOSER})|(?P<comment><!--)", re.IGNORECASE
)
_IN_COMMENT = re.compile(rf"{_OPENER}|{_CLOSER}|(?P<end>-->)|(?P<again><!--)", re.IGNORECASE)
_NO_ID = re.compile(r"<!--\s*claim\b:?\s*+\S*\s*+-->", re.IGNORECASE)
_BLANK_LINE = re.compile(r"(\r\n|\n|\r(?!\n))[ \t]*(\r|\n)|\Z")


def in_markdown(text: str) -> Iterator[Mark]:
    text, interrupting = _without_code_blocks(text)
    position = 0
    while found := _MARKDOWN.search(text, position):
        start, position = found.span()
        if found["ticks"]:
            position = _after_code_span(text, found)
        elif found["closer"]:
            yield Mark(start, problem="this <!-- /claim --> closes no mark")
        elif found["comment"] and _NO_ID.match(text, start):
            yield Mark(start, problem="a mark starts as <!-- claim SOURCE/NAME -->")
        elif found["comment"]:
            position = _after_comment(text, position)
        elif found["says"] and (shown := _SHOWN.match(text, position)):
            warning = "a mark at the start of a line ends the paragraph: put a word before it"
            yield Mark(
                start, found["says"], slice(*shown.span(1)), warning * (start in interrupting)
            )
            position = shown.end()
        elif found["says"]:
            yield Mark(start, problem="the mark is not closed by <!-- /claim -->")


def _without_code_blocks(text: str) -> tuple[str, set[int]]:
    """The text with them blanked, and where a mark makes an HTML block of a paragraph's line."""
    parser, lines = MarkdownIt("commonmark").enable("table").disable("inline"), Lines(text)
    pieces, kept, interrupting, paragraph_ends = [], 0, set(), set()
    for token in parser.parse(text):
        first, after = token.map or (0, 0)
        start, end = lines.starts[first], min(lines.starts[after], len(text))
        if token.type in ("fence", "code_block"):
            pieces += [text[kept:start], "\n" * (end - start)]
            kept = end
        elif token.type == "paragraph_open":
            paragraph_ends.add(after)
        elif token.type == "html_block" and (
            first in paragraph_ends or not token.content.rstrip().endswith("-->")
        ):
            interrupting.add(text.find("<", start))
    return "".join([*pieces, text[kept:]]), interrupting


def _after_code_span(text: str, opening: re.Match[str]) -> int:
    """Backticks that nothing in their paragraph closes are plain text."""
    closing = re.compile(rf"(?P<same>(?<!`){opening[0]}(?!`))|{_BLANK_LINE.pattern}")
    found = closing.search(text, opening.end())
    return found.end() if found and found["same"] else opening.end()


def _after_comment(text: str, position: int) -> int:
    """Comments do not nest, but whoever puts one around marks means to cover them all."""
    for found in _IN_COMMENT.finditer(text, position):
        if found["end"]:
            return found.end()
        if found["again"]:
            break
    return position


_HIDDEN = "verbatim|Verbatim|lstlisting|minted|comment"
_MACRO = r"\\claim(?:value)?(?![A-Za-z@])"
_LATEX = re.compile(
    rf"""
      %[^\r\n]*
    | \\begin\s*\{{(?P<hidden>(?:{_HIDDEN})\*?)\}} .*? (?:\\end\s*\{{(?P=hidden)\}}|\Z)
    | \\(?:verb\*?|lstinline)(?P<fence>[^A-Za-z\s{{\[]) [^\r\n]*? (?P=fence)
    | \\(?:(?:new|renew|provide)command\*?|DeclareRobustCommand|NewDocumentCommand|def|let)
        \s*\{{?\s*{_MACRO}
    | (?P<mark>{_MACRO})
    | (?P<off>\\iffalse(?![A-Za-z]))
    | \\.
    """,
    re.VERBOSE | re.DOTALL,
)
_CONDITIONAL = re.compile(r"%[^\r\n]*|\\(if(?!f\b|thenelse)[A-Za-z@]*|else\b|fi\b|.)", re.DOTALL)
_GROUP = re.compile(r"\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,400})\}")


def in_latex(text: str) -> Iterator[Mark]:
    position = 0
    while found := _LATEX.search(text, position):
        start, position = found.span()
        if found["off"]:
            position = _after_false_branch(text, position)
        elif found["mark"]:
            says = _GROUP.match(text, position)
            if says and (shown := _GROUP.match(text, says.end())):
                yield Mark(start, says[1].replace("\\_", "_"), slice(*shown.span(1)))
                position = shown.end()
            else:
                yield Mark(start, problem=r"a mark is \claim{SOURCE/NAME}{NUMBER}")


def _after_false_branch(text: str, position: int) -> int:
    depth = 1
    for found in _CONDITIONAL.finditer(text, position):
        command = found[1] or ""
        depth += command.startswith("if") - (command == "fi")
        if depth == 0 or (depth == 1 and command == "else"):
            return found.end()
    return position
