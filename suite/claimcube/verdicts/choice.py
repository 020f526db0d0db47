"""Choose the interval's method, from a claim's keys and the kind of number that its value is."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from claimcube.errors import UsageError
from claimcube.verdicts.forms import Outcomes
from claimcube.verdicts.intervals.adapters import Maker, Rescaled, pieced
from claimcube.verdicts.intervals.binomial import Binomial, TwoBinomials
from claimcube.verdicts.intervals.bootstrap import Bootstrap
from claimcube.verdicts.intervals.contract import Mask, Method, Sample
from claimcube.verdicts.intervals.extremes import Extremes
from claimcube.verdicts.intervals.student import Student
from claimcube.verdicts.intervals.tango import Tango
from claimcube.verdicts.intervals.wilcoxon import Wilcoxon

# By the name that a claim's `interval` gives.
METHODS: dict[str, Maker] = {"t": Student, "bootstrap": Bootstrap, "wilcoxon": Wilcoxon}


@dataclass(frozen=True)
class Choice:
    interval: str | None = None
    every: bool = False
    paired: bool = True
    statistic: str | None = None  # that the value ends in
    outcomes: Outcomes | None = None
    quotient: tuple[float, float] | None = None  # its scale and offset

    def suited(self, sample: Sample) -> "Choice":
        """Without the forms that do not apply to these numbers, or that the keys set aside."""
        two, named = sample.others is not None, self.interval == "t"
        counted = self.outcomes and not named and not (two and self.quotient)
        if two and self.outcomes and len(self.outcomes.levels) > 2:
            counted = False
        quotient = self.quotient
        if quotient and not two and (named or not _is_positive(sample, *quotient)):
            quotient = None
        if quotient and two and not _is_positive(sample, *quotient):
            raise UsageError("a quotient of two samples needs numbers above 0 on both sides")
        return replace(self, outcomes=self.outcomes if counted else None, quotient=quotient)

    @property
    def trusts_equal_replicates(self) -> bool:
        """Whether they show that a value is constant. Five successes do not."""
        return self.every or self.outcomes is None

    def method(self, sample: Sample) -> Method:
        """A row of two samples may have gaps, as NaN. Points of like sizes are taken together."""
        if sample.others is None:
            return self._whole(sample)
        sizes = np.transpose([np.isfinite(side).sum(axis=-1) for side in sample.sides])
        pieces: list[tuple[Mask, Method]] = []
        for own in np.unique(sizes, axis=0):
            part = sample.at(rows := (sizes == own).all(axis=-1))
            first, second = (x[np.isfinite(x)].reshape(len(x), -1) for x in part.sides)
            pieces.append((rows, self._whole(replace(part, values=first, others=second))))
        return pieced(pieces)

    def _whole(self, sample: Sample) -> Method:
        if self.every:
            return Extremes(sample)
        if self.outcomes is None:
            return self._measured(sample)
        if self.interval is None and self.outcomes.each == 1:
            return _counted(sample, self.outcomes)
        equal = sample.all_equal
        makers: list[tuple[Mask, Maker]] = [
            (~equal, self._measured),
            (equal, partial(_counted, outcomes=self.outcomes)),
        ]
        return pieced([(rows, make(sample.at(rows))) for rows, make in makers if rows.any()])

    def _measured(self, sample: Sample) -> Method:
        if self.statistic:
            combine = np.divide if sample.divides else np.subtract
            return Bootstrap(sample, self.statistic == "median", self.paired, combine)
        make = METHODS[self.interval or "t"]
        return Rescaled(sample, make, *self.quotient, logs=True) if self.quotient else make(sample)


def _is_positive(sample: Sample, scale: float, offset: float) -> bool:
    floor = abs(offset / scale) * 1e-12  # below it, taking the offset away leaves only rounding
    return not any(((side - offset) / scale <= floor).any() for side in sample.sides)


def _counted(sample: Sample, outcomes: Outcomes) -> Method:
    *_, base, top = outcomes.levels
    paired = len(outcomes.levels) == 3
    kind = Tango if paired else Binomial if sample.others is None else TwoBinomials
    return Rescaled(sample, partial(kind, each=outcomes.each), top - base, base)
