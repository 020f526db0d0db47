"""From a cube to a judgement."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from claimcube.cubes.rows import published_cube
from claimcube.errors import UsageError, nearest
from claimcube.judging.intervals import interval, mean
from claimcube.judging.verdict import Judgement, Point, Word
from claimcube.labels import Axes, Label, canonical, describe
from claimcube.spec.bounds import Range
from claimcube.spec.model import Test
from claimcube.spec.schema import Kind
from claimcube.value.evaluate import Evaluation
from claimcube.value.labelled import Cube, Floats, Labelled
from claimcube.value.syntax import spelled

_WORST_FIRST: tuple[Word, ...] = ("fails", "inconclusive", "holds")


def judge(test: Test, kind: Kind, cube: Cube) -> Judgement:
    """Raises UsageError where the value cannot be computed, or rests on a missing number."""
    evaluation = Evaluation(test.value, cube, test.replicate)
    if test.replicate and test.replicate not in (dims := evaluation.result.axes):
        raise UsageError(
            f"the value has no dimension {test.replicate!r} of replicates "
            f"({nearest(test.replicate, dims)}); `replicate = false` judges it as exact"
        )
    result = _in_order(evaluation.result, test.replicate)
    places = _places(result.axes, test.replicate)
    replicates = [canonical(label) for label in result.axes.get(test.replicate or "", ())]
    values = result.values.reshape(len(places), -1)
    magnitudes = result.magnitude.reshape(values.shape).max(axis=1)
    published = _published(test, cube, len(places))
    kept = np.isfinite(published) if test.bound.about_published else np.ones(len(places), bool)
    if not kept.any():
        raise UsageError('about = "published", but no published row covers this value')
    places = list(itertools.compress(places, kept))
    values, magnitudes, published = values[kept], magnitudes[kept], published[kept]
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        replicate = {test.replicate: replicates[column]} if test.replicate else {}
        raise UsageError(_why_not_finite(evaluation, cube, places[row] | replicate))
    ranked = _points(test, places, values, magnitudes, published)
    points = [point for _, point in ranked]
    worst = min(range(len(ranked)), key=lambda i: ranked[i][0])
    caveat = None if kept.all() else f"published rows cover {kept.sum()} of its {len(kept)} points"
    if len(replicates) == 1:
        caveat = f"one {test.replicate} gives no interval"
    return Judgement(
        verdict=points[worst].verdict,
        kind=kind,
        digest=_digest(test, replicates, points),
        reason=caveat,
        points=points,
        worst=worst,
        replicate=test.replicate,
        replicates=replicates,
        every=test.every,
    )


def judge_published(test: Test, cube: Cube | None) -> Word | None:
    """The verdict on the source's own numbers, taken as exact; None where they do not suffice."""
    if test.every or test.bound.about_published:
        return None
    try:
        values = _published(test, cube, 1)
    except UsageError:
        return None
    allowed = test.bound.range()
    if any(not allowed.holds(value, value) for value in values[np.isfinite(values)]):
        return "fails"
    return "holds" if np.isfinite(values).all() else None


def is_judgement_of(test: Test, judgement: Judgement) -> bool:
    """Whether it was made of this value and bound, as far as can be told without a cube."""
    if test.bound.about_published and any(point.published is None for point in judgement.points):
        return False
    return judgement.digest == _digest(test, judgement.replicates, judgement.points)


def _in_order(array: Labelled, replicate: str | None) -> Labelled:
    """Dimensions and labels sorted, replicates last: the order of a grid must not matter."""
    dims = sorted(array.axes, key=lambda dim: (dim == replicate, dim))
    ordered: Any = {dim: tuple(sorted(array.axes[dim])) for dim in dims}
    return array.part(ordered).spread(ordered)


def _places(axes: Axes, replicate: str | None) -> list[dict[str, Label]]:
    kept = {dim: list(map(canonical, labels)) for dim, labels in axes.items() if dim != replicate}
    return [dict(zip(kept, at, strict=True)) for at in itertools.product(*kept.values())]


def _published(test: Test, cube: Cube | None, count: int) -> Floats:
    """The published value at each point, NaN where there is none."""
    if test.published is not None or not test.experiment.published:
        return np.full(count, math.nan if test.published is None else test.published)
    rows = published_cube(test.experiment, test.value, cube)
    result = _in_order(Evaluation(test.value, rows).result, test.replicate)
    return (mean(result.values) if test.replicate in result.axes else result.values).ravel()


def _points(
    test: Test,
    places: Sequence[dict[str, Label]],
    values: Floats,
    magnitudes: Floats,
    published: Floats,
) -> list[tuple[tuple[int, float], Point]]:
    """Each point, behind a key that sorts the worst first."""
    with np.errstate(all="ignore"):
        estimates, lows, highs = interval(values)
    if not np.isfinite([lows, highs]).all():
        raise UsageError("the values are too large to have a finite interval")
    if test.every:
        lows, highs = values.min(axis=1), values.max(axis=1)
    lone = test.replicate is not None and values.shape[1] == 1
    columns = estimates, lows, highs, values, magnitudes, published
    points = []
    for at, row in zip(places, zip(*(c.tolist() for c in columns), strict=True), strict=True):
        estimate, low, high, each, magnitude, source = row
        allowed = test.bound.range(_finite(source))
        word = "inconclusive" if lone else _word(allowed, low, high, test.every)
        margin = min(low - allowed.lower, allowed.upper - high)
        size = float(f"{magnitude:.2g}") if math.isfinite(magnitude) else abs(estimate)
        given = _finite(allowed.lower), _finite(allowed.upper), _finite(source)
        point = Point(at, word, estimate, low, high, each, size, *given)
        points.append(((_WORST_FIRST.index(word), margin), point))
    return points


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _word(allowed: Range, low: float, high: float, every: bool) -> Word:
    if allowed.holds(low, high):
        return "holds"
    return "inconclusive" if allowed.meets(low, high) and not every else "fails"


def _why_not_finite(evaluation: Evaluation, cube: Cube, at: dict[str, Label]) -> str:
    for name, wanted in evaluation.reads({dim: (label,) for dim, label in at.items()}):
        block = cube[name].part(wanted)
        for index in np.argwhere(~np.isfinite(block.values))[:1]:
            cell = {dim: block.axes[dim][i] for dim, i in zip(block.axes, index, strict=True)}
            what = "missing or NaN" if np.isnan(block.values[*index]) else "infinite"
            return f"{name} is {what}" + f" at {describe(cell)}" * bool(cell)
    return "the value divides by zero or overflows" + f" at {describe(at)}" * bool(at)


def _digest(test: Test, replicates: list[Label], points: Sequence[Point]) -> str:
    # Records hold this digest, so what goes into it is part of their format.
    bound, limits = test.bound, test.bound.limits
    edges = limits.lower, limits.upper, limits.open_below, limits.open_above
    near = bound.about, bound.within, bound.relative
    rounded = [f"{point.published:.9g}" for point in points] if bound.about_published else None
    parts = spelled(test.value), edges, near, rounded, test.every, test.replicate, replicates
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
