"""Views of the recent past, and the context keys that they give."""

from dataclasses import dataclass

import numpy as np

from substrates.counts.table import KEY_BITS, SYMBOL_BITS, Keys
from substrates.jit import kernel
from substrates.text import ALPHABET, CLASS_OF, Symbols

LONGEST_SPAN = KEY_BITS // SYMBOL_BITS
# Stands for whatever came before the text, so that every position has a context.
START = ALPHABET

_AS_LETTER = np.arange(ALPHABET + 1, dtype=np.uint8)
_AS_CLASS = np.append(CLASS_OF, np.uint8(START))


@kernel
def _roll(text: Symbols, seen_as: Symbols, span: int, keys: Keys) -> None:
    mask = (1 << SYMBOL_BITS * span) - 1
    key = 0
    for t in range(len(text)):
        key = key << SYMBOL_BITS | seen_as[text[t]]
        keys[t] = key & mask


@dataclass(frozen=True)
class View:
    """`span` symbols, the last of them `offset` back, as letters or as their classes."""

    span: int
    offset: int = 1
    classes: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.span <= LONGEST_SPAN or self.offset < 1:
            raise ValueError(f"{self} needs a span from 0 to {LONGEST_SPAN} and an offset from 1")

    @property
    def reach(self) -> int:
        """How far back the oldest symbol is."""
        return self.span + self.offset - 1

    def keys(self, text: Symbols, start: int = 0, stop: int | None = None) -> Keys:
        """The context of each position in text[start:stop]; the latest symbol is the low bits."""
        stop = len(text) if stop is None else min(stop, len(text))
        # From the oldest symbol of the first context, less one so that span 0 is no special case.
        first = start - self.reach - 1
        read = text[max(first, 0) : max(stop - self.offset, 0)]
        missing = stop - self.offset - first - len(read)
        read = np.concatenate([np.full(missing, START, np.uint8), read])
        keys = np.empty(len(read), np.int64)
        _roll(read, _AS_CLASS if self.classes else _AS_LETTER, self.span, keys)
        return keys[self.span :]


def shortened(keys: Keys, span: int) -> Keys:
    """The keys of the latest `span` symbols of longer contexts."""
    return keys & ((1 << SYMBOL_BITS * span) - 1)
