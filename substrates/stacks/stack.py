"""The online stack: a code of the last few characters, hidden levels, and a softmax readout.

Arms of an experiment share a `Design` and a seed, and so their first weights. Only the `Rule`
differs: Oja (1982), feedback alignment (Lillicrap et al. 2016) or backprop. The feedback from one
hidden level to the one below is the apical wire, which can be capped and gated, and can carry
activity as well as credit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.stacks import inputs, online
from substrates.stacks.arithmetic import Floats, Indices, aligned
from substrates.stacks.layout import Settings, State, Trace
from substrates.text import ALPHABET, Symbols

ACTIVATIONS = ("relu", "tanh")


@dataclass(frozen=True)
class Design:
    """The network. With `winners` it is sparse: only so many units of a level are active."""

    depth: int
    width: int
    window: int
    activation: str
    weight_scale: float  # the first weights' standard deviation, times the root of their inputs
    feedback_scale: float  # the same for the fixed feedback, times the root of the width
    offset: int = 1  # how far back the window's last character lies
    winners: int = 0
    boost: float = 0.0  # a unit's bid is its activity times exp(boost * (its share - its duty))
    duty_rate: float = 0.0
    non_negative: bool = False  # the hidden levels' weights
    code_units: int = 0  # of a sparse code of the window; with none, the input is one-hot
    code_winners: int = 0  # how many of them are on
    priming: float = 0.0  # the gain of a level's last activity, sent down the apical wire
    code_per_letter: bool = False  # each letter has such a code, and the window's has length one

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation is {self.activation!r}, not one of {ACTIVATIONS}")
        if min(self.depth, self.width, self.window, self.offset) < 1:
            raise ValueError(f"depth, width, window and offset must be at least 1: {self}")
        if not 0 <= self.winners <= self.width:
            raise ValueError(f"{self.winners} of {self.width} units cannot win")
        if not (self.boost >= 0 and 0 <= self.duty_rate <= 1):
            raise ValueError(f"boost must be at least 0, and duty_rate from 0 to 1: {self}")
        if not (0 < self.code_winners <= self.code_units or self.code_units == 0):
            raise ValueError(f"{self.code_winners} of {self.code_units} input units cannot be on")
        if self.code_per_letter and not self.code_units:
            raise ValueError("a code for each letter needs a number of units and of winners")
        if not 0 <= self.priming < math.inf:
            raise ValueError(f"priming is {self.priming}, and must be finite and at least 0")

    @property
    def input_size(self) -> int:
        if self.code_per_letter:
            return self.window * self.code_units
        return self.code_units or self.window * ALPHABET

    @property
    def input_value(self) -> float:
        """That of an input unit that is on."""
        return 1 / math.sqrt(self.window * self.code_winners) if self.code_per_letter else 1.0


@dataclass(frozen=True)
class Rule:
    """How the hidden levels learn. The readout always follows its gradient.

    A gate scales the apical update by this step's surprise s in bits, against its running mean m
    and standard deviation d: `excess` is s - m, `standardised` (s - m) / d, `ratio` s / m, and
    `one-plus` one more than `excess`. None goes below 0 or above `burst_cap`.
    """

    name: str
    rate: float
    readout_rate: float
    norm_cap: float = math.inf  # of one step's apical update, after the gate
    normalised: bool = False  # each level's error is scaled to length one
    gate: str | None = None
    gate_all_levels: bool = False  # the top level's update is gated too
    burst_cap: float = math.inf
    surprise_rate: float = 0.01  # of m and d
    wire_share: float = 1.0  # the apical update's rate, as a share of `rate`

    def __post_init__(self) -> None:
        if self.name not in online.RULES:
            raise ValueError(f"the rule is {self.name!r}, not one of {online.RULES}")
        if self.gate is not None and self.gate not in online.GATES:
            raise ValueError(f"the gate is {self.gate!r}, not one of {online.GATES}")
        sizes = self.rate, self.readout_rate, self.wire_share, self.norm_cap, self.burst_cap
        if not all(size >= 0 for size in sizes):
            raise ValueError(f"rates and caps must be at least 0: {self}")
        if not 0 <= self.surprise_rate <= 1:
            raise ValueError(f"surprise_rate is {self.surprise_rate}, and must be from 0 to 1")


class History(NamedTuple):
    surprise: NDArray[np.float64]  # in bits, before each step's update
    gates: NDArray[np.float64]


class Reading(NamedTuple):
    """Row t is made from text[:t]."""

    probabilities: Floats
    codes: Floats  # (level, position, unit)
    winners: Indices  # the top level's, most active first


class Stack:
    """Learns in one pass with a batch of one. If it diverges, its outputs stay finite."""

    def __init__(self, design: Design, rule: Rule, seed: int) -> None:
        self.design, self.rule = design, rule
        self._past = np.empty(0, np.uint8)
        depth, width = design.depth, design.width
        pitch = -(-max(width, online.OUTPUTS) // 16) * 16  # so that every row is aligned
        self.state = State(
            weights=aligned(depth + 1, max(design.input_size, width), pitch),
            feedback=aligned(depth, pitch, pitch),
            bias=aligned(online.OUTPUTS),
            duty=np.full((depth, width), design.winners / width, np.float32),
            activity=aligned(depth, pitch),
            expected=np.array([4.75, 1.0]),  # about the surprise of a uniform guess
            halted=np.zeros(1, bool),
        )
        shape = design.window * ALPHABET, design.code_units
        self.projection = _uniform(np.random.default_rng([seed, 0, 1]), shape, 1)
        # A letter's own code is what the projection makes of that letter alone.
        ranked = np.argsort(-self.projection[:ALPHABET], axis=1, kind="stable")
        self.letters = ranked[:, : design.code_winners].astype(np.uint32)
        for layer, weights in enumerate(self.weights):
            # A stream for each layer, so that stacks of any depth share their input and readout.
            rng = np.random.default_rng([seed, 0 if layer == depth else layer + 1])
            weights[:] = _uniform(rng, weights.shape, design.weight_scale / math.sqrt(len(weights)))
            if design.non_negative and layer < depth:
                np.abs(weights, out=weights)
            if layer:
                scale = design.feedback_scale / math.sqrt(width)
                fixed = _uniform(rng, weights.T.shape, scale)
                self.feedback[layer - 1][:] = weights.T if rule.name == "backprop" else fixed

    @property
    def halted(self) -> bool:
        """Whether learning has stopped. Bits per character show a divergence long before this."""
        return bool(self.state.halted[0])

    @property
    def weights(self) -> list[Floats]:
        """A view of each layer's weights, as (inputs, units); the readout's are last."""
        design = self.design
        sizes = [design.input_size] + [design.width] * design.depth + [ALPHABET]
        return [w[: sizes[i], : sizes[i + 1]] for i, w in enumerate(self.state.weights)]

    @property
    def feedback(self) -> list[Floats]:
        """A view of the matrix that brings each level the error of the layer above."""
        pairs = zip(self.state.feedback, self.weights[1:], strict=True)
        return [matrix[: above.shape[1], : above.shape[0]] for matrix, above in pairs]

    def learn(self, text: Symbols, gates: NDArray[np.float64] | None = None) -> History:
        """Learn a text, or the next chunk of one. `gates`, one a step, replace the rule's own."""
        if gates is not None and (gates.shape != text.shape or not (gates >= 0).all()):
            raise ValueError("there must be one gate, of at least 0, for each character")
        gate = online.GIVEN
        if gates is None and self.rule.gate is not None:
            gate = online.GATES.index(self.rule.gate)
        trace = self._trace(len(text), rows_read=0)
        if gate == online.GIVEN:
            trace.gates[:] = 1 if gates is None else gates
        joined = np.concatenate([self._past, text])
        seen = self._seen(joined, np.arange(len(self._past), len(joined)))
        self._run(seen, text, gate, self.state, trace)
        self._past = joined[-(self.design.window + self.design.offset) :]
        return History(trace.surprise, trace.gates)

    def read(self, text: Symbols, at: NDArray[np.intp] | None = None) -> Reading:
        """What the frozen stack makes of a text, or of the positions `at` in it."""
        everywhere = np.arange(len(text))
        if at is not None and self.design.priming:  # then a code depends on every step before it
            whole = self.read(text)
            return Reading(whole.probabilities[at], whole.codes[:, at], whole.winners[at])
        at = everywhere if at is None else everywhere[at]
        trace = self._trace(len(at), rows_read=len(at))
        at_rest = self.state._replace(activity=aligned(*self.state.activity.shape))
        self._run(self._seen(text, at), text[at], None, at_rest, trace)
        return Reading(trace.probabilities, trace.codes, trace.winners)

    def predict(self, text: Symbols) -> Floats:
        return self.read(text).probabilities

    def input_code(self, text: Symbols) -> Floats:
        """Row t is what the first level is given of text[:t]."""
        on = self._seen(text, np.arange(len(text))).dense(self.design.input_size)
        return on * np.float32(self.design.input_value)

    def _seen(self, text: Symbols, at: NDArray[np.intp]) -> inputs.Active:
        # The kernels check no index.
        if text.dtype != np.uint8 or text.max(initial=0) >= ALPHABET:
            raise ValueError(f"a text must be uint8 symbols below {ALPHABET}")
        design = self.design
        windows = inputs.one_hot(text, at, design.window, design.offset)
        if design.code_per_letter:
            return inputs.per_letter(windows, self.letters, design.code_units)
        if design.code_units:
            return inputs.sparse(windows, self.projection, design.code_winners)
        return windows

    def _trace(self, steps: int, rows_read: int) -> Trace:
        design = self.design
        return Trace(
            surprise=np.empty(steps),
            gates=np.zeros(steps),
            probabilities=np.empty((rows_read, ALPHABET), np.float32),
            codes=np.empty((design.depth, rows_read, design.width), np.float32),
            winners=np.empty((rows_read, design.winners), np.uint32),
        )

    def _run(
        self,
        seen: inputs.Active,
        targets: Symbols,
        gate: int | None,
        state: State,
        trace: Trace,
    ) -> None:
        """Learn under a gate, or with None only read."""
        design, rule = self.design, self.rule
        # A whole number where a float is due would compile the kernel a second time.
        settings = Settings(
            input_size=design.input_size,
            input_value=design.input_value,
            width=design.width,
            relu=design.activation == "relu",
            winners=design.winners,
            boost=float(design.boost),
            duty_rate=float(design.duty_rate),
            floor=0.0 if design.non_negative else -math.inf,
            priming=float(design.priming),
            rule=online.RULES.index(rule.name),
            rate=float(rule.rate),
            readout_rate=float(rule.readout_rate),
            wire_share=float(rule.wire_share),
            norm_cap=float(rule.norm_cap),
            normalised=rule.normalised,
            gate=online.GIVEN if gate is None else gate,
            gate_all_levels=rule.gate_all_levels,
            burst_cap=float(rule.burst_cap),
            surprise_rate=float(rule.surprise_rate),
        )
        online.run(seen, np.array(targets), gate is not None, settings, state, trace)


def _uniform(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> Floats:
    # Normal draws would pass through the maths library.
    return (rng.random(shape, np.float32) - np.float32(0.5)) * np.float32(deviation * math.sqrt(12))
