"""One account of a claim, from which every output is made."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, overload

from msgspec import Struct

from claimcube.labels import Label
from claimcube.spec.schema import Kind

if TYPE_CHECKING:
    from claimcube.cells.inputs import Found
    from claimcube.spec.model import Claim

Word = Literal["holds", "fails", "inconclusive", "skipped", "error"]
WORDS: tuple[Word, ...] = ("holds", "fails", "inconclusive", "skipped", "error")
NOT_RECORDED = "not recorded"
FIGURE_ELSEWHERE = "a figure is a number on the source's own data"


class Point(Struct, omit_defaults=True):
    """The value at one place on the dimensions that remain, replicates aside."""

    at: dict[str, Label]
    verdict: Word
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


class Judgement(Struct, omit_defaults=True):
    """What was found. The record stores exactly this."""

    verdict: Word
    kind: Kind
    digest: str = ""  # of the value, the bound and the replicates
    reason: str | None = None
    points: list[Point] = []
    worst: int = 0
    replicate: str | None = None
    replicates: list[Label] = []
    every: bool = False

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


@dataclass(frozen=True)
class Move:
    """A point as it was recorded and as it is now."""

    before: Point
    now: Point


@dataclass(frozen=True)
class Difference:
    """How a judgement stands to a recorded one. `changed` says how, if it has."""

    changed: str | None = None
    moves: tuple[Move, ...] = ()

    @property
    def drifted(self) -> bool:
        return bool(self.moves) and not self.changed


@dataclass(frozen=True, repr=False)
class Verdict:
    id: str
    judgement: Judgement
    claim: "Claim | None" = None  # None where only a record is left
    on_published: Word | None = None  # the verdict on the source's own numbers, if they suffice
    record: Judgement | None = None
    difference: Difference = field(default_factory=Difference)
    inputs: tuple["Found", ...] = ()
    traceback: str | None = None

    @property
    def verdict(self) -> Word:
        return self.judgement.verdict

    @property
    def kind(self) -> Kind:
        return self.judgement.kind

    @property
    def reason(self) -> str | None:
        return self.judgement.reason

    @property
    def estimate(self) -> float | None:
        return point.estimate if (point := self.judgement.point) else None

    @property
    def low(self) -> float | None:
        return point.low if (point := self.judgement.point) else None

    @property
    def high(self) -> float | None:
        return point.high if (point := self.judgement.point) else None

    @property
    def published(self) -> float | None:
        return point.published if (point := self.judgement.point) else None

    @property
    def recorded(self) -> float | None:
        """The recorded estimate at the deciding point."""
        if not (self.record and self.record.point):
            return None
        here = self.judgement.point or self.record.point
        return next((p for p in self.record.points if p.at == here.at), self.record.point).estimate

    @property
    def changed(self) -> bool:
        return self.difference.changed is not None

    @property
    def drifted(self) -> bool:
        return self.difference.drifted

    @property
    def wavered(self) -> bool:
        """The verdict is not the recorded one, and chance could account for that."""
        compared = bool(self.judgement.points) and not self.changed
        return compared and self.record is not None and self.record.verdict != self.verdict

    @property
    def unrecorded(self) -> bool:
        """In a list of recorded verdicts: this claim has none."""
        return self.reason == NOT_RECORDED

    @property
    def figure_elsewhere(self) -> bool:
        """A figure that was skipped because this run is on other data."""
        return (self.reason or "").startswith(FIGURE_ELSEWHERE)

    @property
    def declared_skip(self) -> bool:
        return self.claim is not None and self.claim.skip is not None

    def status(self, strict: bool = False) -> int:
        """This claim's part in the exit code of `check`."""
        if self.changed or (strict and self.drifted):
            return 1
        if self.verdict in ("skipped", "error"):
            return 0 if self.declared_skip else 2
        return 0 if self.record or self.verdict == "holds" else 1

    def __repr__(self) -> str:
        return repr(Results([self]))

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


@dataclass(frozen=True, repr=False)
class Results(Sequence[Verdict]):
    """Verdicts, by position or by ID, and what the command line would exit with."""

    verdicts: Sequence[Verdict]
    exit_code: int = 0
    cells_run: int = 0
    cells_cached: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # those given with --set

    @overload
    def __getitem__(self, key: int | str) -> Verdict: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Verdict]: ...
    def __getitem__(self, key: int | str | slice) -> Verdict | Sequence[Verdict]:
        if isinstance(key, str):
            return {verdict.id: verdict for verdict in self.verdicts}[key]
        return self.verdicts[key]

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.verdicts)

    def __contains__(self, key: object) -> bool:
        return any(key is verdict or key == verdict.id for verdict in self.verdicts)

    def __len__(self) -> int:
        return len(self.verdicts)

    @property
    def inputs(self) -> list["Found"]:
        return list({str(found): found for v in self.verdicts for found in v.inputs}.values())

    @property
    def conditions(self) -> str:
        """What the verdicts are of: the inputs, and any setting that is not the claim file's."""
        tried = [f"{name} = {value!r} (set for this run)" for name, value in self.settings.items()]
        return "; ".join([*map(str, self.inputs), *tried])

    def __repr__(self) -> str:
        from claimcube.output.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from claimcube.output.documents import as_html

        return as_html(self)
