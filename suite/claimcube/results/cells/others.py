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
        words = Path(f"/proc/{thread}/cmdline").read_bytes() if program == "ls" else b""
    except OSError:
        program, words = "", b""
    found = presence(path)
    if found == "file" and program in _BUILDERS:  # to which its time stands for its content
        ledger.opened(path, os.O_RDONLY)
        return
    ledger.told("presence", path, found)
    if found == "missing" and program in _BUILDERS | _SHELLS:  # where cp asks for ends of its own
        ledger.told("sought", path)
    elif re.search(rb"\0-\w*t", words):
        ledger.told("time", path)
