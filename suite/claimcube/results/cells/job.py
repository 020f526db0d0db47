"""The cells of one experiment: their keys, and what is known of each so far."""

import hashlib
import json
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.plan.reads import points_of
from claimcube.results.cells.importer import Code
from claimcube.results.cells.outcome import Outcome
from claimcube.results.cells.strays import stray_digest
from claimcube.results.contract import FoundInput
from claimcube.results.inputs import Watch
from claimcube.results.measurements import Measurements


def _keyword(name: str, value: Any) -> str:
    # JSON keeps 1, 1.0 and true apart, as a function may. A table's order is kept for that reason.
    return json.dumps([name, value], default=repr)


class Job:
    """A cell is named by its flat position on the grid."""

    def __init__(self, experiment: Experiment, code: Code, inputs: Sequence[FoundInput]) -> None:
        self.experiment, self.function = experiment, str(experiment.origin)
        self._watches = [Watch(found) for found in inputs]
        self.code, self.inputs = code, inputs
        self.manifest = code.manifest | {f"input {found.name}": found.digest for found in inputs}
        self.state = hashlib.sha256(repr(sorted(self.manifest.items())).encode()).digest()[:16]
        self.outcomes: dict[int, Outcome] = {}
        self._digests: dict[str, str | None] = {}

    @cached_property
    def fixed(self) -> bytes:
        paths = {found.name: found.path for found in self.inputs}
        return pickle.dumps({**self.experiment.params, **paths})

    def points(self, cells: Sequence[int]) -> list[dict[str, Label]]:
        return points_of(self.experiment.grid, cells)

    def calls(self, cells: Sequence[int]) -> list[bytes]:
        """Equal calls get equal keys, whether a keyword came from the grid or from params."""
        grid, params = self.experiment.grid, self.experiment.params
        fixed = {name: _keyword(name, value) for name, value in params.items()}
        spelled = {dim: tuple(_keyword(dim, label) for label in grid[dim]) for dim in grid}
        names = sorted([*grid, *params])
        keywords: list[Any] = [fixed | point for point in points_of(spelled, cells)]
        texts = (self.function + "".join(map(own.get, names)) for own in keywords)
        return [hashlib.sha256(text.encode()).digest()[:16] for text in texts]

    def undisturbed(self, run: Callable[[], list[Outcome]]) -> list[Outcome]:
        """Cells run again if an input was rewritten under them, as another run's fetch may do."""
        for _ in range(3):
            before = [watch.verified_stamp() for watch in self._watches]
            outcomes = run()
            if before == [watch.verified_stamp() for watch in self._watches]:
                return outcomes
        raise UsageError(f"{self.function} keeps writing to one of its inputs: give it a copy")

    def stale_files(self, outcome: Outcome) -> list[str]:
        """Those files outside the key that a stored cell loaded, and that may be different now."""
        if outcome.home != self.code.home(self.function):
            return list(outcome.strays)
        for path in outcome.strays.keys() - self._digests.keys():
            self._digests[path] = stray_digest(path)
        return [path for path, digest in outcome.strays.items() if self._digests[path] != digest]

    def measured(self, cells: Sequence[int]) -> dict[int, Measurements]:
        return {
            cell: measurements
            for cell in cells
            if (outcome := self.outcomes.get(cell)) and (measurements := outcome.measurements)
        }
