"""The `params` that `apical` and `twohead` share: which text, which network and which probe."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from substrates import text
from substrates.probe import Probe
from substrates.stacks.stack import Design

Measurements = dict[str, float | xr.DataArray]


@dataclass(frozen=True, kw_only=True)
class StackChoices:
    """Each default is the blind reading's."""

    scale: int
    held_out: int
    first_slice: int = 0
    slice_length: int = 0
    width: int
    window: int
    # A sparse code's `units` and `winners`, and whether it is `per_letter`. None is one-hot.
    input_code: dict[str, int] | None = None
    activation: str
    weight_scale: float
    feedback_scale: float
    probe_reading: str
    probe_conditions: str
    probe_decoder: str
    probe_penalty: float
    probe_accuracy: str = "balanced"
    probe_places: Sequence[int] = (2, 4)

    def split(self, corpus: Path, seed: int) -> text.Split:
        start = text.start_of_slice(seed, self.first_slice, self.slice_length)
        return text.split(corpus, self.scale, self.held_out, start)

    def dense(self) -> Design:
        """Two levels, with every unit free to be active."""
        code = self.input_code or {"units": 0, "winners": 0}
        return Design(
            depth=2,
            width=self.width,
            window=self.window,
            activation=self.activation,
            weight_scale=self.weight_scale,
            feedback_scale=self.feedback_scale,
            code_units=code["units"],
            code_winners=code["winners"],
            code_per_letter=bool(code.get("per_letter", False)),
        )

    def probe(self, seed: int) -> Probe:
        return Probe(
            reading=self.probe_reading,
            conditions=self.probe_conditions,
            decoder=self.probe_decoder,
            penalty=self.probe_penalty,
            seed=seed,
            accuracy=self.probe_accuracy,
            places=tuple(self.probe_places),
        )
