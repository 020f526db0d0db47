"""Two states of a project to compare, and how their benchmarks line up."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from claimcube.files import locked, shown
from claimcube.git import Checkout, git, top_level
from claimcube.results.checkouts.checkout import checked_out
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
def paired(
    suite: Suite,
    base: str,
    after: Checkout | None,
    build: bool | None,
    cache: Path,
    progress: Progress,
) -> Iterator[Pair]:
    """Of the commit `base`, and a checkout of another or else the working tree."""
    home = top_level(suite.project)
    why = builds.why_built(suite) if build is None else "--build was given" if build else None
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        before = stack.enter_context(checked_out(home, base, ignored_only=after is None))
        changes = Changes(suite, before, after, cache, built=bool(why))
        # The working tree is redirected too, to itself, so that both sides pay for that.
        trees = {"change": after or Checkout(home, home), "base": before}
        sides = {role: as_it_lies(suite, scratch, tree) for role, tree in trees.items()}
        if why and changes.matter:
            progress.warned(f"asv builds both sides, since {why}.")
            stack.enter_context(locked(builds.environments(suite, cache) / "environments"))
            now = (
                git(after.path, "rev-parse", "HEAD")
                if after
                else builds.snapshot(suite, home, scratch)
            )
            for role, commit in (("change", now), ("base", base)):
                python, variables = builds.built(suite, home, commit, role, cache)
                there = sides[role].benchmarks, sides[role].scratch
                sides[role] = Side(suite, *there, python=python, variables=variables)
        elif unbuilt := [path for path in changes.paths if path.suffix in builds.COMPILED]:
            name = shown(min(unbuilt))
            progress.warned(f"{name} differs, and is compiled only if asv.conf.json says how.")
        if after:
            with_todays_benchmarks(sides["change"])
        yield Pair(sides["change"], sides["base"], with_todays_benchmarks(sides["base"]), changes)
