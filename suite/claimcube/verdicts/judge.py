"""Judge a claim on a cube."""

import math

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.schema import ClaimKind
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.verdicts.decision import WORST_FIRST, Decision, Edges, Estimates
from claimcube.verdicts.digest import wording_digest
from claimcube.verdicts.judgement import Judged, Judgement, Point, Verdict
from claimcube.verdicts.on_published import Published
from claimcube.verdicts.replicates import Replicates
from claimcube.verdicts.rounding import for_records
from claimcube.verdicts.tabulated import as_table, entries


@np.errstate(all="ignore")
def judge(assertion: Assertion, kind: ClaimKind, cube: xr.Dataset) -> Judged:
    """Raises UsageError where the value cannot be computed, or rests on a missing number."""
    replicates, source = Replicates(assertion, cube), Published.of(assertion, cube)
    asked, labels = replicates.asked, replicates.labels
    if assertion.table_dims is not None:
        asked = entries(assertion.table_dims, replicates)
    published = np.broadcast_to(source.values, len(asked))
    kept = asked & np.isfinite(published) if assertion.bound.about_published else asked
    if not kept.any():
        uncovered = 'about = "published", but no published row covers this value'
        uncovered = "; ".join(filter(None, [uncovered, source.unmatched(cube)]))
        raise UsageError(uncovered if asked.any() else ".where leaves out every point")
    replicates.refuse_gaps(kept)
    printed = source.printed(cube)[kept] if assertion.bound.to_printed_digits else None
    edges = Edges.of(assertion.bound, published[kept], printed)
    estimates = Estimates(sample := replicates.sample(kept, edges.both), replicates.choice)
    decision = Decision(assertion, estimates, edges)
    places, magnitudes = replicates.tables[0].places(kept), np.hstack(replicates.magnitudes)[kept]
    points = _points(places, estimates, decision, edges, magnitudes, published[kept])
    worst = decision.worst
    judgement = Judgement(
        verdict=points[worst].verdict,
        kind=kind,
        digest=wording_digest(assertion, labels, points),
        points=points,
        worst=worst,
        replicate=assertion.replicate,
        replicates=labels,
        every=assertion.every,
        all_equal=bool(estimates.constant.all()),
        uncovered=int(asked.sum() - kept.sum()),
        reduced=replicates.reduced,
    )
    if assertion.replicate and not assertion.every:
        judgement.method, judgement.looks = estimates.method.name, list(assertion.looks)
        judgement.confidence, judgement.correct = assertion.confidence, assertion.correct
    if assertion.cluster and sample.groups is not None:
        judgement.clusters = assertion.cluster, int(sample.groups.max()) + 1
    if judgement.verdict == "inconclusive" and (times := decision.times_needed()):
        judgement.needed = _rounded_up(times * len(points[worst].values))
    caveats = _caveat(judgement, bool(decision.too_few[worst])), source.unmatched(cube)
    judgement.reason = "; ".join(filter(None, caveats)) or None
    if assertion.table_dims is not None:
        return Judged(as_table(judgement, replicates))
    return Judged(judgement, *source.verdict(asked))


@np.errstate(all="ignore")
def judge_published(assertion: Assertion) -> tuple[Verdict | None, str]:
    """The verdict on the source's own numbers where nothing was measured, or why there is none."""
    try:
        return Published.of(assertion, None).verdict(np.array(True))
    except UsageError:
        return None, "they do not cover its value"


def _points(
    places: list[dict[str, Label]],
    estimates: Estimates,
    decision: Decision,
    edges: Edges,
    magnitudes: Floats,
    published: Floats,
) -> list[Point]:
    sample = estimates.sample
    if sample.others is None:
        values, splits = sample.values.tolist(), [0] * len(places)
    else:
        values = [row[np.isfinite(row)].tolist() for row in np.hstack(sample.sides)]
        splits = np.isfinite(sample.values).sum(axis=1).tolist()
    sizes, powers = for_records(np.hstack(sample.sides), magnitudes)
    columns = (
        places,
        map(WORST_FIRST.__getitem__, decision.verdicts.tolist()),
        *(column.tolist() for column in (estimates.estimate, decision.low, decision.high)),
        values,
        sizes,
        *map(_or_none, (edges.lower, edges.upper, published, decision.p_value)),
        splits,
        powers,
    )
    return list(map(Point, *columns))


def _or_none(numbers: Floats) -> list[float | None]:
    return list(np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)))


def _rounded_up(count: float) -> int:
    """To two digits, since it is a rough figure."""
    step: int = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return math.ceil(count / step) * step


def _caveat(judgement: Judgement, too_few: bool) -> str | None:
    if too_few and len(judgement.replicates) == 1:
        return f"one {judgement.replicate} gives no interval"
    if too_few:
        counted = judgement.basis.removesuffix(", all equal")
        return f"{counted} are too few for this interval at this confidence"
    if judgement.uncovered:
        covered = len(judgement.points)
        return f"published rows cover {covered} of its {covered + judgement.uncovered} points"
    return None
