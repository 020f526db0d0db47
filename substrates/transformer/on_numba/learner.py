"""Training and reading the model by replaying its tapes, on LANES sequences at a time."""

import math
from collections.abc import Iterator

import numpy as np

from substrates.text import ALPHABET, Symbols
from substrates.transformer.design import Array, Concepts, Plan, Steps, Switches, describe
from substrates.transformer.on_numba import kernels, model
from substrates.transformer.on_numba.flat import Flat, mapped
from substrates.transformer.on_numba.kernels import Floats
from substrates.transformer.on_numba.lanes import LANES
from substrates.transformer.on_numba.tape import Tape, Tensor, aligned
from substrates.transformer.weights import CODES, SEGMENTS, Weights


class _Pass:
    """A tape, with the buffers that a batch goes into and that its results come out of.

    One that learns adds to the weights' gradient. One that reads finds the cross-entropy's
    gradient at the states, unless none arrives there.
    """

    def __init__(
        self, weights: Weights, switches: Switches | None, length: int, learns: bool
    ) -> None:
        tape = self._tape = Tape()
        self._text, self._shares = aligned(1, length + 1, ALPHABET, LANES), aligned(1, 1, 1, LANES)
        if not learns:
            weights = mapped(lambda _, tensor: tensor.with_gradient_to(None), weights)
        logits, self.concepts = model.forward(
            tape, weights, Tensor.of(self._text[:, :-1]), switches
        )
        self.due = self._text[:, 1:]
        self.probabilities = tape.cross_entropy(logits, Tensor.of(self.due), self._shares)
        self.at_states = None
        if learns:
            if self.concepts and switches:
                model.add_concept_losses(tape, self.concepts, switches, self._shares)
            tape.differentiate()
        elif self.concepts:
            self.at_states = tape.differentiate(down_to=self.concepts.source)

    def over(self, batch: Symbols) -> Iterator[int]:
        """Replay the tape until the batch is done, giving each time the number of lanes in use."""
        if not 0 <= batch.min() <= batch.max() < ALPHABET:  # the kernel checks no index
            raise ValueError(f"symbols must be from 0 to {ALPHABET - 1}")
        for start in range(0, len(batch), LANES):
            rows = np.asarray(batch[start : start + LANES], np.uint8)
            kernels.take_in(rows, 1 / len(batch), self._text, self._shares)
            self._tape.replay()
            yield len(rows)


def _by_sequence(x: Floats, count: int) -> Floats:
    """A copy of (G, I, J, LANES) as (G, B, I, J)."""
    return x[..., :count].transpose(0, 3, 1, 2).copy()


def _by_segment(x: Tensor, count: int) -> Floats:
    return _by_sequence(x.split(SEGMENTS).values, count)


class NumbaLearner:
    def __init__(self, weights: Weights, switches: Switches | None, clip: float) -> None:
        self.flat, self._switches, self._clip = Flat(weights), switches, clip
        self._passes: dict[tuple[int, bool], _Pass] = {}

    def _pass(self, weights: Weights, length: int, learns: bool = False) -> _Pass:
        self.flat.load(weights)
        if (length, learns) not in self._passes:
            self._passes[length, learns] = _Pass(self.flat.tensors, self._switches, length, learns)
        return self._passes[length, learns]

    def take_steps(self, weights: Weights, plans: Plan) -> Steps:
        own = self._pass(weights, plans.batch.shape[-1] - 1, learns=True)
        concepts, last = own.concepts, len(plans.rate) - 1
        norms, used = np.zeros(last + 1, np.float32), np.zeros((last + 1, SEGMENTS, CODES), bool)
        states = []
        for step, (batch, rate, low, high) in enumerate(zip(*plans, strict=True)):
            self.flat.gradient.fill(0)
            for count in own.over(batch):
                if concepts:
                    kernels.mark_used(concepts.picks, count, used[step])
                if concepts and step == last:
                    states.append(_by_segment(concepts.states, count))
            norms[step] = self.flat.descend(float(rate), self._clip)
            if concepts:
                gate = self.flat.views["concept"]["gate"]
                gate[...] = min(max(gate.item(), low), high)
        return Steps(self.flat.copy(), norms, used, np.hstack(states) if states else None)

    def measure(self, weights: Weights, batch: Symbols) -> dict[str, Array]:
        own = self._pass(weights, batch.shape[1] - 1)
        concepts, surprise, square, parts, picks = own.concepts, 0.0, 0.0, [], []
        for count in own.over(batch):
            given = np.einsum("gtal,gtal->tl", own.probabilities, own.due)[:, :count]
            surprise -= np.log(given, dtype=np.float64).sum()
            if own.at_states is not None:
                square += np.square(own.at_states, dtype=np.float64).sum()
            if concepts:
                kept = concepts.states, concepts.quantised, concepts.predicted
                parts.append([_by_segment(x, count) for x in kept])
                picks.append(_by_sequence(concepts.picks, count))
        measured = {"val_ce": surprise / batch[:, 1:].size}
        if not (concepts and self._switches):
            return measured
        # In double precision, where numpy's order of summing, which may vary, does not matter.
        states, quantised, predicted = np.concatenate(parts, axis=2, dtype=np.float64)
        codebook = concepts.codebook.values.astype(np.float64)
        whole = Concepts(
            states, codebook, np.hstack(picks) == np.arange(CODES), quantised, predicted
        )
        measured |= {"ce_gradient": math.sqrt(square), "gate": weights["concept"]["gate"]}
        return measured | describe(whole, self._switches.commitment)

    def distributions(self, weights: Weights, text: Symbols) -> Array:
        own = self._pass(weights, text.shape[1])
        return np.hstack([_by_sequence(own.probabilities, count) for count in own.over(text)])[0]
