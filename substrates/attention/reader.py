"""The two levels together: the memory picks a bucket, and the bucket picks the columns' bandits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from substrates.attention.buckets import Buckets, Partition
from substrates.attention.memory import Floats, States, WorkingMemory
from substrates.attention.scan import Looks, Scan
from substrates.counts.table import Counts
from substrates.text import Symbols

CHUNK = 1 << 15  # steps at a time, so that the memory's states never grow with the text


class Reading(NamedTuple):
    """What a frozen reader made of a text. Row t of each part comes from text[:t] alone."""

    states: States
    buckets: Buckets
    looks: Looks
    counts: Counts  # (columns, positions, ALPHABET)

    def code(self, positions: int, alpha: float) -> Floats:
        """The columns' add-alpha predictions, side by side, at the first so many positions."""
        side_by_side = self.counts[:, :positions].swapaxes(0, 1)
        smoothed = np.add(side_by_side, alpha, dtype=np.float64, order="C")
        smoothed /= smoothed.sum(axis=2, keepdims=True)
        return smoothed.reshape(len(smoothed), -1)


@dataclass(frozen=True)
class Reader:
    scan: Scan
    partition: Partition
    leak: float

    def learn(self, text: Symbols) -> None:
        """One pass over a text, from an empty working memory."""
        memory = WorkingMemory(self.leak)
        for start in range(0, len(text), CHUNK):
            states = memory.read(text[start : start + CHUNK])
            self.scan.learn(text, start, self.partition.assign(states, learn=True))

    def read(self, text: Symbols) -> Reading:
        """Only the working memory follows this text: no count, value or bucket is changed."""
        states = WorkingMemory(self.leak).read(text)
        buckets = self.partition.assign(states, learn=False)
        return Reading(states, buckets, *self.scan.look(text, buckets))
