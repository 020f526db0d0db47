"""The backoff n-gram that the sources use as their yardstick."""

import numpy as np

from substrates.counts.mixing import Floats, backoff_mixture
from substrates.counts.table import BLOCK, CountTable
from substrates.counts.views import View, shortened
from substrates.text import Symbols


class NGram:
    """Mixes the add-alpha predictions of the contexts of 0 to `order` characters."""

    def __init__(self, order: int, *, alpha: float, backoff: float) -> None:
        self.order, self.alpha, self.backoff = order, alpha, backoff
        self._view = View(order)
        self._longest = CountTable()
        self._tables: list[CountTable] = []
        self._past = np.empty(0, np.uint8)

    def learn(self, text: Symbols) -> None:
        """Count a text, or the next chunk of one."""
        self._tables = []
        for start in range(0, len(text), BLOCK):
            block = text[start : start + BLOCK]
            joined = np.concatenate([self._past, block])
            self._longest.add(self._view.keys(joined, len(self._past)), block)
            self._past = joined[max(len(joined) - self.order, 0) :]

    @property
    def tables(self) -> list[CountTable]:
        """One table a span, from 0. Each is summed from the next longer, which beats recounting."""
        if not self._tables:
            self._tables = [self._longest]
            for span in reversed(range(self.order)):
                keys, symbols, counts = self._tables[0].items()
                self._tables.insert(0, CountTable())
                self._tables[0].add(shortened(keys, span), symbols, counts)
        return self._tables

    def predict(self, text: Symbols) -> Floats:
        """Row t is the distribution of text[t] given text[:t]."""
        keys = self._view.keys(text)
        levels = [shortened(keys, span) for span in range(self.order + 1)]
        return backoff_mixture(self.tables, levels, alpha=self.alpha, backoff=self.backoff)

    def contexts(self) -> int:
        """How many contexts are stored, over all spans."""
        return sum(table.contexts() for table in self.tables)
