"""The claims as they were recorded."""

from typing import Unpack

from claimcube.judging.verdict import NOT_RECORDED, Judgement, Results, Verdict
from claimcube.options import Options, Shared
from claimcube.spec.model import Claim
from claimcube.suite import Suite


def list_claims(*patterns: str, **shared: Unpack[Shared]) -> Results:
    """The claims with their recorded verdicts. Nothing is run."""
    options = Options(**shared)
    suite = Suite(options.claims)
    claims, gone = suite.select(patterns, options.kinds)
    options.listener.began(suite.bundled, ())
    return Results([*(as_recorded(suite, claim) for claim in claims), *gone])


def as_recorded(suite: Suite, claim: Claim) -> Verdict:
    record = suite.recorded(claim.id)
    unknown = Judgement("skipped", claim.kind, reason=claim.skip or NOT_RECORDED)
    return Verdict(claim.id, record or unknown, claim, record=record)
