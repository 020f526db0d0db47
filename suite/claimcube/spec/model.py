"""What claim files load into. Everything here has been checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from claimcube.files import shown
from claimcube.labels import Axes, Label
from claimcube.spec.bounds import Bound
from claimcube.spec.schema import Fidelity, Kind
from claimcube.value.syntax import Node

Row = Mapping[str, Label]


@dataclass(frozen=True)
class Input:
    name: str
    claim_file: Path
    path: Path | None
    provider: str | None
    stand_in: str | None
    prepare: str | None

    @property
    def label(self) -> str:
        return self.path.name if self.path else str(self.provider).partition(":")[2]


@dataclass(frozen=True, eq=False)
class Experiment:
    id: str
    claim_file: Path
    says: str = ""
    run: str | None = None
    file: Path | None = None
    dims: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    fidelity: Fidelity | None = None
    replicate: str | None = None
    grid: Axes = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    alternatives: Mapping[str, list[Any]] = field(default_factory=dict)
    published: tuple[Row, ...] = ()

    @property
    def source(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def place(self) -> str:
        return f"{shown(self.claim_file)}: experiment.{self.name}"


@dataclass(frozen=True)
class Test:
    """The checkable part of a claim."""

    experiment: Experiment
    text: str
    value: Node
    bound: Bound
    replicate: str | None
    every: bool
    published: float | None


@dataclass(frozen=True, eq=False)
class Claim:
    source: str
    name: str
    claim_file: Path
    says: str
    kind: Kind
    fitted: bool
    headline: bool
    test: Test | None  # None for a claim that is declared out of reach
    skip: str | None = None

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @property
    def place(self) -> str:
        return f"{shown(self.claim_file)}: claim.{self.name}"


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    title: str
    experiment: Experiment
    value: Node
    x: str
    by: str | None
    panels: str | None
    label: str


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: Path
    title: str
    date: str
    url: str
    note: str
    experiments: Mapping[str, Experiment]
    claims: Mapping[str, Claim]
    plots: tuple[Plot, ...]
