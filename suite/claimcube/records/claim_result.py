"""One account of a claim, from which every output is made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, overload

from claimcube.claimfiles.model import Claim
from claimcube.claimfiles.schema import ClaimKind
from claimcube.records.comparison import Difference
from claimcube.records.digits import edges_of, significant
from claimcube.records.format import Record, Robustness
from claimcube.records.staleness import current_robustness, is_current
from claimcube.records.would_run import WouldRun
from claimcube.results.contract import FoundInput, Receipt
from claimcube.verdicts.judgement import Judgement, Verdict


@dataclass(frozen=True, repr=False)
class ClaimResult:
    id: str
    judgement: Judgement
    claim: Claim | None = None  # None where only a record is left
    on_published: Verdict | None = None  # the verdict on the source's own numbers, if they suffice
    record: Judgement | None = None  # None too where this run is on other data
    difference: Difference = field(default_factory=Difference)
    receipt: Receipt | None = None  # None where nothing was asked of an experiment
    skipped_for: Literal["no record", "other data"] | None = None
    outdated: bool = False  # the judgement is a recorded one, and the claim was edited since
    robustness: Robustness | None = None  # only where it is current, and of this result
    presets: Mapping[str, "ClaimResult"] = field(default_factory=dict)  # the others, as recorded
    why_not_on_published: str = ""
    needs_record: ClassVar[bool] = True  # if not, its verdict is all that a gate asks of it
    is_one_of_hundreds: ClassVar[bool] = False  # so if it holds, its method goes unsaid

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def kind(self) -> ClaimKind:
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
    def method(self) -> str | None:
        return self.judgement.interval_method

    @property
    def p_value(self) -> float | None:
        return point.p_value if (point := self.judgement.point) else None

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
        """The verdict is not the recorded one, and another processor could account for that."""
        compared = bool(self.judgement.points) and not self.changed
        return compared and self.record is not None and self.record.verdict != self.verdict

    @property
    def fitted(self) -> bool:
        """Judged, and its numbers were used to choose the model."""
        return bool(self.claim and self.claim.fitted and self.judgement.points)

    @property
    def counted_apart(self) -> bool:
        """Fitting favours a claim, so a fitted one is evidence only if it fails all the same."""
        return self.fitted and self.verdict != "fails"

    @property
    def declared_skip(self) -> bool:
        return self.claim is not None and self.claim.skip is not None

    @property
    def inputs(self) -> tuple[FoundInput, ...]:
        return self.receipt.request.inputs if self.receipt else ()

    @property
    def on_other_data(self) -> bool:
        return any(found.origin != "declared" for found in self.inputs)

    @property
    def traceback(self) -> str | None:
        return self.receipt.problem.traceback if self.receipt and self.receipt.problem else None

    def status(self, strict: bool = False) -> int:
        """This claim's part in the exit code of `check`."""
        if self.changed or (strict and self.drifted):
            return 1
        if self.verdict in ("skipped", "error") and not self.declared_skip:
            return 2
        if self.record:
            return 0
        is_as_hoped = self.verdict == "holds" or self.declared_skip
        return int(not is_as_hoped or (strict and not self.on_other_data))

    def __repr__(self) -> str:
        if (point := self.judgement.point) is None:
            return f"<{self.id} {self.verdict}: {self.reason}>"
        if self.kind == "table":
            return f"<{self.id}: a table, {self.judgement.basis}>"
        numbers = point.estimate, point.low, point.high
        estimate, low, high = (significant(number, edges_of(point)) for number in numbers)
        spread = f" ({low} to {high})" if point.low != point.high else ""
        return f"<{self.id} {self.verdict}: {estimate}{spread}, {self.judgement.basis}>"


def as_recorded(claim: Claim, record: Record) -> ClaimResult:
    if (recorded := record.claims.get(claim.name)) is None:
        unknown = Judgement("skipped", claim.kind, reason=claim.skip or "not recorded")
        return ClaimResult(
            claim.id, unknown, claim, skipped_for=None if claim.skip else "no record"
        )
    return ClaimResult(
        claim.id,
        recorded,
        claim,
        record=recorded,
        outdated=not is_current(claim, recorded),
        robustness=current_robustness(claim, record),
    )


def as_gone(claim_id: str, recorded: Judgement) -> ClaimResult:
    why = "it is in the record, and gone from the claim file"
    judgement = Judgement("skipped", recorded.kind, reason=why)
    return ClaimResult(claim_id, judgement, record=recorded, difference=Difference(why))


@dataclass(frozen=True, repr=False)
class ResultSet(Sequence[ClaimResult]):
    """Claims' results, by position or by ID, and what the command line would exit with."""

    claims: Sequence[ClaimResult]
    exit_code: int = 0
    cells_run: int = 0
    cells_cached: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # those given with --set
    preset: str | None = None
    would_run: Sequence[WouldRun] = ()  # where cells were not allowed to

    @overload
    def __getitem__(self, key: int | str) -> ClaimResult: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[ClaimResult]: ...
    def __getitem__(self, key: int | str | slice) -> ClaimResult | Sequence[ClaimResult]:
        if isinstance(key, str):
            return {result.id: result for result in self.claims}[key]
        return self.claims[key]

    def __iter__(self) -> Iterator[ClaimResult]:
        return iter(self.claims)

    def __contains__(self, key: object) -> bool:
        return any(key is result or key == result.id for result in self.claims)

    def __len__(self) -> int:
        return len(self.claims)

    @property
    def inputs(self) -> list[FoundInput]:
        return list({str(found): found for result in self for found in result.inputs}.values())

    @property
    def conditions(self) -> str:
        """What the verdicts are of: the preset, the inputs, and any setting of this run's own."""
        preset = [f"the preset {self.preset}"] if self.preset else []
        tried = [f"{name} = {value!r} (set for this run)" for name, value in self.settings.items()]
        return "; ".join([*preset, *map(str, self.inputs), *tried])
