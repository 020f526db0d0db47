"""The numbers and arrays that the compiled pass is handed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.stacks.arithmetic import Floats, Indices


class Settings(NamedTuple):
    """A `Design` and a `Rule` as plain numbers."""

    input_size: int
    input_value: float
    width: int
    relu: bool
    winners: int
    boost: float
    duty_rate: float
    floor: float
    priming: float
    rule: int
    rate: float
    readout_rate: float
    wire_share: float
    norm_cap: float
    normalised: bool
    gate: int
    gate_all_levels: bool
    burst_cap: float
    surprise_rate: float


class State(NamedTuple):
    """All that learning changes."""

    weights: Floats  # (layer, input, unit)
    feedback: Floats  # (level, unit of the layer above, unit)
    bias: Floats  # of the readout
    duty: Floats  # (level, unit): the recent share of steps that a unit won
    activity: Floats  # (level, unit): at the last step, which primes the next
    expected: NDArray[np.float64]  # the running mean and variance of surprise
    halted: NDArray[np.bool_]  # one flag: a potential has run away


class Trace(NamedTuple):
    """One row a step. Learning fills the first two, and reading all but `gates`."""

    surprise: NDArray[np.float64]
    gates: NDArray[np.float64]
    probabilities: Floats
    codes: Floats  # (level, step, unit)
    winners: Indices  # the top level's, most active first


class Scratch(NamedTuple):
    """Room for one step's work."""

    rows: Indices  # (layer, ...): each layer's inputs that are not zero
    values: Floats
    counts: NDArray[np.int64]
    senders: Indices  # the same for what is being sent down
    sent: Floats
    errors: Floats  # (layer, unit)
    step: Floats
    predicted: Floats
    keys: NDArray[np.int64]
    winners: Indices
