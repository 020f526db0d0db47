"""Run one cell of a `command` experiment, and read its numbers."""

import datetime
import glob
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, within
from claimcube.results.cells.outcome import Program
from claimcube.results.kinds.command import PLACEHOLDER

_KEPT = 64 << 20  # bytes from the end of the output in which numbers are looked for
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def _spelled(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def arguments(words: tuple[str, ...], values: Mapping[str, Any]) -> list[str]:
    """Each word stays one argument, and what is put into it is not read again."""

    def filled(found: re.Match[str]) -> str:
        return f"{{{found[1]}}}" if found[1] else _spelled(values[found[2]])

    return [PLACEHOLDER.sub(filled, word) for word in words]


def _tail(file: Any) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT))
    return _COLOUR.sub("", re.sub(r"\r\n?", "\n", file.read().decode(errors="replace")))


def run(program: Program, keywords: dict[str, Any], scratch: str) -> Mapping[str, Any] | None:
    """Nothing is read, and None is given, where `read` is None."""
    folder = tempfile.mkdtemp(dir=scratch)
    try:
        with open(f"{folder}/.1", "w+b") as out, open(f"{folder}/.2", "w+b") as err:
            words = arguments(program.words, {"out": f"{folder}/out", **keywords})
            try:
                code = subprocess.run(words, stdout=out, stderr=err).returncode
            except (OSError, ValueError) as problem:
                cause = getattr(problem, "strerror", None) or problem
                raise UsageError(f"cannot start {words[0]!r}: {cause}") from None
            output, errors = _tail(out), _tail(err)
        try:
            if code:
                raise UsageError(f"ended with {'signal' if code < 0 else 'exit code'} {abs(code)}")
            return None if program.read is None else _numbers(program, folder, output, errors)
        except UsageError as mistake:
            ends = [line[-300:] for text in (output, errors) for line in text.splitlines()[-10:]]
            last = next((f": {line.strip()}" for line in reversed(ends) if line.strip()), "")
            said = f"{mistake}; its output ends{last}" if last else f"{mistake}, and has no output"
            raise UsageError("\n    ".join([said, *ends[: len(ends) * (len(ends) > 1)]])) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _numbers(program: Program, folder: str, output: str, errors: str) -> Mapping[str, Any]:
    if program.read:
        return {name: _matched(name, p, output, errors) for name, p in program.read.items()}
    if any("{out}" in word for word in program.words):
        files = [Path(p) for p in glob.glob(f"{glob.escape(folder)}/out*") if os.path.isfile(p)]
        files += filter(Path.is_file, Path(folder, "out").rglob("*"))
        if len(files) != 1:
            raise UsageError(f"wrote {len(files) or 'no'} files to {{out}}, where one is due")
        with within("wrote to {out} what cannot be read"):
            return _written(files[0], program.dims)
    for line in reversed(output.splitlines()):
        if (numbers := _json(line)) is not None:
            if not numbers:
                raise UsageError("printed no number in its last line of JSON")
            return numbers
    raise UsageError("printed no line of JSON: name its numbers with `read`, or pass it {out}")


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
