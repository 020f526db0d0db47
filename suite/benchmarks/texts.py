"""Text for benchmarks and tests, which must run without text8."""

import os
import tempfile
from pathlib import Path

import numpy as np


def generated(length: int, seed: int = 0, words: int = 20_000) -> bytes:
    """Made-up words drawn by Zipf's law, so that contexts recur about as they do in prose."""
    rng = np.random.default_rng(seed)
    letters = np.frombuffer(b"etaoinshrdlcumwfgypbvkjxqz", np.uint8)
    follows = rng.dirichlet(4 / np.arange(1, 27), size=26).cumsum(axis=1)
    spelling = np.zeros((words, 12), np.intp)
    letter = rng.integers(0, 26, words)
    for place in range(12):
        letter = (follows[letter] < rng.random((words, 1))).sum(axis=1).clip(max=25)
        spelling[:, place] = letter
    sizes = (2 + rng.binomial(10, np.log(np.arange(2, words + 2)) / 20)).tolist()
    vocabulary = [row[:size].tobytes() for row, size in zip(letters[spelling], sizes, strict=True)]
    weights = 1 / np.arange(1, words + 1)
    text = bytearray()
    while len(text) < length:
        drawn = rng.choice(words, 20_000, p=weights / weights.sum())
        text += b" ".join([vocabulary[word] for word in drawn.tolist()]) + b" "
    return bytes(text[:length])


def text_file(length: int) -> Path:
    """A file of at least `length` characters: CLAIMCUBE_TEXT8 if that will do, else generated."""
    text8 = Path(os.environ.get("CLAIMCUBE_TEXT8", ""))
    if text8.is_file() and text8.suffix != ".zip" and text8.stat().st_size >= length:
        return text8
    path = Path(_folder.name, f"{length}.txt")
    if not path.exists():
        path.write_bytes(generated(length))
    return path


_folder = tempfile.TemporaryDirectory(prefix="claimcube-text-")
