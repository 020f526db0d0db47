"""The concept-attention pilot in miniature: each wave is a set of switches on one transformer."""

from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from substrates import text
from substrates.experiments.backends import learner_on
from substrates.experiments.cell import skips_short_text
from substrates.transformer.design import Switches
from substrates.transformer.measuring import WINDOW, curves
from substrates.transformer.training import Arm, Recipe, Training

Meaning = TypeVar("Meaning")

# Each wave keeps the fixes of the one before it.
_WAVE1 = {"ncp"}
_WAVE2 = _WAVE1 | {"segment-norm", "restarts"}
_WAVE3 = _WAVE2 | {"cosine", "gate-floor"}
_WAVE4 = _WAVE3 | {"open-gate"}
_WAVE5 = _WAVE4 | {"straight-through"}
ARMS: dict[str, set[str] | None] = {
    "dense": None,
    "cond0": set(),
    "wave1": _WAVE1,
    "wave2": _WAVE2,
    "wave3": _WAVE3,
    "wave4": _WAVE4,
    "wave5": _WAVE5,
    "wave5-no-restarts": _WAVE5 - {"restarts"},
    "ungated": _WAVE1 | {"ungated"},
}
CODEBOOKS = {
    "mapped": {"map"},
    "transformed": {"map", "free"},
    "plain": {"free"},
}  # what is learned


@skips_short_text
def waves(
    *,
    corpus: Path,
    arm: str,
    seed: int,
    scale: int,
    held_out: int,
    first_slice: int = 0,
    slice_length: int = 0,
    steps: int,
    quantise: str,
    target: str,
    codebook: str,
    inject: str,
    ncp_weight: float,
    commitment: float,
    gate_floor: float,
    open_gate: float,
    hold_gate: bool,
    restart_every: int,
    dead_after: int,
    backend: str = "jax",
    **recipe: Any,
) -> dict[str, xr.DataArray]:
    """One arm's curves along `step`, the end of each window. `recipe` holds a Recipe's fields."""
    learner = learner_on(backend)
    has, concepts = _choose("arm", arm, ARMS), None
    if has is not None:
        ungated, opened = "ungated" in has, "open-gate" in has
        predicted = _choose("inject", inject, {"predicted": True, "quantised": False})
        learned = _choose("codebook", codebook, CODEBOOKS)
        switches = Switches(
            quantise_block=_choose("quantise", quantise, {"block": True, "pooled": False}),
            segment_norm="segment-norm" in has,
            cosine="cosine" in has,
            transform="map" in learned,
            straight_through="straight-through" in has,
            teach_target=_choose("target", target, {"taught": True, "stopped": False}),
            inject_predicted=ungated and predicted,
            inject_quantised=ungated and not predicted,
            ncp_weight=float(ncp_weight if "ncp" in has else 0),
            commitment=float(commitment),
        )
        concepts = Arm(
            switches,
            free_codes="free" in learned,
            gate_start=open_gate if opened else 0.0,
            gate_floor=gate_floor if "gate-floor" in has else -np.inf,
            gate_held=ungated or (opened and hold_gate),
            restart_every=restart_every if "restarts" in has else None,
            dead_after=dead_after,
        )

    start = text.start_of_slice(seed, first_slice, slice_length)
    split = text.split(corpus, scale, held_out, start)
    training = Training(learner, split.train, Recipe(**recipe), concepts, steps, seed)
    measured = curves(training, split.held_out, np.random.default_rng(seed))
    step = np.arange(WINDOW, steps + 1, WINDOW)
    return {name: xr.DataArray(curve, {"step": step}) for name, curve in measured.items()}


def _choose(parameter: str, choice: str, meanings: dict[str, Meaning]) -> Meaning:
    if choice not in meanings:
        raise ValueError(f"{parameter} must be one of {', '.join(meanings)}: got {choice!r}")
    return meanings[choice]
