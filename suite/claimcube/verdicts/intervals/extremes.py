"""From the least replicate to the greatest, for a claim that each must meet."""

import numpy as np

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Method, Numbers, Sample, mean


class Extremes(Method):
    name = "range"

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.estimate = mean(sample.values)

    def ends(self, tail: Numbers) -> Ends:
        return self.sample.values.min(axis=-1), self.sample.values.max(axis=-1)

    def p_value(self, edge: Floats) -> Floats:
        return np.full_like(self.estimate, np.nan)
