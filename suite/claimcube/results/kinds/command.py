"""`command`: each cell is a run of a program."""

import re
import shlex
from typing import Any

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.replication import dims_of
from claimcube.errors import UsageError, nearest
from claimcube.results.kinds.cells import WithCells

PLACEHOLDER = re.compile(r"\{\{([\w-]+)\}\}|(?<!\$)\{([^\W\d][\w-]*)\}")  # {{x}} stands for {x}


def escaped(word: str) -> str:
    """So that braces in it are passed as they are."""
    return re.sub(r"(?<!\$)\{[^\W\d][\w-]*\}", r"{\g<0>}", word)


class Command(WithCells, frozen=True):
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
