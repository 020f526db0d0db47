"""The n-gram in vectorised numpy, with one `np.unique` a span: the baseline and the oracle."""

import numpy as np

from substrates.text import ALPHABET, Predictor, Symbols


def unique_ngram(train: Symbols, order: int, alpha: float, backoff: float) -> Predictor:
    tables = []
    grams = train.astype(np.int64)  # a context and its next symbol, as one number in base 27
    for span in range(order + 1):
        if span:
            grams = grams[:-1] * ALPHABET + train[span:]
        tables.append(np.unique(grams, return_counts=True))

    def predict(text: Symbols) -> np.ndarray:
        mixture = np.zeros((len(text), ALPHABET))
        contexts = np.zeros(len(text), np.int64)
        for span, (seen, times) in enumerate(tables):
            if span:
                contexts = contexts[:-1] * ALPHABET + text[span - 1 : -1]
            low = np.searchsorted(seen, contexts * ALPHABET)
            sizes = np.searchsorted(seen, (contexts + 1) * ALPHABET) - low
            rows = np.repeat(np.arange(len(contexts)), sizes)
            found = np.arange(len(rows)) + (low - sizes.cumsum() + sizes)[rows]
            counts = np.zeros((len(contexts), ALPHABET))
            counts[rows, seen[found] % ALPHABET] = times[found]
            total = counts.sum(axis=1, keepdims=True)
            weight = backoff ** (order - span) * (total > 0) / (total + ALPHABET * alpha)
            mixture[span:] += weight * (counts + alpha)
        return mixture / mixture.sum(axis=1, keepdims=True)

    return predict
