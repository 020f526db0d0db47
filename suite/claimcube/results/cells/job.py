"""The cells of one experiment: their keys, and what is known of each so far."""

import glob
import hashlib
import json
import os
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.project import import_roots
from claimcube.errors import UsageError, within
from claimcube.files import digest_of
from claimcube.labels import Label
from claimcube.plan.reads import points_of
from claimcube.results.cells.dependencies import Present
from claimcube.results.cells.outcome import Batch, Outcome, Program, Reply, Setting
from claimcube.results.cells.places import Places, is_within, search_path, spells_out
from claimcube.results.contract import FoundInput, RunOptions
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.inputs import Watch
from claimcube.results.kinds.command import Command
from claimcube.results.kinds.function import Function
from claimcube.results.measurements import Measurements

_MARKS_OF_A_ROOT = ".git", "pyproject.toml"
DECLARED = "input ", "depends ", "scope "  # the dependencies that the claim file names


def _keyword(name: str, value: Any) -> str:
    # JSON keeps 1, 1.0 and true apart, as a function may. A table's order is kept for that reason.
    return json.dumps([name, value], default=repr)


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


class Job:
    """A cell is named by its flat position on the grid."""

    def __init__(
        self,
        experiment: Experiment,
        inputs: Sequence[FoundInput],
        present: Present,
        fingerprints: Fingerprints,
        options: RunOptions,
    ) -> None:
        origin = experiment.origin
        assert isinstance(origin, Function | Command)
        self.experiment, self.inputs, self.present = experiment, inputs, present
        self.origin, self._fingerprints = origin, fingerprints
        self.timeout = options.timeout or origin.timeout
        self.target: str | Program
        paths = tuple(os.path.normpath(found.path) for found in inputs)
        if isinstance(origin, Function):
            with within(f"{experiment.place}: run"):
                _check_exists(origin, present)
            self.target = origin.run.rpartition(":")[2]
            self.setting = Setting(present.places, origin.module, origin.isolate, paths)
        else:
            self.target = Program(tuple(origin.command), origin.read, experiment.dims)
            self.setting = Setting(present.places, "", True, paths)
        scope = digest_of(str(origin), self.target, self.setting.isolate)
        arguments = repr((self.target, experiment.params, experiment.grid))
        if spells_out(present.places.root, arguments.encode()):
            scope = digest_of(scope, present.places.root)
        self.scope = scope.encode()
        if options.fresh:  # which puts `isolate = false` to the test
            self.setting = self.setting._replace(isolate=True)
        self.declared = {f"input {found.name}": found.digest for found in inputs}
        with within(f"{experiment.place}: depends"):
            self.declared |= self._depends()
        self.rests_on = digest_of(*sorted(self.declared.items()))
        self.declared["scope "] = scope
        self.state = digest_of(scope, self.rests_on, present.places.search, origin.cache)
        self.outcomes: dict[int, Outcome] = {}
        self.used: set[bytes] = set()  # the keys of what those cells used
        self._watch = Watch(inputs, fingerprints)

    def _depends(self) -> dict[str, str]:
        root, digests = self.present.places.root, {}
        for pattern in self.origin.depends:
            found = sorted(glob.glob(pattern, root_dir=root, recursive=True))
            if not found:
                raise UsageError(f"no file matches {pattern!r}, from the project's root {root}")
            try:
                each = [self._fingerprints.content(os.path.join(root, name)) for name in found]
            except OSError as problem:
                raise UsageError(f"{problem.filename} cannot be read: {problem.strerror}") from None
            digests[f"depends {pattern}"] = digest_of(found, each)
        return digests

    @cached_property
    def _fixed(self) -> bytes:
        paths = {found.name: found.path for found in self.inputs}
        return pickle.dumps({**self.experiment.params, **paths})

    def points(self, cells: Sequence[int]) -> list[dict[str, Label]]:
        return points_of(self.experiment.grid, cells)

    def calls(self, cells: Sequence[int]) -> list[bytes]:
        """Equal calls get equal keys, whether a keyword came from the grid or from params."""
        grid, params = self.experiment.grid, self.experiment.params
        given = {**params, **{found.name: self._place(found.path) for found in self.inputs}}
        fixed = {name: _keyword(name, value) for name, value in given.items()}
        spelled = {dim: tuple(_keyword(dim, label) for label in grid[dim]) for dim in grid}
        names = sorted([*grid, *given])
        keywords: list[Any] = [fixed | point for point in points_of(spelled, cells)]
        texts = ("".join(map(own.get, names)) for own in keywords)
        return [hashlib.sha256(text.encode()).digest()[:16] for text in texts]

    def _place(self, path: Path) -> list[str]:
        """A cell may find other files from an input's path, so equal content is not enough."""
        places = self.present.places
        for kind, folder in (("cache", places.cache), ("project", places.root)):
            if is_within(str(path), folder):
                return [kind, os.path.relpath(path, folder)]
        return ["whole", str(path)]

    def run(
        self,
        points: list[dict[str, Label]],
        budget: float,
        attempt: Callable[[Batch], Reply],
        restart: Callable[[], None],
    ) -> Reply:
        """Cells run again if a file changed under them, as an editor or another run may do."""
        for last in (False, False, True):
            verified, rewrites = self._watch.verified, self._watch.rewrites
            batch = Batch(
                self.setting, self.target, self._fixed, points, budget, self.timeout, verified
            )
            reply = attempt(batch)
            if not self._depends().items() <= self.declared.items():
                raise UsageError(f"{self.experiment.place}: a file in `depends` changed in the run")
            if reply.inputs_touched:
                self._watch.verify()
            if rewrites == self._watch.rewrites and (
                last or not any(r.disturbed for r in reply.ran)
            ):
                return reply
            restart()
        raise UsageError(f"{self.origin} keeps writing to one of its inputs: give it a copy")

    def measured(self, cells: Sequence[int]) -> dict[int, Measurements]:
        return {
            cell: measurements
            for cell in cells
            if (outcome := self.outcomes.get(cell)) and (measurements := outcome.measurements)
        }


def _check_exists(origin: Function, present: Present) -> None:
    names, (package, *parts) = present.names, origin.module.split(".")
    location = names.location(package)
    if origin.file:
        path = os.path.normpath(os.path.join(present.places.root, origin.file))
        if not os.path.isfile(path):
            raise UsageError(f"there is no file {origin.file} in {present.places.root}")
        if location != path:
            raise UsageError(f"{origin.file} is hidden by the package {location}: rename one")
    for part in parts:
        location = f"{location}/{part}" if location and names.candidates(location, part) else ""
    if not location:
        raise UsageError(
            f"there is no module {origin.module!r} beside the claim file, in the folder above it "
            "or installed"
        )
