"""Tell our files from other people's by their text, so that one with a mistake still counts.

The pytest plugin asks in any project, so this needs only the standard library.
"""

import re
from pathlib import Path

_OUR_TABLE = re.compile(rb"^[^\w\n]*(claim|experiment)\W", re.MULTILINE)
_OUR_KEY = re.compile(rb"\b(value|skip|run|file|command|benchmark|extends)\s*=\s*[\"'\[]")


def looks_like_claims(path: Path, if_unreadable: bool) -> bool:
    try:
        text = path.read_bytes()
    except OSError:
        return if_unreadable
    return bool(_OUR_TABLE.search(text) and _OUR_KEY.search(text))


def looks_like_a_record(path: Path) -> bool:
    try:
        return b'"seconds_a_cell"' in path.read_bytes()
    except OSError:
        return False
