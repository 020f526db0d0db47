"""Two states of a project to compare, each made ready to run today's benchmarks."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import locked
from claimcube.git import Checkout, git, top_level
from claimcube.results.contract import Problem, Progress
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.timings import asv_builds, layout, wheels
from claimcube.results.timings.binaries import Binaries, Made
from claimcube.results.timings.cases import Benchmark, Module
from claimcube.results.timings.changes import COMPILED, Changes
from claimcube.results.timings.deadline import Deadline
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import discover
from claimcube.results.timings.sides import Side, copy_of, give_todays_benchmarks, scratch_folder
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.trees import Tree


class Unbuilt(Exception):
    """The project cannot be imported as it lies, and will be built for the next pair."""


@dataclass
class Project:
    """What all the comparisons of one command share."""

    suite: Suite
    cache: Path
    progress: Progress
    deadline: Deadline
    build: bool | None = None  # as the user asked
    fails_unbuilt: bool = False

    @cached_property
    def home(self) -> Path:
        return top_level(self.suite.project)

    @cached_property
    def binaries(self) -> Binaries:
        return Binaries(self.suite, self.home)

    @cached_property
    def has_compiled_sources(self) -> bool:
        patterns = (f":(icase)*{suffix}" for suffix in COMPILED)
        return bool(git(self.suite.project, "ls-files", "--", *patterns))

    @contextlib.contextmanager
    def paired(self, base: str, commit: str | None) -> Iterator["Pair"]:
        """With no `commit`, the working tree is compared."""
        with contextlib.ExitStack() as stack:
            yield Pair(self, base, commit, stack)


class Pair:
    def __init__(
        self, project: Project, base: str, commit: str | None, stack: contextlib.ExitStack
    ) -> None:
        self.project, self._stack, self._commits = project, stack, (base, commit)
        self.is_of_work = commit is None  # that is not committed
        self.deadline = Deadline(within=project.deadline)
        self.fingerprints = stack.enter_context(contextlib.closing(Fingerprints(project.cache)))
        self._scratch = stack.enter_context(scratch_folder())
        self._made: Made = {}  # what the base was given
        self._is_built = False
        self._own_benchmarks: dict[Module, list[Benchmark]] = {}
        self.base = self._side(self._copy(base))
        # The working tree is redirected too, to itself, so that both sides pay for that.
        home = project.home
        self.now = self._side(self._copy(commit) if commit else Checkout(home, home))
        trees = self.tree(self.base), self.tree(self.now)
        self.changes = Changes(project.suite, home, base, commit, *trees)

    def tree(self, side: Side) -> Tree:
        assert side.checkout
        return Tree(side.checkout.path, self.fingerprints)

    def _copy(self, commit: str | None) -> Checkout:
        suite, home = self.project.suite, self.project.home
        # A new file of the working tree's is part of the change, so the base must not have it.
        copy = copy_of(suite, home, commit, "ignored" if self.is_of_work else "untracked")
        return self._stack.enter_context(copy)

    def _side(self, checkout: Checkout) -> Side:
        scratch = Path(tempfile.mkdtemp(dir=self._scratch))
        return Side(self.project.suite, checkout, scratch, self.project.cache, self.deadline)

    def prepare(self) -> None:
        """Build whatever must be, and put today's benchmarks in place."""
        project = self.project
        if why := self._why_asv_builds():
            self._have_asv_build(why)
        elif why := self._why_built():
            self._give(*self._wheels(why))
        elif made := project.binaries.installed:
            self._give(made, made)
        give_todays_benchmarks(self.base)
        if not self.is_of_work:
            give_todays_benchmarks(self.now)

    def _why_asv_builds(self) -> str | None:
        project, settings = self.project, self.project.suite.settings
        if not settings or project.build is False:
            return None
        if project.build:
            return "--build was given"
        is_the_only_way = settings.build_command and not layout.has_a_recipe(project.suite.project)
        return (
            "only asv.conf.json says how to compile"
            if is_the_only_way and project.has_compiled_sources
            else None
        )

    def _why_built(self) -> str | None:
        project, binaries = self.project, self.project.binaries
        if project.build:
            return "--build was given"
        if project.build is False or not layout.has_a_recipe(project.suite.project):
            self._say_what_is_not_built()
            return None
        if project.fails_unbuilt:
            return "the project cannot be imported as it lies"
        if self.changes.compiled:
            return f"{self.changes.compiled[0]} differs"
        if binaries.existing:
            trees = Tree(project.home, self.fingerprints), self.tree(self.base), self.tree(self.now)
            if len(set(map(binaries.digest_of_sources, trees))) > 1:
                return "what is compiled here is of other sources"
        return None

    def _say_what_is_not_built(self) -> None:
        if not self.changes.compiled:
            return
        said = f"{self.changes.compiled[0]} differs, and is not compiled"
        if self.project.build is None and self.project.binaries.existing:
            raise UsageError(f"{said}: give asv.conf.json a build_command, or pass --no-build")
        self.project.progress.warned(f"{said}.")

    def _wheels(self, why: str) -> list[Made]:
        project, binaries = self.project, self.project.binaries
        of_all = bool(project.build) or not project.has_compiled_sources
        digests = [binaries.digest_of_sources(self.tree(s), of_all) for s in (self.base, self.now)]
        folders = [wheels.folder_of(digest, project.cache) for digest in digests]
        pairs = zip(folders, self._commits, strict=True)
        if due := {folder: commit for folder, commit in pairs if not folder.is_dir()}:
            project.progress.warned(f"Building, since {why}.")
            wheels.build(project.suite, project.home, due, self.deadline)
        self._is_built = True
        return list(map(binaries.of_a_wheel, folders))

    def _give(self, to_the_base: Made, to_now: Made) -> None:
        if self.is_of_work:  # the working tree is left as it is
            self.now = self._side(self._copy(None))
        self._made = to_the_base
        for side, made in ((self.base, to_the_base), (self.now, to_now)):
            assert side.checkout
            self.project.binaries.give(side.checkout, made, self._is_built)

    def _have_asv_build(self, why: str) -> None:
        suite, home, cache = self.project.suite, self.project.home, self.project.cache
        self.project.progress.warned(f"asv builds both sides, since {why}.")
        self._stack.enter_context(locked(asv_builds.environments(suite, cache) / "environments"))
        base, commit = self._commits
        commit = commit or asv_builds.snapshot(suite, home, self._scratch)
        python, variables = asv_builds.built(suite, home, commit, "change", cache)
        self.now = replace(self.now, python=python, variables=variables)
        python, variables = asv_builds.built(suite, home, base, "base", cache)
        self.base = replace(self.base, python=python, variables=variables)
        self._is_built = True

    def build_if_that_could_help(self, problem: Problem) -> None:
        """Raises Unbuilt, if the failure of an import may be for want of a build."""
        project = self.project
        if self._is_built or project.build is False or project.binaries.existing:
            return
        is_missing = any(name in problem.reason for name in ("ImportError", "ModuleNotFoundError"))
        if not (is_missing and layout.has_a_recipe(project.suite.project)):
            return
        packages = (path.name for path in layout.top_levels(project.suite.project) if path.is_dir())
        is_generated = any(f"No module named '{name}." in problem.reason for name in packages)
        if project.has_compiled_sources or is_generated:
            project.fails_unbuilt = True
            raise Unbuilt

    @cached_property
    def edited_benchmarks(self) -> set[Path]:
        """Where the base's own differ from today's."""
        home, suite = self.project.home, self.project.suite
        return set(filter(suite.holds, (home / name for name in self.changes.names)))

    @cached_property
    def as_committed(self) -> Side:
        """The base, with its own benchmarks."""
        checkout = self._copy(self._commits[0])
        self.project.binaries.give(checkout, self._made, self._is_built)
        return replace(self._side(checkout), python=self.base.python, variables=self.base.variables)

    def benchmarks_before(self, module: Module) -> list[Benchmark]:
        """The base's own, in a module that was edited."""
        if module not in self._own_benchmarks:
            self._own_benchmarks[module] = []
            if self.as_committed.place(Path(module.file)).exists():
                with contextlib.suppress(Stopped):
                    self._own_benchmarks[module] = discover(self.as_committed, module)
        return self._own_benchmarks[module]
