"""Judge a claim on a cube."""

import heapq
import math

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.schema import ClaimKind
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.verdicts.decision import FEWEST_EQUAL, WORST_FIRST, Decision, Edges, Estimates
from claimcube.verdicts.digest import wording_digest
from claimcube.verdicts.judgement import Chosen, Judged, Judgement, Point, Verdict
from claimcube.verdicts.on_published import Published
from claimcube.verdicts.replicates import Replicates
from claimcube.verdicts.rounding import for_records
from claimcube.verdicts.tabulated import as_table, entries

MOST_CHOICES = 200  # by `.idxmax`, that a record keeps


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
    estimates = replicates.estimates(kept, edges.both)
    decision = Decision(assertion, estimates, edges)
    places, magnitudes = replicates.matrices[0].places(kept), np.hstack(replicates.magnitudes)[kept]
    points = _points(places, estimates, decision, edges, magnitudes, published[kept])
    worst = decision.worst
    judgement = Judgement(
        verdict=points[worst].verdict,
        kind=kind,
        digest=wording_digest(assertion, labels, points),
        points=points,
        worst=worst,
        replicate=assertion.replicate_name,
        replicates=labels,
        every=assertion.every,
        all_equal=bool(estimates.constant.all()),
        uncovered=int(asked.sum() - kept.sum()),
    )
    _note_steps(judgement, assertion, replicates)
    if assertion.replicate and not assertion.every:
        _note_interval(judgement, assertion, replicates, estimates, decision)
    caveats = [_caveat(judgement, estimates, decision), source.unmatched(cube)]
    caveats += dict.fromkeys(cut for each in replicates.evaluations for cut in each.cuts)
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


def _note_steps(judgement: Judgement, assertion: Assertion, replicates: Replicates) -> None:
    """What the value reduced over, and what it chose."""
    for evaluation in replicates.evaluations:
        judgement.reduced |= evaluation.reduced
        if assertion.replicate:
            sampled = *assertion.replicate_dims, assertion.strata
            judgement.averaged |= {d: n for d, n in evaluation.averaged.items() if d not in sampled}
    made = (each for evaluation in replicates.evaluations for each in evaluation.choices())
    # A choice for a whole method comes before those for each of its runs.
    for place, labels in heapq.nsmallest(MOST_CHOICES, made, key=lambda each: len(each[0])):
        if (choice := Chosen(place, labels)) not in judgement.chosen:
            judgement.chosen.append(choice)
    if len(along := replicates.matrices[0].along) > 1:
        judgement.counts = {dim: len(labels) for dim, labels in along.items()}


def _note_interval(
    judgement: Judgement,
    assertion: Assertion,
    replicates: Replicates,
    estimates: Estimates,
    decision: Decision,
) -> None:
    """How the deciding point's interval was made."""
    worst, sample = judgement.worst, estimates.sample
    judgement.method, judgement.looks = estimates.method.name_at(worst), list(assertion.looks)
    judgement.confidence, judgement.correct = assertion.confidence, assertion.correct
    judgement.folds, judgement.widened = replicates.folds, bool(decision.widened[worst])
    judgement.repeats_answers = bool(sample.repeats_answers[worst])
    count = len(judgement.points[worst].values)
    if resampler := replicates.resampler:
        judgement.resampled, count = resampler.counts, sum(resampler.counts)
        if assertion.strata:
            judgement.strata = assertion.strata, resampler.strata
    if assertion.cluster:
        judgement.clusters = assertion.cluster, sample.independent_count
    if judgement.verdict == "inconclusive" and (times := decision.times_needed()):
        judgement.needed = _rounded_up(times * count)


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
    return [number if math.isfinite(number) else None for number in numbers.tolist()]


def _rounded_up(count: float) -> int:
    """To two digits, since it is a rough figure."""
    step: int = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return math.ceil(count / step) * step


def _caveat(judgement: Judgement, estimates: Estimates, decision: Decision) -> str | None:
    worst = judgement.worst
    if decision.too_few[worst] and judgement.replicate_count == 1:
        return f"one {judgement.replicate} gives no interval"
    if estimates.equal_by_chance[worst]:
        return (
            f"fewer than {FEWEST_EQUAL} equal numbers decide nothing: `every = true` holds each "
            "to the bound, and `replicate = false` takes one run as exact"
        )
    if decision.too_few[worst]:
        return f"{judgement.sample_size} are too few for this interval at this confidence"
    if judgement.uncovered:
        covered = len(judgement.points)
        return f"published rows cover {covered} of its {covered + judgement.uncovered} points"
    if decision.has_ties(worst):
        return "some ranks tie at the bound, so the test decides and not the interval"
    return None
