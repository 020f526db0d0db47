"""Clopper and Pearson's exact interval of a rate, for values of 0 and 1."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc, betaincinv, ndtri, stdtrit

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, mean
from claimcube.verdicts.intervals.student import Student


def trials_in(sample: Sample) -> Floats:
    """For each point, the independent trials that the replicates are worth.

    In clusters that is Korn and Graubard's effective size, and no less than one for each cluster.
    Folds that share training data are worth as much less as Nadeau and Bengio's variance is more.
    """
    count = sample.values.shape[-1]
    if sample.groups is None:
        return np.full(len(sample.values), count / (1 + count * sample.overlap))
    sizes = np.bincount(sample.groups)
    alone, clustered = Student(replace(sample, groups=None)).variance, Student(sample).variance
    for_few_clusters = (ndtri(0.025) / stdtrit(len(sizes) - 1, 0.025)) ** 2
    effective = count * np.minimum(1, alone / clustered) * for_few_clusters
    return np.asarray(np.fmax(effective, count**2 / (sizes**2).sum()))


class Binomial(Method):
    name = "binomial"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.estimate, self._trials = mean(sample.values), trials_in(sample)

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        won, lost = (share * self._trials * times for share in (self.estimate, 1 - self.estimate))
        low = np.where(won > 0, betaincinv(won, lost + 1, tail), 0)
        return low, 1 - np.where(lost > 0, betaincinv(lost, won + 1, tail), 0)

    def p_value(self, edge: Floats) -> Floats:
        won, lost = self.estimate * self._trials, (1 - self.estimate) * self._trials
        as_many = np.where(won > 0, betainc(won, lost + 1, edge), 1)
        as_few = np.where(lost > 0, betainc(lost, won + 1, 1 - edge), 1)
        return np.where((edge < 0) | (edge > 1), 0, np.minimum(1, 2 * np.minimum(as_many, as_few)))


class TwoBinomials(Method):
    """The difference of two independent rates: Newcombe's way to join their intervals."""

    name = "two-binomials"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self._rates = [Binomial(replace(sample, values=x, others=None)) for x in sample.sides]
        self.estimate = self._rates[0].estimate - self._rates[1].estimate

    def ends(self, tail: Numbers) -> Ends:
        return self.projected(tail, 1)

    def projected(self, tail: Numbers, times: Numbers) -> Ends:
        first, second = (np.array(r.projected(tail, times)) - r.estimate for r in self._rates)
        below, above = np.hypot(first, second[::-1])
        return self.estimate - below, self.estimate + above

    def p_value(self, edge: Floats) -> Floats:
        """The search is slow and many points have the same counts, so each case is sought once."""
        cases = np.transpose([edge, *(rate.estimate for rate in self._rates)])
        _, first, back = np.unique(cases, axis=0, return_index=True, return_inverse=True)
        distinct = TwoBinomials(self.sample.at(first.tolist()))
        return np.asarray(Method.p_value(distinct, edge[first])[back.ravel()])
