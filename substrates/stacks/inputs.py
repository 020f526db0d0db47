"""What a stack sees of the text: which units are on for the last few characters.

It is the one-hot window itself, or one of two sparse codes of it. In the first, the window goes
through a fixed random projection, and the few units with the largest sums are on. In the second,
each letter has a few fixed units, and each place in the window has its own copy of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.jit import kernel
from substrates.stacks.arithmetic import Floats, Indices, rank
from substrates.text import ALPHABET, Symbols


class Active(NamedTuple):
    """The units that are on at step i are units[i, : counts[i]]."""

    units: Indices
    counts: Indices

    def dense(self, size: int) -> Floats:
        code = np.zeros((len(self.units), size), np.float32)
        steps, places = np.nonzero(np.arange(self.units.shape[1]) < self.counts[:, None])
        code[steps, self.units[steps, places]] = 1
        return code


def one_hot(text: Symbols, at: NDArray[np.intp], window: int, offset: int) -> Active:
    """The characters before each position, latest first. A text's first positions have fewer."""
    units = np.empty((len(at), window), np.uint32)
    for back in range(window):
        symbols = text.take(at - offset - back, mode="clip")
        np.add(symbols, np.uint32(back * ALPHABET), out=units[:, back])
    return Active(units, np.clip(at - offset + 1, 0, window).astype(np.uint32))


def sparse(windows: Active, projection: Floats, winners: int) -> Active:
    """The `winners` columns of `projection` with the largest sums; a tie goes to the lower."""
    steps = len(windows.units)
    units = np.empty((steps, winners), np.uint32)
    sums, keys = np.empty(projection.shape[1], np.float32), np.empty(projection.shape[1], np.int64)
    _project(windows, projection, sums, keys, units)
    return Active(units, np.full(steps, winners, np.uint32))


def per_letter(windows: Active, letters: Indices, size: int) -> Active:
    """Row s of `letters` lists the units of symbol s, among the `size` that each place has."""
    places, symbols = np.divmod(windows.units, np.uint32(ALPHABET))
    units = (letters[symbols] + places[..., None] * size).astype(np.uint32)
    steps, window, winners = units.shape
    return Active(units.reshape(steps, window * winners), windows.counts * np.uint32(winners))


@kernel
def _project(
    windows: Active, projection: Floats, sums: Floats, keys: NDArray[np.int64], units: Indices
) -> None:
    size = projection.shape[1]
    for step in range(len(units)):
        for j in range(size):
            sums[j] = 0
        for back in range(windows.counts[step]):
            row = windows.units[step, back]
            for j in range(size):
                sums[j] += projection[row, j]
        rank(sums, size, keys, units[step])
