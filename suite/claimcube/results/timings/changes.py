"""Which benchmarks the difference between two states of a project can reach."""

import contextlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from claimcube.git import Checkout, git
from claimcube.results.timings.process import Side, Stopped
from claimcube.results.timings.rounds import Round
from claimcube.results.timings.suite import Case, Suite

_PROSE = ".md", ".rst", ".adoc"


class Changes:
    """Made before the base is given today's benchmarks. `after` is None for the working tree."""

    def __init__(
        self, suite: Suite, before: Checkout, after: Checkout | None, cache: Path, observable: bool
    ) -> None:
        self._suite, self._home, self._observable = suite, before.home, observable
        self._imports_differ: dict[str, bool] = {}
        commits = [git(each.path, "rev-parse", "HEAD") for each in (before, after) if each]
        listed = self._names("diff", "--name-only", "--no-renames", *commits)
        if after is None:
            listed += self._names("ls-files", "--others", "--exclude-standard")
        self.paths = {self._home / name for name in listed}

    def _names(self, *command: str) -> list[str]:
        own = ["-z", "--", *self._suite.not_its_own(self._home)]
        return git(self._home, "--no-optional-locks", *command, *own).split("\0")[:-1]

    @cached_property
    def matter(self) -> bool:
        """Whether anything differs but documentation."""
        return not all(map(self._is_documentation, self.paths))

    @cached_property
    def touch_the_benchmarks(self) -> bool:
        return any(path.is_relative_to(self._suite.folder) for path in self.paths)

    def _is_documentation(self, path: Path) -> bool:
        """Prose inside a package may be a template, or a benchmark's input."""
        folders = [folder for folder in path.parents if folder.is_relative_to(self._home)]
        packaged = any(f == self._suite.folder or (f / "__init__.py").exists() for f in folders)
        return path.suffix.lower() in _PROSE and not packaged

    def reach(self, side: Side, module: str) -> bool:
        """Whether all its benchmarks must be timed, which is quickly seen from what it imports."""
        if module not in self._imports_differ:
            self._imports_differ[module] = True
            with contextlib.suppress(Stopped), Round() as current:
                if self._observable:
                    (worker,) = current.workers([(side, module)])
                    worker.answer()
                    worker.ask("imported")
                    files = {Path(name).resolve() for name in worker.answer()}
                    self._imports_differ[module] = bool(files & self.paths)
        return self._imports_differ[module]

    def unreached(self, side: Side, cases: Sequence[Case]) -> list[Case]:
        return []
