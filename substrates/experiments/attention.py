"""Cells of "Where you look depends on what you understand": one policy, trained and scored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from substrates.attention import offsets, priors
from substrates.attention.buckets import AtRandom, HandSet, Learned, Partition
from substrates.attention.columns import Columns
from substrates.attention.reader import Reader
from substrates.attention.scan import Scan
from substrates.counts.mixing import pool
from substrates.experiments.cell import skips_short_text
from substrates.probe import Probe, dimensionality
from substrates.text import CONTEXT_ONLY, bits_per_character, split, start_of_slice


class Arm(NamedTuple):
    """How a policy differs from `guided`."""

    offsets: str = "bandit"  # or: random, hand-set, searched
    partition: str = "hand-set"  # or: none, random, learned
    prior: str = "none"  # or: characters, words
    inhibited: bool = True
    bucket_in_code: bool = False
    counts_by_bucket: bool = False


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


@skips_short_text
def scan(
    *,
    corpus: Path,
    policy: str,
    buckets: int,
    seed: int,
    scale: int,
    held_out: int,
    fixed_offsets: list[int],
    menu: int,
    span: int,
    alpha: float,
    by_confidence: bool,
    exploration: float,
    rate: float,
    reward: str,
    inhibition: float,
    rivalry: str,
    leak: float,
    questions: list[str],
    prior_weight: float,
    word_window: int,
    search_tail: int,
    learned_most: int,
    learned_tolerance: float,
    learned_patience: int,
    probe_positions: int,
    probe_reading: str,
    probe_conditions: str,
    probe_decoder: str,
    probe_penalty: float,
    probe_label: str = "class",
    power: float = 1,
    fall_back: bool = False,
    counting: str = "chosen",
    first_slice: int = 0,
    slice_length: int = 0,
) -> dict[str, float | xr.DataArray]:
    """Train one policy's columns, freeze them, and measure them on held-out text."""
    if policy not in ARMS:
        raise ValueError(f"policy is {policy!r}, and must be one of: {', '.join(ARMS)}")
    arm = ARMS[policy]
    train, text = split(corpus, scale, held_out, start_of_slice(seed, first_slice, slice_length))
    power = power if by_confidence else 0
    columns = Columns(
        columns=len(fixed_offsets),
        menu=menu,
        span=span,
        alpha=alpha,
        exploration=exploration,
        rate=rate,
        reward=reward,
        inhibition=inhibition if arm.inhibited else 0,
        rivalry=rivalry,
        counting=counting,
        by_bucket=arm.counts_by_bucket,
        fall_back=fall_back,
    )
    # Streams of their own, so that arms with one seed explore alike whatever their buckets.
    scan_rng, bucket_rng = np.random.default_rng(seed).spawn(2)

    partition: Partition = HandSet(1 if arm.partition == "none" else buckets, questions)
    if arm.partition == "random":
        partition = AtRandom(buckets, bucket_rng)
    elif arm.partition == "learned":
        partition = Learned(learned_most, learned_tolerance, learned_patience)

    chooser: str | list[int] = arm.offsets
    if arm.offsets == "hand-set":
        chooser = fixed_offsets
    elif arm.offsets == "searched":
        chooser = offsets.best_fixed(train, search_tail, columns, power)

    reader = Reader(Scan(columns, chooser, partition.most, scan_rng), partition, leak)
    reader.learn(train)
    reading = reader.read(text)

    prediction = pool(reading.counts, alpha=alpha, power=power).distribution
    if arm.prior != "none":
        recent = (
            priors.recent_words(text, reading.states, word_window)
            if arm.prior == "words"
            else priors.recent_characters(reading.states, leak)
        )
        prediction = priors.blend(prediction, recent, alpha, prior_weight)

    code = reading.code(probe_positions, alpha)
    if arm.bucket_in_code:
        code = np.hstack([code, np.eye(buckets)[reading.buckets[:probe_positions]]])
    probe = Probe(probe_reading, probe_conditions, probe_decoder, probe_penalty, seed)
    shares = offsets.offset_shares(reading.looks, reading.buckets, menu)
    return {
        "bpc": bits_per_character(lambda _: prediction, text),
        "transfer": probe.score(code, text[:probe_positions], probe_label),
        "shuffled_transfer": probe.score(code, text[:probe_positions], probe_label, shuffled=True),
        "dimensionality": dimensionality(code[CONTEXT_ONLY:]),
        "divergence": offsets.divergence(shares),
        "distinct_offsets": offsets.distinct_offsets(reading.looks),
        "buckets_visited": len(shares),
        # Summed over columns, inhibition would make every bucket look the same.
        "first_column_share": xr.DataArray(
            shares[:, 0],
            coords={"bucket": np.unique(reading.buckets), "offset": np.arange(1, menu + 1)},
        ),
    }
