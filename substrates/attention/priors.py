"""Top-down priors on the next character, and their blend into the columns' prediction."""

import numpy as np
from numpy.typing import NDArray

from substrates.attention.memory import Floats, States
from substrates.counts.table import SYMBOL_BITS
from substrates.counts.views import LONGEST_SPAN, View
from substrates.text import ALPHABET, Symbols


def recent_characters(states: States, leak: float) -> Floats:
    """The memory's mix as counts: it holds about the last 1 / leak characters."""
    return states.mix / leak


def recent_words(text: Symbols, states: States, window: int) -> NDArray[np.int32]:
    """Counts of how words that began like this one went on, in the last `window` characters."""
    if window < 1:
        raise ValueError(f"the window is {window}, and must be at least 1")
    known = np.minimum(states.phase, LONGEST_SPAN)
    beginnings = View(LONGEST_SPAN).keys(text) & ((1 << SYMBOL_BITS * known) - 1)
    # Sorted by beginning and then by time, the positions that count are one run of rows.
    group = np.unique(beginnings, return_inverse=True)[1]
    stamps = group * (len(text) + window) + np.arange(len(text))
    order = np.argsort(stamps)
    running = np.zeros((len(text) + 1, ALPHABET), np.int32)
    running[np.arange(1, len(text) + 1), text[order]] = 1
    running.cumsum(axis=0, out=running)
    first, present = np.searchsorted(stamps[order], [stamps - window, stamps])
    return running[present] - running[first]


def blend(prediction: Floats, counts: NDArray[np.number], alpha: float, weight: float) -> Floats:
    """Add the log of a prior, times `weight` and its peakedness (one less normalised entropy)."""
    prior = np.add(counts, alpha, dtype=np.float64)
    prior /= prior.sum(axis=1, keepdims=True)
    log_prior = np.log(prior)
    peakedness = 1 + np.einsum("ts,ts->t", prior, log_prior) / np.log(ALPHABET)
    blended = prediction * np.exp(weight * peakedness[:, None] * log_prior)
    return blended / blended.sum(axis=1, keepdims=True)
