"""Growth breaks the plateau: count models at three scales of text."""

from pathlib import Path
from typing import Any

import numpy as np

from substrates import text
from substrates.counts.bank import Bank, Vote, parse_views
from substrates.counts.growable import GrowableBank, Growth
from substrates.counts.kneser_ney import KneserNey
from substrates.counts.ngram import NGram
from substrates.experiments.cell import skips_short_text

MODELS = ("ngram", "kneser-ney", "fixed", "growable", "no-prune", "pregrown")


def trained(
    model: str,
    train: text.Symbols,
    *,
    order: int,
    ngram_alpha: float,
    backoff: float,
    views: str,
    alpha: float,
    by_confidence: bool,
    ladder: str,
    probe: int,
    power: float = 1,
    fall_back: bool = False,
    **growth: Any,
) -> NGram | KneserNey | Bank:
    """One of MODELS after one pass. `growth` holds the other fields of `Growth`."""
    if model not in MODELS:
        raise ValueError(f"model is {model!r}, and must be one of {', '.join(MODELS)}")
    vote = Vote(alpha=alpha, power=power if by_confidence else 0, fall_back=fall_back)

    def grown() -> GrowableBank:
        if len(train) <= probe:
            raise text.TooShort(f"{len(train):,} characters leave none beside a probe of {probe:,}")
        rule = Growth(ladder=parse_views(ladder), prune=model != "no-prune", **growth)
        cut = len(train) - probe
        bank = GrowableBank(parse_views(views), vote, rule, train[cut:])
        bank.learn(train[:cut])
        bank.finish()
        return bank

    learner: NGram | KneserNey | Bank
    if model in ("growable", "no-prune"):
        return grown()
    if model == "ngram":
        learner = NGram(order, alpha=ngram_alpha, backoff=backoff)
    elif model == "kneser-ney":
        learner = KneserNey(order)
    else:
        columns = grown().views if model == "pregrown" else parse_views(views)
        learner = Bank(columns, vote)
    learner.learn(train)
    return learner


@skips_short_text
def scaling(
    *, corpus: Path, model: str, scale: int, held_out: int, **settings: Any
) -> dict[str, float]:
    """A model scored, as in the source, on the text that follows its own training text."""
    split = text.split(corpus, scale, held_out)
    learner = trained(model, split.train, **settings)
    measured = {
        "bpc": text.bits_per_character(learner.predict, split.held_out),
        "contexts": learner.contexts(),
    }
    if isinstance(learner, Bank):
        measured["columns"] = len(learner.columns)
        measured["longest_span"] = max(view.span for view in learner.views)
        measured["prunes"] = len(learner.pruned) if isinstance(learner, GrowableBank) else 0
    return measured


@skips_short_text
def common(
    *,
    corpus: Path,
    model: str,
    scale: int,
    held_out: int,
    blocks: int,
    first_block: int,
    **settings: Any,
) -> dict[str, Any]:
    """A model scored on blocks that all scales share, spread from `first_block` to the end."""
    import xarray as xr  # slow to import, and `scaling` does without it

    needed, size = first_block + blocks * held_out, corpus.stat().st_size
    if size < needed:
        raise text.TooShort(f"needs {needed:,} characters, and the text has {size:,}")
    train = text.split(corpus, scale, 0).train
    if len(train) > first_block:
        raise ValueError(f"scale {scale:,} trains past first_block ({first_block:,})")
    learner = trained(model, train, **settings)
    bits = [
        text.bits_per_character(learner.predict, text.read(corpus, held_out, int(start)))
        for start in np.linspace(first_block, size - held_out, blocks)
    ]
    return {"bpc": xr.DataArray(bits, coords={"block": range(blocks)})}
