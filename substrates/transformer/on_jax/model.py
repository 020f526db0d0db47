"""The forward pass, as plain functions over a tree of weights.

The switches are passed as data, so that all arms share compiled code.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from substrates.text import ALPHABET
from substrates.transformer.design import CHUNK, Concepts, Switches, attention_bias, chunk_ages
from substrates.transformer.on_jax.product import product
from substrates.transformer.weights import CODES, SEGMENTS, Weights


def forward(
    weights: Weights, text: Array, switches: Switches | None, nudge: Array | float = 0.0
) -> tuple[Array, Concepts | None]:
    """Logits (B, T, ALPHABET) of the character after each one of `text`, and the concepts.

    Without switches this is the dense model. `nudge` is added to the concept states, so that a
    gradient can be taken there.
    """
    # A product, since the gradient of an indexed lookup is a slow scatter.
    x = product(jax.nn.one_hot(text, ALPHABET), weights["embed"])  # (B, T, D)
    for block in weights["lower"]:
        x = transformer_block(block, x)
    concepts = None
    if switches is not None:
        concepts = conceive(weights["concept"], x, switches, nudge)
        x = x + recall(weights["concept"], x, concepts, switches)
    for block in weights["upper"]:
        x = transformer_block(block, x)
    return product(rms_norm(x), weights["unembed"]), concepts


def transformer_block(weights: Weights, x: Array) -> Array:
    if "attention" in weights:
        position = np.arange(x.shape[1])
        normed = rms_norm(x)
        x = x + attend(weights["attention"], normed, normed, position[:, None] - position)
    return x + product(jax.nn.relu(product(rms_norm(x), weights["up"])), weights["down"])


def attend(weights: Weights, readers: Array, memory: Array, age: np.ndarray) -> Array:
    width, heads, size = weights["query"].shape
    bias = attention_bias(heads, age)

    def by_head(x: Array, matrix: Array) -> Array:
        projected = product(x, matrix.reshape(width, width))
        return projected.reshape(*x.shape[:2], heads, size).swapaxes(1, 2)  # (B, heads, T, size)

    query = by_head(readers, weights["query"] * size**-0.5)
    key, value = by_head(memory, weights["key"]), by_head(memory, weights["value"])
    read = product(jax.nn.softmax(product(query, key.mT) + bias), value)
    return product(read.swapaxes(1, 2).reshape(readers.shape), weights["out"])


def conceive(weights: Weights, x: Array, switches: Switches, nudge: Array | float) -> Concepts:
    """Pool each chunk, quantise it segment by segment, and predict the next."""
    sequences, length, width = x.shape
    pooled = x.reshape(sequences, length // CHUNK, CHUNK, width).mean(axis=2)  # (B, C, D)
    pooled += jnp.where(switches.quantise_block, 0, nudge)
    context = transformer_block(weights["block"], pooled)
    context += jnp.where(switches.quantise_block, nudge, 0)

    states = split(jnp.where(switches.quantise_block, context, pooled))
    centred = states - states.mean(axis=-1, keepdims=True)
    states = jnp.where(switches.segment_norm, rms_norm(centred), states)
    codes = codebook(weights, switches.transform)
    chosen = jax.nn.one_hot(nearest(states, codes, switches.cosine), CODES)
    mixture = jax.nn.softmax(jnp.einsum("bcd,dsk->sbck", rms_norm(context), weights["head"]))
    return Concepts(
        states,
        codes,
        chosen,
        quantised=jnp.einsum("sbck,ske->sbce", chosen, codes),
        predicted=jnp.einsum("sbck,ske->sbce", mixture, codes),
    )


def codebook(weights: Weights, transform: bool) -> Array:
    """Each code is its segment's linear map of a frozen row, plus any free vector of its own."""
    shared = stop_gradient(weights["basis"]) @ weights["transform"]
    shared = jnp.where(transform, shared, stop_gradient(shared))
    return weights["codes"] + shared if "codes" in weights else shared


def nearest(states: Array, codes: Array, cosine: bool) -> Array:
    """The index (S, B, C) of each segment's code."""
    # Among codes of one length, the nearest in distance is the nearest in angle.
    codes = jnp.where(cosine, rms_norm(codes), codes)
    half_square = 0.5 * (codes**2).sum(axis=-1)[:, None, None]
    return first_largest(jnp.einsum("sbce,ske->sbck", states, codes) - half_square)


def first_largest(x: Array) -> Array:
    """`x.argmax(axis=-1)`, which XLA runs a number at a time, at a tenth of a step's cost."""
    places = np.arange(x.shape[-1], dtype=np.float32)
    return jnp.where(x == x.max(axis=-1, keepdims=True), places, np.inf).min(axis=-1).astype(int)


def recall(weights: Weights, x: Array, concepts: Concepts, switches: Switches) -> Array:
    """What the concepts add to each character: gated attention to the codes, or one ungated."""
    length = x.shape[1]
    age = chunk_ages(length)
    # The first characters have seen no chunk, so all may also attend to a last slot that is empty.
    memory = jnp.where(switches.straight_through, straight_through(concepts), concepts.quantised)
    slots = jnp.pad(rms_norm(join(memory)), ((0, 0), (0, 1), (0, 0)))
    read = attend(weights["attention"], rms_norm(x), slots, np.pad(age, ((0, 0), (0, 1))))

    injected = join(
        jnp.where(switches.inject_predicted, concepts.predicted, 0)
        + jnp.where(switches.inject_quantised, straight_through(concepts), 0)
    )
    latest = jnp.pad(injected.repeat(CHUNK, axis=1), ((0, 0), (CHUNK - 1, 0), (0, 0)))[:, :length]
    return weights["gate"] * read + latest


def cross_entropy(logits: Array, following: Array) -> Array:
    """Nats a character."""
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(following, ALPHABET)).sum(axis=-1).mean()


def next_concept_loss(concepts: Concepts, switches: Switches) -> Array:
    """Squared error between each chunk's mixture of codes and the next chunk's own code."""
    target = straight_through(concepts)
    target = jnp.where(switches.teach_target, target, stop_gradient(target))
    return ((concepts.predicted[:, :, :-1] - target[:, :, 1:]) ** 2).mean()


def quantiser_loss(concepts: Concepts, switches: Switches) -> Array:
    codes_to_states = ((concepts.quantised - stop_gradient(concepts.states)) ** 2).mean()
    states_to_codes = ((stop_gradient(concepts.quantised) - concepts.states) ** 2).mean()
    return codes_to_states + switches.commitment * states_to_codes


def straight_through(concepts: Concepts) -> Array:
    """The quantised concepts in value, and the states to a gradient."""
    return stop_gradient(concepts.quantised) + (concepts.states - stop_gradient(concepts.states))


def rms_norm(x: Array) -> Array:
    return x * jax.lax.rsqrt((x * x).mean(axis=-1, keepdims=True) + 1e-8)


def split(whole: Array) -> Array:
    """(B, C, D) to (S, B, C, E)."""
    return jnp.moveaxis(whole.reshape(*whole.shape[:2], SEGMENTS, -1), 2, 0)


def join(segments: Array) -> Array:
    """(S, B, C, E) to (B, C, D)."""
    return jnp.moveaxis(segments, 0, 2).reshape(*segments.shape[1:3], -1)
