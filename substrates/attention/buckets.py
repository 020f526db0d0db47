"""Partitions of the working memory's states into buckets: set by hand, at random, or learned."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from substrates.attention.memory import Floats, States
from substrates.jit import kernel
from substrates.text import ALPHABET, CLASS_OF

Buckets = NDArray[np.int64]  # (positions,)

_IS_VOWEL = (CLASS_OF == 1).astype(float)
_USUAL_VOWEL_SHARE = 0.31  # of English prose, spaces included
_LONGEST_PHASE = 8

# With words of about five letters, the first three each cut English prose roughly in half.
QUESTIONS: dict[str, Callable[[States], NDArray[np.bool_]]] = {
    "late-in-word": lambda states: states.phase >= 3,
    "vowel-rich": lambda states: states.mix @ _IS_VOWEL > _USUAL_VOWEL_SHARE,
    "word-edge": lambda states: (states.phase == 0) | (states.phase >= 5),
    "after-space": lambda states: states.phase == 0,
}


class Partition(Protocol):
    most: int  # buckets are numbered below this

    def assign(self, states: States, learn: bool) -> Buckets: ...


class HandSet:
    """2**k buckets: the answers to the first k yes-or-no questions. One bucket asks none."""

    def __init__(self, buckets: int, questions: Sequence[str]) -> None:
        if unknown := set(questions) - set(QUESTIONS):
            raise ValueError(f"{min(unknown)!r} is not one of: {', '.join(QUESTIONS)}")
        possible = [1 << asked for asked in range(len(questions) + 1)]
        if buckets not in possible:
            raise ValueError(f"buckets is {buckets}, and these questions can make {possible}")
        self.most = buckets
        self._questions = [QUESTIONS[name] for name in questions[: possible.index(buckets)]]

    def assign(self, states: States, learn: bool) -> Buckets:
        buckets = np.zeros(len(states.phase), np.int64)
        for bit, question in enumerate(self._questions):
            buckets += question(states) << bit
        return buckets


class AtRandom:
    """Buckets that say nothing about the text: a fresh draw at every step."""

    def __init__(self, buckets: int, rng: np.random.Generator) -> None:
        self.most = buckets
        self._rng = rng

    def assign(self, states: States, learn: bool) -> Buckets:
        return self._rng.integers(self.most, size=len(states.phase))


@kernel
def _cluster(
    points: Floats,
    centres: Floats,
    visits: NDArray[np.int64],
    scatter: Floats,
    count: int,
    limit: float,
    tolerance: float,
    patience: int,
    learn: bool,
    buckets: Buckets,
) -> tuple[int, float]:
    for t in range(len(points)):
        nearest, least = 0, np.inf
        for bucket in range(count):
            distance = 0.0
            for i in range(points.shape[1]):
                distance += (points[t, i] - centres[bucket, i]) ** 2
            if distance < least:
                nearest, least = bucket, distance
        buckets[t] = nearest
        if not learn:
            continue
        visits[nearest] += 1
        scatter[nearest] += least
        # A running mean at first, then a leaky one, so that a centre can follow a later split.
        step = 1 / min(visits[nearest], patience)
        for i in range(points.shape[1]):
            centres[nearest, i] += step * (points[t, i] - centres[nearest, i])
        if visits[nearest] % patience == 0:
            spread, scatter[nearest] = scatter[nearest] / patience, 0.0
            if limit < 0:
                limit = tolerance * spread
            if spread > limit and count < len(centres):
                for i in range(points.shape[1]):
                    centres[count, i] = points[t, i]
                count += 1
    return count, limit


class Learned:
    """Online k-means over the memory's states, which starts with one bucket and adds its own.

    After every `patience` visits a bucket is judged by their mean squared distance from its centre.
    If that is over `tolerance` times what the first bucket began with, the present state founds a
    new one.
    """

    def __init__(self, most: int, tolerance: float, patience: int) -> None:
        if most < 1 or patience < 1 or tolerance <= 0:
            raise ValueError("a learned partition's cap, tolerance and patience must be above 0")
        self.most = most
        self.count = 1
        self._rule = float(tolerance), patience
        self._limit = -1.0  # not known until the first bucket is judged
        self._clusters = np.zeros((most, ALPHABET + 1)), np.zeros(most, np.int64), np.zeros(most)

    def assign(self, states: States, learn: bool) -> Buckets:
        points = np.column_stack([states.mix, np.minimum(states.phase / _LONGEST_PHASE, 1)])
        buckets = np.empty(len(points), np.int64)
        self.count, self._limit = _cluster(
            points, *self._clusters, self.count, self._limit, *self._rule, learn, buckets
        )
        return buckets
