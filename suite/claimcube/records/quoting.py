"""The number or word that a reference quotes from a claim's result."""

from collections.abc import Mapping

from claimcube.claimfiles.references import OF_A_POINT, Reference
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, describe
from claimcube.records.claim_result import ClaimResult
from claimcube.verdicts.judgement import Point


def quoted(reference: Reference, result: ClaimResult) -> float | str:
    """As `quoted_at`, at the reference's own point. Raises UsageError where there is none."""
    point = None
    if reference.at or reference.part in OF_A_POINT:
        point = point_of(result, reference.at)
    if (found := quoted_at(reference.part, result, point)) is None:
        raise UsageError(f"{result.id} has no `{reference.part}` in its record")
    return found


def quoted_at(part: str, result: ClaimResult, point: Point | None) -> float | str | None:
    """None where the result has no such number. With no point, the verdict is the claim's."""
    judgement, sweep = result.judgement, result.robustness
    match part:
        case "verdict":
            if result.kind == "table":
                raise UsageError(f"{result.id} is a table, which has no verdict")
            return point.verdict if point else result.verdict
        case "n":
            return judgement.replicate_count or (1 if judgement.points else None)
        case "replicates":
            return judgement.replicate_count or None
        case "holds_in":
            return sweep.tally.holds if sweep else None
        case "settings":
            return sweep.judged if sweep else None
    if point is None:
        return None
    if part in ("mean", "median", "std"):
        if judgement.resampled:
            raise UsageError(f"{result.id} is one statistic of all its replicates: use `estimate`")
        # A record that was abridged before it kept summaries has only some of the replicates.
        if judgement.abridged and point.summary is None:
            return None
        summary = point.summarised()
        return getattr(summary, part) if summary else None
    if part in ("low", "high") and result.kind == "table" and judgement.replicate_count < 2:
        return None
    number: float | None = getattr(point, part)
    return number


def point_of(result: ClaimResult, at: Mapping[str, str]) -> Point:
    """The one point with these labels; with none, the point that decides the verdict."""
    points = result.judgement.points
    if result.judgement.point is None:
        raise UsageError(f"{result.id} was not judged: {result.reason}")
    if not at and result.kind == "table" and len(points) > 1:
        raise UsageError(f"{result.id} is a table: name an entry, as at {describe(points[0].at)}")
    if not at:
        return result.judgement.point
    chosen = points_at(result, at)
    if len(chosen) == 1:
        return chosen[0]
    found = f"{len(chosen)} points" if chosen else "no point"
    hint = nearest(describe(at), [describe(p.at) or "leave out `at`" for p in chosen or points])
    raise UsageError(f"{result.id} has {found} at {describe(at)}; {hint}")


def points_at(result: ClaimResult, at: Mapping[str, str]) -> list[Point]:
    return [
        point
        for point in result.judgement.points
        if all(spells(text, point.at.get(dim)) for dim, text in at.items())
    ]


def spells(text: str, label: Label | None) -> bool:
    """Whether the text names the label, as 1e3 names 1000."""
    if label is None or isinstance(label, str):
        return label == text
    if isinstance(label, bool):
        return text.lower() == str(label).lower()
    try:
        return text == str(label) or float(text) == label
    except ValueError:
        return False
