"""The tree of weights: how it starts, and how a restart moves dead codes.

Which weights there are decides what the forward pass does. A block may lack attention, and a
codebook may lack a free vector for each code.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.text import ALPHABET

SEGMENTS = 4
CODES = 64
HIDDEN_PER_WIDTH = 4
MAP_DEVIATION = 0.02  # at the start, of a map that makes the codes by itself

Weights = dict[str, Any]


def initial(
    rng: np.random.Generator,
    *,
    width: int,
    layers: int,
    heads: int,
    spread: float,
    concepts: bool,
    free_codes: bool = True,
    character_attention: bool = True,
) -> Weights:
    """Fresh weights. A seed gives the same character blocks with concepts and without."""
    if width % heads or width % SEGMENTS or layers < 2:
        raise ValueError(
            f"needs a width that {heads} heads and {SEGMENTS} segments divide, and 2 layers or "
            f"more: got width={width}, layers={layers}"
        )

    def normal(deviation: float, *shape: int) -> np.ndarray:
        return rng.normal(0, deviation, shape).astype(np.float32)

    def attention() -> Weights:
        inward = {
            name: normal(width**-0.5, width, heads, width // heads)
            for name in ("query", "key", "value")
        }
        return inward | {"out": normal(spread * width**-0.5, width, width)}

    def block() -> Weights:
        hidden = HIDDEN_PER_WIDTH * width
        return {
            "attention": attention(),
            "up": normal(width**-0.5, width, hidden),
            "down": normal(spread * hidden**-0.5, hidden, width),
        }

    weights: Weights = {
        "embed": normal(spread, ALPHABET, width),
        "lower": [block() for _ in range(layers // 2)],
        "upper": [block() for _ in range(layers - layers // 2)],
        "unembed": normal(1 / width, width, ALPHABET),
    }
    if not character_attention:
        for each in weights["lower"] + weights["upper"]:
            del each["attention"]
    if not concepts:
        return weights

    segment = width // SEGMENTS
    own: Weights = {
        "block": block(),
        "basis": normal(1, SEGMENTS, CODES, segment),
        "head": normal(width**-0.5, width, SEGMENTS, CODES),
        "attention": attention(),
        "gate": np.zeros((), np.float32),
    }
    if free_codes:
        own["codes"] = np.zeros((SEGMENTS, CODES, segment), np.float32)
        own["transform"] = np.tile(spread * np.eye(segment, dtype=np.float32), (SEGMENTS, 1, 1))
    else:
        own["basis"] *= segment**-0.5
        own["transform"] = normal(MAP_DEVIATION, SEGMENTS, segment, segment)
    return weights | {"concept": own}


def restart(
    weights: Weights, dead: NDArray[np.bool_], states: np.ndarray, rng: np.random.Generator
) -> Weights:
    """Give each dead code (S, K) one of its segment's recent states (S, B, C, E).

    A code with a free vector lands on that state. Otherwise the state replaces its frozen row, and
    the code lands wherever the map sends it.
    """
    own = weights["concept"]
    states = states.reshape(SEGMENTS, -1, states.shape[-1])
    donors = np.stack([rng.choice(each, CODES, replace=len(each) < CODES) for each in states])
    if "codes" in own:
        name, rows = "codes", donors - np.asarray(own["basis"]) @ np.asarray(own["transform"])
    else:
        name, rows = "basis", donors
    return weights | {"concept": own | {name: np.where(dead[..., None], rows, own[name])}}
