"""Check a paper's text against one claim, t/c, with no project around it."""

import functools
from pathlib import Path
from types import SimpleNamespace

from judging import judged

from claimcube.manuscripts.manuscript import checked
from claimcube.records.claim_result import ClaimResult


def md(shown, says="t/c"):
    return f"<!-- claim {says} -->{shown}<!-- /claim -->"


def tex(shown, says="t/c"):
    return f"\\claim{{{says}}}{{{shown}}}"


@functools.cache
def _recorded(numbers, below):
    judgement = judged(numbers, below=below)
    result = ClaimResult("t/c", judgement, record=judgement)
    return SimpleNamespace(result=lambda *_: result, has_source=lambda name: name == "t")


def against(numbers, text, name="p.md", below=1e300):
    """`numbers` is the claim's one number, or a tuple of replicates."""
    return checked(Path(name), text, _recorded(numbers, below))
