"""Choose the interval's method, from a claim's keys and the kind of number that its value is."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from claimcube.cubes.terms import Floats
from claimcube.verdicts.forms import Outcomes, Quotient, Scaled
from claimcube.verdicts.intervals.adapters import Maker, Rescaled, Widest, by_rows, by_size
from claimcube.verdicts.intervals.binomial import Binomial, TwoBinomials
from claimcube.verdicts.intervals.bootstrap import Bootstrap
from claimcube.verdicts.intervals.contract import Mask, Method, Sample
from claimcube.verdicts.intervals.extremes import Extremes
from claimcube.verdicts.intervals.fieller import Fieller
from claimcube.verdicts.intervals.near_limit import NearLimit, limits_near
from claimcube.verdicts.intervals.student import Student
from claimcube.verdicts.intervals.tango import Tango
from claimcube.verdicts.intervals.wilcoxon import Wilcoxon

# By the name that a claim's `interval` gives. "log-t" and "fieller" say how to take a ratio.
METHODS: dict[str, Maker] = {"t": Student, "bootstrap": Bootstrap, "wilcoxon": Wilcoxon}


@dataclass(frozen=True)
class Choice:
    interval: str | None = None
    every: bool = False
    paired: bool = True
    statistic: str | None = None  # that the value ends in
    outcomes: Outcomes | None = None  # of a replicate
    answer_outcomes: Outcomes | None = None  # of each answer that a replicate is the mean of
    quotient: Quotient | None = None
    score: Scaled | None = None

    @property
    def takes_logarithms(self) -> bool:
        """Of a ratio. Any other ratio is one of means."""
        if self.quotient is None or self.statistic or self.interval == "fieller":
            return False
        return self.quotient.of_one_variable or self.interval not in (None, "t", "bootstrap")

    def counts(self, sample: Sample) -> Mask:
        """The points that are counts of successes or answers. Five successes are no constant."""
        if self.every:
            return np.zeros(len(sample.values), bool)
        if self.outcomes:
            return sample.all_equal | (self.interval is None)
        limit = self._limits(sample)[0]
        return sample.repeats_answers | (sample.values == limit[:, None]).all(axis=-1)

    def method(self, sample: Sample) -> Method:
        """A row of two samples may have gaps, as NaN."""
        if self.every:
            return Extremes(sample)
        makers = self._measured, self._counted
        return by_size(sample, lambda whole: by_rows(whole, self.counts(whole), *makers))

    def _counted(self, sample: Sample) -> Method:
        if self.outcomes:
            return _of_outcomes(sample, self.outcomes)
        return by_rows(sample, sample.repeats_answers, self._at_limit, self._of_answers)

    def _of_answers(self, sample: Sample) -> Method:
        assert sample.answers is not None
        values, *others = sample.answers
        answers = Sample(values, sample.rounding, others[0] if others else None)
        make: Maker = Student
        if self.answer_outcomes:
            make = partial(_of_outcomes, outcomes=self.answer_outcomes)
        on_answers = by_size(answers, make)
        if sample.all_equal.all():
            return on_answers
        return Widest(on_answers, Student(sample))

    def _at_limit(self, sample: Sample) -> Method:
        def make(own: Sample) -> Method:
            return _of_outcomes(own, tuple(sorted(self._limits(own)[:, 0].tolist())))

        limits = self._limits(sample).sum(axis=0)  # some may be shares, and some percentages
        return by_rows(sample, limits == limits[0], make, make)

    def _measured(self, sample: Sample) -> Method:
        if self.statistic:
            combine = np.divide if sample.divides else np.subtract
            return Bootstrap(sample, self.statistic == "median", self.paired, combine)
        make = METHODS.get(self.interval or "t", Student)
        if self.quotient and self.takes_logarithms:
            return Rescaled(sample, make, self.quotient.scale, self.quotient.offset, logs=True)
        if self.quotient:
            make = _bootstrap_of_ratio if self.interval == "bootstrap" else Fieller

        def near_limit(own: Sample) -> Method:
            return NearLimit(make(own), *self._limits(own))

        return by_rows(sample, np.isfinite(self._limits(sample)[0]), make, near_limit)

    def _limits(self, sample: Sample) -> Floats:
        """For each point, the ceiling or floor that it is near and the opposite one, or NaN."""
        scaled = self.score or (None if self.takes_logarithms else self.quotient)
        if scaled is None or self.interval or sample.others is not None:
            return np.full((2, len(sample.values)), np.nan)
        return scaled.outward(limits_near(scaled.inward(sample.values)))


def _bootstrap_of_ratio(sample: Sample) -> Method:
    if sample.weights is None:
        return Bootstrap(sample, combine=np.divide)
    sides = replace(sample, values=sample.values * sample.weights, others=sample.weights)
    return Bootstrap(sides, paired=True, combine=np.divide)


def _of_outcomes(sample: Sample, outcomes: Outcomes) -> Method:
    *_, base, top = outcomes
    kind: Maker = Binomial
    if sample.others is not None:
        kind = TwoBinomials
    elif len(outcomes) == 3:
        kind = Tango
    return Rescaled(sample, kind, top - base, base)
