"""The kinds of experiment that have cells."""

import re
import shlex
from typing import Any

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.replication import dims_of
from claimcube.errors import UsageError, nearest
from claimcube.results.contract import Kind
from claimcube.results.workers.placeholders import PLACEHOLDER


class WithCells(Kind, frozen=True, kw_only=True):
    depends: list[str] = []  # noqa: RUF012 (msgspec copies it)
    ignore: list[str] = []  # noqa: RUF012
    cpus: int = 1
    cache: bool = True
    timeout: float | None = None

    def check(self, experiment: Experiment) -> None:
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"timeout must be a number of seconds above 0, not {self.timeout:g}")
        if self.cpus < 1:
            raise UsageError(f"cpus must be at least 1, not {self.cpus}")
        for given in self.ignore:
            if given.strip("$./") == "" or "\0" in given:
                raise UsageError(
                    f'ignore lists paths and variables, as in ["runs.db", "$RUN_ID"], not {given!r}'
                )

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"cpus": self.cpus} if self.cpus != 1 else {})


class Function(WithCells, frozen=True):
    """Each cell is a call of a Python function."""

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


class Command(WithCells, frozen=True):
    """Each cell is a run of a program."""

    command: list[str]
    read: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)

    def check(self, experiment: Experiment) -> None:
        if not (self.command and self.command[0]):
            raise UsageError('command lists a program and its arguments: ["python", "train.py"]')
        known = [*experiment.grid, *experiment.params, *(item.name for item in experiment.inputs)]
        named = {found[2] for word in self.command for found in PLACEHOLDER.finditer(word)}
        for name in sorted(named - {*known, "out", None}):
            hint = nearest(name, [*known, "out"])
            raise UsageError(f"command: {{{name}}} is not in grid, params or inputs; {hint}")
        # A dimension that is not passed on may still repeat a run that differs by itself.
        for name in experiment.params.keys() - named:
            raise UsageError(f"command has no {{{name}}}, so params.{name} would do nothing")
        for name in experiment.grid.keys() - named - set(dims_of(experiment.replicate)):
            raise UsageError(f"command has no {{{name}}}, so grid.{name} would do nothing")
        for name, pattern in self.read.items():
            try:
                groups = re.compile(pattern).groups
            except (re.error, OverflowError, RecursionError) as problem:
                raise UsageError(f"read.{name} is no regular expression: {problem}") from None
            if groups > 1:
                raise UsageError(f"read.{name} has {groups} groups: write the others as (?:...)")
        super().check(experiment)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {f"read.{name}": text for name, text in self.read.items()}

    def __str__(self) -> str:
        return shlex.join(self.command)
