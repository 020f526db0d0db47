"""Which benchmarks the difference between two states of a project can reach."""

import contextlib
import json
import tempfile
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from claimcube.cache import Database
from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.git import Checkout, git
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.links import NOTHING, packed, unpacked
from claimcube.results.dependencies.machine import summary_of
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.timings.process import WORKER, Side, Stopped
from claimcube.results.timings.rounds import Round
from claimcube.results.timings.suite import Case, Suite

_PROSE, _PICTURES = (".md", ".rst", ".adoc"), (".svg", ".png", ".jpg", ".gif")
_ENGINE = Path(__file__).parents[2]


class Changes:
    """Made before the base is given today's benchmarks. `after` is None for the working tree."""

    def __init__(
        self, suite: Suite, before: Checkout, after: Checkout | None, cache: Path, built: bool
    ) -> None:
        self._suite, self._before, self._cache, self._home = suite, before, cache, before.home
        commits = [git(each.path, "rev-parse", "HEAD") for each in (before, after) if each]
        names = self._names("diff", "--name-only", "--no-renames", *commits)
        if after is None:
            names += self._names("ls-files", "--others", "--exclude-standard")
        trees = before.path, after.path if after else self._home
        with contextlib.closing(Fingerprints(cache)) as fingerprints:
            self.paths = {self._home / n for n in names if not _same_code(n, trees, fingerprints)}
        # What a benchmark uses can be seen only in the working tree, and never of claimcube.
        ours = any(path.is_relative_to(_ENGINE) for path in self.paths)
        self._observable = not (built or after or ours)
        self._imports_differ: dict[str, bool] = {}

    @cached_property
    def matter(self) -> bool:
        """Whether anything differs but documentation."""
        return not all(map(self._is_documentation, self.paths))

    @cached_property
    def touch_the_benchmarks(self) -> bool:
        return any(path.is_relative_to(self._suite.folder) for path in self.paths)

    def reach(self, side: Side, module: str) -> bool:
        """Whether all its benchmarks must be timed, which is quickly seen from what it imports."""
        if self._observable and module not in self._imports_differ:
            with contextlib.suppress(Stopped), Round() as current:
                (worker,) = current.workers([(side, module)])
                worker.answer()
                worker.ask("imported")
                files = {Path(name).resolve() for name in worker.answer()}
                self._imports_differ[module] = bool(files & self.paths)
        return self._imports_differ.get(module, True)

    def spare(self, side: Side, cases: Sequence[Case], deadline: float) -> dict[Case, bool | None]:
        """Whether each of one module's cases uses nothing that differs.

        None where that was not found out before the deadline, which is by `time.time`.
        """
        if self.reach(side, cases[0].benchmark.module):
            return dict.fromkeys(cases, False)
        together = self._spare(side, cases, deadline)
        if together is not False or len(cases) == 1:
            return dict.fromkeys(cases, together)
        return {case: self._spare(side, [case], deadline) for case in cases}

    def _spare(self, side: Side, cases: Sequence[Case], deadline: float) -> bool | None:
        from claimcube.results.workers.observe import used_by, values_of

        default = self._suite.settings.default_benchmark_timeout
        listed = [(c.benchmark.name, c.labels, c.benchmark.timeout or default) for c in cases]
        task = [str(side.benchmarks), side.search, self._suite.variables, listed]
        key = digest_of(side.python, task).encode()

        def values(used: Dependencies) -> tuple[Dependencies, Dependencies]:
            there = values_of(used, self._before.path, self._cache, self._before)
            return values_of(used, self._home, self._cache), there

        with contextlib.closing(Database(self._cache / "benchmarks-2.sqlite")) as notes:
            if stored := notes.get([key]).get(key):
                now, base = values(used := unpacked(stored)[1])
                if now != base or now == used:
                    return now == base
            if time.time() >= deadline:
                return None
            arguments = json.dumps([*task, tempfile.mkdtemp(dir=side.scratch), deadline])
            command = side.python, WORKER, "rehearsal", "rehearse", arguments
            try:
                used = used_by(command, self._home, self._cache)
            except UsageError:  # timing it will say what is wrong
                return None if time.time() >= deadline else False
            notes.put({key: packed(NOTHING, used)[1]})
        now, base = values(used)
        return now == base

    def _names(self, *command: str) -> list[str]:
        own = ["-z", "--", *self._suite.not_its_own(self._home)]
        return git(self._home, "--no-optional-locks", *command, *own).split("\0")[:-1]

    def _is_documentation(self, path: Path) -> bool:
        """Prose inside a package may be a template, and a benchmark may take some as its input."""
        folders = [folder for folder in path.parents if folder.is_relative_to(self._home)]
        packaged = any(f == self._suite.folder or (f / "__init__.py").exists() for f in folders)
        illustrates = path.suffix in _PICTURES and any(f.name in ("doc", "docs") for f in folders)
        if packaged or not (path.suffix in _PROSE or illustrates):
            return False
        return not any(f"{path.suffix}{quote}".encode() in self._benchmarks_text for quote in "'\"")

    @cached_property
    def _benchmarks_text(self) -> bytes:
        return b"".join(path.read_bytes() for path in self._suite.folder.rglob("*.py"))


def _same_code(name: str, trees: Sequence[Path], fingerprints: Fingerprints) -> bool:
    if not name.endswith(".py"):
        return False
    try:
        return len({summary_of(f"{tree}/{name}", fingerprints).whole for tree in trees}) == 1
    except OSError:  # one of them lacks it
        return False
