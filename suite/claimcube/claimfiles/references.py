"""A reference to one recorded number, as a mark in a paper or a field of a table spells it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from claimcube.errors import UsageError, nearest

OF_A_POINT = "estimate", "mean", "median", "std", "low", "high", "p_value", "published"
COUNTS = "n", "replicates", "holds_in", "settings"
FIELDS = *OF_A_POINT, *COUNTS, "verdict"
TEXTS = "id", "says", "unit"  # which only a table's cell can show


@dataclass(frozen=True)
class Reference:
    id: str  # empty in a table's cell that means the table's own numbers
    part: str = "estimate"
    percent: bool = False
    preset: str | None = None
    at: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, says: str) -> "Reference":
        """A claim's ID, and then any of the words that a mark may hold."""
        claim_id, *words = words_of(says) or [""]
        return cls._of(claim_id, words, FIELDS)

    @classmethod
    def parse_in_cell(cls, says: str) -> "Reference":
        """As `parse`, but the ID may be left out."""
        words = words_of(says)
        if words and "/" in words[0] and "=" not in words[0]:
            return cls._of(words[0], words[1:], (*FIELDS, *TEXTS))
        return cls._of("", words, (*FIELDS, *TEXTS))

    @classmethod
    def _of(cls, claim_id: str, words: Sequence[str], known: Sequence[str]) -> "Reference":
        fields = [word for word in words if word in known]
        preset, at, after_at = None, {}, False
        for word in words:
            name, equals, label = word.partition("=")
            if name == "preset" and equals:
                preset = label
            elif equals and after_at:
                at[name] = label
            elif word == "at":
                after_at = True
            elif word not in (*known, "percent"):
                hint = "put `at` before it" if equals else nearest(word, [*known, "percent", "at"])
                raise UsageError(f"a mark cannot hold {word!r}; {hint}")
        if len(fields) > 1:
            raise UsageError(f"a mark has one field, and this has {' and '.join(fields)}")
        if after_at and not at:
            raise UsageError("`at` needs a point, as in: at scale=1000")
        return cls(claim_id, fields[0] if fields else "estimate", "percent" in words, preset, at)


def words_of(says: str) -> list[str]:
    """Split at spaces and commas, except in quotes."""
    lexer = shlex.shlex(says, posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r\n,", True, ""
    try:
        return list(lexer)
    except ValueError as problem:
        raise UsageError(f"the mark cannot be read: {problem}") from None
