"""Dependencies that a claim file declares."""

import glob
import os
from typing import ClassVar

from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.labels import Label
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.machine import MISSING, Machine


class Declared(Dependency, frozen=True):
    """A stored cell must have just those that its experiment declares today."""


class Scope(Declared, frozen=True):
    """A digest of the function or command, which keeps its cells apart from any other's."""

    digest: str
    is_inherited: ClassVar[bool] = False

    def __str__(self) -> str:
        return "function or command"

    def value(self, machine: Machine) -> str:
        return self.digest


class Input(Declared, frozen=True):
    name: str
    file: str  # from the project's root; or, if `is_cached`, from the cache
    is_cached: bool

    def __str__(self) -> str:
        return f"input {self.name}"

    def path(self, machine: Machine) -> str:
        return os.path.join(
            machine.places.cache if self.is_cached else machine.places.root, self.file
        )

    def value(self, machine: Machine) -> str:
        try:
            return machine.fingerprints.content(self.path(machine))
        except OSError:
            return MISSING


class Depends(Declared, frozen=True):
    pattern: str

    def __str__(self) -> str:
        return f"depends {self.pattern}"

    def change(self, then: str, now: str) -> str:
        return f"a file in {self.pattern} changed"

    def names(self, machine: Machine) -> list[str]:
        return sorted(glob.glob(self.pattern, root_dir=machine.places.root, recursive=True))

    def value(self, machine: Machine) -> str:
        if not (names := self.names(machine)):
            return MISSING
        try:
            paths = [os.path.join(machine.places.root, name) for name in names]
            return digest_of(names, list(map(machine.fingerprints.content, paths)))
        except OSError as problem:
            raise UsageError(f"{problem.filename} cannot be read: {problem.strerror}") from None


class Definition(Dependency, frozen=True):
    """Of a cell of another experiment, whose file was read: its function, params and inputs."""

    experiment: str
    labels: tuple[tuple[str, Label], ...]

    def value(self, machine: Machine) -> str:
        return machine.definitions(self.experiment, dict(self.labels))

    def change(self, then: str, now: str) -> str:
        if now == MISSING:
            return f"{self.experiment} no longer has that cell"
        return f"the settings of {self.experiment} changed"
