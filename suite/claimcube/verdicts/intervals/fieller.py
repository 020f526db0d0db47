"""Fieller's interval of a ratio of two means: each r at which a t-test accepts a - r * b = 0.

It has no ends where the denominator's mean cannot be told from 0.
"""

import numpy as np
from scipy.special import stdtr, stdtrit

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, mean
from claimcube.verdicts.intervals.student import covariance, degrees_of_freedom, shrinkage


class Fieller(Method):
    """For one sample, each value is a ratio, and its weight is the denominator."""

    name = "fieller"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        values, below = sample.values, sample.weights if sample.others is None else sample.others
        assert below is not None
        unit = mean(below)[:, None]
        below = below / unit
        # With r as the estimate plus d, a - r * b has the mean -d, and the variance
        # residual - 2 * d * cross + d**2 * denominator.
        self._denominator = covariance(below, below, sample)
        if sample.others is None:
            self.estimate = values[:, 0] + mean(below * (values - values[:, :1]))
            residuals = below * (values - self.estimate[:, None])
            variances = [covariance(residuals, residuals, sample)]
            self._cross = covariance(residuals, below, sample)
        else:
            self.estimate = mean(above := values / unit)
            variances = [covariance(above, above, sample), self.estimate**2 * self._denominator]
            self._cross = -self.estimate * self._denominator
        self._residual = np.sum(variances, axis=0)
        self._freedom = degrees_of_freedom(sample, variances)

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        square = stdtrit((self._freedom + 1) * times - 1, tail) ** 2 * shrinkage(self.sample, times)
        leading, half = 1 - square * self._denominator, square * self._cross
        root = np.sqrt(half**2 + leading * square * self._residual)
        is_bounded = (leading > 0) & (self.sample.independent_count > 1)
        low = np.where(is_bounded, self.estimate - (half + root) / leading, -np.inf)
        return low, np.where(is_bounded, self.estimate - (half - root) / leading, np.inf)

    def p_value(self, edge: Floats) -> Floats:
        shift = edge - self.estimate
        variance = self._residual - 2 * shift * self._cross + shift**2 * self._denominator
        # Where the interval has no ends it reaches every edge.
        distance = np.sqrt(np.fmin(shift**2 / np.maximum(variance, 0), 1 / self._denominator))
        return np.asarray(2 * stdtr(self._freedom, -distance))
