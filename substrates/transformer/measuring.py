"""What is read off the transformer: its curves as it trains, and its predictions when frozen."""

import dataclasses

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from substrates.text import ALPHABET, Predictor, Symbols
from substrates.transformer.training import STRIDE, Training, batches

READINGS = 5  # in a window, each on a held-out batch of its own
WINDOW = READINGS * STRIDE
READING_BATCHES = 2  # a reading's size in training batches: enough chunks to meet every code


def curves(
    training: Training, held_out: Symbols, rng: np.random.Generator
) -> dict[str, NDArray[np.float64]]:
    """Train to the end, giving each measure's mean in every window (`grad_norm`: its peak).

    Every window reads the same held-out text, at even distances from the last restart.
    """
    if training.steps % WINDOW:
        raise ValueError(f"steps must be a multiple of {WINDOW}: got {training.steps}")
    larger = dataclasses.replace(training.recipe, batch=READING_BATCHES * training.recipe.batch)
    source = batches(held_out, larger, rng)
    samples = [next(source) for _ in range(READINGS)]
    norms, readings = [], []
    for _ in range(training.steps // WINDOW):
        for sample in samples:
            norms.append(training.advance())
            readings.append(training.learner.measure(training.weights, sample))

    def by_window(values: list) -> NDArray[np.float64]:
        return np.array(values, np.float64).reshape(training.steps // WINDOW, -1)

    means = {name: by_window([r[name] for r in readings]).mean(axis=1) for name in readings[0]}
    return means | {"grad_norm": by_window(norms).max(axis=1)}


def predictor(training: Training) -> Predictor:
    """The model as it stands. Past the start, each character gets at least half a context."""
    weights, learner = training.weights, training.learner
    context, batch = training.recipe.context, training.recipe.batch
    half = context // 2

    def predict(text: Symbols) -> NDArray[np.floating]:
        # Padded to whole batches, so that a text of any length runs the same compiled code.
        padded = np.pad(text, (0, half + -len(text) % (batch * half)))
        groups = sliding_window_view(padded, context)[::half].reshape(-1, batch, context)
        rows = np.concatenate([learner.distributions(weights, group) for group in groups])
        first = np.full((1, ALPHABET), 1 / ALPHABET)
        later = rows[:, half:].reshape(-1, ALPHABET)
        return np.concatenate([first, rows[0, :half], later])[: len(text)]

    return predict
