"""How far a reading of a source lies from the source's whole published table."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from claimcube.errors import UsageError
from claimcube.records.claim_result import ClaimResult

# One figure that is far out must not outweigh the rest of the table.
CAP = 3.0


@dataclass(frozen=True)
class Distance:
    source: str
    reading: str  # a preset, or the name of the claim file's own settings
    distance: float | None  # None where no figure has a tolerance
    figures: int
    out: list[str]  # the IDs of those that do not hold

    @property
    def within(self) -> int:
        return self.figures - len(self.out)


def distance_of(source: str, reading: str, figures: Sequence[ClaimResult]) -> Distance:
    misses = [miss for result in figures for miss in _misses(result)]
    out = [result.id for result in figures if result.verdict != "holds"]
    return Distance(
        source, reading, statistics.fmean(misses) if misses else None, len(figures), out
    )


def _misses(result: ClaimResult) -> Iterator[float]:
    """Each point's, in tolerances from the middle of its bound. A one-sided bound has neither."""
    omitted = result.claim.distance_omits.items() if result.claim else ()
    if len(result.judgement.points) < result.judgement.point_count:
        raise UsageError(f"{result.id} has so many points that its record is abridged")
    for point in result.judgement.points:
        if point.lower is None or point.upper is None or (omitted and omitted <= point.at.items()):
            continue
        miss = abs(point.estimate - (point.lower + point.upper) / 2)
        tolerance = (point.upper - point.lower) / 2
        yield min(CAP, miss / tolerance) if tolerance else CAP * (point.verdict != "holds")
