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
    is_plural = count != 1 and not replicate.endswith("s")
    return f"{count} {replicate}s" if is_plural else f"{count} {replicate}"


def _crossed(counts: dict[str, int]) -> str:
    return " by ".join(basis(dim, count) for dim, count in counts.items())


class Chosen(Struct, array_like=True):
    """The labels that `.idxmax` or `.idxmin` chose at one place."""

    at: dict[str, Label]
    labels: dict[str, Label]


class RestsOn(Struct):
    """What gave a judgement. Where none of it differs, only the machine can have."""

    settings: dict[str, Any]
    definition: str  # a digest of all in the claim file that bears on the verdict
    code: str  # a digest of the code and the inputs


class Abridged(Struct, omit_defaults=True):
    """What stands for the points and values that a large claim's record leaves out."""

    points: int
    replicates: int
    basis: str
    places: str  # a digest of every point's labels
    verdicts: str  # and of their verdicts
    sums: list[float]  # weighted, of the values, block by block
    scales: list[float]  # of each sum, which sets the size of its rounding
    # In a block whose values differ greatly in size: by block and size, a sum and its scale.
    by_size: dict[int, dict[int, tuple[float, float]]] = {}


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
    averaged: dict[str, int] = {}  # the dimensions that each replicate is an average over
    counts: dict[str, int] = {}  # of each dimension, where the replicates have several
    folds: int = 0  # the k of the k-fold cross-validation that the interval is corrected for
    widened: bool = False  # the deciding interval was, since any of several points could fail
    repeats_answers: bool = False  # the replicates do, so the answers were counted instead
    # For a statistic of the replicates, their number in each sample. A point then has one value.
    resampled: list[int] = []
    strata: tuple[str, int] | None = None  # their name and their number
    chosen: list[Chosen] = []
    kept: list[str] = []  # why results were accepted for other code than gave them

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
        if self.resampled:
            return max(self.resampled)
        return self.abridged.replicates if self.abridged else len(self.replicates)

    @property
    def sample_size(self) -> str:
        point, sizes = self.point, self.resampled or [len(self.replicates)]
        if point and point.split:
            sizes = [len(sample) for sample in point.samples]
        counted = " and ".join([*map(str, sizes[:-1]), basis(self.replicate, sizes[-1])])
        if self.counts and len(sizes) == 1:
            return _crossed(self.counts)
        if self.clusters:
            return f"{counted} in {basis(*self.clusters)}"
        return f"{counted} in each of {basis(*self.strata)}" if self.strata else counted

    @property
    def basis(self) -> str:
        if self.abridged:
            return self.abridged.basis
        if self.point is None:
            return "not judged"
        words = self.sample_size
        if self.repeats_answers:
            return f"{_crossed(self.averaged)}, alike under {words}"
        if self.every and len(self.replicates) > 1:
            words = f"each of {words}"
        if self.all_equal:
            words += ", all equal"
        if averaged := {dim: count for dim, count in self.averaged.items() if count > 1}:
            words += f", on these {_crossed(averaged)}"
        return words

    @property
    def interval_method(self) -> str | None:
        """None where the points have no interval."""
        sampled = self.points and self.replicate_count > 1
        return self.method if sampled and not (self.every or self.all_equal) else None

    @property
    def rests_on_more_than_values(self) -> bool:
        """Whether its interval can move while each replicate's value stays."""
        is_weighted = "fieller" in self.method or "bootstrap" in self.method
        return bool(self.clusters or self.folds or self.repeats_answers or is_weighted)


class Judged(Struct):
    """A claim on its own results, and on the source's numbers if they suffice."""

    judgement: Judgement
    on_published: Verdict | None = None
    why_not_on_published: str = ""
