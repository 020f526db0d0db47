"""Two ways to make one prediction of several sets of counts: backing off, and voting."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.counts.table import Counts, CountTable, Keys
from substrates.jit import inlined, kernel
from substrates.text import ALPHABET

Floats = NDArray[np.float64]

_LOG_ALPHABET = float(np.log(ALPHABET))


@kernel
def _add_level(counts: Counts, alpha: float, weight: float, mixture: Floats) -> None:
    for t in range(len(counts)):
        total = 0
        for symbol in range(ALPHABET):
            total += counts[t, symbol]
        if total:
            share = weight / (total + ALPHABET * alpha)
            for symbol in range(ALPHABET):
                mixture[t, symbol] += share * (counts[t, symbol] + alpha)


def backoff_mixture(
    tables: Sequence[CountTable], levels: Sequence[Keys], *, alpha: float, backoff: float
) -> Floats:
    """The add-alpha distributions of the levels whose context was seen, summed and normalised.

    levels[i] holds each position's key in tables[i], from the coarsest level to the finest. A level
    weighs `backoff` times the next finer one. Where no level has seen its context, it is uniform.
    """
    if alpha <= 0 or backoff <= 0:
        raise ValueError(f"alpha ({alpha}) and backoff ({backoff}) must be above 0")
    if len({len(keys) for keys in levels}) != 1:
        raise ValueError("every level needs one key for each position")
    mixture = np.zeros((len(levels[0]), ALPHABET))
    for level, (table, keys) in enumerate(zip(tables, levels, strict=True)):
        weight = float(backoff) ** (len(levels) - 1 - level)
        _add_level(table.counts(keys), float(alpha), weight, mixture)
    mixture[mixture[:, 0] == 0] = 1
    mixture /= mixture.sum(axis=1, keepdims=True)
    return mixture


@inlined
def vote(counts: NDArray[Any], alpha: float, by_confidence: bool, tally: Floats) -> float:
    """In a kernel: add one column's weighted log-probabilities to `tally`; return its weight.

    The weight is one minus the normalised entropy of the add-alpha distribution, or 1; and 0 if the
    context is unseen. The pooled prediction is softmax(tally / the sum of the weights).
    """
    total = 0.0
    for symbol in range(ALPHABET):
        total += counts[symbol]
    weight = 0.0
    if total > 0:
        # Softmax ignores a constant, so logs are taken against an unseen symbol's: most are then 0.
        weight = 1.0
        if by_confidence:
            excess = 0.0
            for symbol in range(ALPHABET):
                if counts[symbol] > 0:
                    excess += (counts[symbol] + alpha) * np.log(counts[symbol] / alpha + 1)
            mass = total + ALPHABET * alpha
            weight = max(1 - (np.log(mass / alpha) - excess / mass) / _LOG_ALPHABET, 0.0)
        for symbol in range(ALPHABET):
            if counts[symbol] > 0:
                tally[symbol] += weight * np.log(counts[symbol] / alpha + 1)
    return weight


@kernel
def _vote_all(
    counts: Counts, alpha: float, by_confidence: bool, tally: Floats, weights: Floats
) -> None:
    for t in range(len(counts)):
        weights[t] = vote(counts[t], alpha, by_confidence, tally[t])


class Pooled(NamedTuple):
    distribution: Floats  # (positions, ALPHABET)
    shares: Floats  # (columns, positions): sums to 1 over columns, or 0 where all abstain


def pool(columns: Iterable[Counts], *, alpha: float, by_confidence: bool = True) -> Pooled:
    """The weighted geometric mean of the columns' add-alpha distributions, normalised.

    A column whose context is unseen abstains. Where all do, the result is uniform.
    """
    if alpha <= 0:
        raise ValueError(f"alpha ({alpha}) must be above 0")
    tally, weights = None, []
    for counts in columns:
        if tally is None:
            tally = np.zeros((len(counts), ALPHABET))
        if counts.shape != tally.shape:
            raise ValueError(f"a column has counts of shape {counts.shape}, not {tally.shape}")
        weights.append(np.empty(len(counts)))
        _vote_all(counts, float(alpha), by_confidence, tally, weights[-1])
    if tally is None:
        raise ValueError("there is no column to pool")
    total = np.sum(weights, axis=0)
    total[total == 0] = 1
    tally /= total[:, None]
    np.exp(tally, out=tally)  # at most count / alpha + 1, so it cannot overflow
    tally /= tally.sum(axis=1, keepdims=True)
    return Pooled(tally, np.array(weights) / total)
