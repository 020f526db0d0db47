"""What it means that a program other than Python asked about a file, without opening it."""

import os
import re
from pathlib import Path

from claimcube.results.cells.hooks.asking import presence
from claimcube.results.cells.hooks.events import is_library
from claimcube.results.cells.ledger import Ledger

_BUILDERS = {"make", "gmake", "ninja"}
_SHELLS = {"sh", "bash", "dash", "zsh"}


def note_stat(path: str, thread: int, ledger: Ledger) -> None:
    """Most want only to know if it is there. To count its time would rerun after every checkout."""
    if is_library(path):
        return
    try:
        program = os.path.basename(os.readlink(f"/proc/{thread}/exe"))
        words = Path(f"/proc/{thread}/cmdline").read_bytes() if program in ("ls", "cp") else b""
    except OSError:
        program, words = "", b""
    found, options = presence(path), b"".join(re.findall(rb"\0-(\w+)", words))
    if program in _SHELLS:
        ledger.told("on the path", path)
    if found == "file" and program in _BUILDERS:  # to which its time stands for its content
        ledger.opened(path, os.O_RDONLY)
        return
    ledger.told("presence", path, found)
    decides = program in _BUILDERS | _SHELLS or (program == "cp" and b"n" in options)
    if found == "missing" and decides:  # others ask before they overwrite it anyway
        ledger.told("sought", path)
    elif found == "file" and program in _SHELLS:  # as in [ -s file ]
        ledger.told("size", path)
    elif program == "ls" and b"t" in options:
        ledger.told("time", path)
