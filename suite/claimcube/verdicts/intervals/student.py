"""Student's t-interval of a mean, Welch's of two, and the cluster-robust one (CR1)."""

import numpy as np
from scipy.special import stdtr, stdtrit  # scipy.stats takes far longer to import

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, group_sums, mean


class Student(Method):
    name = "t"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.estimate, self.variance, count = self._moments(sample.values)
        self._freedom: Numbers = count - 1.0
        if sample.groups is not None:
            self.name = "clustered-t"
        if sample.others is not None:
            centre, variance, others = self._moments(sample.others)
            self.name, self.estimate = "welch", self.estimate - centre
            self.variance = self.variance + variance
            share = np.where(self.variance > 0, variance / self.variance, 0.5)
            self._freedom = 1 / ((1 - share) ** 2 / (count - 1) + share**2 / (others - 1))
            count = min(count, others)
        self._enough = count > 1

    def _moments(self, values: Floats) -> tuple[Floats, Floats, int]:
        """The mean, its variance, and the number of independent parts."""
        centre, groups = mean(values), self.sample.groups
        parts = values - centre[:, None]
        parts = parts if groups is None else group_sums(parts, groups)
        count = parts.shape[-1]
        squares = np.einsum("ij,ij->i", parts, parts)
        return centre, squares * count / max(1, count - 1) / values.shape[-1] ** 2, count

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        reach = -stdtrit((self._freedom + 1) * times - 1, tail) * np.sqrt(self.variance / times)
        reach = np.where(self._enough, reach, np.inf)
        return self.estimate - reach, self.estimate + reach

    def p_value(self, edge: Floats) -> Floats:
        distance = np.abs(self.estimate - edge) / np.sqrt(self.variance)
        return np.asarray(2 * stdtr(self._freedom, -distance))
