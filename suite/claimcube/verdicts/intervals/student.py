"""Student's t-interval of a mean."""

import math

import numpy as np
from scipy.special import stdtrit  # scipy.stats takes far longer to import

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Interval, mean


class Student:
    def interval(self, replicates: Floats) -> Interval:
        count, centre = replicates.shape[-1], mean(replicates)
        if count < 2:
            return Interval(centre, centre, centre)
        deviation = np.std(replicates - replicates[..., :1], axis=-1, ddof=1)
        reach = stdtrit(count - 1, 0.975) * deviation / math.sqrt(count)
        return Interval(centre, centre - reach, centre + reach)
