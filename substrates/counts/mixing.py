"""Two ways to make one prediction of several sets of counts: backing off, and voting."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.counts.table import Counts, CountTable, Keys
from substrates.jit import kernel
from substrates.text import ALPHABET

Floats = NDArray[np.float64]

_LOG_ALPHABET = float(np.log(ALPHABET))
_LAST_COMMON = np.uint32(4095)  # up to this count, logs are looked up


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


@kernel
def _vote(
    counts: Counts,
    alpha: float,
    known: Floats,
    power: float,
    logs: Floats,
    tally: Floats,
    weights: Floats,
) -> None:
    """Add one column's weighted log-probabilities to `tally`, and write its weights."""
    whole = int(power)  # a whole power is a few multiplications
    for t in range(len(counts)):
        total = 0
        for symbol in range(ALPHABET):
            total += counts[t, symbol]
            # Against an unseen symbol's probability, since normalising removes any constant.
            logs[symbol] = known[min(counts[t, symbol], _LAST_COMMON)]
        for symbol in range(ALPHABET if total > _LAST_COMMON else 0):
            if counts[t, symbol] > _LAST_COMMON:
                logs[symbol] = np.log(counts[t, symbol] / alpha + 1)
        weight = 1.0 if total else 0.0
        if total and power:
            mass, excess = total + ALPHABET * alpha, 0.0
            for symbol in range(ALPHABET):
                excess += (counts[t, symbol] + alpha) * logs[symbol]
            entropy = np.log(mass / alpha) - excess / mass
            confidence = max(1 - entropy / _LOG_ALPHABET, 0.0)
            weight = confidence**whole if whole == power else confidence**power
        weights[t] = weight
        for symbol in range(ALPHABET):
            tally[t, symbol] += weight * logs[symbol]


class Pooled(NamedTuple):
    distribution: Floats  # (positions, ALPHABET)
    shares: Floats  # (columns, positions): sums to 1 over columns, or 0 where all abstain


def pool(columns: Iterable[Counts], *, alpha: float, power: float) -> Pooled:
    """The weighted geometric mean of the columns' add-alpha distributions, normalised.

    A column weighs its confidence, which is one minus its normalised entropy, to the `power`: at 0
    all weigh alike. It abstains where it has no counts. Where all do, the result is uniform.
    """
    if not (alpha > 0 and 0 <= power < np.inf):
        raise ValueError(f"alpha ({alpha}) must be above 0, and power ({power}) at least 0")
    known = np.log(np.arange(_LAST_COMMON + 1) / alpha + 1)
    tally, weights = None, []
    for counts in columns:
        if tally is None:
            tally = np.zeros((len(counts), ALPHABET))
        if counts.shape != tally.shape:
            raise ValueError(f"a column has counts of shape {counts.shape}, not {tally.shape}")
        weights.append(np.empty(len(counts)))
        _vote(counts, float(alpha), known, float(power), np.empty(ALPHABET), tally, weights[-1])
    if tally is None:
        raise ValueError("there is no column to pool")
    total = np.sum(weights, axis=0)
    total[total == 0] = 1
    tally /= total[:, None]
    np.exp(tally, out=tally)  # at most count / alpha + 1, so it cannot overflow
    tally /= tally.sum(axis=1, keepdims=True)
    return Pooled(tally, np.array(weights) / total)
