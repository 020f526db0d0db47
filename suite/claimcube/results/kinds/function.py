"""`run`: each cell is a call of a Python function."""

import re

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError
from claimcube.results.kinds.cells import WithCells


class Function(WithCells, frozen=True):
    run: str
    isolate: bool = True

    @property
    def file(self) -> str | None:
        """Where it is given by its path from the project's root."""
        place = self.run.rpartition(":")[0]
        return place if place.endswith(".py") else None

    @property
    def module(self) -> str:
        return self.run.rpartition(":")[0].rpartition("/")[2].removesuffix(".py")

    def check(self, experiment: Experiment) -> None:
        if not re.fullmatch(r"(\w+(\.\w+)*|(.*/)?[^./]+\.py):\w+", self.run):
            raise UsageError(
                f'run = {self.run!r} must name a function as "module:function" '
                'or "path/to/file.py:function"'
            )
        super().check(experiment)
