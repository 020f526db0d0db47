"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998): a strong count baseline."""

import numpy as np

from substrates.counts.mixing import Floats
from substrates.counts.ngram import Spans
from substrates.counts.table import CountTable
from substrates.counts.views import shortened
from substrates.text import ALPHABET, Symbols

# For a span with too few rare pairs to estimate from, as in KenLM's --discount_fallback.
_FALLBACK = np.array([0, 0.5, 1, 1.5])


def discounts(table: CountTable) -> Floats:
    """What is taken from a count of 0, 1, 2, and 3 or more."""
    pairs_seen = np.bincount(np.minimum(table.items()[2], 5), minlength=5)[1:5]
    if not pairs_seen.all():
        return _FALLBACK
    times = np.arange(1, 4)
    singles = pairs_seen[0] / (pairs_seen[0] + 2 * pairs_seen[1])
    taken = times - (times + 1) * singles * pairs_seen[1:] / pairs_seen[:-1]
    return np.append(0, taken) if (taken > 0).all() else _FALLBACK


class KneserNey(Spans):
    """`order` counts the context alone, so 6 here is what KenLM calls order 7."""

    def __init__(self, order: int) -> None:
        super().__init__(order)
        self._discounts: list[Floats] = []

    def learn(self, text: Symbols) -> None:
        super().learn(text)
        self._discounts = []

    def predict(self, text: Symbols) -> Floats:
        """Row t is the distribution of text[t] given text[:t]."""
        self._discounts = self._discounts or [discounts(table) for table in self.tables]
        below = np.full((len(text), ALPHABET), 1 / ALPHABET)
        for table, keys, taken in zip(self.tables, self.levels(text), self._discounts, strict=True):
            counts = table.counts(keys)
            total = counts.sum(axis=1, keepdims=True)
            freed = taken[np.minimum(counts, 3)]
            mixed = counts - freed + freed.sum(axis=1, keepdims=True) * below
            np.divide(mixed, total, out=below, where=total > 0)
        return below

    def _shorten(self, longer: CountTable, span: int) -> CountTable:
        """Below the longest span, a pair counts the distinct symbols that have come before it."""
        keys, symbols, _ = longer.items()
        table = CountTable()
        table.add(shortened(keys, span), symbols)
        return table
