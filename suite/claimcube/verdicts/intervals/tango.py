"""Tango's score interval of a difference of paired rates, for values of -1, 0 and 1.

It has a continuity correction, without which few pairs would not keep the coverage. At a
difference of 0 its test is McNemar's.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.binomial import trials_in
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, last, mean


class Tango(Method):
    name = "paired-binomial"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.estimate, self._pairs = mean(sample.values), trials_in(sample)
        self._unequal = np.abs(sample.values).mean(axis=-1)

    def _score(self, truth: Floats, pairs: Floats) -> Floats:
        """How many standard errors the estimate lies from a supposed truth."""
        lost = (self._unequal - self.estimate) / 2
        # The likeliest share of losses, given that truth, is the root of a quadratic.
        linear = (2 - self.estimate) * truth - self._unequal
        losses = (np.sqrt(np.maximum(0, linear**2 + 8 * lost * truth * (1 - truth))) - linear) / 4
        variance = np.maximum(0, 2 * losses + truth * (1 - truth)) / pairs
        distance = np.abs(self.estimate - truth) - 1 / pairs
        return np.where(distance > 0, distance / np.sqrt(variance), 0)

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        pairs, most = self._pairs * times, -ndtri(tail)
        limits = np.stack([np.full_like(pairs, -1), np.full_like(pairs, 1)])
        low, high = last(lambda truth: self._score(truth, pairs) <= most, self.estimate, limits)
        return low, high

    def p_value(self, edge: Floats) -> Floats:
        return np.where(np.abs(edge) > 1, 0, 2 * ndtr(-self._score(edge, self._pairs)))
