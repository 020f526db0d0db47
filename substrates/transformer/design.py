"""What both implementations of the transformer share: its switches, and what they must provide.

After the concept-attention pilot (bcdennis/concept-attn-pilot-cond1), which builds on ConceptLM
(arXiv:2602.08984). The lower blocks encode characters. Each chunk of them is pooled into a concept
and quantised, and later characters read the codes before the upper blocks predict.

Shapes: B sequences, T characters, C = T / CHUNK chunks, D width, S segments, K codes, E = D / S.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from substrates.text import Symbols
from substrates.transformer.weights import Weights

CHUNK = 4
_TINY = 1e-12  # keeps ratios finite when the concepts are constant
Array = Any  # numpy's or JAX's


class Switches(NamedTuple):
    """How concepts are made, read and taught."""

    quantise_block: bool  # the concept block's output is quantised; else the pooled state
    segment_norm: bool  # LayerNorm on each segment before it is quantised
    cosine: bool  # a segment takes the code nearest in angle; else in distance
    transform: bool  # the codes of a segment also move together, through one linear map
    straight_through: bool  # the memory passes its gradient to the states; else to the codes
    teach_target: bool  # the next-concept loss moves its target as well as its prediction
    inject_predicted: bool  # the predicted next concept is added to the characters, ungated
    inject_quantised: bool  # the last whole chunk's quantised concept is, ungated
    ncp_weight: float
    commitment: float  # how hard the quantiser's loss pulls the states to their codes


class Concepts(NamedTuple):
    states: Array  # (S, B, C, E), as the quantiser gets them
    codebook: Array  # (S, K, E)
    chosen: Array  # (S, B, C, K), one-hot
    quantised: Array  # (S, B, C, E)
    predicted: Array  # (S, B, C, E), each chunk's guess at the next


class Plan(NamedTuple):
    """The settings of a step, or of several along the first axis."""

    batch: Symbols  # (B, T + 1)
    rate: NDArray[np.float32]
    gate_low: NDArray[np.float32]
    gate_high: NDArray[np.float32]


class Steps(NamedTuple):
    weights: Weights
    norms: Array  # of each step's gradient, before clipping
    used: Array  # (steps, S, K): whether a step chose a code
    states: Array  # (S, B, C, E), of the last step


class Learner(Protocol):
    """The model and the state of its optimiser, Adam. Without switches it is the dense model."""

    def __init__(self, weights: Weights, switches: Switches | None, clip: float) -> None: ...

    def take_steps(self, weights: Weights, plans: Plan) -> Steps: ...

    def measure(self, weights: Weights, batch: Symbols) -> dict[str, Array]:
        """`val_ce`; and with concepts `ce_gradient`, `gate` and what `describe` gives."""

    def distributions(self, weights: Weights, text: Symbols) -> Array:
        """(B, T, ALPHABET), of the character after each one of `text`."""


def attention_bias(heads: int, age: NDArray[np.intp]) -> NDArray[np.float32]:
    """Reader i sees slot j only if `age[i, j] >= 0`.

    Each head discounts age at a slope of its own (ALiBi), the model's only sense of position.
    """
    slopes = 4.0 ** -np.arange(heads)[:, None, None]
    return np.where(age >= 0, -slopes * age, -np.inf).astype(np.float32)


def chunk_ages(length: int) -> NDArray[np.intp]:
    """(T, C): 0 for the last chunk that a character has wholly seen, and less for later ones."""
    return (np.arange(length)[:, None] + 1) // CHUNK - 1 - np.arange(length // CHUNK)


def describe(concepts: Concepts, commitment: float) -> dict[str, Array]:
    """The health of the concepts. Counts of codes are means over the segments."""
    states, codebook, chosen, quantised, predicted = concepts
    xp = states.__array_namespace__()
    shares = chosen.mean(axis=(1, 2))  # (S, K)
    ncp = ((predicted[:, :, :-1] - quantised[:, :, 1:]) ** 2).mean()
    error = ((quantised - states) ** 2).mean()
    state_norm = xp.linalg.norm(states, axis=-1).mean()
    return {
        "utilisation": (shares > 0).mean(),
        "perplexity": xp.exp(-(shares * xp.log(shares + _TINY)).sum(axis=1)).mean(),
        "ncp": ncp,
        "ncp_over_variance": ncp / (quantised[:, :, 1:].var(axis=(1, 2)).mean() + _TINY),
        "state_variance": states.var(axis=(1, 2)).mean(),
        "vq_loss": error + commitment * error,
        "norm_ratio": state_norm / (xp.linalg.norm(codebook, axis=-1).mean() + _TINY),
    }
