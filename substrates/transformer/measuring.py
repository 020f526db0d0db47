"""What is read off the transformer: its curves as it trains, and its predictions when frozen."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from substrates.text import ALPHABET, Predictor, Symbols
from substrates.transformer import model
from substrates.transformer.model import CHUNK, Switches
from substrates.transformer.training import STRIDE, Training, batches, compiled
from substrates.transformer.weights import Weights

READINGS = 5  # in a window, each on a held-out batch of its own
WINDOW = READINGS * STRIDE
READING_BATCHES = 2  # a reading's size in training batches: enough chunks to meet every code
_TINY = 1e-12  # keeps ratios finite when the concepts are constant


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
            readings.append(measure(training.weights, sample, training.switches))

    def by_window(values: list) -> NDArray[np.float64]:
        return np.array(values, np.float64).reshape(training.steps // WINDOW, -1)

    means = {name: by_window([r[name] for r in readings]).mean(axis=1) for name in readings[0]}
    return means | {"grad_norm": by_window(norms).max(axis=1)}


@compiled
def measure(weights: Weights, batch: Array, switches: Switches | None) -> dict[str, Array]:
    def cross_entropy(nudge: Array) -> tuple[Array, model.Concepts | None]:
        logits, concepts = model.forward(weights, batch[:, :-1], switches, nudge)
        return model.cross_entropy(logits, batch[:, 1:]), concepts

    still = jnp.zeros((len(batch), (batch.shape[1] - 1) // CHUNK, weights["embed"].shape[1]))
    (val_ce, concepts), at_states = jax.value_and_grad(cross_entropy, has_aux=True)(still)
    if concepts is None or switches is None:
        return {"val_ce": val_ce}
    return describe(concepts, switches) | {
        "val_ce": val_ce,
        "ce_gradient": jnp.linalg.norm(at_states.ravel()),
        "gate": weights["concept"]["gate"],
    }


def describe(concepts: model.Concepts, switches: Switches) -> dict[str, Array]:
    """The health of the concepts. Counts of codes are means over the segments."""
    shares = concepts.chosen.mean(axis=(1, 2))  # (S, K)
    ncp = model.next_concept_loss(concepts, switches)
    state_norm = jnp.linalg.norm(concepts.states, axis=-1).mean()
    return {
        "utilisation": (shares > 0).mean(),
        "perplexity": jnp.exp(-(shares * jnp.log(shares + _TINY)).sum(axis=1)).mean(),
        "ncp": ncp,
        "ncp_over_variance": ncp / (concepts.quantised[:, :, 1:].var(axis=(1, 2)).mean() + _TINY),
        "state_variance": concepts.states.var(axis=(1, 2)).mean(),
        "vq_loss": model.quantiser_loss(concepts, switches),
        "norm_ratio": state_norm / (jnp.linalg.norm(concepts.codebook, axis=-1).mean() + _TINY),
    }


def predictor(training: Training) -> Predictor:
    """The model as it stands. Past the start, each character gets at least half a context."""
    weights, switches = training.weights, training.switches
    context, batch = training.recipe.context, training.recipe.batch
    half = context // 2

    def predict(text: Symbols) -> NDArray[np.floating]:
        # Padded to whole batches, so that a text of any length runs the same compiled code.
        padded = np.pad(text, (0, half + -len(text) % (batch * half)))
        groups = sliding_window_view(padded, context)[::half].reshape(-1, batch, context)
        rows = np.concatenate([_distributions(weights, group, switches) for group in groups])
        first = np.full((1, ALPHABET), 1 / ALPHABET)
        later = rows[:, half:].reshape(-1, ALPHABET)
        return np.concatenate([first, rows[0, :half], later])[: len(text)]

    return predict


@compiled
def _distributions(weights: Weights, text: Array, switches: Switches | None) -> Array:
    return jax.nn.softmax(model.forward(weights, text, switches)[0])
