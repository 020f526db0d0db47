"""`max_replicates`: while a claim is inconclusive, judge it again on more seeds.

The looks are fixed by the claim file and taken in order, so where a claim stops depends neither
on the number of workers nor on what the cache holds.
"""

from dataclasses import replace

from claimcube.claimfiles.model import Experiment
from claimcube.plan.reads import cells_read
from claimcube.records.claim_result import ClaimResult
from claimcube.results.contract import Request


class Looks:
    def __init__(self) -> None:
        self._grown: dict[tuple[Experiment, str, int], Experiment] = {}  # shared among claims

    def after(self, result: ClaimResult) -> Request | None:
        """The claim's next look, if it takes one."""
        claim, taken = result.claim, len(result.judgement.replicates)
        if not (claim and claim.assertion and result.receipt) or result.verdict != "inconclusive":
            return None
        assertion = claim.assertion
        if (count := next((n for n in assertion.looks if n > taken), None)) is None:
            return None
        if (key := (assertion.experiment, str(assertion.replicate), count)) not in self._grown:
            self._grown[key] = _with_seeds(*key)
        cells = cells_read(replace(assertion, experiment=(grown := self._grown[key])))
        return replace(result.receipt.request, experiment=grown, cells=cells)


def _with_seeds(experiment: Experiment, replicate: str, count: int) -> Experiment:
    """The new seeds count on from the greatest that the grid lists."""
    listed = experiment.grid[replicate]
    first = int(listed[-1]) + 1
    seeds = *listed, *range(first, first + count - len(listed))
    return replace(experiment, grid={**experiment.grid, replicate: seeds})
