"""The scanning columns' counts, laid out so that counting takes no search.

Contexts are numbered as they first occur, and so are pairs: a context, an offset and the symbol
that came so far after it. A pair's counts, one for each owner, then lie at an address that is known
before any column has chosen. Number 0 is whatever has not occurred, and its counts stay zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.attention.columns import Columns
from substrates.counts.prefetch import prefetch
from substrates.counts.table import SYMBOL_BITS, Counts
from substrates.counts.views import START, View, blanks
from substrates.jit import inlined, kernel
from substrates.text import ALPHABET, Symbols

Numbers = NDArray[np.uint32]

_RARE_LEVELS = 3  # the longest contexts, whose counts are seldom in the processor's cache
_AHEAD = 8  # how many steps early memory is prefetched
_u64: Any = np.uint64  # an unsigned index spares numba's test for a negative one


class Stretch(NamedTuple):
    """What a kernel needs to count a stretch of text. A level is a length of context."""

    contexts: Numbers  # (menu - 1 + positions, levels), the longest first
    pairs: Numbers  # (positions, menu, levels)
    totals: Counts  # (contexts, menu, owners)
    counts: Counts  # (pairs, owners)


NOTHING = Stretch(*(np.empty((0,) * dimensions, np.uint32) for dimensions in (2, 3, 3, 2)))


@inlined
def _context(contexts: Numbers, t: int, menu: int, look: Any, level: int) -> Any:
    return contexts[_u64(t + menu - 1) - _u64(look), level]


@inlined
def expect(stretch: Stretch, t: int) -> None:
    """In a kernel, at step t: start fetching the rarer counts that a later step may touch."""
    contexts, pairs, totals, counts = stretch
    soon = min(t + _AHEAD, len(pairs) - 1)
    menu, owners = totals.shape[1:]
    for look in range(menu):
        for level in range(min(pairs.shape[2], _RARE_LEVELS)):
            prefetch(counts, pairs[_u64(soon), look, level] * owners)
            prefetch(totals, (_context(contexts, soon, menu, look, level) * menu + look) * owners)


@inlined
def count(stretch: Stretch, t: int, look: Any, owner: Any) -> tuple[int, int]:
    """In a kernel: count step t. Returns how often its symbol, and how often any, had followed.

    That is after the longest context which the owner had seen at this offset.
    """
    contexts, pairs, totals, counts = stretch
    seen = total = 0
    for level in range(pairs.shape[2]):
        context, pair = _context(contexts, t, pairs.shape[1], look, level), pairs[t, look, level]
        of_symbol, of_any = counts[pair, owner], totals[context, look, owner]
        counts[pair, owner], totals[context, look, owner] = of_symbol + 1, of_any + 1
        unseen = total == 0
        seen += unseen * of_symbol
        total += unseen * of_any
    return seen, total


@kernel
def _number_contexts(keys: Numbers, known: Numbers, last: int) -> int:
    for i in range(len(keys)):
        new = known[keys[i]] == 0
        last += new
        known[keys[i]] += new * last
        keys[i] = known[keys[i]]
    return last


@kernel
def _number_pairs(
    text: Symbols, contexts: Numbers, known: Numbers, last: int, pairs: Numbers
) -> int:
    _, menu, levels = pairs.shape
    for t in range(len(text)):
        symbol, soon = text[t], min(t + _AHEAD, len(text) - 1)
        for look in range(menu):
            for level in range(min(levels, _RARE_LEVELS)):
                row = _context(contexts, soon, menu, look, level) * menu + look
                prefetch(known, row * ALPHABET + text[soon])
            for level in range(levels):
                context = _context(contexts, t, menu, look, level)
                pair = np.int64(known[context, look, symbol])
                last += pair == 0
                pair += (pair == 0) * last
                known[context, look, symbol] = pairs[t, look, level] = pair
    return last


@kernel
def _recall(
    contexts: Numbers,
    looks: NDArray[np.int8],
    owners: Numbers,
    known: Numbers,
    totals: Counts,
    counts: Counts,
    found: Counts,
) -> None:
    menu, levels = totals.shape[1], contexts.shape[1]
    for column in range(looks.shape[1]):
        # A row holds its context, then its pairs, then their counts: so each can be prefetched.
        rows, last = found[column], len(looks) - 1
        for t in range(len(looks)):
            look, longest = _u64(looks[t, column]), np.uint32(0)
            for level in range(levels - 1, -1, -1):
                context = _context(contexts, t, menu, look, level)
                longest = context if totals[context, look, owners[t, column]] else longest
            rows[t, 0] = longest
        for t in range(len(looks)):
            context, look, soon = rows[t, 0], _u64(looks[t, column]), min(t + _AHEAD, last)
            for symbol in range(0, ALPHABET, 13):
                prefetch(known, (rows[soon, 0] * menu + looks[soon, column]) * ALPHABET + symbol)
            for symbol in range(ALPHABET):
                rows[t, symbol] = known[context, look, symbol]
        for t in range(len(looks)):
            owner, soon = owners[t, column], _u64(min(t + _AHEAD, last))
            for symbol in range(ALPHABET):
                prefetch(counts, rows[soon, symbol] * counts.shape[1])
                rows[t, symbol] = counts[rows[t, symbol], owner]


def _with_room(array: Counts, rows: int) -> Counts:
    """Rows that are never written take no memory, so room is made generously."""
    if rows <= len(array):
        return array
    larger = np.zeros((4 * rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Tally:
    """How often each symbol has followed each context, for each offset and owner of counts."""

    def __init__(self, settings: Columns, owners: int) -> None:
        self._view, self._menu = View(settings.span), settings.menu
        self._blanks = blanks(settings.span, settings.fall_back).astype(np.uint32)
        self._last_context = self._last_pair = 0
        self._contexts = np.zeros(1 << SYMBOL_BITS * settings.span, np.uint32)
        self._pairs = np.zeros((1, settings.menu, ALPHABET), np.uint32)
        self.totals = np.zeros((1, settings.menu, owners), np.uint32)
        self.counts = np.zeros((1, owners), np.uint32)

    def prepare(self, text: Symbols, start: int, stop: int) -> Stretch:
        """Number all that text[start:stop] may add, and make room for it."""
        if text[start:stop].max(initial=0) >= ALPHABET:  # the kernels check no index
            raise ValueError(f"symbols must be from 0 to {ALPHABET - 1}")
        contexts = self._keys(text, start, stop)
        self._last_context = _number_contexts(contexts.ravel(), self._contexts, self._last_context)
        self._pairs = _with_room(self._pairs, self._last_context + 1)
        self.totals = _with_room(self.totals, self._last_context + 1)
        pairs = np.empty((stop - start, self._menu, len(self._blanks)), np.uint32)
        self._last_pair = _number_pairs(
            text[start:stop], contexts, self._pairs, self._last_pair, pairs
        )
        self.counts = _with_room(self.counts, self._last_pair + 1)
        return Stretch(contexts, pairs, self.totals, self.counts)

    def recall(self, text: Symbols, looks: NDArray[np.int8], owners: Numbers) -> Counts:
        """(columns, positions, ALPHABET): the counts after the longest context that was seen."""
        contexts = self._contexts[self._keys(text, 0, len(looks))]
        found = np.empty((looks.shape[1], len(looks), ALPHABET), np.uint32)
        _recall(contexts, looks, owners, self._pairs, self.totals, self.counts, found)
        return found

    def _keys(self, text: Symbols, start: int, stop: int) -> Numbers:
        """The contexts of the positions from `start`, and first those that an offset reaches."""
        early = self._menu - 1
        reach = early + self._view.span
        padded = np.pad(text[max(start - reach, 0) : stop], (reach, 0), constant_values=START)
        keys = self._view.keys(padded, len(padded) - (stop - start) - early)
        return keys.astype(np.uint32)[:, None] | self._blanks
