"""The count head: the n-gram's tables and backoff, keyed on a frozen sparse stack's winners."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from substrates.counts.mixing import backoff_mixture
from substrates.counts.table import KEY_BITS, CountTable, Keys
from substrates.counts.views import View
from substrates.stacks.stack import Stack
from substrates.text import Symbols

LADDERS = ("every-size", "halving")


class CountHead:
    """Backs off from the top level's winners, over the sets of its most active, to the unigram.

    The ladder `every-size` drops one winner at each step, and `halving` half of them.
    """

    def __init__(self, stack: Stack, *, ladder: str, alpha: float, backoff: float) -> None:
        if ladder not in LADDERS:
            raise ValueError(f"the ladder is {ladder!r}, not one of {LADDERS}")
        k = stack.design.winners
        if not k:
            raise ValueError("a count head needs a sparse stack")
        if stack.design.priming:
            raise ValueError("a count head needs a code of the window alone, so no priming")
        self.stack, self.alpha, self.backoff = stack, alpha, backoff
        halved = [k >> times for times in range(k.bit_length(), -1, -1)]
        self.sizes: Sequence[int] = halved if ladder == "halving" else range(k + 1)
        self.tables = [CountTable() for _ in self.sizes]
        # A set's key is the XOR of its units' random tags. Among a million sets, the chance that
        # any two share a key is under 1e-5.
        self._tags = np.random.default_rng(0).integers(1 << KEY_BITS, size=stack.design.width)

    def keys(self, text: Symbols) -> list[Keys]:
        """For each size of set, from none to all winners: the key of each position."""
        design = self.stack.design
        # A frozen stack's code depends on its window alone, so each window is read only once.
        windows = View(design.window, design.offset).keys(text)
        _, first, same_as = np.unique(windows, return_index=True, return_inverse=True)
        winners = self.stack.read(text, at=first).winners
        sets = np.zeros((design.winners + 1, len(first)), np.int64)
        sets[1:] = np.bitwise_xor.accumulate(self._tags[winners.T])
        return [sets[size][same_as] for size in self.sizes]

    def learn(self, text: Symbols) -> None:
        for table, keys in zip(self.tables, self.keys(text), strict=True):
            table.add(keys, text)

    def predict(self, text: Symbols) -> NDArray[np.float64]:
        """Row t is the distribution of text[t] given text[:t]."""
        return backoff_mixture(self.tables, self.keys(text), alpha=self.alpha, backoff=self.backoff)


def counts_per_key(table: CountTable) -> float:
    """How often a stored context has occurred, on average."""
    return float(table.items()[2].sum() / table.contexts())


def unseen_share(table: CountTable, keys: Keys) -> float:
    """The share of these contexts that the table has never counted."""
    return float(np.mean(~table.counts(keys).any(axis=1)))
