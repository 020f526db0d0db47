"""The numbers that a command printed, or wrote to `{out}`."""

import glob
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, within


def printed_numbers(patterns: Mapping[str, str], output: str, errors: str) -> Mapping[str, Any]:
    """What the experiment's `read` patterns match, or without any, the last JSON object."""
    if patterns:
        return {name: _matched(name, p, output, errors) for name, p in patterns.items()}
    for line in reversed(output.splitlines()):
        if (numbers := _json(line)) is not None:
            if not numbers:
                raise UsageError("printed no number in its last line of JSON")
            return numbers
    raise UsageError("printed no line of JSON: name its numbers with `read`, or pass it {out}")


def written_numbers(out: Path, dims: tuple[str, ...]) -> Mapping[str, Any]:
    """Those of the one file at `out`, which may have gained a suffix or become a folder."""
    files = [path for path in out.parent.glob(f"{glob.escape(out.name)}*") if path.is_file()]
    files += filter(Path.is_file, out.rglob("*"))
    if len(files) != 1:
        raise UsageError(f"wrote {len(files) or 'no'} files to {{out}}, where one is due")
    with within("wrote to {out} what cannot be read"):
        return _written(files[0], dims)


def _matched(name: str, pattern: str, output: str, errors: str) -> float:
    for text in (output, errors):  # logging writes to the second
        for found in reversed(list(re.finditer(pattern, text, re.MULTILINE))):
            group = 1 if found.re.groups else 0
            number, after = (found[group] or "").strip(), text[found.end(group) :][:4]
            if re.match(r"[eE][-+]?\d|[.,]\d", after) and number[-1:].isdigit():
                raise UsageError(f"printed {number}{after}, of which read.{name} takes only a part")
            try:
                return float(number.removesuffix(".") if number.count(".") > 1 else number)
            except ValueError:
                raise UsageError(
                    f"printed {number!r} for read.{name}, which is no number"
                ) from None
    raise UsageError(f"printed nothing that matches read.{name}")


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
