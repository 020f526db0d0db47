"""The growth write-up's transformer baseline."""

import math
from pathlib import Path
from typing import Any

from substrates import text
from substrates.experiments.backends import learner_on
from substrates.experiments.cell import skips_short_text
from substrates.transformer.measuring import predictor
from substrates.transformer.training import STRIDE, Recipe, Training


@skips_short_text
def scaling(
    *,
    corpus: Path,
    scale: int,
    seed: int,
    held_out: int,
    passes: float,
    backend: str = "jax",
    **recipe: Any,
) -> dict[str, float]:
    """Bits per character of the dense model after `passes` over the training text."""
    learner = learner_on(backend)
    split, sizes = text.split(corpus, scale, held_out), Recipe(**recipe)
    calls = math.ceil(passes * len(split.train) / (STRIDE * sizes.batch * sizes.context))
    training = Training(learner, split.train, sizes, None, calls * STRIDE, seed)
    for _ in range(calls):
        training.advance()
    bpc = text.bits_per_character(predictor(training), split.held_out)
    return {"bpc": bpc, "steps": training.step}
