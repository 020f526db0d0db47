"""`apical`: one network under five update rules, and how abstract each level's code becomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from substrates import text
from substrates.counts.ngram import NGram
from substrates.experiments.cell import skips_short_text
from substrates.experiments.stacked import Measurements, StackChoices
from substrates.probe import LABELS, Code, dimensionality
from substrates.stacks.stack import Rule, Stack
from substrates.text import CONTEXT_ONLY, Split, Symbols

START_BITS = ("held-out", "online")
# Given a text, a code for each level. A model with fewer levels than the others gives fewer.
Encoder = Callable[[Symbols], list[Code]]


@dataclass(frozen=True, kw_only=True)
class Choices(StackChoices):
    """The experiments' `params`; docs/sources/apical.md gives the reason for each."""

    start_bits: str = "held-out"
    start_after: int
    depth: int
    columns: int
    own_views: bool
    priming: float = 0.0
    rate: float
    hebb: dict[str, float]
    stabilised: bool
    gentle: dict[str, float]
    normalised: bool
    gate: str
    gate_all_levels: bool
    burst_cap: float
    surprise_rate: float

    def __post_init__(self) -> None:
        if self.start_bits not in START_BITS:
            raise ValueError(f"start_bits is {self.start_bits!r}, not one of {START_BITS}")

    def rule(self, arm: str) -> Rule:
        feedback = Rule("feedback", self.rate, self.rate, normalised=self.normalised)
        apical = feedback
        if self.stabilised:
            apical = replace(
                feedback,
                rate=self.gentle["rate"],
                wire_share=self.gentle.get("wire_share", 1.0),
                norm_cap=self.gentle["norm_cap"],
                burst_cap=self.burst_cap,
            )
        gated = replace(
            apical,
            gate=self.gate,
            gate_all_levels=self.gate_all_levels,
            surprise_rate=self.surprise_rate,
        )
        rules = {
            "grad": Rule("backprop", self.rate, self.rate),
            "hebb": Rule("oja", self.hebb["rate"], self.hebb["readout_rate"]),
            "fa1": feedback,
            "apical": apical,
            "gated": gated,
            "shuffled-gate": gated,
            "untrained": Rule("feedback", 0, self.rate),
        }
        if arm not in rules:
            raise ValueError(f"the arm {arm!r} is not one that learns: {', '.join(rules)}")
        return rules[arm]

    def stack(self, arm: str, seed: int, column: int = 0) -> Stack:
        design = replace(
            self.dense(),
            depth=1 if arm == "fa1" else self.depth,
            offset=1 + column if self.own_views else 1,
            priming=self.priming,
        )
        return Stack(design, self.rule(arm), seed * self.columns + column)


@skips_short_text
def arms(*, corpus: Path, arm: str, seed: int, **params: Any) -> Measurements:
    """Train one arm and probe each of its levels. `raw` and `rank-one` have no network."""
    choices = Choices(**params)
    split = choices.split(corpus, seed)
    if arm in ("raw", "rank-one"):
        stack = choices.stack("untrained", seed)
        inputs = np.eye(stack.design.input_size)
        if arm == "rank-one":
            inputs = np.random.default_rng(seed).normal(size=(len(inputs), 1))
        return _probed(lambda t: [stack.input_code(t) @ inputs], split, choices, seed)

    stacks = [choices.stack(arm, seed, column) for column in range(choices.columns)]
    gates: list[Any] = [None] * len(stacks)
    if arm == "shuffled-gate":
        earned = [choices.stack("gated", seed, c).learn(split.train) for c in range(len(stacks))]
        gates = [np.random.default_rng(seed).permutation(history.gates) for history in earned]

    def learn(part: slice) -> list[Code]:
        """Gives each column's surprise at each step."""
        return [
            stack.learn(split.train[part], None if given is None else given[part]).surprise
            for stack, given in zip(stacks, gates, strict=True)
        ]

    def held_out_bits() -> float:
        return text.bits_per_character(
            lambda t: np.mean([stack.predict(t) for stack in stacks], axis=0), split.held_out
        )

    def encode(passage: Symbols) -> list[Code]:
        return list(np.concatenate([stack.read(passage).codes for stack in stacks], axis=2))

    early = learn(slice(choices.start_after))
    start = float(np.mean(early)) if choices.start_bits == "online" else held_out_bits()
    learn(slice(choices.start_after, None))
    return {"bpc_start": start, "bpc": held_out_bits(), **_probed(encode, split, choices, seed)}


@skips_short_text
def stability(
    *, corpus: Path, arm: str, seed: int, steps_averaged: int, runaway_bits: float, **params: Any
) -> Measurements:
    """Follow one arm's surprise through training, as a moving mean."""
    choices = Choices(**params)
    split = choices.split(corpus, seed)
    stack = choices.stack(arm, seed)
    total = np.cumsum(np.append(0, stack.learn(split.train).surprise))
    windowed = (total[steps_averaged:] - total[:-steps_averaged]) / steps_averaged
    past = np.flatnonzero(windowed > runaway_bits) + steps_averaged
    unigram = NGram(0, alpha=0.05, backoff=1)
    unigram.learn(split.train)
    return {
        "peak_bits": float(windowed.max()),
        "steps_to_runaway": float(past[0] if len(past) else len(split.train)),
        "bpc": text.bits_per_character(stack.predict, split.held_out),
        "unigram_bpc": text.bits_per_character(unigram.predict, split.held_out),
    }


def _probed(encode: Encoder, split: Split, choices: Choices, seed: int) -> Measurements:
    probe = choices.probe(seed)
    new, seen = split.held_out, split.train[-choices.held_out :]
    scores, dimensions = [], []
    for on_new, on_seen in zip(encode(new), encode(seen), strict=True):
        tasks = [(on_new, new, False), (on_seen, seen, False), (on_new, new, True)]
        scores.append(
            [[probe.score(c, t, label, null) for label in LABELS] for c, t, null in tasks]
        )
        dimensions.append(dimensionality(on_new[CONTEXT_ONLY:]))
    levels = np.arange(1, choices.depth + 1)
    shown = np.minimum(levels, len(scores)) - 1  # a flat model shows its one code at every level
    table = xr.DataArray(
        np.array(scores)[shown],
        {"level": levels, "score": ["transfer", "within", "null"], "label": list(LABELS)},
    )
    return {
        "ccgp": table,
        "transfer": table.sel(score="transfer", drop=True),
        "within": table.sel(score="within", drop=True),
        "dimensionality": xr.DataArray(np.array(dimensions)[shown], {"level": levels}),
    }
