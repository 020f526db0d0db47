"""Cells of "Where you look depends on what you understand": one policy, trained and scored."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from substrates.attention import offsets, priors
from substrates.attention.buckets import AtRandom, HandSet, Learned, Partition
from substrates.attention.columns import Columns
from substrates.attention.reader import Reader
from substrates.attention.scan import Scan
from substrates.counts.mixing import pool
from substrates.experiments.cell import remembered, skips_short_text
from substrates.probe import Code, Probe, dimensionality
from substrates.text import CONTEXT_ONLY, Split, bits_per_character, split, start_of_slice

Measurements = dict[str, float | xr.DataArray]


class Arm(NamedTuple):
    """How a policy differs from `guided`."""

    offsets: str = "bandit"  # or: random, hand-set, searched
    partition: str = "hand-set"  # or: none, random, learned
    prior: str = "none"  # or: characters, words
    inhibited: bool = True
    bucket_in_code: bool = False
    counts_by_bucket: bool = False

    @property
    def draws(self) -> bool:
        """Whether chance has a part in what it learns."""
        return self.offsets in ("bandit", "random") or self.partition == "random"


ARMS = {
    "fixed": Arm(offsets="hand-set", partition="none"),
    "random": Arm(offsets="random", partition="none"),
    "context-free": Arm(partition="none"),
    "guided": Arm(),
    "guided-prior": Arm(prior="characters"),
    "uninhibited": Arm(inhibited=False),
    "best-fixed": Arm(offsets="searched", partition="none"),
    "fixed-with-bucket": Arm(offsets="hand-set", bucket_in_code=True),
    "fixed-by-bucket": Arm(offsets="hand-set", counts_by_bucket=True),
    "random-buckets": Arm(partition="random"),
    "learned-buckets": Arm(partition="learned"),
    "word-prior": Arm(prior="words"),
}


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The experiments' `params`; docs/sources/attention.md gives the reason for each."""

    scale: int
    held_out: int
    fixed_offsets: list[int]
    menu: int
    span: int
    alpha: float
    by_confidence: bool
    exploration: float
    rate: float
    reward: str
    inhibition: float
    rivalry: str
    leak: float
    questions: list[str]
    prior_weight: float
    word_window: int
    search_tail: int
    learned_most: int
    learned_tolerance: float
    learned_patience: int
    probe_positions: int
    probe_reading: str
    probe_conditions: str
    probe_decoder: str
    probe_penalty: float
    probe_label: str = "class"
    power: float = 1
    fall_back: bool = False
    counting: str = "chosen"
    first_slice: int = 0
    slice_length: int = 0

    def columns(self, arm: Arm) -> Columns:
        return Columns(
            columns=len(self.fixed_offsets),
            menu=self.menu,
            span=self.span,
            alpha=self.alpha,
            exploration=self.exploration,
            rate=self.rate,
            reward=self.reward,
            inhibition=self.inhibition if arm.inhibited else 0,
            rivalry=self.rivalry,
            counting=self.counting,
            by_bucket=arm.counts_by_bucket,
            fall_back=self.fall_back,
        )

    def partition(self, arm: Arm, buckets: int, rng: np.random.Generator) -> Partition:
        if arm.partition == "random":
            return AtRandom(buckets, rng)
        if arm.partition == "learned":
            return Learned(self.learned_most, self.learned_tolerance, self.learned_patience)
        return HandSet(buckets, self.questions)

    def probe(self, seed: int) -> Probe:
        how = self.probe_reading, self.probe_conditions, self.probe_decoder, self.probe_penalty
        return Probe(*how, seed)


@skips_short_text
def scan(*, corpus: Path, policy: str, buckets: int, seed: int, **params: Any) -> Measurements:
    """Train one policy's columns, freeze them, and measure them on held-out text."""
    if policy not in ARMS:
        raise ValueError(f"policy is {policy!r}, and must be one of: {', '.join(ARMS)}")
    arm, choices = ARMS[policy], Choices(**params)
    start = start_of_slice(seed, choices.first_slice, choices.slice_length)
    texts = split(corpus, choices.scale, choices.held_out, start)
    return deepcopy(_probed(texts, arm, 1 if arm.partition == "none" else buckets, seed, choices))


@remembered(latest=100)  # an arm with no partition is the same at every number of buckets
def _probed(texts: Split, arm: Arm, buckets: int, seed: int, choices: Choices) -> Measurements:
    measured, code = _trained(texts, arm, buckets, seed if arm.draws else 0, choices)
    probed = code, texts.held_out[: choices.probe_positions], choices.probe_label
    return {
        **measured,
        "transfer": choices.probe(seed).score(*probed),
        "shuffled_transfer": choices.probe(seed).score(*probed, shuffled=True),
    }


@remembered(latest=1)  # an arm that draws nothing learns the same with every seed
def _trained(
    texts: Split, arm: Arm, buckets: int, seed: int, choices: Choices
) -> tuple[Measurements, Code]:
    """All that is measured without the probe, and the code for it."""
    train, text = texts
    columns, alpha, leak = choices.columns(arm), choices.alpha, choices.leak
    power = choices.power if choices.by_confidence else 0
    # Streams of their own, so that arms with one seed explore alike whatever their buckets.
    scan_rng, bucket_rng = np.random.default_rng(seed).spawn(2)
    partition = choices.partition(arm, buckets, bucket_rng)

    chooser: str | list[int] = arm.offsets
    if arm.offsets == "hand-set":
        chooser = choices.fixed_offsets
    elif arm.offsets == "searched":
        chooser = offsets.best_fixed(train, choices.search_tail, columns, power)

    reader = Reader(Scan(columns, chooser, partition.most, scan_rng), partition, leak)
    reader.learn(train)
    reading = reader.read(text)

    prediction = pool(reading.counts, alpha=alpha, power=power).distribution
    if arm.prior != "none":
        recent = (
            priors.recent_words(text, reading.states, choices.word_window)
            if arm.prior == "words"
            else priors.recent_characters(reading.states, leak)
        )
        prediction = priors.blend(prediction, recent, alpha, choices.prior_weight)

    code = reading.code(choices.probe_positions, alpha)
    if arm.bucket_in_code:
        code = np.hstack([code, np.eye(buckets)[reading.buckets[: choices.probe_positions]]])
    shares = offsets.offset_shares(reading.looks, reading.buckets, choices.menu)
    labels = {"bucket": np.unique(reading.buckets), "offset": np.arange(1, choices.menu + 1)}
    measured: Measurements = {
        "bpc": bits_per_character(lambda _: prediction, text),
        "dimensionality": dimensionality(code[CONTEXT_ONLY:]),
        "divergence": offsets.divergence(shares),
        "distinct_offsets": offsets.distinct_offsets(reading.looks),
        "buckets_visited": len(shares),
        # Summed over columns, inhibition would make every bucket look the same.
        "first_column_share": xr.DataArray(shares[:, 0], coords=labels),
    }
    return measured, code
