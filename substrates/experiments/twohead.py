"""`twohead`: one frozen sparse stack, read by a count head, by its own readout and by the probe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from substrates import text
from substrates.counts.ngram import NGram
from substrates.counts.views import View
from substrates.experiments.cell import skips_short_text
from substrates.experiments.stacked import Measurements, StackChoices
from substrates.stacks.head import CountHead, counts_per_key, unseen_share
from substrates.stacks.stack import Design, Rule, Stack
from substrates.text import CONTEXT_ONLY, Symbols


@dataclass(frozen=True, kw_only=True)
class Choices(StackChoices):
    """The experiments' `params`; docs/sources/twohead.md gives the reason for each."""

    order: int
    alpha: float
    backoff: float
    ladder: str
    trained: bool
    k: int
    boost: float
    duty_rate: float
    rates: dict[str, float]
    norm_cap: float
    backprop: dict[str, Any]  # the reference's width, k, rate and readout_rate; or empty

    def sparse(self) -> Design:
        return replace(
            self.dense(),
            winners=self.k,
            boost=self.boost,
            duty_rate=self.duty_rate,
            non_negative=True,
        )

    def backprop_stack(self, seed: int) -> Stack:
        """The reference is dense unless it has a `k`, and stays as it is while ours is swept."""
        given = self.backprop
        design = replace(self.sparse(), winners=given["k"]) if given.get("k") else self.dense()
        rule = Rule("backprop", given["rate"], given.get("readout_rate", given["rate"]))
        return Stack(replace(design, width=given["width"]), rule, seed)

    def count_head(self, train: Symbols, seed: int) -> CountHead:
        """Train the sparse stack, freeze it, and count on its winners."""
        rule = Rule("feedback", self.rates["levels"], self.rates["readout"], self.norm_cap)
        stack = Stack(self.sparse(), rule, seed)
        if self.trained:
            stack.learn(train)
        head = CountHead(stack, ladder=self.ladder, alpha=self.alpha, backoff=self.backoff)
        head.learn(train)
        return head

    def ngram(self, train: Symbols, order: int) -> NGram:
        model = NGram(order, alpha=self.alpha, backoff=self.backoff)
        model.learn(train)
        return model

    def transfer(self, stack: Stack, held_out: Symbols, seed: int, shuffled: bool = False) -> float:
        return self.probe(seed).score(stack.read(held_out).codes[-1], held_out, "class", shuffled)


@skips_short_text
def heads(*, corpus: Path, seed: int, **params: Any) -> Measurements:
    choices = Choices(**params)
    train, held_out = choices.split(corpus, seed)
    abstract, raw = choices.count_head(train, seed), choices.ngram(train, choices.order)
    predictors: dict[str, text.Predictor] = {
        "abstract": abstract.predict,
        "raw": raw.predict,
        "native": abstract.stack.predict,
    }
    bits = {name: text.bits_per_character(p, held_out) for name, p in predictors.items()}

    winner_sets = abstract.keys(held_out)[-1]
    full = {
        "abstract": (abstract.tables[-1], winner_sets[CONTEXT_ONLY:]),
        "raw": (raw.tables[-1], View(choices.order).keys(held_out, CONTEXT_ONLY)),
    }

    measured: Measurements = {
        "bpc": _along("head", bits),
        "window_bpc": text.bits_per_character(
            choices.ngram(train, choices.window).predict, held_out
        ),
        "counts_per_key": _along("key", {key: counts_per_key(full[key][0]) for key in full}),
        "backed_off": _along("key", {key: unseen_share(*full[key]) for key in full}),
        "distinct_codes": float(len(np.unique(winner_sets))),
        "transfer": choices.transfer(abstract.stack, held_out, seed),
        "null": choices.transfer(abstract.stack, held_out, seed, shuffled=True),
    }
    if choices.backprop:
        reference = choices.backprop_stack(seed)
        reference.learn(train)
        measured["backprop_transfer"] = choices.transfer(reference, held_out, seed)
    return measured


@skips_short_text
def sweet_spot(
    *, corpus: Path, seed: int, choice: str, smaller: list[int], **params: Any
) -> Measurements:
    """`heads` at the usual k, or at the one of `smaller` that best predicts the end of training."""
    if choice not in ("usual", "best-smaller"):
        raise ValueError(f"choice is {choice!r}, not 'usual' or 'best-smaller'")
    choices = Choices(**params)
    k = choices.k
    if choice == "best-smaller":
        train = choices.split(corpus, seed).train
        start, end = np.split(train, [-choices.held_out])
        tried = {size: replace(choices, k=size).count_head(start, seed) for size in smaller}
        k = min(tried, key=lambda size: text.bits_per_character(tried[size].predict, end))
    return {**heads(corpus=corpus, seed=seed, **{**params, "k": k}), "chosen_k": float(k)}


def _along(dimension: str, values: dict[str, float]) -> xr.DataArray:
    return xr.DataArray(list(values.values()), {dimension: list(values)})
