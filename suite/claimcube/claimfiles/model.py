"""What claim files load into. Everything here has been checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from claimcube.claimfiles.bounds import Bound
from claimcube.claimfiles.layouts import Layout
from claimcube.claimfiles.schema import ClaimKind, Fidelity
from claimcube.claimfiles.syntax import Along, Node, Operation, operands, variables
from claimcube.files import shown
from claimcube.labels import Axes, Label

Row = Mapping[str, Label]


class Origin(Struct, frozen=True):
    """Where an experiment's results come from. The results stage defines the kinds."""

    has_cells: ClassVar[bool] = True  # if not, it takes no grid, params or inputs

    @classmethod
    def key(cls) -> str:
        return cls.__struct_fields__[0]

    def with_defaults(self, blank: "Experiment") -> "Experiment":
        """The experiment before the keys of its table are read."""
        return blank

    def check(self, experiment: "Experiment") -> None:
        """Raises UsageError for a mistake that the claim file shows."""

    def settings(self) -> dict[str, Any]:
        """Those of its keys that bear on the results, as the record keeps them."""
        return {self.key(): str(self)}

    def paths(self) -> list[Path]:
        """The files that it is known to read."""
        return []

    def __str__(self) -> str:
        return str(getattr(self, self.key()))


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
    source: str
    name: str
    claim_file: Path
    origin: Origin
    says: str = ""
    dims: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    fidelity: Fidelity | None = None
    replicate: str | None = None
    grid: Axes = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    alternatives: Mapping[str, list[Any]] = field(default_factory=dict)
    published: tuple[Row, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @cached_property
    def place(self) -> str:
        return f"{shown(self.claim_file)}: experiment.{self.name}"

    @cached_property
    def choices(self) -> dict[str, list[Any]]:
        """The values of each setting that has alternatives, the claim file's own first."""
        choices = {}
        for name in sorted(self.alternatives):
            given = self.params[name], *self.alternatives[name]
            choices[name] = [value for i, value in enumerate(given) if value not in given[:i]]
        return {name: values for name, values in choices.items() if len(values) > 1}


@dataclass(frozen=True)
class Assertion:
    """The checkable part of a claim."""

    experiment: Experiment
    text: str
    value: Node
    bound: Bound
    replicate: str | None
    every: bool = False
    published: float | None = None
    interval: str | None = None  # None for the method that suits the numbers
    paired: bool = True
    cluster: str | None = None
    confidence: float = 0.95
    correct: str | None = None
    looks: tuple[int, ...] = ()  # under `max_replicates`, the counts at which it may be judged
    table_dims: tuple[str, ...] | None = None  # in a table, those of its rows and columns

    @property
    def reads(self) -> list[str]:
        """The names that it needs of the results."""
        return sorted({*variables(self.value), *filter(None, [self.cluster])})

    @property
    def statistic(self) -> str | None:
        """The "mean" or "median" of the replicates that the value ends in, or both its sides do."""
        ends = {_statistic(half, self.replicate) for half in _halves(self.value)}
        return ends.pop() if len(ends) == 1 else None

    @property
    def sides(self) -> tuple[Node, ...]:
        """What gives a number for each replicate: the value, or each of two samples."""
        if self.statistic:
            return tuple(operands(half)[0] for half in _halves(self.value))
        return (self.value,) if self.paired else _halves(self.value)

    @property
    def joined(self) -> Node:
        """The value as one array. Independent samples share no labels, so it takes their means."""
        if self.paired or self.statistic or not isinstance(self.value, Operation):
            return self.value
        means = (Along(side, (str(self.replicate),), "mean") for side in self.sides)
        return Operation(self.value.operator, tuple(means))


def _halves(value: Node) -> tuple[Node, ...]:
    compares = isinstance(value, Operation) and value.operator in ("-", "/")
    return operands(value) if compares else (value,)


def _statistic(node: Node, replicate: str | None) -> str | None:
    match node:
        case Along(dims=(dim,), method="mean" | "median") if dim == replicate:
            return node.method
    return None


@dataclass(frozen=True, eq=False)
class Claim:
    source: str
    name: str
    claim_file: Path
    assertion: Assertion | None  # None for a claim that is declared out of reach
    says: str = ""
    kind: ClaimKind = "finding"
    fitted: bool = False
    headline: bool = False
    retests: str | None = None  # the claim that this one tries again, on other data
    skip: str | None = None
    unit: str = ""  # of the value, for readers
    distance_omits: Row = field(default_factory=dict)  # the points that a fit is not to weigh

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @property
    def place(self) -> str:
        section = "table" if self.kind == "table" else "claim"
        return f"{shown(self.claim_file)}: {section}.{self.name}"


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

    @property
    def place(self) -> str:
        return f"{shown(self.experiment.claim_file)}: plot.{self.name}"


@dataclass(frozen=True, eq=False)
class Source:
    """One claim file, under one preset or none."""

    name: str
    path: Path
    title: str
    date: str
    url: str
    note: str
    reading: str  # the name of the file's own settings, where they stand beside its presets
    experiments: Mapping[str, Experiment]
    claims: Mapping[str, Claim]
    plots: tuple[Plot, ...]
    presets: Mapping[str, str]  # what each of the file's presets says
    tables: Mapping[str, Layout] = field(default_factory=dict)  # one with a value is a claim too
