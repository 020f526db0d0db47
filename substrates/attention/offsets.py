"""Measures of where the columns look, and a search for the best fixed places."""

import functools
import itertools

import numpy as np

from substrates.attention.buckets import Buckets
from substrates.attention.columns import Columns
from substrates.attention.memory import Floats
from substrates.attention.scan import Looks
from substrates.counts.mixing import pool
from substrates.counts.table import CountTable
from substrates.counts.views import View, count, recall
from substrates.text import CONTEXT_ONLY, Symbols, bits_per_character


def offset_shares(looks: Looks, buckets: Buckets, menu: int) -> Floats:
    """(visited buckets, columns, menu): each column's distribution of offsets in each bucket."""
    columns = looks.shape[1]
    cells = (buckets[:, None] * columns + np.arange(columns)) * menu + looks
    shape = int(buckets.max()) + 1, columns, menu
    counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    counts = counts[counts.any(axis=(1, 2))]
    return counts / counts.sum(axis=2, keepdims=True)


def divergence(shares: Floats) -> float:
    """Jensen-Shannon bits between two buckets, averaged over pairs and columns; 0 with no pair."""
    pairs = [
        _entropy((one + other) / 2) - (_entropy(one) + _entropy(other)) / 2
        for one, other in itertools.combinations(shares, 2)
    ]
    return float(np.clip(pairs, 0, 1).mean()) if pairs else 0.0


def distinct_offsets(looks: Looks) -> float:
    """How many different offsets the columns use at one step, and so in one bucket, on average."""
    return float(1 + np.count_nonzero(np.diff(np.sort(looks, axis=1))) / len(looks))


def best_fixed(train: Symbols, tail: int, settings: Columns, power: float) -> list[int]:
    """Offsets that no change of one column improves, on a tail of the training text."""
    if not CONTEXT_ONLY < tail < len(train):
        raise ValueError(
            f"the tail is {tail}, and must be from {CONTEXT_ONLY + 1} to {len(train) - 1}"
        )
    taught, scored = train[:-tail], train[-tail:]
    counts = {}
    for offset in range(1, settings.menu + 1):
        view, table = View(settings.span, offset), CountTable()
        count(table, view, taught, fall_back=settings.fall_back)
        counts[offset] = recall(table, view.keys(scored), view.span, settings.fall_back)

    @functools.cache
    def bits(offsets: tuple[int, ...]) -> float:
        columns = [counts[offset] for offset in offsets]
        pooled = pool(columns, alpha=settings.alpha, power=power)
        return bits_per_character(lambda _: pooled.distribution, scored)

    best = min(((offset,) * settings.columns for offset in counts), key=bits)
    while True:
        neighbours = (
            tuple(sorted([*best[:column], offset, *best[column + 1 :]]))
            for column in range(settings.columns)
            for offset in counts
        )
        nearby = min(neighbours, key=bits)
        if bits(nearby) >= bits(best):
            return list(best)
        best = nearby


def _entropy(shares: Floats) -> Floats:
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)
