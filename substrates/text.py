"""The alphabet, the split and the score that all sources share."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Symbols = NDArray[np.uint8]
# Given a text, row t is the distribution of text[t], made from text[:t] alone.
Predictor = Callable[[Symbols], NDArray[np.floating]]

LETTERS = b" abcdefghijklmnopqrstuvwxyz"
ALPHABET = len(LETTERS)
SPACE = 0
# The class of each symbol: space 0, vowel 1, consonant 2.
CLASS_OF = np.array([0 if c == ord(" ") else 1 if c in b"aeiou" else 2 for c in LETTERS], np.uint8)
CONTEXT_ONLY = 8  # held-out characters that are read but not scored


class TooShort(Exception):
    """The text ends before the slice that was asked for."""


class Split(NamedTuple):
    train: Symbols
    held_out: Symbols


def encode(text: bytes) -> Symbols:
    """Symbols 0 to 26 of a text that holds only spaces and a-z."""
    codes = np.frombuffer(text, np.uint8)
    if not ((codes - ord("a") < ALPHABET - 1) | (codes == ord(" "))).all():
        raise ValueError("the text holds more than a-z and spaces: reduce it with corpus.reduced")
    return codes & np.uint8(31)  # in ASCII, the place in LETTERS


def read(path: Path, length: int, start: int = 0) -> Symbols:
    """Exactly `length` symbols of a reduced text, from `start`."""
    if (size := path.stat().st_size) < start + length:
        raise TooShort(f"needs {start + length:,} characters, and the text has {size:,}")
    with path.open("rb") as file:
        file.seek(start)
        return encode(file.read(length))


def split(path: Path, scale: int, held_out: int, start: int = 0) -> Split:
    """From `start`, 70% of `scale` characters to train on, and the next `held_out` to score."""
    cut = scale * 7 // 10
    text = read(path, cut + held_out, start)
    return Split(text[:cut], text[cut:])


def start_of_slice(seed: int, first_slice: int, slice_length: int) -> int:
    """On other text each seed reads a slice of its own. With a length of 0, all read the same."""
    return first_slice + seed * slice_length


def bits_per_character(predict: Predictor, held_out: Symbols) -> float:
    """Mean surprise of a frozen model on held-out text."""
    scored = np.arange(CONTEXT_ONLY, len(held_out))
    return float(-np.log2(predict(held_out)[scored, held_out[scored]], dtype=np.float64).mean())
