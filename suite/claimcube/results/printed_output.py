"""The numbers that a command printed, or wrote to `{out}`."""

import glob
import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, within

_KEY = re.compile(r"""["']([^"']{1,200})["']: """)
_NO_NUMBER = re.compile(r"[-+]?\b(nan|inf|infinity|none|null)\b", re.IGNORECASE)
_MINUS = re.compile(r"(?<![\w.])-(?=\.?\d)")


class NoNumbers(UsageError):
    """The output has no line of JSON."""


def printed_numbers(patterns: Mapping[str, str], output: str, errors: str) -> Mapping[str, Any]:
    """What the experiment's `read` patterns match, or without any, the last JSON object."""
    if patterns:
        return {name: _matched(name, p, output, errors) for name, p in patterns.items()}
    lines = output.splitlines()
    for last in reversed(range(len(lines))):
        if (numbers := _json(_object_ending_at(lines, last))) is not None:
            if not numbers:
                raise UsageError("printed no number in its last line of JSON")
            _refuse_later_numbers(numbers, lines[last + 1 :])
            return numbers
    raise NoNumbers("printed no line of JSON: name its numbers with `read`, or pass it {out}")


def _object_ending_at(lines: Sequence[str], last: int) -> str:
    """The line, or where it closes an indented object, all of that."""
    if lines[last].rstrip() != "}":
        is_nested = lines[last][:1].isspace() and last and lines[last - 1].endswith((",", "["))
        return "" if is_nested else lines[last]
    first = last - 1
    while first > 0 and lines[first][:1].isspace():
        first -= 1
    return "\n".join(lines[max(0, first) : last + 1])


def _refuse_later_numbers(numbers: Mapping[str, float], later: Sequence[str]) -> None:
    """An epoch's line must not pass for a result that came after it in another form."""
    keys = {name.rpartition(".")[2] for name in numbers}
    for line in later:
        if again := keys.intersection(_KEY.findall(line)):
            raise UsageError(
                f"printed {min(again)!r} again after its last JSON object: print the result with "
                "json.dumps, with nothing before it on its line"
            )


def written_numbers(out: Path, dims: tuple[str, ...]) -> Mapping[str, Any]:
    """Those of the one file at `out`, which may have gained a suffix or become a folder."""
    files = [path for path in out.parent.glob(f"{glob.escape(out.name)}*") if path.is_file()]
    files += filter(Path.is_file, out.rglob("*"))
    if len(files) != 1:
        raise UsageError(f"wrote {len(files) or 'no'} files to {{out}}, where one is due")
    with within("wrote to {out} what cannot be read"):
        return _written(files[0], dims)


def _matched(name: str, pattern: str, output: str, errors: str) -> float:
    expression = re.compile(pattern, re.MULTILINE)
    for text in (output, errors):  # logging writes to the second
        if matches := deque(expression.finditer(text), maxlen=1):
            return _number_in(name, matches[0])
    raise UsageError(f"printed nothing that matches read.{name}")


def _number_in(name: str, found: re.Match[str]) -> float:
    text, group = found.string, 1 if found.re.groups else 0
    number, (start, end) = (found[group] or "").strip(), found.span(group)
    if re.match(r"[eE][-+]?\d|[.,]\d", after := text[end : end + 4]) and number[-1:].isdigit():
        raise UsageError(f"printed {number}{after}, of which read.{name} takes only a part")
    if re.fullmatch(r"[\s:=(]-", text[max(0, start - 2) : start]) and not found[0].startswith("-"):
        raise UsageError(f"printed -{number}, of which read.{name} takes only a part")
    try:
        value = float(number.removesuffix(".") if number.count(".") > 1 else number)
    except ValueError:
        raise UsageError(f"printed {number!r} for read.{name}, which is no number") from None
    # A pattern of digits passes over `loss: nan`, and would give the epoch before.
    rest = text[found.end() :]
    as_digits = _NO_NUMBER.sub(lambda _: number, _MINUS.sub("", rest))
    if as_digits != rest and found.re.search(text[: found.end()] + as_digits, found.end()):
        raise UsageError(
            f"printed nan, inf or a negative number after the last match of read.{name}: "
            "to read those too, write the group as (\\S+)"
        )
    return value


def _json(text: str) -> dict[str, float] | None:
    try:
        document = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return None if document is None else dict(_flat(document, ""))


def _flat(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, float]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key, float(value)


def _written(path: Path, dims: tuple[str, ...]) -> Mapping[str, Any]:
    text = path.read_text(encoding="utf-8-sig", errors="replace").lstrip()
    if not dims and (numbers := _json(text)):
        return numbers
    from claimcube.results.files.read import read_results

    lines = ".jsonl" if text.startswith("{") and _json(text) is None else ".json"
    suffix = None if path.suffix else lines if text.startswith(("{", "[")) else ".csv"
    return {str(name): values for name, values in read_results(path, dims, suffix=suffix).items()}
