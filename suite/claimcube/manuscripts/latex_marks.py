"""Find the marks in LaTeX. Each is checked, unless it lies in a stretch that TeX does not run.

Those stretches are made by TeX's category codes and conditionals, which parsers of LaTeX's macros
do not follow, so they are scanned for here. Whatever is left open hides nothing.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass

from claimcube.manuscripts.marks import Broken, Found, Ignored, Mark, TableComment

SUFFIXES = ".tex", ".ltx", ".rnw"

_MACRO = r"\\claim(?:value)?(?![A-Za-z@])"
_CANDIDATE = re.compile(
    rf"""
      (?P<mark>{_MACRO}) | \\\\
    | %[ \t]*table[ \t]+(?P<table>(?:"[^"/\r\n]*|[^\s/]+)/[^\s%][^%\r\n]*)
    | %[ \t]*(?P<table_closer>/[ \t]*table\b)
    | (?P<markdown><!--\s*(?:claim|table)\s+[^\s/]+/)
    """,
    re.VERBOSE,
)
_OPTIONS = r"(?:\[[^\]\r\n]{0,200}\])?"
_BRACED = r"\{(?:[^{}\r\n]|\{[^{}\r\n]{0,200}\}){0,500}\}"
_TOKEN = re.compile(
    rf"""
      (?P<comment> %[^\r\n]* )
    | \\begin\s*\{{ (?P<environment> (?:[BL]?[vV]erbatim|lstlisting|minted|comment)\*? ) \}}
    | (?P<code>
        \\(?: [vV]erb\*? | lstinline{_OPTIONS} | mint(?:inline)?{_OPTIONS}\{{\w+\}} | url | path )
          (?P<fence>[^A-Za-z\s{{\[(]) [^\r\n]{{0,500}}? (?P=fence)
      | \\(?: lstinline{_OPTIONS} | mint(?:inline)?{_OPTIONS}\{{\w+\}} | Sexpr
          | url | nolinkurl | path | href{_OPTIONS} ) [ \t]* {_BRACED}
      )
    | \\(?:(?:new|renew|provide)command\*?|DeclareRobustCommand|[A-Z][a-z]+DocumentCommand
        |[gex]?def|let) \s*\{{?\s* (?P<defined>{_MACRO})
    | \\(?: newif | let\s*\\[A-Za-z@]+\s*=? ) \s* \\if[A-Za-z@]*+
    | \\(?P<conditional> iffalse(?![A-Za-z@]) | if(?!f\b)[A-Za-z@]*+(?!\s*\{{) | else\b | fi\b )
    | \\.
    """,
    re.VERBOSE | re.DOTALL,
)
_BETWEEN = r"(?:\s|%[^\r\n]*+)*+"
_GROUP = re.compile(
    rf"{_BETWEEN}\{{((?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]{{0,99}}\}}){{0,99}}\}}){{0,400}})\}}"
)
_DEFINITION = "a definition"


@dataclass(frozen=True, order=True)
class _Stretch:
    start: int
    end: int
    why: str


def marks_in(text: str) -> Iterator[Found]:
    stretches, position = _outermost(_not_run(text)), 0
    while candidate := _CANDIDATE.search(text, position):
        start, position = candidate.span()
        stretch = _covering(stretches, start)
        if candidate["markdown"]:
            yield Ignored(start, "a Markdown mark in LaTeX")
        elif candidate["mark"] and stretch is None:
            found = _mark(text, start, position)
            position = found.end if isinstance(found, Mark) else position
            yield found
        elif stretch is None or stretch.why == _DEFINITION:
            continue
        elif (candidate["table"] or candidate["table_closer"]) and stretch.start == start:
            yield TableComment(start, position, candidate["table"])
        elif candidate["mark"] or candidate["table"]:
            yield Ignored(start, stretch.why)
        if candidate["table"]:  # the rest of a comment may hold a mark, which is counted too
            position = candidate.start("table")


def _mark(text: str, start: int, after_macro: int) -> Mark | Broken:
    says = _GROUP.match(text, after_macro)
    if says is None or (shown := _GROUP.match(text, says.end())) is None:
        return Broken(start, r"a mark is \claim{SOURCE/NAME}{NUMBER}")
    return Mark(start, shown.end(), re.sub(r"\\([_%&#$])", r"\1", says[1]), slice(*shown.span(1)))


def _not_run(text: str) -> Iterator[_Stretch]:
    """In one pass, with a stack of the open conditionals: where each \\iffalse starts, or None."""
    conditionals: list[int | None] = []
    never_ended: set[str] = set()
    position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        if token["comment"]:
            yield _Stretch(start, position, "in a comment")
        elif token["code"]:
            yield _Stretch(start, position, "in code")
        elif token["defined"]:
            yield _Stretch(start, position, _DEFINITION)
        elif (name := token["environment"]) and name not in never_ended:
            if end := re.compile(rf"\\end\s*\{{{re.escape(name)}\}}").search(text, position):
                position = end.end()
                yield _Stretch(start, position, f"in a {name} environment")
            else:
                never_ended.add(name)
        elif token["conditional"] in ("else", "fi") and conditionals:
            if (opened := conditionals.pop()) is not None:
                yield _Stretch(opened, position, r"after \iffalse")
            if token["conditional"] == "else":
                conditionals.append(None)
        elif (token["conditional"] or "").startswith("if"):
            conditionals.append(start if token["conditional"] == "iffalse" else None)


def _outermost(stretches: Iterator[_Stretch]) -> list[_Stretch]:
    kept: list[_Stretch] = []
    for stretch in sorted(stretches):
        if not kept or stretch.start >= kept[-1].end:
            kept.append(stretch)
    return kept


def _covering(stretches: list[_Stretch], position: int) -> _Stretch | None:
    index = bisect.bisect_right(stretches, position, key=lambda stretch: stretch.start)
    return stretches[index - 1] if index and position < stretches[index - 1].end else None
