"""The compiled pass over a text: predict a character, see it, and update every layer.

Layers 0 to depth - 1 are the hidden levels, and layer `depth` is the softmax readout. A weight
matrix has a row for each input, so every sum here is a combination of rows.
"""

import numpy as np
from numpy.typing import NDArray

from substrates.jit import inlined, kernel
from substrates.stacks.arithmetic import (
    ROWS_AT_ONCE,
    Floats,
    Indices,
    add_outer,
    aligned,
    combine_rows,
    exp,
    length,
    log2,
    nonzero,
    rank,
    reorder,
    tanh,
)
from substrates.stacks.inputs import Active
from substrates.stacks.layout import Scratch, Settings, State, Trace
from substrates.text import ALPHABET, Symbols

OUTPUTS = 32  # the alphabet, padded to whole vectors
RUNAWAY = np.float32(1e6)  # a potential this large ends learning, long before float32 overflows
SMALLEST_LOGIT = -30.0  # below the largest; so no surprise passes 49 bits

RULES = ("oja", "feedback", "backprop")
OJA, FEEDBACK, BACKPROP = range(len(RULES))
GATES = ("excess", "standardised", "ratio", "one-plus")
EXCESS, STANDARDISED, RATIO, ONE_PLUS, GIVEN = range(len(GATES) + 1)
_ZERO, _ONE = np.float32(0), np.float32(1)


def run(
    seen: Active, targets: Symbols, learning: bool, how: Settings, state: State, out: Trace
) -> None:
    """Predict each target from its input. Once a potential runs away, nothing more is learned."""
    layers, _, pitch = state.weights.shape
    listed = max(pitch, seen.units.shape[1]) + ROWS_AT_ONCE
    scratch = Scratch(
        rows=np.zeros((layers, listed), np.uint32),
        values=aligned(layers, listed),
        counts=np.zeros(layers, np.int64),
        senders=np.zeros(listed, np.uint32),
        sent=aligned(listed),
        errors=aligned(layers, pitch),
        step=aligned(pitch),
        predicted=aligned(OUTPUTS),
        keys=np.zeros(pitch, np.int64),
        winners=np.zeros(how.winners, np.uint32),
    )
    _run(seen, targets, learning, how, state, out, scratch)


@kernel
def _run(
    seen: Active,
    targets: Symbols,
    learning: bool,
    how: Settings,
    state: State,
    out: Trace,
    scratch: Scratch,
) -> None:
    weights, feedback, bias, duty, activity, expected, halted = state
    rows, values, counts, senders, sent, errors, step, predicted, keys, winners = scratch
    depth, width = len(feedback), how.width
    ran_away = halted[0]

    for row in range(len(targets)):
        target, counts[0] = targets[row], seen.counts[row]
        for i in range(counts[0]):
            rows[0, i], values[0, i] = seen.units[row, i], how.input_value

        for layer in range(depth + 1):
            units, size = (activity[layer], width) if layer < depth else (predicted, OUTPUTS)
            combine_rows(units, size, weights[layer], rows[layer], values[layer], counts[layer])
            if how.priming and layer < depth - 1:
                # The level above has not moved on yet, so this is its activity of the last step.
                n_sent = nonzero(activity[layer + 1], width, senders, sent)
                combine_rows(step, width, feedback[layer], senders, sent, n_sent)
                for j in range(width):
                    units[j] += np.float32(how.priming) * step[j]
            ran_away |= _saturate(units, size)
            if layer < depth:
                _activate(units, width, how.relu)
                if how.winners:
                    _compete(
                        units, duty[layer], winners, step, keys, how, learning and not ran_away
                    )
                counts[layer + 1] = nonzero(units, width, rows[layer + 1], values[layer + 1])
        _softmax(predicted, bias)
        out.surprise[row] = surprise = -log2(np.float64(predicted[target]))

        if not learning:
            for symbol in range(ALPHABET):
                out.probabilities[row, symbol] = predicted[symbol]
            for level in range(depth):
                for j in range(width):
                    out.codes[level, row, j] = activity[level, j]
            reorder(winners, activity[depth - 1])
            for place in range(how.winners):
                out.winners[row, place] = winners[place]
        if ran_away or not learning:
            continue

        if how.gate != GIVEN:
            out.gates[row] = _gate(surprise, expected, how)
        for j in range(OUTPUTS):
            errors[depth, j] = predicted[j]
        errors[depth, target] -= _ONE

        # From the top down, so that an error is passed on before the weights that carry it move.
        for layer in range(depth, -1, -1):
            error, size = errors[layer], width if layer < depth else OUTPUTS
            inputs, input_values, count = rows[layer], values[layer], counts[layer]
            if how.rule == OJA and layer < depth:
                fan_in = width if layer else how.input_size
                _oja(weights[layer], fan_in, activity[layer], how)
                error, rate = activity[layer], -how.rate
            elif layer == depth:
                rate = how.readout_rate
            else:
                apical = layer < depth - 1
                rate = how.rate * (out.gates[row] if apical or how.gate_all_levels else 1.0)
                if apical:
                    rate *= how.wire_share
                if apical and how.norm_cap < np.inf:
                    norm = length(error, size) * length(input_values, count)
                    rate = min(rate, how.norm_cap / norm) if norm else rate

            n_sent = 0
            if layer and how.rule != OJA:
                n_sent = nonzero(error, size, senders, sent)
                below = errors[layer - 1]
                combine_rows(below, width, feedback[layer - 1], senders, sent, n_sent)
                _through_units(below, activity[layer - 1], how)
            if rate == 0:
                continue

            descent, floor = np.float32(-rate), how.floor if layer < depth else -np.inf
            for j in range(size):
                step[j] = descent * error[j]
            add_outer(weights[layer], inputs, input_values, count, step, size, floor)
            if layer == depth:
                for j in range(OUTPUTS):
                    bias[j] += step[j]
            if layer and how.rule == BACKPROP:
                # The feedback gets the same update, and so stays the weights' transpose.
                for i in range(n_sent):
                    sent[i] *= descent
                lower = activity[layer - 1]
                add_outer(feedback[layer - 1], senders, sent, n_sent, lower, width, floor)
    if learning:
        halted[0] = ran_away


@inlined
def _saturate(potentials: Floats, size: int) -> bool:
    beyond = 0
    for j in range(size):
        beyond += not abs(potentials[j]) < RUNAWAY
    if beyond:
        for j in range(size):
            if not abs(potentials[j]) < RUNAWAY:
                potentials[j] = RUNAWAY if potentials[j] > 0 else -RUNAWAY
    return beyond > 0


@inlined
def _activate(units: Floats, width: int, relu: bool) -> None:
    if relu:
        for j in range(width):
            units[j] = max(units[j], _ZERO)
    else:
        for j in range(width):
            units[j] = tanh(units[j])


@inlined
def _through_units(error: Floats, activity: Floats, how: Settings) -> None:
    """Multiply by each unit's slope. A unit that is silent, or lost the contest, has none."""
    bend = _ZERO if how.relu else _ONE
    for j in range(how.width):
        slope = _ONE - bend * activity[j] * activity[j]
        error[j] *= slope if activity[j] != 0 else _ZERO
    if how.normalised:
        norm = np.float32(length(error, how.width))
        for j in range(how.width if norm > 0 else 0):
            error[j] /= norm


@inlined
def _compete(
    units: Floats,
    duty: Floats,
    winners: Indices,
    bids: Floats,
    keys: NDArray[np.int64],
    how: Settings,
    learning: bool,
) -> None:
    """Silence all but the k best bids. A unit that has won less than its share bids higher."""
    k, share = how.winners, how.winners / how.width
    for j in range(how.width):
        bids[j] = units[j] * exp(max(how.boost * (share - duty[j]), SMALLEST_LOGIT))
    rank(bids, how.width, keys, winners)

    for j in range(how.width):
        bids[j], units[j] = units[j], 0
    for place in range(k):
        units[winners[place]] = bids[winners[place]]
    if learning:
        rate = np.float32(how.duty_rate)
        for j in range(how.width):
            duty[j] *= _ONE - rate
        for place in range(k):
            duty[winners[place]] += rate


@inlined
def _softmax(logits: Floats, bias: Floats) -> None:
    for j in range(OUTPUTS):
        logits[j] += bias[j]
    top, total = logits[0], 0.0
    for j in range(ALPHABET):
        top = max(top, logits[j])
    for j in range(OUTPUTS):
        logits[j] = exp(np.float64(min(max(logits[j] - top, np.float32(SMALLEST_LOGIT)), _ZERO)))
    for j in range(ALPHABET):
        total += logits[j]
    for j in range(OUTPUTS):
        logits[j] *= np.float32(1 / total) if j < ALPHABET else _ZERO


@inlined
def _gate(surprise: float, expected: NDArray[np.float64], how: Settings) -> float:
    mean, variance = expected[0], expected[1]
    excess = surprise - mean
    expected[0] += how.surprise_rate * excess
    expected[1] += how.surprise_rate * (excess * excess - variance)
    if how.gate == RATIO:
        burst = surprise / (mean + 1e-9)
    elif how.gate == STANDARDISED:
        burst = excess / np.sqrt(variance + 1e-9)
    else:
        burst = max(excess, 0.0) + (how.gate == ONE_PLUS)
    return min(max(burst, 0.0), how.burst_cap)


@inlined
def _oja(weights: Floats, inputs: int, activity: Floats, how: Settings) -> None:
    """The forgetting term of Oja's rule. Its Hebbian term is an outer product like any other."""
    rate = np.float32(how.rate)
    for i in range(inputs):
        for j in range(how.width):
            weights[i, j] *= _ONE - rate * activity[j] * activity[j]
