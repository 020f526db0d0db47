"""Judge a claim on a cube."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from claimcube.claimfiles.bounds import Range
from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.schema import ClaimKind
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.published import published_value
from claimcube.cubes.terms import Floats, Term
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, canonical
from claimcube.verdicts.digest import wording_digest
from claimcube.verdicts.intervals.contract import Method, mean
from claimcube.verdicts.intervals.extremes import Extremes
from claimcube.verdicts.intervals.student import Student
from claimcube.verdicts.judgement import Judged, Judgement, Point, Verdict

_WORST_FIRST: tuple[Verdict, ...] = ("fails", "inconclusive", "holds")


@dataclass(frozen=True)
class Table:
    """A value with a row for each point and a column for each replicate.

    Dimensions and labels are sorted, since the order of a grid must not matter.
    """

    term: Term
    order: dict[str, list[int]]  # by dimension, where each label is in the value as computed
    places: list[dict[str, Label]]
    replicates: list[Label]

    @classmethod
    def of(cls, term: Term, replicate: str | None) -> "Table":
        dims = sorted(map(str, term.array.dims), key=lambda dim: (dim == replicate, dim))
        term, order, labels = term.transposed(dims), {}, {}
        for dim in dims:
            own = labels_along(term.array, dim)
            order[dim] = sorted(range(len(own)), key=own.__getitem__)
            labels[dim] = [canonical(own[i]) for i in order[dim]]
        replicates = labels.pop(replicate or "", [])
        places = [dict(zip(labels, at, strict=True)) for at in itertools.product(*labels.values())]
        return cls(term, order, places, replicates)

    def rows(self, data: np.ndarray) -> np.ndarray:
        return data[np.ix_(*self.order.values())].reshape(len(self.places), -1)

    @property
    def values(self) -> Floats:
        return self.rows(self.term.array.values)

    def positions(self, row: int, column: int) -> dict[str, int]:
        flat = row * (len(self.replicates) or 1) + column
        index = np.unravel_index(flat, self.term.array.shape)
        return {dim: own[i] for (dim, own), i in zip(self.order.items(), index, strict=True)}


def judge(assertion: Assertion, kind: ClaimKind, cube: xr.Dataset) -> Judged:
    """Raises UsageError where the value cannot be computed, or rests on a missing number."""
    evaluation, replicate = Evaluation(assertion.value, cube), assertion.replicate
    if replicate and replicate not in (dims := evaluation.result.array.dims):
        raise UsageError(
            f"the value has no dimension {replicate!r} of replicates "
            f"({nearest(replicate, dims)}); `replicate = false` judges it as exact"
        )
    table = Table.of(evaluation.result, replicate)
    source = _published(assertion, cube)
    published = np.broadcast_to(math.nan if source is None else source[0], len(table.places))
    asked = np.asarray(~table.rows(table.term.left_out).all(axis=1))
    kept = asked & np.isfinite(published) if assertion.bound.about_published else asked
    if not kept.any():
        uncovered = 'about = "published", but no published row covers this value'
        raise UsageError(uncovered if asked.any() else ".where leaves out every point")
    _refuse_gaps(evaluation, table, kept)
    ranked = _points(assertion, table, published, kept)
    points = [point for _, point in ranked]
    worst = min(range(len(ranked)), key=lambda i: ranked[i][0])
    caveat = None
    if kept.sum() < asked.sum():
        caveat = f"published rows cover {kept.sum()} of its {asked.sum()} points"
    if len(table.replicates) == 1:
        caveat = f"one {replicate} gives no interval"
    judgement = Judgement(
        verdict=points[worst].verdict,
        kind=kind,
        digest=wording_digest(assertion, table.replicates, points),
        reason=caveat,
        points=points,
        worst=worst,
        replicate=replicate,
        replicates=table.replicates,
        every=assertion.every,
    )
    return Judged(judgement, _on_published(assertion, source, asked))


def judge_published(assertion: Assertion) -> Verdict | None:
    """The verdict on the source's own numbers, where nothing was measured."""
    try:
        return _on_published(assertion, _published(assertion, None), np.array(True))
    except UsageError:
        return None


def _refuse_gaps(evaluation: Evaluation, table: Table, kept: np.ndarray) -> None:
    for row, column in np.argwhere(table.rows(table.term.unknown) & kept[:, None])[:1]:
        raise UsageError(evaluation.why_not_finite(table.positions(row, column)))
    if table.rows(table.term.left_out)[kept].any():
        raise UsageError(".where leaves out some of a point's replicates: drop them with .dropna")


def _published(assertion: Assertion, cube: xr.Dataset | None) -> tuple[Floats, Floats] | None:
    """The published value at each point, NaN where there is none, and its rounding."""
    if assertion.published is not None:
        return np.array([assertion.published]), np.zeros(1)
    if (term := published_value(assertion.experiment, assertion.value, cube)) is None:
        return None
    table = Table.of(term, assertion.replicate)
    return mean(table.values), term.precision * table.rows(table.term.magnitude).max(axis=1)


def _on_published(
    assertion: Assertion, source: tuple[Floats, Floats] | None, asked: np.ndarray
) -> Verdict | None:
    """They are taken as exact. None where they do not suffice."""
    if source is None or assertion.every or assertion.bound.about_published:
        return None
    values, rounding, asked = np.broadcast_arrays(*source, asked)
    allowed, known = assertion.bound.range(), np.isfinite(values)
    pairs = zip(values[known & asked].tolist(), rounding[known & asked].tolist(), strict=True)
    if any(_verdict(allowed, value, value, slack) == "fails" for value, slack in pairs):
        return "fails"
    return "holds" if known[asked].all() else None


def _points(
    assertion: Assertion, table: Table, published: Floats, kept: np.ndarray
) -> list[tuple[tuple[int, float], Point]]:
    """Each point, behind a key that sorts the worst first."""
    values = table.values[kept]
    magnitudes = table.rows(table.term.magnitude)[kept].max(axis=1)
    method: Method = Extremes() if assertion.every else Student()
    with np.errstate(all="ignore"):
        interval = method.interval(values)
    if not np.isfinite(interval).all():
        raise UsageError("the values are too large to have a finite interval")
    places: Sequence[dict[str, Label]] = list(itertools.compress(table.places, kept))
    columns = *interval, values, magnitudes, published[kept]
    points = []
    for at, row in zip(places, zip(*(c.tolist() for c in columns), strict=True), strict=True):
        estimate, low, high, each, magnitude, source = row
        allowed = assertion.bound.range(_finite(source))
        verdict = _verdict(allowed, low, high, table.term.precision * magnitude)
        if len(table.replicates) == 1:
            verdict = "inconclusive"
        elif assertion.every and verdict == "inconclusive":
            verdict = "fails"
        margin = min(low - allowed.lower, allowed.upper - high)
        size = float(f"{magnitude:.2g}") if math.isfinite(magnitude) else abs(estimate)
        given = _finite(allowed.lower), _finite(allowed.upper), _finite(source)
        point = Point(at, verdict, estimate, low, high, each, size, *given)
        points.append(((_WORST_FIRST.index(verdict), margin), point))
    return points


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _verdict(allowed: Range, low: float, high: float, rounding: float) -> Verdict:
    low, high = allowed.snapped(low, rounding), allowed.snapped(high, rounding)
    if allowed.holds(low, high):
        return "holds"
    return "inconclusive" if allowed.meets(low, high) else "fails"
