"""The kinds of experiment that have cells."""

import itertools
import math
import re
import shlex
from typing import Any, ClassVar

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.replication import dims_of
from claimcube.errors import UsageError, nearest
from claimcube.results.contract import Kind
from claimcube.results.workers.placeholders import is_option_for, names_in


def _arguments(experiment: Experiment) -> list[str]:
    inputs = (item.name for item in experiment.inputs)
    return [*experiment.grid, *experiment.params, *inputs, *experiment.needs]


def _check_folders(outputs: str | None, experiment: Experiment) -> None:
    for name in (*experiment.needs, *([] if outputs is None else [outputs])):
        if not name.isidentifier():
            raise UsageError(f'a folder goes to an argument, such as "folder", and not to {name!r}')
    if outputs in _arguments(experiment):
        raise UsageError(f"outputs = {outputs!r} is also a name in grid, params, inputs or needs")


class WithCells(Kind, frozen=True, kw_only=True):
    runs_cells: ClassVar[bool] = True

    outputs: str | None = None
    depends: list[str] = []  # noqa: RUF012 (msgspec copies it)
    ignore: list[str] = []  # noqa: RUF012
    cpus: int = 1
    gpus: float = 0
    repeatable: bool = True
    cache: bool = True
    timeout: float | None = None

    @property
    def has_folder(self) -> bool:
        return self.outputs is not None

    def check(self, experiment: Experiment) -> None:
        _check_folders(self.outputs, experiment)
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"timeout must be a number of seconds above 0, not {self.timeout:g}")
        if self.cpus < 1:
            raise UsageError(f"cpus must be at least 1, not {self.cpus}")
        if not (0.001 <= self.gpus <= 1 or (self.gpus >= 0 and float(self.gpus).is_integer())):
            raise UsageError(
                f"gpus is a whole number, or a share of one such as 0.25, not {self.gpus:g}"
            )
        for given in self.ignore:
            if given.strip("$./") == "" or "\0" in given:
                raise UsageError(
                    f'ignore lists paths and variables, as in ["runs.db", "$RUN_ID"], not {given!r}'
                )

    def settings(self) -> dict[str, Any]:
        given = {"cpus": self.cpus, "gpus": math.ceil(self.gpus), "repeatable": self.repeatable}
        usual = {"cpus": 1, "gpus": 0, "repeatable": True}
        return super().settings() | {key: own for key, own in given.items() if own != usual[key]}


class Function(WithCells, frozen=True):
    """Each cell is a call of a Python function."""

    run: str
    isolate: bool = True

    @property
    def file(self) -> str | None:
        """Where it is given by its path from the project's root."""
        place = self.run.rpartition(":")[0]
        return place if place.endswith((".py", ".ipynb")) else None

    @property
    def is_a_notebook(self) -> bool:
        return self.run.rpartition(":")[0].endswith(".ipynb")

    @property
    def module(self) -> str:
        if self.is_a_notebook:
            return "__notebook__"
        return self.run.rpartition(":")[0].rpartition("/")[2].removesuffix(".py")

    def check(self, experiment: Experiment) -> None:
        if not re.fullmatch(r"(\w+(\.\w+)*|(.*/)?[^./]+\.py|.+\.ipynb):\w+", self.run):
            raise UsageError(
                f'run = {self.run!r} must name a function as "module:function", '
                '"path/to/file.py:function" or "notebook.ipynb:function"'
            )
        if self.gpus and not self.isolate:
            raise UsageError("a GPU is free once its cell's process ends: drop isolate = false")
        if self.has_folder and not self.isolate:
            raise UsageError("a folder is whole once its cell's process ends: drop isolate = false")
        super().check(experiment)


def _check_optional(name: str, word: str, before: str) -> None:
    """Where `only` leaves a dimension out, its word must be one that can go without harm."""
    is_a_value = not (word.startswith("-") or "=" in word)
    may_orphan = is_a_value and before.startswith("-") and not ("=" in before or names_in(before))
    if word == f"{{{name}}}" and is_option_for(before, name):
        return
    if may_orphan or not before or len(names_in(word)) > 1 or len(word.split()) > 1:
        raise UsageError(
            f"command: only.{name} would leave out {word!r}. Give it an argument of its own, "
            f'as in "--{name}={{{name}}}"'
        )


class Command(WithCells, frozen=True):
    """Each cell is a run of a program."""

    command: list[str]
    read: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)

    def check(self, experiment: Experiment) -> None:
        if not (self.command and self.command[0]):
            raise UsageError('command lists a program and its arguments: ["python", "train.py"]')
        folders = [*experiment.needs, *filter(None, [self.outputs])]
        if "out" in folders:
            raise UsageError("{out} is the file for a command's numbers: rename the folder")
        known = [*_arguments(experiment), *folders]
        named = {name for word in self.command for name in names_in(word)}
        if unknown := named - {*known, "out"}:
            name = min(unknown)
            hint = nearest(name, [*known, "out"])
            raise UsageError(f"command: {{{name}}} is not in grid, params or inputs; {hint}")
        # A dimension that is not passed on may still repeat a run that differs by itself.
        may_go_unnamed = {*dims_of(experiment.replicate), *experiment.inherited_dims}
        for key, names in (
            ("params", experiment.params.keys()),
            ("grid", experiment.grid.keys() - may_go_unnamed),
        ):
            if unused := names - named:
                name = min(unused)
                raise UsageError(f"command has no {{{name}}}, so {key}.{name} would do nothing")
        if unused := set(folders) - named:
            raise UsageError(f"command has no {{{min(unused)}}}, so it could not find that folder")
        for before, word in itertools.pairwise(["", *self.command]):
            for name in experiment.only.keys() & names_in(word):
                _check_optional(name, word, before)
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
