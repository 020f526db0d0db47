"""The cells of one experiment: their keys, and what is known of each so far."""

import hashlib
import math
import os
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.project import import_roots
from claimcube.claimfiles.replication import dims_of
from claimcube.errors import UsageError, within
from claimcube.files import digest_of
from claimcube.labels import Axes, Label
from claimcube.plan.reads import points_of
from claimcube.plan.stages import applying, cells_needed
from claimcube.results.cells.definitions import definition_of, spelled_keyword, whole_definition
from claimcube.results.cells.kinds import Command, Function
from claimcube.results.cells.targets import check_exists, notebook_of
from claimcube.results.contract import FoundInput, RunOptions
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.links import NOTHING, packed
from claimcube.results.dependencies.machine import MISSING
from claimcube.results.dependencies.of_claim_files import Depends, Input, Scope
from claimcube.results.dependencies.of_hardware import VISIBLE
from claimcube.results.dependencies.of_notebooks import NotebookCode, syntax_of
from claimcube.results.dependencies.paths import is_under
from claimcube.results.dependencies.places import Places, is_within, search_path, spells_out
from claimcube.results.inputs import Watch
from claimcube.results.measurements import Measurements
from claimcube.results.workers.messages import (
    Batch,
    Cells,
    Outcome,
    Program,
    Reply,
    Setting,
    Signature,
    Stage,
)

_MARKS_OF_A_ROOT = ".git", "pyproject.toml"


def root_of(claim_file: Path) -> Path:
    """The folder that holds `claims/`, or else the top of the repository or package."""
    roots = import_roots(claim_file) or claim_file.parents[:2]
    if len(roots) > 1 and roots[-2].name == "claims":
        return roots[-1]
    marked = (f for f in claim_file.parents if any((f / n).exists() for n in _MARKS_OF_A_ROOT))
    return next(marked, claim_file.parent)


def places_of(experiment: Experiment, options: RunOptions) -> Places:
    roots = [os.path.realpath(root) for root in import_roots(experiment.claim_file)]
    root = os.path.realpath(root_of(experiment.claim_file))
    origin, checkout = experiment.origin, options.checkout.places if options.checkout else None
    if isinstance(origin, Function) and origin.file:  # as for a script, its folder comes first
        roots.insert(0, os.path.dirname(os.path.normpath(os.path.join(root, origin.file))))
    working = root if isinstance(origin, Command) else os.getcwd()
    search, cache = search_path(roots, checkout), os.path.realpath(options.cache)
    return Places(root, search, working, cache, dict(os.environ), checkout)


class Task(NamedTuple):
    job: "Job"
    cell: int
    call: bytes
    needed: tuple[tuple[str, str], ...] = ()  # the digest of each folder, by its argument


class Need(NamedTuple):
    """An earlier stage. Its job serves this one alone, and has just the cells that are needed."""

    name: str
    job: "Job"
    grid: Axes  # of the later stage

    def cells(self, later: Sequence[int]) -> list[int]:
        return cells_needed(self.grid, later, self.job.experiment.grid)


class Job:
    """A cell is named by its flat position on the grid."""

    def __init__(
        self,
        experiment: Experiment,
        inputs: Sequence[FoundInput],
        current: CurrentValues,
        options: RunOptions,
        needs: Sequence[Need] = (),
    ) -> None:
        origin, places = experiment.origin, current.machine.places
        assert isinstance(origin, Function | Command)
        self.experiment, self.inputs, self.current, self.origin = (
            experiment,
            inputs,
            current,
            origin,
        )
        self.needs, self._may_resume = needs, origin.cache and not options.fresh
        self.timeout = options.timeout or origin.timeout
        self.target: str | Program
        notebook = None
        if isinstance(origin, Function):
            with within(f"{experiment.place}: run"):
                notebook = notebook_of(origin, places)
                if not notebook:
                    check_exists(origin, current.machine.names)
            self.target, module, isolate = (
                origin.run.rpartition(":")[2],
                origin.module,
                origin.isolate,
            )
        else:
            flags = tuple(dim for dim, labels in experiment.grid.items() if "" in labels)
            words = tuple(origin.command)
            self.target = Program(words, origin.read, experiment.dims, flags, origin.has_folder)
            module, isolate = "", True
        paths = tuple(os.path.normpath(found.path) for found in inputs)
        ignore = tuple(sorted(origin.ignore))
        if origin.gpus:  # a device's model counts, and its number does not
            ignore += (f"${VISIBLE}",)
        # Running afresh puts `isolate = false` to the test.
        self.setting = Setting(
            *(places, module, isolate or options.fresh, paths, ignore, origin.cpus),
            outputs=origin.outputs or "",
            has_needs=bool(experiment.needs),
            inherited=experiment.inherited_dims,
            gpus=origin.gpus,
            notebook=notebook,
        )
        scope = digest_of(
            str(origin),
            self.target,
            isolate,
            ignore,
            origin.cpus,
            origin.outputs,
            math.ceil(origin.gpus),
        )
        arguments = repr((self.target, experiment.params, experiment.grid))
        if spells_out(places.root, arguments.encode()):
            scope = digest_of(scope, places.root)
        self.scope = scope.encode()
        self.declared: dict[Dependency, str] = {
            self._input(found): found.digest for found in inputs
        }
        with within(f"{experiment.place}: depends"):
            self.declared |= self._depends()
        if notebook:
            code = NotebookCode(*str(origin).rpartition(":")[::2])
            self.declared[code] = syntax_of(notebook[1])
        self.rests_on = digest_of(*sorted((str(each), v) for each, v in self.declared.items()))
        self.declared[Scope(scope)] = scope
        self.state = digest_of(scope, self.rests_on, places.search, origin.cache)
        self.outcomes: dict[int, Outcome] = {}
        self.kept: dict[int, str] = {}  # why, of the cells whose results were kept
        self.used: set[bytes] = set()  # the keys of what those cells used
        self.awaited: set[int] = set()  # the cells that were asked for, if it has needs
        self.lineage: dict[Dependency, str] = {}  # what the earlier stages used
        self._watch = Watch(inputs, current.machine.fingerprints)

    def _input(self, found: FoundInput) -> Input:
        kind, file = self._place(found.path)
        return Input(found.name, file, is_cached=kind == "cache")

    def _depends(self) -> dict[Dependency, str]:
        machine, values = self.current.machine, {}
        for pattern in self.origin.depends:
            values[Depends(pattern)] = value = Depends(pattern).value(machine)
            if value == MISSING:
                root = machine.places.root
                raise UsageError(f"no file matches {pattern!r}, from the project's root {root}")
        return dict(values.items())

    @cached_property
    def _paths_in_depends(self) -> set[str]:
        machine = self.current.machine
        names = (
            name for pattern in self.origin.depends for name in Depends(pattern).names(machine)
        )
        return {os.path.normpath(os.path.join(machine.places.root, name)) for name in names}

    def is_declared(self, path: str) -> bool:
        return is_under(path, self._paths_in_depends)

    def definition_of(self, labels: Mapping[str, Label]) -> str:
        return definition_of(self.experiment, labels)

    def stages(self) -> list["Job"]:
        """Those of all that it needs, earliest first, and then itself."""
        return [*(stage for need in self.needs for stage in need.job.stages()), self]

    def inherit(self, lineage: dict[Dependency, str]) -> None:
        self.lineage = lineage
        vars(self).pop("signature", None)

    def basis(self, cells: Collection[int]) -> str:
        """What a record keeps of the code and inputs behind finished cells."""
        own = sorted({self.outcomes[cell].rests_on for cell in cells})
        earlier = (need.job.basis(set(need.cells(list(cells)))) for need in self.needs)
        return digest_of(self.rests_on, *own, *earlier)

    @cached_property
    def signature(self) -> Signature:
        experiment, names = self.experiment, self.current.machine.names
        claim_file = names.name(os.path.realpath(experiment.claim_file))
        declared = packed(NOTHING, self.lineage | self.declared)[1]
        return Signature(
            experiment.id,
            whole_definition(experiment),
            claim_file,
            dims_of(experiment.replicate),
            declared,
        )

    @cached_property
    def _fixed(self) -> bytes:
        paths = {found.name: found.path for found in self.inputs}
        return pickle.dumps({**self.experiment.params, **paths})

    def points(self, cells: Sequence[int]) -> list[dict[str, Label]]:
        """The labels that each is given."""
        points, only = points_of(self.experiment.grid, cells), self.experiment.only
        return [applying(point, only) for point in points] if only else points

    def _needed(self, cells: Sequence[int]) -> list[dict[str, str]]:
        """For each cell, the digests of the folders that it needs."""
        found: list[dict[str, str]] = [{} for _ in cells]
        for need in self.needs:
            for own, cell in zip(found, need.cells(cells), strict=True):
                own[need.name] = need.job.outcomes[cell].folder
        return found

    def task(self, cell: int, call: bytes) -> Task:
        needed = tuple(self._needed([cell])[0].items()) if self.needs else ()
        return Task(self, cell, call, needed)

    def cells_of(self, tasks: Sequence[Task]) -> Cells:
        """As a worker is told of them."""
        stages = []
        for task in tasks if self.origin.has_folder or self.needs else ():
            key = digest_of(self.setting.places.root, self.scope, task.call)
            stages.append(Stage(key, self.rests_on, self._may_resume, dict(task.needed)))
        return Cells(self.points([task.cell for task in tasks]), stages)

    def calls(self, cells: Sequence[int]) -> list[bytes]:
        """Equal calls get equal keys, whether a keyword came from the grid or from params."""
        grid, params = self.experiment.grid, self.experiment.params
        given = {**params, **{found.name: self._place(found.path) for found in self.inputs}}
        fixed = {name: spelled_keyword(name, value) for name, value in given.items()}
        spelled = {dim: tuple(spelled_keyword(dim, label) for label in grid[dim]) for dim in grid}
        names = sorted([*grid, *given, *self.experiment.needs])
        keywords: list[Any] = [fixed | point for point in points_of(spelled, cells)]
        if self.experiment.only:
            for own, point in zip(keywords, self.points(cells), strict=True):
                own |= dict.fromkeys(grid.keys() - point.keys(), "")
        if self.needs:
            for own, folders in zip(keywords, self._needed(cells), strict=True):
                own |= {
                    name: spelled_keyword(name, ["folder", each]) for name, each in folders.items()
                }
        texts = ("".join(map(own.get, names)) for own in keywords)
        return [hashlib.sha256(text.encode()).digest()[:16] for text in texts]

    def _place(self, path: Path) -> list[str]:
        """A cell may find other files from an input's path, so equal content is not enough."""
        places = self.setting.places
        for kind, folder in (("cache", places.cache), ("project", places.root)):
            if is_within(str(path), folder):
                return [kind, os.path.relpath(path, folder)]
        return ["whole", str(path)]

    def run(
        self,
        cells: Cells,
        budget: float,
        attempt: Callable[[Batch], Reply],
        restart: Callable[[], None],
    ) -> Reply:
        """Cells run again if an input was rewritten under them, even with the same content."""
        setting = self.setting._replace(devices=cells.devices)
        for _ in range(3):
            verified, rewrites = self._watch.verified, self._watch.rewrites
            call = self.signature, self.target, self._fixed, cells.points
            reply = attempt(Batch(setting, *call, budget, self.timeout, verified, cells.stages))
            if not self._depends().items() <= self.declared.items():
                raise UsageError(f"{self.experiment.place}: a file in `depends` changed in the run")
            if reply.inputs_touched:
                self._watch.verify()
            if rewrites == self._watch.rewrites:
                return reply
            restart()
        raise UsageError(f"{self.origin} keeps writing to one of its inputs: give it a copy")

    def measured(self, cells: Sequence[int]) -> dict[int, Measurements]:
        return {
            cell: measurements
            for cell in cells
            if (outcome := self.outcomes.get(cell)) and (measurements := outcome.measurements)
        }
