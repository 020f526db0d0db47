"""The backoff n-gram that the sources use as their yardstick."""

import numpy as np

from substrates.counts.mixing import Floats, backoff_mixture
from substrates.counts.table import SYMBOL_BITS, CountTable, Keys
from substrates.counts.views import View, count, shortened
from substrates.text import Symbols


class Spans:
    """Counts under the latest 0 to `order` characters."""

    def __init__(self, order: int) -> None:
        self.order = order
        self._view = View(order)
        self._longest = CountTable()
        self._tables: list[CountTable] = []
        self._past = np.empty(0, np.uint8)

    def learn(self, text: Symbols) -> None:
        """Count a text, or the next chunk of one."""
        self._tables = []
        joined = np.concatenate([self._past, text]) if len(self._past) else text
        count(self._longest, self._view, joined, len(self._past))
        self._past = joined[max(len(joined) - self.order, 0) :].copy()

    @property
    def tables(self) -> list[CountTable]:
        """One table a span, from 0. Each is made from the next longer, which beats recounting."""
        if not self._tables:
            tables = [self._longest]
            for span in reversed(range(self.order)):
                tables.insert(0, self._shorten(tables[0], span))
            self._tables = tables
        return self._tables

    def levels(self, text: Symbols) -> list[Keys]:
        """Each position's key in each of the tables."""
        keys = self._view.keys(text)
        return [shortened(keys, span) for span in range(self.order + 1)]

    def contexts(self) -> int:
        """How many contexts are stored, over all spans."""
        return sum(table.contexts() for table in self.tables)

    def _shorten(self, longer: CountTable, span: int) -> CountTable:
        return longer.merged(SYMBOL_BITS * span)


class NGram(Spans):
    """Mixes the add-alpha predictions of the contexts of 0 to `order` characters."""

    def __init__(self, order: int, *, alpha: float, backoff: float) -> None:
        super().__init__(order)
        self.alpha, self.backoff = alpha, backoff

    def predict(self, text: Symbols) -> Floats:
        """Row t is the distribution of text[t] given text[:t]."""
        levels = self.levels(text)
        return backoff_mixture(self.tables, levels, alpha=self.alpha, backoff=self.backoff)
