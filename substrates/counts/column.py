"""A column: the counts under one view, and under the shorter contexts that it falls back on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.counts.table import BLOCK, SYMBOL_BITS, Counts, CountTable, Keys, distinct
from substrates.counts.views import View, blanks
from substrates.jit import inlined, kernel
from substrates.text import Symbols

Sieve = NDArray[np.bool_]

_SIEVE_BITS = 18  # a sieve stays in the processor's cache
_u64: Any = np.uint64


@inlined
def _hole(key: int) -> Any:
    return _u64(key) * _u64(0x9E3779B97F4A7C15) >> _u64(64 - _SIEVE_BITS)


@kernel
def _open(sieve: Sieve, keys: Keys) -> None:
    for key in keys:
        sieve[_hole(key)] = True


@kernel
def _sift(sieve: Sieve, blank: int, keys: Keys, symbols: Symbols, counts: Counts) -> int:
    """Move the observations whose blanked key passes to the front, and say how many do."""
    kept = _u64(0)
    for i in range(len(keys)):
        key = keys[i]
        keys[kept], symbols[kept], counts[kept] = key, symbols[i], counts[i]
        kept += _u64(sieve[_hole(key | blank)])
    return kept


class _Ends:
    """Counts under every shorter end of some contexts.

    Other ends that pass the sieve by chance are counted too, which only takes a little room.
    """

    def __init__(self, keys: Keys, span: int) -> None:
        self._blanks = blanks(span, fall_back=True)[1:]
        self._table = CountTable()
        self._sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)
        _open(self._sieve, (keys[:, None] | self._blanks).ravel())

    def add(self, keys: Keys, symbols: Symbols, counts: Counts) -> None:
        """Take in observations of whole contexts."""
        keys, symbols, counts = keys.copy(), symbols.copy(), counts.copy()
        # The shortest first: where an end is not wanted, no longer one is.
        for blank in self._blanks[::-1]:
            kept = _sift(self._sieve, blank, keys, symbols, counts)
            keys, symbols, counts = keys[:kept], symbols[:kept], counts[:kept]
            self._table.add(keys | blank, symbols, counts)

    def longest(self, keys: Keys) -> Counts:
        """The counts after the longest end of each context that was seen."""
        counts, unseen = self._table.counts(keys | self._blanks[0]), np.arange(len(keys))
        for blank in self._blanks[1:]:
            unseen = unseen[~counts[unseen].any(axis=1)]
            counts[unseen] = self._table.counts(keys[unseen] | blank)
        return counts


class Column:
    """Counts what follows a view. With `fall_back`, an unseen context gives way to its ends.

    The table holds whole contexts only, since all their ends would more than double it. An end's
    counts are sums over the table, made for the text that is asked about.
    """

    def __init__(self, view: View, fall_back: bool) -> None:
        self.view = view
        self.table = CountTable()
        self._falls_back = fall_back and view.span > 0
        self._kept: tuple[Keys, _Ends] | None = None  # a text's contexts, and the unseen ones' ends

    def learn(self, text: Symbols, start: int) -> None:
        """Count text[start:]. What comes before `start` is context only."""
        for first in range(start, len(text), BLOCK):
            keys, symbols = self.view.keys(text, first, first + BLOCK), text[first : first + BLOCK]
            self.table.add(keys, symbols)
            if self._kept:
                self._kept[1].add(keys, symbols, np.ones(len(keys), np.uint32))

    def recall(self, text: Symbols, keep: bool = False) -> Counts:
        """The counts after each position's context, or after the longest end that was seen.

        With `keep`, learning keeps this text's ends up to date, so that asking again is quick.
        """
        keys = self.view.keys(text)
        counts = self.table.counts(keys)
        if not self._falls_back or not len(unseen := np.flatnonzero(~counts.any(axis=1))):
            return counts
        # A context that has been seen stays so, and so the same text never needs other ends.
        if self._kept and np.array_equal(keys, self._kept[0]):
            ends = self._kept[1]
        else:
            ends = _Ends(keys[unseen], self.view.span)
            for block in self.table.blocks():
                ends.add(*block)
        if keep:
            self._kept = keys, ends
        counts[unseen] = ends.longest(keys[unseen])
        return counts

    def release(self) -> None:
        """Free the ends that `recall` kept."""
        self._kept = None

    def contexts(self) -> int:
        """How many contexts it has counts for: with `fall_back`, every end is one."""
        if not self._falls_back:
            return self.table.contexts()
        keys, total = self.table.items()[0], 0
        for span in range(self.view.span, -1, -1):
            keys &= (1 << SYMBOL_BITS * span) - 1  # in place, as a bank is now at its largest
            total += distinct(keys)
        return total
