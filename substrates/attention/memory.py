"""The working memory: a leaky distribution of recent characters, and the place in the word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.jit import kernel
from substrates.text import ALPHABET, SPACE, Symbols

Floats = NDArray[np.float64]

# Added at every step, so that a letter that never comes does not decay into slow denormal numbers.
_FLOOR = 1e-200


class States(NamedTuple):
    """What the memory held just before each character."""

    mix: Floats  # (positions, ALPHABET), each row a distribution
    phase: NDArray[np.int64]  # letters read since the last space


@kernel
def _integrate(text: Symbols, leak: float, mix: Floats, phase: NDArray[np.int64]) -> None:
    for t in range(len(text)):
        for symbol in range(ALPHABET):
            mix[t + 1, symbol] = (1 - leak) * mix[t, symbol] + _FLOOR
        mix[t + 1, text[t]] += leak
        phase[t + 1] = 0 if text[t] == SPACE else phase[t] + 1


class WorkingMemory:
    """Starts uniform, at the start of a word. Each character replaces a share `leak` of the mix."""

    def __init__(self, leak: float) -> None:
        if not 0 < leak <= 1:
            raise ValueError(f"leak is {leak}, and must be above 0 and at most 1")
        self.leak = float(leak)
        self.mix = np.full(ALPHABET, 1 / ALPHABET)
        self.phase = 0

    def read(self, text: Symbols) -> States:
        """Take in the next stretch of a text."""
        mix, phase = np.empty((len(text) + 1, ALPHABET)), np.empty(len(text) + 1, np.int64)
        mix[0], phase[0] = self.mix, self.phase
        _integrate(text, self.leak, mix, phase)
        self.mix, self.phase = mix[-1].copy(), int(phase[-1])
        return States(mix[:-1], phase[:-1])
