"""From the least replicate to the greatest, for a claim that each must meet."""

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Interval, mean


class Extremes:
    def interval(self, replicates: Floats) -> Interval:
        return Interval(mean(replicates), replicates.min(axis=-1), replicates.max(axis=-1))
