"""The cells of one experiment: their keys, and what is known of each so far."""

import hashlib
import json
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from claimcube.cells.importer import Code
from claimcube.cells.inputs import Found
from claimcube.cells.outcome import Measurements, Outcome
from claimcube.cells.strays import stray_digest
from claimcube.errors import UsageError
from claimcube.labels import Label, checked_shape
from claimcube.spec.model import Experiment


def _keyword(name: str, value: Any) -> str:
    # JSON keeps 1, 1.0 and true apart, as a function may. A table's order is kept for that reason.
    return json.dumps([name, value], default=repr)


class Job:
    """A cell is named by its flat position on the grid."""

    def __init__(self, experiment: Experiment, code: Code, inputs: Sequence[Found]) -> None:
        assert experiment.run
        self.experiment, self.function = experiment, experiment.run
        self.code, self.inputs = code, inputs
        self.manifest = code.manifest | {f"input {found.name}": found.digest for found in inputs}
        self.state = hashlib.sha256(repr(sorted(self.manifest.items())).encode()).digest()[:16]
        self.outcomes: dict[int, Outcome] = {}
        self._digests: dict[str, str | None] = {}

    @cached_property
    def fixed(self) -> bytes:
        paths = {found.name: found.path for found in self.inputs}
        return pickle.dumps({**self.experiment.params, **paths})

    def _indexes(self, cells: Sequence[int]) -> dict[str, list[int]]:
        grid = self.experiment.grid
        if not grid:
            return {}
        indexes = np.unravel_index(np.asarray(cells, np.intp), checked_shape(grid))
        return {dim: index.tolist() for dim, index in zip(grid, indexes, strict=True)}

    def points(self, cells: Sequence[int]) -> list[dict[str, Label]]:
        grid, indexes = self.experiment.grid, self._indexes(cells).items()
        return [{dim: grid[dim][at[i]] for dim, at in indexes} for i in range(len(cells))]

    def calls(self, cells: Sequence[int]) -> list[bytes]:
        """Equal calls get equal keys, whether a keyword came from the grid or from params."""
        experiment = self.experiment
        columns = {
            name: [_keyword(name, value)] * len(cells) for name, value in experiment.params.items()
        }
        for dim, at in self._indexes(cells).items():
            spelled = {i: _keyword(dim, experiment.grid[dim][i]) for i in set(at)}
            columns[dim] = [spelled[i] for i in at]
        parts = zip(
            [self.function] * len(cells), *(columns[k] for k in sorted(columns)), strict=True
        )
        return [hashlib.sha256("".join(call).encode()).digest()[:16] for call in parts]

    def undisturbed(self, run: Callable[[], list[Outcome]]) -> list[Outcome]:
        """Cells run again if an input was rewritten under them, as another run's fetch may do."""
        for _ in range(3):
            before = [found.verified_stamp() for found in self.inputs]
            outcomes = run()
            if before == [found.verified_stamp() for found in self.inputs]:
                return outcomes
        raise UsageError(f"{self.function} keeps writing to one of its inputs: give it a copy")

    def stale_files(self, outcome: Outcome) -> list[str]:
        """Those files outside the key that a stored cell loaded, and that may be different now."""
        if outcome.home != self.code.home(self.function):
            return list(outcome.strays)
        for path in outcome.strays.keys() - self._digests.keys():
            self._digests[path] = stray_digest(path)
        return [path for path, digest in outcome.strays.items() if self._digests[path] != digest]

    def measured(self, cells: Sequence[int] | None = None) -> dict[int, Measurements]:
        return {
            cell: measurements
            for cell in (self.outcomes if cells is None else cells)
            if (outcome := self.outcomes.get(cell)) and (measurements := outcome.measurements)
        }
