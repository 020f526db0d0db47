"""Run one cell of a `command` experiment, and read its numbers."""

import datetime
import fcntl
import itertools
import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import termios
from collections import deque
from collections.abc import Container, Mapping
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from typing import IO, Any

from claimcube.errors import UsageError
from claimcube.results.printed_output import NoNumbers, printed_numbers, written_numbers
from claimcube.results.workers.functions import Killed
from claimcube.results.workers.messages import Program
from claimcube.results.workers.placeholders import PLACEHOLDER, is_option_for, names_in

_KEPT = 64 << 20  # bytes from the end of the output in which numbers are looked for
_BETWEEN_LOOKS = 0.05  # seconds
# As the system gives it, and as a shell or `srun` passes it on.
_KILLED = {c for s in (SIGHUP, SIGINT, SIGKILL, SIGTERM) for c in (-s, 128 + s)}
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def _spelled(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def arguments(words: tuple[str, ...], values: Mapping[str, Any], dims: Container[str]) -> list[str]:
    """Each word stays one argument, and what is put into it is not read again.

    One is left out if it is just a label that is empty, or names a dimension that does not apply.
    """

    def filled(found: re.Match[str]) -> str:
        return f"{{{found[1]}}}" if found[1] else _spelled(values[found[2]])

    kept: list[str] = []
    for before, word in itertools.pairwise(("", *words)):
        names = names_in(word)
        is_whole = bool(names) and word == f"{{{names[0]}}}"
        if any(name not in values for name in names):
            if is_whole and is_option_for(before, names[0]):
                kept.pop()
        elif not (is_whole and values[names[0]] == "" and names[0] in dims):
            kept.append(PLACEHOLDER.sub(filled, word))
    return kept


class _Stream:
    """One of a program's two. It is passed on to the cell's own, and its end is kept."""

    def __init__(self, pipe: IO[bytes] | None, passed_to: IO[bytes] | None) -> None:
        assert pipe
        self.fileno, self._passed_to = pipe.fileno, passed_to
        self._chunks: deque[bytes] = deque()
        self._size = 0

    def read(self) -> bool:
        """All that its pipe holds, once that is ready. Says whether more may come."""
        waiting = fcntl.ioctl(self.fileno(), termios.FIONREAD, bytes(4))
        self._chunks.append(chunk := os.read(self.fileno(), int.from_bytes(waiting, sys.byteorder)))
        self._size += len(chunk)
        while self._size - len(self._chunks[0]) >= _KEPT:
            self._size -= len(self._chunks.popleft())
        if self._passed_to:
            self._passed_to.write(chunk)
            self._passed_to.flush()
        return bool(chunk)

    @property
    def text(self) -> str:
        text = b"".join(self._chunks).decode(errors="replace")
        return _COLOUR.sub("", re.sub(r"\r\n?", "\n", text))


def _follow(process: "subprocess.Popen[bytes]", is_shown: bool) -> tuple[str, str]:
    """Its output and its errors, once it has ended. A child of its may hold them open for ever."""
    output = _Stream(process.stdout, sys.stdout.buffer if is_shown else None)
    errors = _Stream(process.stderr, sys.stderr.buffer if is_shown else None)
    still_open, has_ended = [output, errors], False
    while still_open and not has_ended:
        has_ended = process.poll() is not None
        for stream in select.select(still_open, [], [], 0 if has_ended else _BETWEEN_LOOKS)[0]:
            if not stream.read():
                still_open.remove(stream)
    return output.text, errors.text


def _printed(program: Program, output: str, errors: str) -> Mapping[str, Any] | None:
    try:
        return printed_numbers(program.read or {}, output, errors)
    except NoNumbers:
        if not program.has_folder:
            raise
        return None


def run(program: Program, keywords: dict[str, Any], scratch: str) -> Mapping[str, Any] | None:
    """Nothing is read, and None is given, where `read` is None."""
    folder = tempfile.mkdtemp(dir=scratch)
    try:
        words = arguments(program.words, {"out": f"{folder}/out", **keywords}, program.grid)
        try:
            process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except (OSError, ValueError) as problem:
            cause = getattr(problem, "strerror", None) or problem
            raise UsageError(f"cannot start {words[0]!r}: {cause}") from None
        with process:
            output, errors = _follow(process, is_shown=program.read is not None)
        code = process.returncode
        try:
            if code:
                raise UsageError(f"ended with {'signal' if code < 0 else 'exit code'} {abs(code)}")
            if program.read is None:
                return None
            if not program.read and any("{out}" in word for word in program.words):
                return written_numbers(Path(folder, "out"), program.dims)
            return _printed(program, output, errors)
        except UsageError as mistake:
            ends = [line[-300:] for text in (output, errors) for line in text.splitlines()[-10:]]
            last = next((f": {line.strip()}" for line in reversed(ends) if line.strip()), "")
            said = f"{mistake}; its output ends{last}" if last else f"{mistake}, and has no output"
            lines = [said, *ends] if len(ends) > 1 else [said]
            raise (Killed if code in _KILLED else UsageError)("\n    ".join(lines)) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
