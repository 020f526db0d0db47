"""A way to follow a run."""

from collections.abc import Sequence

from claimcube.records.claim_result import ClaimResult
from claimcube.results.contract import FoundInput, Progress


class Listener(Progress):
    """This one ignores it all."""

    def began(self, bundled: bool, inputs: Sequence[FoundInput]) -> None:
        pass

    def judged(self, results: Sequence[ClaimResult]) -> None:
        pass

    def ended(self, cells_run: int, cells_cached: int) -> None:
        pass
