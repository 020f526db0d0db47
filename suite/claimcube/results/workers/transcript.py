"""What a cell prints: shown at once under its name, and kept within a limit."""

import contextlib
import os
import time
import zlib
from collections.abc import Callable

KEPT_AT_EACH_END = 64_000  # bytes
_BETWEEN_SAVES = 1.0  # seconds
_CLEAR_LINE = b"\r\x1b[K"  # of the run's progress bar, or of the cell's own


class Transcript:
    """Of one cell after another."""

    def __init__(self) -> None:
        self.name: Callable[[], str] = str  # of the running cell; most print nothing, and need none
        self._is_a_terminal = os.isatty(2)
        self._start = self._end = self._unshown = self._label = b""
        self._size = self._size_saved = 0
        self._file, self._next_save = "", 0.0

    def keep_in(self, file: str) -> None:
        """Go on from what an earlier attempt left there, and keep the file up to date."""
        self._file = file
        if earlier := saved_in(file):
            since = self._start + self._end
            self._start, self._end, self._size = b"", b"", 0
            self._keep(earlier.removesuffix(b"\n") + b"\n[resumed]\n" + since)

    def save(self, at_once: bool = False) -> None:
        if not self._file or self._size == self._size_saved:
            return
        if at_once or time.monotonic() > self._next_save:
            self._size_saved, self._next_save = self._size, time.monotonic() + _BETWEEN_SAVES
            with contextlib.suppress(OSError), open(self._file, "wb") as file:
                file.write(self._kept())

    def _keep(self, printed: bytes) -> None:
        room = KEPT_AT_EACH_END - len(self._start)
        self._start += printed[:room]
        self._end = (self._end + printed[room:])[-KEPT_AT_EACH_END:]
        self._size += len(printed)

    def _kept(self) -> bytes:
        left_out = self._size - len(self._start) - len(self._end)
        gap = f"\n[{left_out:,} bytes are left out]\n".encode() if left_out else b""
        return self._start + gap + self._end

    def add(self, printed: bytes) -> None:
        self._keep(printed)
        lines, newline, rest = (self._unshown + printed).rpartition(b"\n")
        if newline:
            self._show(lines, b"\n")
        if (drawn := rest.rfind(b"\r", 0, -1)) >= 0:  # a progress bar, whose last state is enough
            rest = rest[drawn + 1 :]
            if self._is_a_terminal:
                self._show(rest, b"\r")
        if len(rest) > KEPT_AT_EACH_END:
            self._show(rest, b"\n")
            rest = b""
        self._unshown = rest

    def _show(self, lines: bytes, ending: bytes) -> None:
        if not self._label and (name := self.name()):
            self._label = f"[{name}] ".encode(errors="replace")
        labelled = self._label + as_seen(lines).replace(b"\n", b"\n" + self._label) + ending
        left = memoryview(_CLEAR_LINE + labelled if self._is_a_terminal else labelled)
        with contextlib.suppress(OSError):  # no one is reading
            while left:
                left = left[os.write(2, left) :]

    def take(self) -> bytes:
        """All since the last time, compressed; empty if nothing was printed."""
        self._file = ""
        if not self._size:
            return b""
        if self._unshown:
            self._show(self._unshown, b"\n")
        log = zlib.compress(self._kept())
        self._start = self._end = self._unshown = self._label = b""
        self._size = self._size_saved = 0
        return log


def saved_in(file: str) -> bytes:
    try:
        with open(file, "rb") as saved:
            return saved.read()
    except OSError:
        return b""


def as_seen(printed: bytes) -> bytes:
    """Of a line that was drawn over and over, the last state."""
    if b"\r" not in printed:
        return printed
    return b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in printed.split(b"\n"))


def text_of(log: bytes) -> str:
    """It may come from a shared cache, so it is unpacked only as far as a log can go."""
    try:
        printed = zlib.decompressobj().decompress(log, 3 * KEPT_AT_EACH_END)
    except zlib.error:
        return "[this log is damaged]"
    return as_seen(printed).decode(errors="replace")
