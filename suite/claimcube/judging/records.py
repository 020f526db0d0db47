"""The record: the accepted results of one source, as a JSON file beside its claims."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from claimcube.errors import UsageError, within
from claimcube.files import read_text, shown, write_text
from claimcube.judging.verdict import Judgement, Verdict

FORMAT = 1
SUFFIX = ".record.json"


class Tally(Struct, omit_defaults=True):
    holds: int = 0
    fails: int = 0
    inconclusive: int = 0
    skipped: int = 0
    error: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[Verdict]) -> "Tally":
        return cls(**Counter(str(verdict.verdict) for verdict in verdicts))


class Robustness(Struct):
    """A claim over its alternatives. `by_choice` tallies each value of each open choice."""

    combinations: int
    judged: int
    tally: Tally
    moved_most_by: str | None
    effects: dict[str, float]  # how far each choice moves the claim's margin
    by_choice: dict[str, dict[str, Tally]]


class Record(Struct):
    format: int = FORMAT
    claims: dict[str, Judgement] = {}
    robustness: dict[str, Robustness] = {}
    seconds_a_cell: dict[str, float] = {}  # by experiment; to run the cheapest first


class _Version(Struct):
    format: int


def record_path(claim_file: Path) -> Path:
    return claim_file.with_name(claim_file.stem + SUFFIX)


def parse_record(text: str) -> Record:
    text = text.lstrip("\ufeff")  # git hands over a file as it was saved
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise UsageError(f"has format {version}, and this claimcube reads {FORMAT}: upgrade it")
        return msgspec.json.decode(text, type=Record)
    except msgspec.DecodeError as problem:
        raise UsageError(
            f"is no record ({problem}): restore it from git, or delete it and record again"
        ) from None


def read_record(path: Path) -> Record:
    with within(shown(path)):
        return parse_record(read_text(path)) if path.exists() else Record()


def write_record(path: Path, record: Record) -> None:
    text = json.dumps(msgspec.to_builtins(record), indent=1, sort_keys=True, ensure_ascii=False)
    # Innermost lists and tables go on one line, so that a diff shows a point's values together.
    innermost = re.compile(r"[\[{]\n[^\[\]{}]*\n *[\]}]")
    text = innermost.sub(lambda m: re.sub(r"(,?)\n *", lambda g: g[1] and ", ", m[0]), text)
    write_text(path, text + "\n")
