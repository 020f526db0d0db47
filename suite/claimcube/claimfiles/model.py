"""What claim files load into. Everything here has been checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from claimcube.claimfiles.averages import halves, may_keep, unaveraged
from claimcube.claimfiles.bounds import Bound
from claimcube.claimfiles.layouts import Layout
from claimcube.claimfiles.replication import FOLDS, SEPARATE_DATA, Folds, Replicate, dims_of
from claimcube.claimfiles.schema import ClaimKind, Fidelity
from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Operation,
    collapses,
    operands,
    variables,
    walk,
    with_operands,
)
from claimcube.files import shown
from claimcube.labels import Axes, Label

Row = Mapping[str, Label]
Only = Mapping[str, Axes]  # by dimension, the labels of other dimensions at which it applies


class Origin(Struct, frozen=True):
    """Where an experiment's results come from. The results stage defines the kinds."""

    has_cells: ClassVar[bool] = True  # if not, it takes no grid, params or inputs
    runs_cells: ClassVar[bool] = False  # if so, it takes `needs` and `only`

    @property
    def has_folder(self) -> bool:
        """Whether each cell leaves a folder, which another experiment may need."""
        return False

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
    replicate: Replicate = None
    folds: Folds = FOLDS
    grid: Axes = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    alternatives: Mapping[str, list[Any]] = field(default_factory=dict)
    published: tuple[Row, ...] = ()
    needs: Mapping[str, "Experiment"] = field(default_factory=dict)  # by the argument's name
    only: Only = field(default_factory=dict)

    @cached_property
    def stages(self) -> tuple["Experiment", ...]:
        """All that it needs, earliest first, and then itself."""
        earlier = (stage for needed in self.needs.values() for stage in needed.stages)
        return *dict.fromkeys(earlier), self

    @cached_property
    def all_inputs(self) -> tuple[Input, ...]:
        """Its own, and then those of the experiments that it needs."""
        return tuple(dict.fromkeys(i for stage in reversed(self.stages) for i in stage.inputs))

    @cached_property
    def inherited_dims(self) -> tuple[str, ...]:
        return tuple(d for d in self.grid if any(d in each.grid for each in self.needs.values()))

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @cached_property
    def place(self) -> str:
        return f"{shown(self.claim_file)}: experiment.{self.name}"

    @cached_property
    def choices(self) -> dict[str, list[Any]]:
        """The values of each setting that has alternatives, the claim file's own first.

        A setting of an experiment that it needs is named as in "train.lr".
        """
        choices = dict(self.own_choices)
        for stage in self.stages[:-1]:
            choices |= {f"{stage.name}.{name}": own for name, own in stage.own_choices.items()}
        return choices

    @cached_property
    def own_choices(self) -> dict[str, list[Any]]:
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
    replicate: Replicate
    every: bool = False
    published: float | None = None
    interval: str | None = None  # None for the method that suits the numbers
    paired: bool = True
    cluster: str | None = None
    confidence: float = 0.95
    correct: str | None = None
    looks: tuple[int, ...] = ()  # under `max_replicates`, the counts at which it may be judged
    table_dims: tuple[str, ...] | None = None  # in a table, those of its rows and columns
    folds: Folds = FOLDS
    strata: str | None = None

    @property
    def reads(self) -> list[str]:
        """The names that it needs of the results."""
        return sorted({*variables(self.value), *filter(None, [self.cluster])})

    @property
    def replicate_dims(self) -> tuple[str, ...]:
        return dims_of(self.replicate)

    @property
    def replicate_name(self) -> str | None:
        """What one replicate is called."""
        if self.fold_dim:
            return self.fold_dim
        return "replicate" if isinstance(self.replicate, tuple) else self.replicate

    @cached_property
    def fold_dim(self) -> str | None:
        """The dimension of cross-validation, where the interval must allow for it."""
        dim, replicates = self.folds.dim, self.replicate_dims
        if self.every or dim is None:
            return None
        if dim in replicates:
            return dim
        steps = (node for node in walk(self.value, criteria=False) if isinstance(node, Along))
        averages = (node for node in steps if node.method in ("mean", "median", "iqm", "sum"))
        is_averaged = any(dim in node.dims for node in averages)
        return dim if is_averaged and set(replicates) - set(SEPARATE_DATA) else None

    @cached_property
    def _on_folds(self) -> tuple[Node, set[str]]:
        """The value for each split. An average over rounds of them would hide their spread too."""
        if self.fold_dim is None:
            return self.value, set()

        def is_undone(node: Along, dim: str) -> bool:
            is_kept = dim in SEPARATE_DATA or may_keep(self.value, dim)
            return node.method == "mean" and not (node.skipna or is_kept)

        if self.paired:
            return unaveraged(self.value, is_undone)
        sides, dims = zip(*(unaveraged(x, is_undone) for x in halves(self.value)), strict=True)
        return with_operands(self.value, sides) if len(sides) == 2 else sides[0], set().union(*dims)

    @property
    def sample_dims(self) -> tuple[str, ...]:
        """The dimensions along which each of `sides` has its replicates."""
        if self.is_resampled:
            return ()
        return *self.replicate_dims, *sorted(self._on_folds[1] - set(self.replicate_dims))

    @cached_property
    def statistic(self) -> str | None:
        """The "mean" or "median" of the replicates that the value ends in, or both its sides do."""
        ends = {_statistic(half, self.replicate_dims) for half in halves(self.value)}
        return ends.pop() if len(ends) == 1 and not self.strata else None

    @cached_property
    def is_resampled(self) -> bool:
        """Whether it is another statistic, which is computed anew on each resample."""
        return bool(self.strata) or (self.statistic is None and self._reduces(self.value))

    @cached_property
    def sides(self) -> tuple[Node, ...]:
        """What gives a number for each replicate: the value, or each of two samples."""
        if self.is_resampled:
            return (self.joined,)
        if self.statistic:
            return tuple(operands(half)[0] for half in halves(self.value))
        value = self._on_folds[0]
        return (value,) if self.paired else halves(value)

    @cached_property
    def joined(self) -> Node:
        """The value as one array. Independent samples share no labels, so it takes their means."""
        dims = tuple(sorted(self.replicate_dims))
        if self._reduces(self.value):
            return self.value
        if not self.paired and isinstance(self.value, Operation):
            return with_operands(self.value, [Along(x, dims, "mean") for x in operands(self.value)])
        return Along(self.value, dims, "mean") if self.strata else self.value

    def _reduces(self, node: Node) -> bool:
        return any(collapses(node, dim) for dim in self.replicate_dims)


def _statistic(node: Node, replicates: tuple[str, ...]) -> str | None:
    match node:
        case Along(operand, dims, "mean" | "median", skipna=False) if set(dims) == set(replicates):
            return None if any(collapses(operand, dim) for dim in dims) else node.method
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
