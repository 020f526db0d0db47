"""Student's t-interval of a mean, and Welch's of two.

For clusters its variance is the cluster-robust one (CR1). For cross-validation it is Nadeau and
Bengio's, which allows for the training data that the folds share.
"""

import numpy as np
from scipy.special import stdtr, stdtrit  # scipy.stats takes far longer to import

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, group_sums, mean


def covariance(x: Floats, y: Floats, sample: Sample) -> Floats:
    """Of the means of two rows of numbers, which are replicated as the sample is."""
    length = x.shape[-1]
    x, y = (values - mean(values)[:, None] for values in (x, y))
    if sample.groups is not None:
        x, y = group_sums(x, sample.groups), group_sums(y, sample.groups)
    count = x.shape[-1]
    independent = np.einsum("ij,ij->i", x, y) * count / max(1, count - 1) / length**2
    return np.asarray(independent * (1 + length * sample.overlap))


def degrees_of_freedom(sample: Sample, variances: list[Floats]) -> Numbers:
    """For two samples, Welch and Satterthwaite's, from the variance that each adds."""
    if sample.others is None:
        return sample.independent_count - 1.0
    first, second = (max(1, side.shape[-1] - 1) for side in sample.sides)
    total = variances[0] + variances[1]
    share = np.where(total > 0, variances[1] / total, 0.5)
    return np.asarray(1 / ((1 - share) ** 2 / first + share**2 / second))


def shrinkage(sample: Sample, times: Numbers) -> Numbers:
    """What is left of a variance with so many times the replicates. The folds' overlap stays."""
    shared = sample.independent_count * sample.overlap
    return (1 / times + shared) / (1 + shared)


class Student(Method):
    name = "t"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        variances = [covariance(side, side, sample) for side in sample.sides]
        self.estimate, self.variance = mean(sample.values), variances[0]
        self._freedom = degrees_of_freedom(sample, variances)
        if sample.groups is not None:
            self.name = "clustered-t"
        if sample.others is not None:
            self.name, self.estimate = "welch", self.estimate - mean(sample.others)
            self.variance = variances[0] + variances[1]
        elif sample.rounds > 1:
            self._allow_for_rounds()

    def _allow_for_rounds(self) -> None:
        """Rounds of cross-validation may differ more than folds do, as different subjects would."""
        rounds = self.sample.rounds
        means = self.sample.values.reshape(len(self.estimate), rounds, -1).mean(axis=-1)
        variance = means.var(axis=-1, ddof=1) / rounds
        self._freedom = np.where(variance > self.variance, rounds - 1.0, self._freedom)
        self.variance = np.maximum(variance, self.variance)

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        error = np.sqrt(self.variance * shrinkage(self.sample, times))
        reach = -stdtrit((self._freedom + 1) * times - 1, tail) * error
        reach = np.where(self.sample.independent_count > 1, reach, np.inf)
        return self.estimate - reach, self.estimate + reach

    def p_value(self, edge: Floats) -> Floats:
        distance = np.abs(self.estimate - edge) / np.sqrt(self.variance)
        return np.asarray(2 * stdtr(self._freedom, -distance))
