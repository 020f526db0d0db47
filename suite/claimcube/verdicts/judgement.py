"""What judging a claim gives: plain data, which the cache and the record store."""

import math
from typing import Any, Literal

from msgspec import Struct

from claimcube.claimfiles.schema import ClaimKind
from claimcube.labels import Label

Verdict = Literal["holds", "fails", "inconclusive", "skipped", "error"]
VERDICTS: tuple[Verdict, ...] = ("holds", "fails", "inconclusive", "skipped", "error")


class Point(Struct, omit_defaults=True):
    """The value at one place on the dimensions that remain, replicates aside."""

    at: dict[str, Label]
    verdict: Verdict
    estimate: float
    low: float
    high: float
    values: list[float]  # one a replicate
    magnitude: float  # of the numbers that were read, which sets the size of rounding
    lower: float | None = None  # the edges of the bound here
    upper: float | None = None
    published: float | None = None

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

    def __post_init__(self) -> None:
        count = len(self.replicates) or 1
        whole = all(len(point.values) == count for point in self.points)
        if not whole or not 0 <= self.worst < max(1, len(self.points)):
            raise ValueError("its points do not agree with its replicates")

    @property
    def point(self) -> Point | None:
        """The point that decides the verdict."""
        return self.points[self.worst] if self.points else None

    @property
    def basis(self) -> str:
        if not self.points:
            return "not judged"
        counted = basis(self.replicate, count := len(self.replicates))
        return f"each of {counted}" if self.every and count > 1 else counted


class Judged(Struct):
    """A claim on its own results, and on the source's numbers if they suffice."""

    judgement: Judgement
    on_published: Verdict | None = None
