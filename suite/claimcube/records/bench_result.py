"""What a comparison of two commits says of one benchmark, and of a range of commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from claimcube.records.claim_result import ClaimResult

SOURCE = "bench"
Absence = Literal[
    "unchanged", "left", "new", "gone", "skips itself", "crashes at the base", "tracked"
]
Standing = Absence | Literal["over", "faster", "within", "undecided", "crashed"]


class Function(Struct, frozen=True, order=True):
    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"


class Timing(Struct):
    """Of the measure that decided: the one beyond the factor, or else wall time or peak memory."""

    measure: str
    unit: str
    before: float
    after: float
    low: float | None = None  # the ends of the ratio's interval; a tracked value has none
    high: float | None = None
    is_faster: bool = False  # by more than the factor
    edited: list[Function] = []  # those that it entered
    grew: list[tuple[Function, float]] = []  # by seconds a call, under a profiler


@dataclass(frozen=True, repr=False)
class BenchResult(ClaimResult):
    absence: Absence | None = None  # why there is nothing to judge, where that is no error
    timing: Timing | None = None
    needs_record: ClassVar[bool] = False
    is_one_of_hundreds: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.id.removeprefix(f"{SOURCE}/")

    @property
    def standing(self) -> Standing:
        if self.absence:
            return self.absence
        if self.verdict == "holds":
            return "faster" if self.timing and self.timing.is_faster else "within"
        if self.verdict == "inconclusive":
            return "undecided"
        return "over" if self.verdict == "fails" else "crashed"

    def status(self, strict: bool = False) -> int:
        if self.standing == "crashed":
            return 2
        is_open = self.standing in ("undecided", "left", "crashes at the base")
        return int(self.standing == "over" or (strict and is_open))


class Measurement(Struct):
    """One benchmark, at a commit against the commit before."""

    benchmark: str
    standing: Standing
    timing: Timing | None
    reason: str


class Commit(Struct):
    id: str
    subject: str
    measurements: list[Measurement]  # of the benchmarks that it reached
    is_cached: bool = False


@dataclass(frozen=True)
class History:
    start: str  # the commit before the first
    commits: Sequence[Commit]
    path: Path  # of the page
    left: int = 0  # commits for which there was no time

    @property
    def steps(self) -> list[tuple[Commit, Measurement]]:
        """Where a benchmark became slower or faster by more than the factor."""
        measured = ((commit, each) for commit in self.commits for each in commit.measurements)
        return [(commit, each) for commit, each in measured if each.standing in ("over", "faster")]

    @property
    def is_complete(self) -> bool:
        """Not if time ran out, or if commits reached benchmarks and none could be timed."""
        measured = [each for commit in self.commits for each in commit.measurements]
        return not self.left and (not measured or any(each.timing for each in measured))
