"""A record as JSON, and the migration of those that earlier releases wrote."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from claimcube.errors import UsageError
from claimcube.records.abridged import abridge, is_large
from claimcube.verdicts.judgement import Judgement, Verdict

FORMAT = 2


class Tally(Struct, omit_defaults=True):
    holds: int = 0
    fails: int = 0
    inconclusive: int = 0
    skipped: int = 0
    error: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[Verdict]) -> "Tally":
        return cls(**Counter(map(str, verdicts)))


class Robustness(Struct, omit_defaults=True):
    """A claim over its alternatives. `by_choice` tallies each value of each open choice."""

    combinations: int
    judged: int
    tally: Tally
    moved_most_by: str | None
    effects: dict[str, float]  # how far each choice moves the claim's margin
    by_choice: dict[str, dict[str, Tally]]
    code: str = ""  # what the claim itself then rested on; empty if that is as in its record


class Record(Struct):
    """The accepted results of one source, under one preset or none."""

    format: int = FORMAT
    preset: str | None = None
    claims: dict[str, Judgement] = {}
    robustness: dict[str, Robustness] = {}
    seconds_a_cell: dict[str, float] = {}  # by experiment; to run the cheapest first


class _Version(Struct):
    format: int


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """It had no presets, and did not say what a claim rested on, which so stays unknown."""
    return document | {"format": 2, "preset": None}


_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: _from_format_1}


def parse_record(text: str) -> Record:
    """Every record is read here, whether from the tree or from git's history."""
    text = text.lstrip("\ufeff")  # git hands over a file as it was saved
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) == FORMAT:
            return msgspec.json.decode(text, type=Record)
        if version not in _MIGRATIONS:
            raise UsageError(f"has format {version}, and this claimcube reads {FORMAT}: upgrade it")
        document = msgspec.json.decode(text)
        while document["format"] != FORMAT:
            document = _MIGRATIONS[document["format"]](document)
        return msgspec.convert(document, Record)
    except msgspec.DecodeError as problem:
        raise UsageError(
            f"is no record ({problem}): restore it from git, or delete it and record again"
        ) from None


def record_text(record: Record) -> str:
    # What format 1 stored stays whole until it is recorded again.
    large = {n: abridge(j) for n, j in record.claims.items() if j.rests_on and is_large(j)}
    record = msgspec.structs.replace(record, claims=record.claims | large)
    document = msgspec.to_builtins(record)
    try:
        text = json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False, allow_nan=False)
    except ValueError:  # no JSON holds it, so the whole record could not be read again
        raise UsageError("a result is NaN or infinite, so the record is left as it was") from None
    # Innermost lists and tables go on one line, so that a diff shows a point's values together.
    innermost = re.compile(r"[\[{]\n[^\[\]{}]*\n *[\]}]")
    return innermost.sub(lambda m: re.sub(r"(,?)\n *", lambda g: g[1] and ", ", m[0]), text) + "\n"
