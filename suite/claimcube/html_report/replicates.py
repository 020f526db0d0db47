"""A point's replicates as text, each with its label."""

import math
from dataclasses import dataclass, replace

from claimcube.output import formatting
from claimcube.records.claim_result import ClaimResult
from claimcube.records.digits import edges_of
from claimcube.verdicts.judgement import Point

MOST_LISTED = 200  # at the deciding point
MOST_ELSEWHERE = 20
_ROUNDING = 1e-12  # of the numbers that were read


@dataclass(frozen=True)
class Replicate:
    label: str
    value: str
    misses: bool  # the bound, where each replicate must meet it


@dataclass(frozen=True)
class Listing:
    title: str
    replicates: list[Replicate]
    unlisted: int


def misses(result: ClaimResult, point: Point) -> list[bool] | None:
    """For each replicate under `every`. None where that is not asked, or cannot be known."""
    assertion = result.claim.assertion if result.claim else None
    if not result.judgement.every or assertion is None or result.outdated:
        return None
    if point.verdict == "holds":
        return [False] * len(point.values)
    lower = -math.inf if point.lower is None else point.lower
    upper = math.inf if point.upper is None else point.upper
    allowed, edges = replace(assertion.bound.limits, lower=lower, upper=upper), edges_of(point)
    slack = _ROUNDING * max(point.magnitude, *map(abs, edges))
    values = [next((e for e in edges if abs(e - v) <= slack), v) for v in point.values]
    return [not allowed.holds(value, value) for value in values]


def listings(result: ClaimResult, point: Point) -> list[Listing]:
    """If there are too many, those that miss come first. Unpaired samples have no labels."""
    judgement = result.judgement
    if judgement.replicate is None or judgement.resampled:  # which keeps only their statistic
        return []
    most = MOST_LISTED if point is judgement.point else MOST_ELSEWHERE
    if point.split:
        return [
            Listing(
                f"{which} sample",
                [Replicate("", formatting.number(value), False) for value in values[:most]],
                max(0, len(values) - most),
            )
            for which, values in zip(("first", "second"), point.samples, strict=True)
        ]
    missed = misses(result, point) or [False] * len(point.values)
    kept = sorted(sorted(range(len(missed)), key=lambda i: not missed[i])[:most])
    labels, edges = judgement.replicates, edges_of(point)
    listed = [
        Replicate(str(labels[i]), formatting.beside(point.values[i], edges), missed[i])
        for i in kept
    ]
    return [Listing(judgement.replicate, listed, judgement.replicate_count - len(listed))]
