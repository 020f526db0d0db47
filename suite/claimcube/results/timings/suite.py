"""A project's benchmarks: an asv suite, pytest's, or both."""

import itertools
import pkgutil
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from claimcube.errors import UsageError, within
from claimcube.files import shown
from claimcube.git import git, top_level
from claimcube.results.timings import layout
from claimcube.results.timings.cases import Case, Module
from claimcube.results.timings.pytest_files import benchmark_tests

CONFIGURATIONS = "asv.conf.json", "asv.conf.jsonc"
TEST_TIMEOUT = 600.0  # seconds; pytest itself has none
_NO_SUITE = "`claimcube init --bench` writes one, with a benchmark to start from"


def _configurations(start: Path) -> Iterator[Path]:
    """The nearest first. Many projects keep it in a folder of their own, beside the benchmarks."""
    for folder in (start, *start.parents):
        for pattern in (*CONFIGURATIONS, *(f"*bench*/{name}" for name in CONFIGURATIONS)):
            yield from sorted(folder.glob(pattern))
        if (folder / ".git").exists():
            break


def configuration_above(start: Path) -> Path:
    if path := next(_configurations(start), None):
        return path
    raise UsageError(f"there is no asv.conf.json in {start} or above: {_NO_SUITE}")


@dataclass(frozen=True)
class Suite:
    project: Path  # where the code is
    path: Path  # of asv's settings; with none, the folder that has the tests
    settings: Any = None  # asv's Config
    tests: tuple[str, ...] = ()  # in `tests_root`, the files that have benchmarks for pytest

    @classmethod
    def find(
        cls, start: Path, config: Path | str | None = None, repo: Path | str | None = None
    ) -> Self:
        """All the benchmarks of the project at `start`; with `config`, only that asv suite."""
        if repo and not Path(repo).is_dir():
            raise UsageError(f"--repo: there is no folder {repo}")
        given = Path(repo).resolve() if repo else None
        path = Path(config).resolve() if config else next(_configurations(start.resolve()), None)
        if path is None:
            here = layout.project_around(start.resolve())
            if not (tests := benchmark_tests(here)):
                raise UsageError(
                    f"no test uses pytest's benchmark fixture or mark, and there is no "
                    f"asv.conf.json in {start} or above: {_NO_SUITE}"
                )
            return cls(given or here, here, tests=tests)
        settings = _settings(path)
        with within(shown(path)):
            project = Path(given or _repository(path, settings), settings.repo_subdir or "")
        suite = cls.of_asv(path, settings, project.resolve())
        if config or not path.is_relative_to(top_level(suite.project)):
            return suite
        return cls(suite.project, path, settings, benchmark_tests(suite.project))

    @classmethod
    def for_claims(cls, path: Path) -> Self:
        """A claim times whatever code its benchmark imports, so it needs no repository."""
        settings = _settings(path)
        local = Path(path.parent, settings.repo)
        project = local if local.is_dir() else _around(path)
        return cls.of_asv(path, settings, Path(project, settings.repo_subdir or "").resolve())

    @classmethod
    def of_asv(cls, path: Path, settings: Any, project: Path) -> Self:
        suite = cls(project, path, settings)
        with within(shown(path)):
            if not suite.folder.is_dir():
                raise UsageError(f"benchmark_dir: there is no folder {shown(suite.folder)}")
            if project.is_relative_to(suite.folder):
                raise UsageError(
                    "benchmark_dir holds the project: give benchmarks their own folder"
                )
        return suite

    @cached_property
    def folder(self) -> Path:
        """Of asv's benchmarks."""
        return Path(self.path.parent, self.settings.benchmark_dir).resolve()

    @property
    def tests_root(self) -> Path:
        return self.project if self.settings else self.path

    @cached_property
    def environments(self) -> Path:
        return Path(self.path.parent, self.settings.env_dir).resolve()

    @cached_property
    def import_roots(self) -> list[Path]:
        """Searched before what is installed, so that a project need not be."""
        return layout.import_roots(self.project)

    @cached_property
    def modules(self) -> list[Module]:
        tests = [Module("pytest", name, str(self.tests_root / name)) for name in self.tests]
        if not self.settings:
            return tests
        files = [("", self.folder / "__init__.py"), *_modules_in(self.folder, "")]
        return [
            Module("asv", name, str(file), variables, variant)
            for variables, variant in self._variants()
            for name, file in files
            if file.is_file() and file.stat().st_size
        ] + tests

    def modules_of(self, files: Iterable[Path]) -> list[Module]:
        """Of asv's files that the working tree no longer has."""
        modules = []
        for file in (each for each in files if each.suffix == ".py"):
            parts = file.relative_to(self.folder).with_suffix("").parts
            name = ".".join(part for part in parts if part != "__init__")
            modules += [Module("asv", name, str(file), *each) for each in self._variants()]
        return modules

    def data_files(self) -> list[Path]:
        """Those among asv's benchmarks that git holds, or would."""
        try:
            listed = git(
                self.folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"
            )
        except UsageError:
            return []
        paths = (self.folder / name for name in listed.split("\0") if "__pycache__" not in name)
        return [p for p in paths if p.is_file() and not p.is_relative_to(self.environments)]

    def _variants(self) -> Iterator[tuple[tuple[tuple[str, str | None], ...], str]]:
        matrix = self.settings.matrix or {}
        given = {**matrix.get("env", {}), **matrix.get("env_nobuild", {})}
        choices = {
            name: (values or [""]) if isinstance(values, list) else [values]
            for name, values in given.items()
        }
        for values in itertools.product(*choices.values()):
            variables = tuple(zip(choices, values, strict=True))
            telling = [
                f"no {name}" if value is None else f"{name}={value}"
                for name, value in variables
                if len(choices[name]) > 1
            ]
            yield variables, f" [{', '.join(telling)}]" if telling else ""

    def holds(self, path: Path) -> bool:
        """Whether a file of the working tree is part of the benchmarks."""
        if self.settings and path.is_relative_to(self.folder):
            return True
        return path in self._test_files

    @cached_property
    def _test_files(self) -> set[Path]:
        return {self.tests_root / name for name in self.tests}

    def timeout_of(self, case: Case) -> float:
        if case.module.harness == "pytest":
            return TEST_TIMEOUT
        return float(case.benchmark.timeout or self.settings.default_benchmark_timeout)

    @property
    def may_fork(self) -> bool:
        return not self.settings or self.settings.launch_method != "spawn"

    def not_its_own(self, home: Path) -> list[str]:
        """Pathspecs that leave out what asv and Python write, in case git is not told to."""
        pathspecs = [":(exclude,glob)**/__pycache__/**"]
        if self.settings and self.environments.is_relative_to(home):
            pathspecs.append(f":(exclude,literal){self.environments.relative_to(home)}")
        return pathspecs


def _settings(path: Path) -> Any:
    if not find_spec("asv"):
        raise UsageError("benchmarks are run by asv: pip install 'claimcube[bench]'")
    from asv.config import Config
    from asv.util import UserError

    with within(shown(path)):
        try:
            return Config.load(str(path))
        except (UserError, OSError, ValueError) as problem:
            raise UsageError(str(problem)) from None


def _modules_in(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for found in pkgutil.iter_modules([str(folder)]):
        if found.ispkg:
            yield prefix + found.name, folder / found.name / "__init__.py"
            yield from _modules_in(folder / found.name, f"{prefix}{found.name}.")
        else:
            yield prefix + found.name, folder / f"{found.name}.py"


def _around(path: Path) -> Path:
    return next((folder for folder in path.parents if (folder / ".git").exists()), path.parent)


def _repository(path: Path, settings: Any) -> Path:
    """Where `repo` is an address, this checkout stands for it only if it is a clone of that one."""
    if (local := Path(path.parent, settings.repo)).is_dir():
        return local
    here = _around(path)
    remotes = git(here, "remote", "--verbose").split()[1::3]
    if _name_in(settings.repo) in map(_name_in, remotes):
        return here
    if layout.provides(Path(here, settings.repo_subdir or ""), settings.project):
        return here
    raise UsageError(
        f"these benchmarks are for {settings.repo}: name your checkout of it with --repo PATH"
    )


def _name_in(address: str) -> str:
    return re.split("[/:]", address.rstrip("/"))[-1].removesuffix(".git").lower()
