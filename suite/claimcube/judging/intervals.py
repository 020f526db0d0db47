"""The t statistics. scipy.special has what they need, and imports far quicker than scipy.stats."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from claimcube.value.labelled import Floats


def mean(values: Floats) -> Floats:
    """Along the last axis, and exact where all are equal: a constant must meet `at_most` itself."""
    first = values[..., :1]
    return np.asarray(first[..., 0] + (values - first).mean(axis=-1))


def deviation(values: Floats) -> Floats:
    return np.asarray((values - values[..., :1]).std(axis=-1, ddof=1))


@functools.cache
def _quantile(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean along the last axis, and the ends of its 95% t-interval."""
    count, centre = values.shape[-1], mean(values)
    if count < 2:
        return centre, centre, centre
    reach = _quantile(count - 1) * deviation(values) / math.sqrt(count)
    return centre, centre - reach, centre + reach


def _two_sided(shift: float, error: float, freedom: int) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(shift) / error)) if error else float(shift == 0)


def p_values(before: Sequence[float], now: Sequence[float]) -> tuple[float, float]:
    """Of the paired t-test, and of the pooled two-sample one."""
    old, new, count = np.array(before), np.array(now), len(now)
    shift, root = float(mean(new - old)), math.sqrt(count)
    paired = _two_sided(shift, float(deviation(new - old)) / root, count - 1)
    pooled = math.hypot(deviation(old), deviation(new)) / root
    return paired, _two_sided(shift, pooled, 2 * count - 2)
