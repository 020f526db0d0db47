"""A project's claim files: where they are, and what they load into."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from claimcube.claimfiles.documents import claim_files, claim_folders, read_document
from claimcube.claimfiles.experiments import Kinds
from claimcube.claimfiles.layouts import Layout
from claimcube.claimfiles.load import Loader
from claimcube.claimfiles.model import Claim, Experiment, Source
from claimcube.claimfiles.schema import FileTable
from claimcube.errors import UsageError, nearest, within
from claimcube.files import shown

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def import_roots(claim_file: Path) -> tuple[Path, ...]:
    """Where modules are looked for before those that are installed. The last is the project's."""
    if claim_file.is_relative_to(_PACKAGE):
        return ()
    folders = claim_folders(claim_file)
    return *folders, folders[-1].parent


def locate(given: Path | str | None, or_bundled: bool) -> tuple[Path, bool]:
    """The claim file or folder to use, and whether it is the set inside the package."""
    if given is not None:
        if not Path(given).exists():
            raise UsageError(f"--claims names {given}, which does not exist")
        return Path(given).resolve(), False
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "claims").is_dir():
            return folder / "claims", False
    if not or_bundled:
        raise UsageError(
            "there is no claims/ folder here or above: name one with --claims, "
            "or start one with `claimcube init`"
        )
    return bundled_claims(), True


def bundled_claims() -> Path:
    # An editable install has no copy inside the package.
    return next(filter(Path.is_dir, (_PACKAGE / "claims", _PACKAGE.parents[1] / "claims")))


@dataclass(frozen=True, eq=False)
class Project:
    """Under a preset, it holds only the files that have that preset."""

    path: Path  # a claim file, or a folder of them
    bundled: bool
    files: Mapping[str, Path]  # by source
    preset: str | None
    _read: Callable[[Path], FileTable]
    _kinds: Kinds

    @classmethod
    def load(cls, path: Path, kinds: Kinds, preset: str | None, bundled: bool = False) -> Self:
        @functools.cache
        def read(file: Path) -> FileTable:
            with within(shown(file)):
                return read_document(file)

        files = claim_files(path) if path.is_dir() else {path.stem: path}
        project = cls(path, bundled, files, preset, read, kinds)
        if preset is not None and preset not in (known := project.presets):
            raise UsageError(f"no claim file has a preset {preset!r}; {nearest(preset, known)}")
        return project

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def presets(self) -> dict[str, str]:
        """What each says, by name."""
        tables = [self._read(path).preset for path in reversed(list(self.files.values()))]
        return {name: preset.says for table in tables for name, preset in table.items()}

    @cached_property
    def sources(self) -> dict[str, Source]:
        loader = Loader(self.files, self._read, self._kinds, self.preset)
        return {
            name: loader.source(name)
            for name, path in self.files.items()
            if self.preset is None or self.preset in self._read(path).preset
        }

    @cached_property
    def claims(self) -> dict[str, Claim]:
        return {c.id: c for source in self.sources.values() for c in source.claims.values()}

    @cached_property
    def tables(self) -> dict[str, Layout]:
        return {t.id: t for source in self.sources.values() for t in source.tables.values()}

    @property
    def preset_suffix(self) -> str:
        """What sets a preset's files apart from the default's: its record, and its cubes."""
        return f".{self.preset}" if self.preset else ""

    def under(self, preset: str | None) -> Self:
        return self if preset == self.preset else replace(self, preset=preset)

    def find_experiment(self, experiment_id: str) -> Experiment | None:
        known = (e for source in self.sources.values() for e in source.experiments.values())
        return next((experiment for experiment in known if experiment.id == experiment_id), None)

    def experiment(self, experiment_id: str) -> Experiment:
        known = {e.id: e for source in self.sources.values() for e in source.experiments.values()}
        if experiment_id not in known:
            hint = nearest(experiment_id, known)
            raise UsageError(f"there is no experiment {experiment_id!r}; {hint}")
        return known[experiment_id]
