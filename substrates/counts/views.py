"""Views of the recent past, and the context keys that they give."""

from dataclasses import dataclass

import numpy as np

from substrates.counts.table import BLOCK, KEY_BITS, SYMBOL_BITS, Counts, CountTable, Keys
from substrates.jit import kernel
from substrates.text import ALPHABET, CLASS_OF, Symbols

LONGEST_SPAN = KEY_BITS // SYMBOL_BITS
# Stands for whatever came before the text, so that every position has a context.
START = ALPHABET

_ALL_START = sum(START << SYMBOL_BITS * place for place in range(LONGEST_SPAN))
# A byte that is no symbol is seen as START, so that no text can index out of bounds.
_AS_LETTER = np.minimum(np.arange(256), START).astype(np.uint8)
_AS_CLASS = np.append(CLASS_OF, _AS_LETTER[ALPHABET:])


@kernel
def _roll(text: Symbols, seen_as: Symbols, key: int, mask: int, keys: Keys) -> None:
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
        if text.dtype != np.uint8:
            raise ValueError(f"a text is an array of uint8, not of {text.dtype}")
        stop = len(text) if stop is None else min(stop, len(text))
        start = min(start, stop)
        # Rolling starts `span` symbols early, so that the first key that is kept is whole.
        keys = np.empty(self.span + stop - start, np.int64)
        read = text[max(stop - self.offset - len(keys), 0) : max(stop - self.offset, 0)]
        missing = len(keys) - len(read)
        keys[:missing] = _ALL_START & _mask(self.span)
        seen_as = _AS_CLASS if self.classes else _AS_LETTER
        _roll(read, seen_as, _ALL_START, _mask(self.span), keys[missing:])
        return keys[self.span :]


def _mask(span: int) -> int:
    return (1 << SYMBOL_BITS * span) - 1


def shortened(keys: Keys, span: int) -> Keys:
    """The keys of the latest `span` symbols of longer contexts."""
    return keys & _mask(span)


def blanks(span: int, fall_back: bool) -> Keys:
    """Masks to OR into a key, for each context that a column keeps: the whole one comes first.

    A column that falls back also keeps every shorter one, down to the empty one. Their oldest
    symbols are all ones, which no text gives, so one table holds every span.
    """
    kept = range(span, -1, -1) if fall_back else [span]
    return np.array([_mask(span) ^ _mask(length) for length in kept], np.int64)


def count(
    table: CountTable, view: View, text: Symbols, start: int = 0, fall_back: bool = False
) -> None:
    """Count text[start:] under a view. What comes before `start` is context only."""
    shorter = blanks(view.span, fall_back)[1:]
    for first in range(start, len(text), BLOCK):
        keys, symbols = view.keys(text, first, first + BLOCK), text[first : first + BLOCK]
        table.add(keys, symbols)
        for blank in shorter:
            table.add(keys | blank, symbols)


def recall(table: CountTable, keys: Keys, span: int, fall_back: bool) -> Counts:
    """The counts after each context or, with `fall_back`, after the longest end that was seen."""
    counts, unseen = table.counts(keys), np.arange(len(keys))
    for blank in blanks(span, fall_back)[1:]:
        unseen = unseen[~counts[unseen].any(axis=1)]
        counts[unseen] = table.counts(keys[unseen] | blank)
    return counts
