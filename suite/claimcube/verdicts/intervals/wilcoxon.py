"""Hodges and Lehmann's estimate, with the interval of Wilcoxon's signed-rank or rank-sum test.

The interval is for numbers without ties. Where some tie with the bound, an interval of no width can
lie on it whatever the others say, so the test itself decides, with its own allowance for ties.
"""

import functools
import math

import numpy as np
from scipy.special import ndtr

from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample

MOST_PAIRS = 50_000_000  # of replicates, over all points: 400 MB
MOST_EXACT = 50  # replicates; with more, the test's statistic is taken to be normal


class Wilcoxon(Method):
    name = "wilcoxon"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        values, others = sample.values, sample.others
        sizes = tuple(side.shape[-1] for side in sample.sides)
        count = math.comb(sizes[0] + 1, 2) if others is None else math.prod(sizes)
        if count * len(values) > MOST_PAIRS:
            raise UsageError(
                f'interval = "wilcoxon" would rank {count * len(values):,} pairs of replicates; '
                f"at most {MOST_PAIRS:,}"
            )
        if others is None:
            pairs, halves = np.empty((len(values), count)), values / 2
            for i, own in enumerate(np.split(pairs, np.arange(sizes[0], 1, -1).cumsum(), axis=1)):
                np.add(halves[:, [i]], halves[:, i:], out=own)
        else:
            self.name = "mann-whitney"
            pairs = (values[:, :, None] - others[:, None, :]).reshape(len(values), -1)
        pairs.sort()
        self.estimate = (pairs[:, count // 2] + pairs[:, (count - 1) // 2]) / 2
        self._pairs, self._chances = pairs, _chances(sizes, count)

    def ends(self, tail: Numbers) -> Ends:
        outside = np.searchsorted(self._chances, tail, side="right") - 1
        rows = np.arange(len(self._pairs))
        low, high = self._pairs[rows, outside], self._pairs[rows, -1 - outside]
        return np.where(outside < 0, -np.inf, low), np.where(outside < 0, np.inf, high)

    def test_of_ties(self, edge: Floats) -> Ends:
        p_value, side = super().test_of_ties(edge)
        rounding = self.sample.rounding
        tied = np.array(
            [
                pairs.searchsorted(at - reach) < pairs.searchsorted(at + reach, side="right")
                for pairs, at, reach in zip(self._pairs, edge, rounding, strict=True)
            ]
        )
        tied &= ~self.sample.all_equal
        if not tied.any():
            return p_value, side
        from scipy import stats  # slow to import

        values = self.sample.values[tied] - edge[tied, None]
        keys = {"method": "asymptotic", "axis": -1}
        if self.sample.others is None:
            values = np.where(np.abs(values) <= rounding[tied, None], 0, values)
            test = functools.partial(stats.wilcoxon, values, correction=True, **keys)
            least = 0.5 ** (values != 0).sum(axis=-1)  # with a few, the approximation overstates it
        else:
            test = functools.partial(stats.mannwhitneyu, values, self.sample.others[tied], **keys)
            least = self._chances[0]
        above, below = (test(alternative=way).pvalue for way in ("greater", "less"))
        p_value[tied] = np.minimum(1, 2 * np.maximum(least, np.minimum(above, below)))
        side[tied] = np.where(above < below, 1, -1)
        return p_value, side


@functools.lru_cache(maxsize=4)
def _chances(sizes: tuple[int, ...], count: int) -> Floats:
    """For each k, the chance that at most k of the `count` pairs lie below the truth."""
    if sum(sizes) > MOST_EXACT * len(sizes):
        variance = count * (2 * sum(sizes) / len(sizes) + 1) / 12
        return np.asarray(ndtr((np.arange(count // 2 + 1) + 0.5 - count / 2) / math.sqrt(variance)))
    # The ways to each k are a polynomial's coefficients, kept in whole numbers since some cancel.
    ways = np.array([1] + [0] * count, object)
    for rank in range(1, sizes[0] + 1):
        if len(sizes) == 1:
            ways[rank:] += ways[:-rank].copy()
            continue
        ways[sizes[1] + rank :] -= ways[: -sizes[1] - rank].copy()
        for start in range(rank):
            ways[start::rank] = ways[start::rank].cumsum()
    return np.asarray(ways.cumsum() / ways.sum(), float)
