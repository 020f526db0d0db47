"""What is found in a paper's text, whatever its format. Positions count characters."""

import bisect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    at: int
    end: int
    says: str  # the claim's ID and what follows it
    shown: slice  # the text that readers see
    warning: str = ""


@dataclass(frozen=True)
class Ignored:
    """A mark that no reader sees as one."""

    at: int
    why: str


@dataclass(frozen=True)
class Broken:
    at: int
    problem: str


@dataclass(frozen=True)
class TableComment:
    at: int
    end: int
    says: str | None  # None for the comment that closes a table


@dataclass(frozen=True)
class TableBlock:
    at: int
    says: str
    inside: slice  # the whole lines between its comments
    indent: str  # what stands before its first comment: spaces, or the > of a quotation
    line_end: str


Found = Mark | Ignored | Broken | TableComment


class Lines:
    def __init__(self, text: str) -> None:
        self.starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text)), len(text) + 1]

    def number(self, position: int) -> int:
        return bisect.bisect_right(self.starts, position)

    def around(self, position: int) -> tuple[int, int]:
        """Where its line starts, and where the next one does."""
        number = self.number(position)
        return self.starts[number - 1], self.starts[number]


def with_tables(text: str, lines: Lines, found: Iterable[Found]) -> Iterator[Found | TableBlock]:
    """Pair the comments around each table. One that opens a table and is never closed is left."""
    opener, since = None, list[Found]()
    for one in found:
        if not isinstance(one, TableComment):
            since.append(one)
        elif one.says is not None:
            yield from filter(None, [opener, *since])
            opener, since = one, []
        elif opener is None:
            since.append(Broken(one.at, "this comment closes no table"))
        else:
            yield _block(text, lines, opener, one)
            yield from (
                Ignored(inner.at, "inside a table that is written whole") for inner in since
            )
            opener, since = None, []
    yield from filter(None, [opener, *since])


def _block(
    text: str, lines: Lines, opener: TableComment, closer: TableComment
) -> TableBlock | Broken:
    for comment in (opener, closer):
        start, end = lines.around(comment.at)
        if text[start : comment.at].strip(" \t>\ufeff") or text[comment.end : end].strip():
            return Broken(comment.at, "each comment around a table needs a line of its own")
    start, first = lines.around(opener.at)
    line = text[start:first]
    return TableBlock(
        opener.at,
        opener.says or "",
        slice(first, lines.around(closer.at)[0]),
        indent=text[start : opener.at].lstrip("\ufeff"),
        line_end=line[len(line.rstrip("\r\n")) :],
    )
