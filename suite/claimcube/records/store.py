"""A project's record files, in its tree or at a commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from claimcube.claimfiles.documents import files_under
from claimcube.claimfiles.patterns import source_and_name
from claimcube.claimfiles.project import Project
from claimcube.errors import UsageError, within
from claimcube.files import locked, read_text, shown, write_text
from claimcube.git import git
from claimcube.records.format import Record, parse_record, record_text
from claimcube.verdicts.judgement import Judgement

SUFFIX = ".record.json"


class Records:
    """Those of the project's preset, or of none. With a `commit`, as they were there."""

    def __init__(self, project: Project, commit: str | None = None) -> None:
        self.project, self._commit = project, commit
        self._ending = project.preset_suffix + SUFFIX
        self._read: dict[str, Record] = {}

    def file_name(self, source: str) -> str:
        """From the project's folder of claims."""
        twin = f"{source}.{self.project.preset}"
        if self.project.preset and (self.project.folder / f"{twin}.toml").exists():
            raise UsageError(f"{twin}.toml and a preset of {source}.toml would share a record")
        return source + self._ending

    @cached_property
    def _stored(self) -> set[str]:
        folder = self.project.folder
        if self._commit:
            return set(git(folder, "ls-tree", "-rz", "--name-only", self._commit, ".").split("\0"))
        return {path.relative_to(folder).as_posix() for path in files_under(folder, SUFFIX)}

    @cached_property
    def sources(self) -> list[str]:
        """A folder's include those whose claim file is gone."""
        project = self.project
        if not project.path.is_dir():
            return [project.path.stem]
        stems = (n.removesuffix(self._ending) for n in self._stored if n.endswith(self._ending))
        left = [stem for stem in sorted(stems) if project.preset or not self._is_a_presets(stem)]
        return list(dict.fromkeys([*project.sources, *left]))

    def _is_a_presets(self, stem: str) -> bool:
        if stem in self.project.files or "." not in stem:
            return False
        return stem.rpartition(".")[2] in self.project.presets or bool(self.of(stem).preset)

    def of(self, source: str) -> Record:
        if source not in self._read:
            self._read[source] = self._load(self.file_name(source))
        return self._read[source]

    def _load(self, name: str) -> Record:
        folder = self.project.folder
        if self._commit is None:
            with within(shown(path := folder / name)):
                return parse_record(read_text(path)) if path.exists() else Record()
        if name not in self._stored:
            return Record()
        with within(f"{name} at {self._commit[:10]}"):
            return parse_record(git(folder, "show", f"{self._commit}:./{name}"))

    def recorded(self, claim_id: str) -> Judgement | None:
        source, name = source_and_name(claim_id)
        return self.of(source).claims.get(name)

    def all(self) -> dict[str, Judgement]:
        """By claim ID."""
        return {f"{s}/{name}": j for s in self.sources for name, j in self.of(s).claims.items()}

    @contextmanager
    def editing(self, source: str) -> Iterator[Record]:
        """The record as it is now, to change. Other writers wait, so that none loses a claim."""
        path = Path(self.project.folder, name := self.file_name(source))
        with locked(path):
            record = self._read[source] = self._load(name)
            yield record
            record.preset = self.project.preset
            if record.claims:
                write_text(path, record_text(record))
            else:
                path.unlink(missing_ok=True)
