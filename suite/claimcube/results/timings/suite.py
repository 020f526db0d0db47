"""A project's asv suite: its configuration, and the benchmarks in it."""

import ast
import itertools
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from claimcube.errors import UsageError, within
from claimcube.files import shown
from claimcube.labels import Label

CONFIGURATIONS = "asv.conf.json", "asv.conf.jsonc"


def configuration_above(start: Path) -> Path:
    """The nearest one. Many projects keep it in a folder of their own, beside the benchmarks."""
    for folder in (start, *start.parents):
        for pattern in (*CONFIGURATIONS, *(f"*bench*/{name}" for name in CONFIGURATIONS)):
            for path in sorted(folder.glob(pattern)):
                return path
        if (folder / ".git").exists():
            break
    raise UsageError(
        f"there is no asv.conf.json in {start} or above: `claimcube init --bench` writes one, "
        "with a benchmark to start from"
    )


@dataclass(frozen=True)
class Suite:
    path: Path
    settings: Any  # asv's Config

    @classmethod
    def find(cls, start: Path, given: Path | str | None = None) -> Self:
        if not find_spec("asv"):
            raise UsageError("benchmarks are run by asv: pip install 'claimcube[bench]'")
        from asv.config import Config
        from asv.util import UserError

        path = Path(given).resolve() if given else configuration_above(start.resolve())
        with within(shown(path)):
            try:
                suite = cls(path, Config.load(str(path)))
            except (UserError, OSError, ValueError) as problem:
                raise UsageError(str(problem)) from None
            if not suite.folder.is_dir():
                raise UsageError(f"benchmark_dir: there is no folder {shown(suite.folder)}")
            if suite.project.is_relative_to(suite.folder):
                raise UsageError(
                    "benchmark_dir holds the project: give benchmarks their own folder"
                )
        return suite

    @property
    def folder(self) -> Path:
        return Path(self.path.parent, self.settings.benchmark_dir).resolve()

    @property
    def environments(self) -> Path:
        return Path(self.path.parent, self.settings.env_dir).resolve()

    @property
    def project(self) -> Path:
        """Where the code is, which `repo` says unless it is an address."""
        local = Path(self.path.parent, self.settings.repo)
        if not local.is_dir():
            local = next((f for f in self.path.parents if (f / ".git").exists()), self.path.parent)
        return Path(local, self.settings.repo_subdir or "").resolve()

    @property
    def import_roots(self) -> list[Path]:
        """Searched before what is installed, so that a project need not be."""
        source = self.project / "src"
        return [
            self.project,
            *[source] * (source.is_dir() and not (source / "__init__.py").exists()),
        ]

    @property
    def variables(self) -> dict[str, str]:
        """Those that asv gives a benchmark in any environment."""
        folder = str(self.path.parent)
        return {"ASV": "true", "ASV_PROJECT": self.settings.project, "ASV_CONF_DIR": folder}

    def not_its_own(self, home: Path) -> list[str]:
        """Pathspecs that leave out what asv and Python write, in case git is not told to."""
        environments = self.environments
        inside = [environments.relative_to(home)] if environments.is_relative_to(home) else []
        return [":(exclude,glob)**/__pycache__/**", *(f":(exclude,literal){p}" for p in inside)]


class Benchmark(Struct, frozen=True):
    """As asv's runner describes it."""

    name: str
    type: str
    module: str
    params: tuple[tuple[str, ...], ...]  # the repr of each value of each parameter
    param_names: tuple[str, ...]
    version: str  # a digest of its source and its setup's
    timeout: float | None
    setup_cache_key: str | None
    setup_cache_timeout: float | None

    @property
    def cases(self) -> list["Case"]:
        return [Case(self, labels) for labels in itertools.product(*self.params)]

    @property
    def axes(self) -> dict[str, list[Label]]:
        return dict(zip(self.param_names, map(_labels, self.params), strict=True))


class Case(Struct, frozen=True):
    """A benchmark at one combination of its parameters."""

    benchmark: Benchmark
    labels: tuple[str, ...]

    def __str__(self) -> str:
        """As asv's --bench matches it."""
        return self.benchmark.name + f"({', '.join(self.labels)})" * bool(self.labels)


def _labels(reprs: tuple[str, ...]) -> list[Label]:
    """The values themselves, where all are text, all numbers or all true or false."""
    try:
        values = [ast.literal_eval(text) for text in reprs]
    except (ValueError, SyntaxError):
        return list(reprs)
    if any(set(map(type, values)) <= alike for alike in ({str}, {int, float}, {bool})):
        return values
    return [value if isinstance(value, str) else str(value) for value in values]
