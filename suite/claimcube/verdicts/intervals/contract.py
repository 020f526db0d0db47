"""What every interval method is asked, and what it answers."""

from typing import NamedTuple, Protocol

import numpy as np

from claimcube.cubes.terms import Floats


class Interval(NamedTuple):
    """Each holds one number a point."""

    estimate: Floats
    low: Floats
    high: Floats


class Method(Protocol):
    def interval(self, replicates: Floats) -> Interval:
        """`replicates` has them along its last axis."""


def mean(values: Floats) -> Floats:
    """Along the last axis, and exact where all are equal: a constant must meet `at_most` itself."""
    first = values[..., :1]
    return np.asarray(first[..., 0] + (values - first).mean(axis=-1))
