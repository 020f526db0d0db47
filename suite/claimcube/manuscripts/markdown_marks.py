"""Find the marks in Markdown. Each is checked, unless the parser shows that it is code."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from claimcube.manuscripts.marks import Broken, Found, Ignored, Mark, TableComment

SUFFIXES = ".md", ".markdown", ".qmd", ".rmd"

_WORDS = r"[^<>/]*+/(?:(?!<!--).){0,400}?"
_OPENER = rf"<!--\s*claim\s++(?P<claim>{_WORDS})-->"
_CLOSER = r"<!--\s*/\s*claim\s*-->"
_OURS = re.compile(
    rf"""
      {_OPENER} | (?P<closer>{_CLOSER}) | (?P<no_id><!--\s*claim\b:?\s*+\S*\s*+-->)
    | <!--\s*table\s++(?P<table>{_WORDS})--> | (?P<table_closer><!--\s*/\s*table\s*-->)
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_SHOWN = re.compile(rf"((?:(?!<!--).){{0,200}}){_CLOSER}", re.IGNORECASE | re.DOTALL)
_EDGE = re.compile("<!--|-->")
_CANDIDATE = re.compile(r"<!--|\\claim(?:value)?\s*\{[^{}/]*/")
_TAG = re.compile("\ue000([0-9]+)\ue001")
# Fences whose content readers see as text: pandoc's raw blocks, and MyST's directives.
_NOT_CODE = re.compile(
    r"\{(=\w+|note|tip|hint|warning|caution|important|admonition|figure|(list-|csv-)?table)\}"
)
_INTERRUPTS = "a mark at the start of a line ends the paragraph: put a word before it"


@dataclass
class _Surroundings:
    """Comments by where they start, as the parser has read them."""

    in_code: set[int] = field(default_factory=set)
    as_text: set[int] = field(default_factory=set)  # not closed in their paragraph, or escaped
    interrupting: set[int] = field(default_factory=set)  # which make HTML of a paragraph's line


def marks_in(text: str) -> Iterator[Found]:
    around, position, commented_until = _surroundings(text), 0, 0
    while candidate := _CANDIDATE.search(text, position):
        start, position = candidate.span()
        if candidate[0] != "<!--":
            yield Ignored(start, "a LaTeX mark in Markdown")
            continue
        hidden = _why_hidden(text, start, around, commented_until)
        ours = _OURS.match(text, start)
        if ours is None:
            if not hidden and start not in around.as_text:
                commented_until = _end_of_comment(text, position)
        elif hidden:
            if ours["claim"] or ours["table"]:
                yield Ignored(start, hidden)
        else:
            found = _found(text, ours, start in around.interrupting)
            position = found.end if isinstance(found, Mark) else position
            yield found


def _why_hidden(text: str, start: int, around: _Surroundings, commented_until: int) -> str:
    if start in around.in_code:
        return "in code"
    if start < commented_until:
        return "in a comment"
    if start in around.as_text and text.endswith("\\", 0, start):
        return "after a backslash"
    return ""


def _found(text: str, ours: re.Match[str], interrupts: bool) -> Mark | Broken | TableComment:
    start, end = ours.span()
    if ours["table"] or ours["table_closer"]:
        return TableComment(start, end, ours["table"])
    if ours["closer"]:
        return Broken(start, "this <!-- /claim --> closes no mark")
    if ours["no_id"]:
        return Broken(start, "a mark starts as <!-- claim SOURCE/NAME -->")
    if (shown := _SHOWN.match(text, end)) is None:
        return Broken(start, "the mark is not closed by <!-- /claim -->")
    warning = _INTERRUPTS if interrupts else ""
    return Mark(start, shown.end(), ours["claim"], slice(*shown.span(1)), warning)


def _end_of_comment(text: str, start: int) -> int:
    """Comments do not nest, but whoever puts one around marks means to cover them all."""
    position = start
    while edge := _EDGE.search(text, position):
        if edge[0] == "-->":
            return edge.end()
        if (ours := _OURS.match(text, edge.start())) is None:
            break
        position = ours.end()
    return start


def _surroundings(text: str) -> _Surroundings:
    """The parser gives no positions within a line, so each comment carries its own through it."""
    tagged = re.sub("<!--", lambda m: f"<!--\ue000{m.start()}\ue001", text.replace("\ue000", " "))
    # MkDocs indents a tab's text as it does an admonition's.
    tagged = re.sub(r'(?m)^([ \t]*)===[+!]* "', r'\1!!! tab "', tagged.removeprefix("\ufeff"))
    parser = MarkdownIt("commonmark").enable("table")
    for plugin in (front_matter_plugin, admon_plugin, footnote_plugin, deflist_plugin):
        parser.use(plugin)
    around, paragraph_ends = _Surroundings(), set()
    for token in _flattened(parser.parse(tagged)):
        starts = list(map(int, _TAG.findall(token.content)))
        first, after = token.map or (0, 0)
        match token.type:
            case "fence" if _NOT_CODE.match(token.info.strip()):
                pass
            case "fence" | "code_block" | "code_inline":
                around.in_code.update(starts)
            case "text":
                around.as_text.update(starts)
            case "paragraph_open":
                paragraph_ends.add(after)
            case "html_block" if token.content.lstrip().startswith("<!--"):
                if first in paragraph_ends or not token.content.rstrip().endswith("-->"):
                    around.interrupting.update(starts[:1])
    return around


def _flattened(tokens: Sequence[Token]) -> Iterator[Token]:
    nested = ([token, *_flattened(token.children or ())] for token in tokens)
    return itertools.chain.from_iterable(nested)
