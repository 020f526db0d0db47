"""The growth write-up's transformer baseline, scored on text that every scale shares."""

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
    first_slice: int,
    slice_length: int,
    passes: float,
    backend: str,
    **recipe: Any,
) -> dict[str, float]:
    """Trained as in `transformer_scaling`, and scored on a later slice that the seed picks."""
    train, sizes = text.split(corpus, scale, 0).train, Recipe(**recipe)
    start = text.start_of_slice(seed, first_slice, slice_length)
    if start < len(train):
        raise ValueError(f"scale {scale:,} trains past the slice of seed {seed} ({start:,})")
    scored = text.read(corpus, held_out, start)
    calls = math.ceil(passes * len(train) / (STRIDE * sizes.batch * sizes.context))
    training = Training(learner_on(backend), train, sizes, None, calls * STRIDE, seed)
    for _ in range(calls):
        training.advance()
    return {"bpc": text.bits_per_character(predictor(training), scored), "steps": training.step}
