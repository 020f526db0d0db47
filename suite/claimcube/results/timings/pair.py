"""Two states of a project to compare, and how their benchmarks line up."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from claimcube.files import locked
from claimcube.git import Checkout, git, top_level
from claimcube.results.contract import Progress
from claimcube.results.timings import builds
from claimcube.results.timings.changes import Changes
from claimcube.results.timings.process import Side, Stopped
from claimcube.results.timings.rounds import discover
from claimcube.results.timings.sides import as_it_lies, scratch_folder, with_todays_benchmarks
from claimcube.results.timings.suite import Case, Suite


@dataclass(frozen=True)
class Pair:
    now: Side
    base: Side  # with today's benchmarks
    as_committed: Side | None  # the base with its own, if it has any
    changes: Changes

    @cached_property
    def cases_now(self) -> list[Case]:
        """Raises Stopped if the benchmarks cannot be imported."""
        return _cases(self.now)

    @cached_property
    def cases_before(self) -> dict[str, Case]:
        """By name, the base's own."""
        if not self.changes.touch_the_benchmarks:
            return {str(case): case for case in self.cases_now}
        try:
            return {str(case): case for case in _cases(self.as_committed)}
        except Stopped:
            return {}


def _cases(side: Side | None) -> list[Case]:
    return [case for benchmark in (discover(side) if side else ()) for case in benchmark.cases]


@contextlib.contextmanager
def checked_out(home: Path, commit: str) -> Iterator[Checkout]:
    with scratch_folder() as folder:
        git(home, "clone", "-q", "--shared", "--no-checkout", str(home), str(folder / home.name))
        git(folder / home.name, "checkout", "-q", "--detach", commit)
        yield Checkout(home, folder / home.name)


@contextlib.contextmanager
def paired(
    suite: Suite, base: str, now: str | None, build: bool | None, cache: Path, progress: Progress
) -> Iterator[Pair]:
    """Of two commits; `now` is None for the working tree."""
    home = top_level(suite.project)
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        before = stack.enter_context(checked_out(home, base))
        after = stack.enter_context(checked_out(home, now)) if now else None
        why = builds.why_built(suite) if build is None else "--build was given" if build else None
        changes = Changes(suite, before, after, cache, observable=not (why or after))
        sides = {
            "change": as_it_lies(suite, scratch, after),
            "base": as_it_lies(suite, scratch, before),
        }
        if why and changes.matter:
            progress.warned(f"asv builds both sides, since {why}.")
            stack.enter_context(locked(builds.environments(suite, cache) / "environments"))
            commits = {"change": now or builds.snapshot(suite, home, scratch), "base": base}
            for role, commit in commits.items():
                python, variables = builds.built(suite, home, commit, role, cache)
                sides[role] = replace(sides[role], search=(), python=python, variables=variables)
        if after:
            with_todays_benchmarks(sides["change"])
        yield Pair(sides["change"], sides["base"], with_todays_benchmarks(sides["base"]), changes)
