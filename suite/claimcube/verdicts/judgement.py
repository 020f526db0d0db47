"""What judging a claim gives: plain data, which the cache and the record store."""

import math
import statistics
from typing import Any, Literal

from msgspec import Struct

from claimcube.claimfiles.schema import ClaimKind
from claimcube.labels import Label

Verdict = Literal["holds", "fails", "inconclusive", "skipped", "error"]
VERDICTS: tuple[Verdict, ...] = ("holds", "fails", "inconclusive", "skipped", "error")


class Summary(Struct):
    """Of the replicates at one point."""

    mean: float
    median: float
    std: float | None  # with n - 1 in the denominator, so None for one replicate


class Point(Struct, omit_defaults=True):
    """The value at one place on the dimensions that remain, replicates aside."""

    at: dict[str, Label]
    verdict: Verdict
    estimate: float
    low: float
    high: float
    values: list[float]  # one a replicate
    magnitude: float  # of the numbers behind a smallish replicate; it sets the size of rounding
    lower: float | None = None  # the edges of the bound here
    upper: float | None = None
    published: float | None = None
    p_value: float | None = None  # two-sided, at the nearer edge; adjusted like the interval
    split: int = 0  # where `values` are two samples end to end, the size of the first
    # For each value that came from far larger numbers than that and itself, their power of two.
    powers: list[int | None] = []
    summary: Summary | None = None  # stored only where `values` were abridged

    def summarised(self) -> Summary | None:
        """None for two unpaired samples, which give no number for each replicate."""
        if self.summary or self.split:
            return self.summary
        spread = statistics.stdev(self.values) if len(self.values) > 1 else None
        return Summary(statistics.mean(self.values), statistics.median(self.values), spread)

    @property
    def sizes(self) -> list[float]:
        """For each value, what its rounding is measured against."""
        own = [abs(v) if abs(v) > self.magnitude else self.magnitude for v in self.values]
        if not self.powers:
            return own
        pairs = zip(own, self.powers, strict=True)
        return [size if power is None else 2.0 ** (power - 1) * 2 for size, power in pairs]

    @property
    def samples(self) -> list[list[float]]:
        return (
            [self.values[: self.split], self.values[self.split :]] if self.split else [self.values]
        )

    @property
    def key(self) -> tuple[tuple[str, Label], ...]:
        return tuple(sorted(self.at.items()))

    @property
    def margin(self) -> float:
        """How far inside the bound the estimate lies; negative outside it."""
        return min(
            math.inf if self.lower is None else self.estimate - self.lower,
            math.inf if self.upper is None else self.upper - self.estimate,
        )


def basis(replicate: str | None, count: int) -> str:
    """What a value rests on."""
    if replicate is None:
        return "one run, no uncertainty"
    return f"{count} {replicate}{'s' * (count != 1 and not replicate.endswith('s'))}"


class RestsOn(Struct):
    """What gave a judgement. Where none of it differs, only the machine can have."""

    settings: dict[str, Any]
    definition: str  # a digest of all in the claim file that bears on the verdict
    code: str  # a digest of the code and the inputs


class Abridged(Struct):
    """What stands for the points and values that a large claim's record leaves out."""

    points: int
    replicates: int
    basis: str
    places: str  # a digest of every point's labels
    verdicts: str  # and of their verdicts
    sums: list[float]  # weighted, of the values, block by block
    scales: list[float]  # of each sum, which sets the size of its rounding


class Judgement(Struct, omit_defaults=True):
    """What was found. The record stores exactly this."""

    verdict: Verdict
    kind: ClaimKind
    digest: str = ""  # of the value, the bound and the replicates
    reason: str | None = None
    points: list[Point] = []
    worst: int = 0
    replicate: str | None = None
    replicates: list[Label] = []
    every: bool = False
    rests_on: RestsOn | None = None  # None where it was recorded in format 1
    method: str = "t"  # the name of the interval's method, where there is an interval
    confidence: float = 0.95
    correct: str | None = None
    looks: list[int] = []  # under `max_replicates`, the counts that share the error rate
    clusters: tuple[str, int] | None = None  # their name and their number
    all_equal: bool = False  # at every point, so that there is no interval
    needed: int | None = None  # about how many replicates would decide an inconclusive claim
    uncovered: int = 0  # points that are not judged, since no published row covers them
    # The labels that its means, minima and the like are over: their number, and a digest.
    reduced: dict[str, tuple[int, str]] = {}
    order: dict[str, list[Label]] = {}  # in a table, each dimension's labels as they are printed
    abridged: Abridged | None = None  # if so, `points` and `replicates` are only a part

    def __post_init__(self) -> None:
        count = len(self.replicates) or 1
        whole = all(point.split or len(point.values) == count for point in self.points)
        whole &= all(len(point.powers) in (0, len(point.values)) for point in self.points)
        if not whole or not 0 <= self.worst < max(1, len(self.points)):
            raise ValueError("its points do not agree with its replicates")

    @property
    def point(self) -> Point | None:
        """The point that decides the verdict."""
        return self.points[self.worst] if self.points else None

    @property
    def point_count(self) -> int:
        return self.abridged.points if self.abridged else len(self.points)

    @property
    def replicate_count(self) -> int:
        return self.abridged.replicates if self.abridged else len(self.replicates)

    @property
    def basis(self) -> str:
        if self.abridged:
            return self.abridged.basis
        if (point := self.point) is None:
            return "not judged"
        counted = basis(self.replicate, count := len(self.replicates))
        if point.split:
            counted = f"{point.split} and {basis(self.replicate, len(point.values) - point.split)}"
        if self.clusters:
            counted += f" in {basis(*self.clusters)}"
        each = "each of " * (self.every and count > 1)
        return f"{each}{counted}{', all equal' * self.all_equal}"

    @property
    def interval_method(self) -> str | None:
        """None where the points have no interval."""
        sampled = self.points and len(self.replicates) > 1
        return self.method if sampled and not (self.every or self.all_equal) else None


class Judged(Struct):
    """A claim on its own results, and on the source's numbers if they suffice."""

    judgement: Judgement
    on_published: Verdict | None = None
    why_not_on_published: str = ""
