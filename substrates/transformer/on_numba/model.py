"""The forward pass and its losses, written on a tape. `weights` is a tree of tensors.

A sequence's characters are a matrix (1, T, D); heads and segments are views (parts, T, D / parts).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from substrates.transformer.design import CHUNK, Switches, attention_bias, chunk_ages
from substrates.transformer.on_numba import kernels
from substrates.transformer.on_numba.kernels import Floats
from substrates.transformer.on_numba.lanes import LANES
from substrates.transformer.on_numba.tape import Tape, Tensor, aligned
from substrates.transformer.on_numba.tiling import Sparsity
from substrates.transformer.weights import CODES, SEGMENTS, Weights


class Concepts(NamedTuple):
    source: Tensor  # (1, C, D): the states, before any norm
    states: Tensor  # (1, C, D)
    codebook: Tensor  # (S, K, E)
    picks: Floats  # (S, C, 1, LANES): the index of each segment's code
    quantised: Tensor  # (1, C, D)
    predicted: Tensor  # (1, C, D)

    @property
    def straight_through(self) -> Tensor:
        """The quantised concepts in value, and the states to a gradient."""
        return self.quantised.with_gradient_to(self.states)


def forward(
    tape: Tape, weights: Weights, text: Tensor, switches: Switches | None
) -> tuple[Tensor, Concepts | None]:
    """Logits of the character after each one of `text`, which is one-hot; and the concepts."""
    x = _times(tape, text, weights["embed"])
    for block in weights["lower"]:
        transformer_block(tape, block, x)
    concepts = None
    if switches is not None:
        concepts = conceive(tape, weights["concept"], x, switches)
        recall(tape, weights["concept"], x, concepts, switches)
    for block in weights["upper"]:
        transformer_block(tape, block, x)
    return _times(tape, tape.rms_norm(x), weights["unembed"]), concepts


def transformer_block(tape: Tape, weights: Weights, x: Tensor) -> Tensor:
    """Adds to x."""
    if "attention" in weights:
        position, normed = np.arange(x.shape[1]), tape.rms_norm(x)
        attend(tape, weights["attention"], normed, normed, position[:, None] - position, x)
    hidden = tape.relu(_times(tape, tape.rms_norm(x), weights["up"]))
    return _times(tape, hidden, weights["down"], x)


def attend(
    tape: Tape,
    weights: Weights,
    readers: Tensor,
    memory: Tensor,
    age: NDArray[np.intp],
    out: Tensor | None = None,
) -> Tensor:
    _, heads, size = weights["query"].shape
    query = _times(tape, readers, weights["query"]).split(heads)
    key, value = (_times(tape, memory, weights[name]).split(heads) for name in ("key", "value"))
    scores = tape.product(query, key.T, sparsity=Sparsity(out=age >= 0))
    shares = tape.softmax(scores, size**-0.5, attention_bias(heads, age))
    read = tape.zeros(*readers.values.shape)
    tape.product(shares, value, read.split(heads), Sparsity(a=age >= 0))
    return _times(tape, read, weights["out"], out)


def conceive(tape: Tape, weights: Weights, x: Tensor, switches: Switches) -> Concepts:
    """Pool each chunk, quantise it segment by segment, and predict the next."""
    _, length, width = x.shape
    chunks, size = length // CHUNK, width // SEGMENTS
    pooled = _mixed(tape, np.eye(chunks).repeat(CHUNK, axis=1) / CHUNK, x)
    copy = tape.add(pooled, tape.zeros(1, chunks, width, LANES))
    context = transformer_block(tape, weights["block"], copy)
    states = source = context if switches.quantise_block else pooled
    if switches.segment_norm:
        centring = _constant(np.kron(np.eye(SEGMENTS), np.eye(size) - 1 / size))
        states = tape.rms_norm(tape.product(source, centring).split(SEGMENTS)).whole

    codes = codebook(tape, weights, switches.transform)
    # Among codes of one length, the nearest in distance is the nearest in angle.
    compared = tape.rms_norm(codes.seen(_in_lanes)).whole.T if switches.cosine else codes
    picks, chosen = aligned(SEGMENTS, chunks, 1, LANES), aligned(SEGMENTS, chunks, CODES, LANES)
    tape.call(kernels.nearest, states.split(SEGMENTS).values, compared.values, picks, chosen)
    mixture = tape.softmax(_times(tape, tape.rms_norm(context), weights["head"]).split(SEGMENTS))
    quantised, predicted = (tape.zeros(1, chunks, width, LANES) for _ in range(2))
    tape.product(Tensor.of(chosen), codes, quantised.split(SEGMENTS))
    tape.product(mixture, codes, predicted.split(SEGMENTS))
    return Concepts(source, states, codes, picks, quantised, predicted)


def codebook(tape: Tape, weights: Weights, transform: bool) -> Tensor:
    """Each code is its segment's linear map of a frozen row, plus any free vector of its own."""
    basis, matrix = weights["basis"].with_gradient_to(None), weights["transform"]
    codes = tape.zeros(*basis.T.shape).T
    matrix = matrix if transform else matrix.with_gradient_to(None)
    tape.product(basis.seen(_in_lanes), matrix, codes.seen(_in_lanes))
    return tape.add(weights["codes"], codes) if "codes" in weights else codes


def recall(tape: Tape, weights: Weights, x: Tensor, concepts: Concepts, switches: Switches) -> None:
    """Adds to each character: gated attention to the codes, or one concept ungated."""
    age, width = chunk_ages(x.shape[1]), x.shape[2]
    memory = concepts.straight_through if switches.straight_through else concepts.quantised
    # The first characters have seen no chunk, so all may also attend to a first slot that is empty.
    slots = _mixed(tape, np.eye(age.shape[1] + 1, age.shape[1], -1), tape.rms_norm(memory))
    read = attend(
        tape, weights["attention"], tape.rms_norm(x), slots, np.pad(age, ((0, 0), (1, 0)))
    )
    gate = weights["gate"].seen(lambda number: as_strided(number, (width, 1, 1), (0, 0, 0)))
    tape.product(read.split(width), gate, x.split(width))
    if switches.inject_predicted:
        _mixed(tape, age == 0, concepts.predicted, x)
    if switches.inject_quantised:
        _mixed(tape, age == 0, concepts.straight_through, x)


def add_concept_losses(tape: Tape, concepts: Concepts, switches: Switches, shares: Floats) -> None:
    """The next-concept loss, and the two halves of the quantiser's."""
    states, quantised = concepts.states, concepts.quantised
    target = quantised.with_gradient_to(states if switches.teach_target else None)
    guesses, due = concepts.predicted.seen(lambda x: x[:, :-1]), target.seen(lambda x: x[:, 1:])
    tape.squared_error(guesses, due, switches.ncp_weight, shares)
    tape.squared_error(quantised, states.with_gradient_to(None), 1.0, shares)
    tape.squared_error(quantised.with_gradient_to(None), states, switches.commitment, shares)


def _times(tape: Tape, x: Tensor, weight: Tensor, out: Tensor | None = None) -> Tensor:
    return tape.product(x, weight.seen(lambda matrix: matrix.reshape(1, len(matrix), -1)), out)


def _constant(matrix: NDArray[Any]) -> Tensor:
    return Tensor.of(matrix[None].astype(np.float32))


def _mixed(tape: Tape, matrix: NDArray[Any], x: Tensor, out: Tensor | None = None) -> Tensor:
    """matrix @ x, whose rows are sums of x's."""
    out = out or tape.zeros(1, len(matrix), x.shape[2], LANES)
    tape.product(x.T, _constant(matrix.T), out.T, Sparsity(b=matrix.T != 0))
    return out


def _in_lanes(codes: Floats) -> Floats:
    """(S, K, E) with the codes, which must lie side by side, in the place of sequences."""
    return codes.reshape(SEGMENTS, -1, LANES, codes.shape[-1]).swapaxes(2, 3)
