"""Run one cell of a `command` experiment, and read its numbers."""

import datetime
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError
from claimcube.results.printed_output import printed_numbers, written_numbers
from claimcube.results.workers.messages import Program
from claimcube.results.workers.placeholders import PLACEHOLDER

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
            if program.read is None:
                return None
            if not program.read and any("{out}" in word for word in program.words):
                return written_numbers(Path(folder, "out"), program.dims)
            return printed_numbers(program.read, output, errors)
        except UsageError as mistake:
            ends = [line[-300:] for text in (output, errors) for line in text.splitlines()[-10:]]
            last = next((f": {line.strip()}" for line in reversed(ends) if line.strip()), "")
            said = f"{mistake}; its output ends{last}" if last else f"{mistake}, and has no output"
            lines = [said, *ends] if len(ends) > 1 else [said]
            raise UsageError("\n    ".join(lines)) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
