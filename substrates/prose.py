"""Prose in the form of text8, a-z and single spaces: from any text, or from docstrings."""

import hashlib
import importlib.util
import os
import re
import sysconfig
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

_SPACE = ord(" ")
_CHUNK = 1 << 20  # characters at a time, so that the working arrays stay in the processor's cache
_ASCII = bytes(c | 0x20 if bytes([c]).isalpha() else _SPACE for c in range(256))
# Latin letters that Unicode does not decompose into a plain letter and a mark.
_SPELLED = {"æ": "ae", "œ": "oe", "þ": "th", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h"}
_SPELLED["\N{LATIN SMALL LETTER DOTLESS I}"] = "i"
_INSIDE_WORDS = "\N{SOFT HYPHEN}\N{WORD JOINER}\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NO-BREAK SPACE}"

_NOT_LIBRARY = {"test", "tests", "idle_test", "site-packages", "dist-packages", "__pycache__"}
_PARAGRAPH_BREAK = re.compile(rb"\n\s*\n")


def reduce(text: str) -> bytes:
    """Fold case and accents, and make each run of anything but letters one space."""
    parts = []
    last = 0
    for start in range(0, len(text), _CHUNK):
        letters = np.frombuffer(bytes([last]) + _letters(text[start : start + _CHUNK]), np.uint8)
        is_letter = letters != _SPACE
        parts.append(letters[1:][is_letter[1:] | is_letter[:-1]].tobytes())
        last = int(letters[-1])
    return b"".join(parts)


def _letters(text: str) -> bytes:
    if text.isascii():
        return text.encode().translate(_ASCII)
    codes = _code_points(text)
    table = np.zeros(0x110000, np.uint8)  # 0 drops a character
    table[:128] = list(_ASCII[:128])
    size = len(text)
    for code in np.flatnonzero(np.bincount(codes[codes > 127])).tolist():
        plain = _fold(chr(code))
        if len(plain) == 1:
            table[code] = ord(plain)
        elif plain:
            text = text.replace(chr(code), plain)
    if len(text) != size:
        codes = _code_points(text)
    return table.take(codes).tobytes().replace(b"\0", b"")


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _fold(character: str) -> str:
    """The plain spelling of one character: nothing for an accent, a space for no letter."""
    if unicodedata.category(character) == "Mn" or character in _INSIDE_WORDS:
        return ""
    parts = unicodedata.normalize("NFKD", character).casefold() if character.isalpha() else ""
    spelled = "".join(_SPELLED.get(part, part) for part in parts)
    return re.sub("[^a-z]", "", spelled) or " "


def docstrings(libraries: Iterable[str]) -> bytes:
    """The reduced docstrings of some libraries and of the standard one, none of them imported."""
    seen: dict[bytes, None] = {}
    for source in _shuffled_sources(libraries):
        for docstring in source.read_bytes().split(b'"""')[1::2]:
            for paragraph in _PARAGRAPH_BREAK.split(docstring):
                before_examples = paragraph.partition(b">>>")[0]
                seen[b" ".join(before_examples.translate(_ASCII).split())] = None
    return b" ".join(filter(None, seen))


def _shuffled_sources(libraries: Iterable[str]) -> list[Path]:
    """Ordered by a hash of each file's name, so that every slice mixes all the libraries."""
    roots = {"": Path(sysconfig.get_path("stdlib"))}
    for library in libraries:
        if (spec := importlib.util.find_spec(library)) and spec.origin:
            roots[library] = Path(spec.origin).parent
    by_hash = {
        hashlib.sha256(os.fsencode(f"{name}/{path.relative_to(root).as_posix()}")).digest(): path
        for name, root in roots.items()
        for path in _sources(root)
    }
    return [by_hash[key] for key in sorted(by_hash)]


def _sources(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = set(subfolders) - _NOT_LIBRARY
        yield from (Path(folder, name) for name in names if name.endswith(".py"))
