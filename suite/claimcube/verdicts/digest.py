"""The digest by which the gate knows that a claim was edited."""

from collections.abc import Sequence

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.syntax import spelled
from claimcube.files import digest_of
from claimcube.labels import Label
from claimcube.verdicts.judgement import Point

_INFERENCE = "interval", "paired", "cluster", "confidence", "correct", "looks", "folds", "strata"


def wording_digest(assertion: Assertion, replicates: list[Label], points: Sequence[Point]) -> str:
    """Records hold it, so what goes into it is part of their format."""
    bound, limits = assertion.bound, assertion.bound.limits
    edges = limits.lower, limits.upper, limits.open_below, limits.open_above
    near = bound.about, bound.within, bound.relative
    centres = [f"{p.published or 0:.9g}" for p in points] if bound.about_published else None
    value = spelled(assertion.value)
    # How many replicates were added to the grid's is a result, and no edit.
    listed = replicates[: assertion.looks[0]] if assertion.looks else replicates
    # A key at its default is left out, so that a new key changes no claim without it.
    keys = [
        (key, given)
        for key in _INFERENCE
        if (given := getattr(assertion, key)) != getattr(Assertion, key)
    ]
    return digest_of(
        value, edges, near, centres, assertion.every, assertion.replicate, listed, *keys
    )
