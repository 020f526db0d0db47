"""Scores near a ceiling or a floor, whose rare bad runs a few replicates understate.

Their distance from the limit spreads more as it grows. So the end that faces away from the limit
is taken on the logarithm of that distance, by the delta method. It only ever widens an interval.
"""

import numpy as np

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers

NEAR = 0.1  # of the range, within which the mean lies
DEVIATIONS = 4  # of the replicates, within which it lies too


def limits_near(scores: Floats) -> Floats:
    """For each row, the limit of a share or a percentage that it is near, and the other limit.

    They are NaN for a row that is near none.
    """
    least, greatest = scores.min(axis=-1), scores.max(axis=-1)
    centre, top = scores.mean(axis=-1), np.where(greatest <= 1, 1.0, 100.0)
    near = np.where(centre <= NEAR * top, 0, top)
    distance = np.abs(centre - near)
    is_near = (least >= 0) & (greatest <= top) & (distance <= NEAR * top)
    is_near &= (near > 0) | (top == 1)  # a few units above 0 are as likely to be anything else
    is_near &= distance <= DEVIATIONS * scores.std(axis=-1, ddof=min(1, scores.shape[-1] - 1))
    return np.where(is_near, [near, top - near], np.nan)


class NearLimit(Method):
    def __init__(self, inner: Method, limit: Floats, opposite: Floats) -> None:
        super().__init__(inner.sample)
        self._inner, self._limit, self._opposite = inner, limit, opposite
        self.name, self.estimate = f"{inner.name}-near-limit", inner.estimate
        self._distance = inner.estimate - limit  # negative under a ceiling

    def ends(self, tail: Numbers) -> Ends:
        return self._widened(self._inner.ends(tail))

    def projected(self, tail: Numbers, times: Floats) -> Ends:
        return self._widened(self._inner.projected(tail, times))

    def _widened(self, ends: Ends) -> Ends:
        low, high = ends
        is_ceiling = self._distance < 0
        reach = np.where(is_ceiling, low, high) - self.estimate
        far = self._limit + self._distance * np.exp(reach / self._distance)
        low = np.where(is_ceiling, np.fmin(low, np.maximum(far, self._opposite)), low)
        return low, np.where(is_ceiling, high, np.fmax(high, np.minimum(far, self._opposite)))

    def p_value(self, edge: Floats) -> Floats:
        times = (edge - self._limit) / self._distance
        is_far = (times > 1) & (times <= (self._opposite - self._limit) / self._distance)
        return self._inner.p_value(
            np.where(is_far, self.estimate + self._distance * np.log(times), edge)
        )
