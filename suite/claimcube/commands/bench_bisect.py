"""Find the commit at which a benchmark became slower or faster, larger or smaller."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from claimcube.commands.bench import AFTER_A_FAILURE, project_of
from claimcube.commands.bench_gate import compare
from claimcube.commands.bench_question import Question
from claimcube.commands.bench_verdicts import Rule
from claimcube.commands.bisect import BAD, CANNOT_TELL, GOOD, WrongEnd, first_bad
from claimcube.commands.options import FACTOR, BenchOptions, Options
from claimcube.errors import UsageError
from claimcube.git import Checkout, commit_of
from claimcube.output.bench import ratio, word_for
from claimcube.output.listener import Listener
from claimcube.records.bench_result import BenchResult, Standing
from claimcube.results.timings.deadline import OutOfTime
from claimcube.results.timings.pair import Project


def bench_bisect(
    name: str,
    good: str,
    bad: str = "HEAD",
    factor: float = FACTOR,
    *,
    budget: float | None = None,
    deadline: float | None = None,
    build: bool | None = None,
    config: Path | str | None = None,
    repo: Path | str | None = None,
    **given: Unpack[BenchOptions],
) -> str:
    """The first commit at which a benchmark differs from `good` by `factor`, as it does at `bad`.

    `name` is as `bench` prints it, or a regular expression. Today's benchmarks time each commit.
    """
    project = project_of(Options.of(given, BenchOptions), deadline, build, config, repo)
    rule = Rule(factor, good, project.suite.path)
    question = Question(rule, name, budget, AFTER_A_FAILURE, prefers_a_name=True)
    search = _Search(project, commit_of(project.home, good), question)
    try:
        return first_bad(project.home, good, bad, search.answer, project.progress.warned)
    except OutOfTime:
        raise UsageError("the deadline came first; the lines above say what is known") from None
    except WrongEnd as end:
        if end.answer != GOOD:
            raise
        raise UsageError(
            f"at {bad}, {name} is no slower than {factor:g} times {good}, and no faster either. "
            "Only commits are searched"
        ) from None


class _Search:
    """The last commit is asked first, and says which benchmarks moved, and which way."""

    def __init__(self, project: Project, base: str, question: Question) -> None:
        self._project, self._base, self._question = project, base, question
        self._sought: Standing | None = None

    def answer(self, checkout: Checkout) -> tuple[int, str]:
        commit = commit_of(checkout.path, "HEAD")
        if commit == self._base and self._sought:
            return GOOD, "is the base"
        found = compare(self._project, self._base, commit, self._question, Listener())
        self._project.deadline.check()
        results = [result for result in found if result.absence != "gone"]
        if not self._sought:
            self._aim_at(results)
        for code in (BAD, CANNOT_TELL, GOOD):
            if matching := [each for each in results if self._code_of(each) == code]:
                result = matching[0]
                told = ratio(result.timing) if result.timing else result.reason
                return code, f"{result.id}: {word_for(result.standing)}, {told}"
        return CANNOT_TELL, "cannot be judged: it is gone"

    def _aim_at(self, results: Sequence[BenchResult]) -> None:
        directions: tuple[Standing, ...] = "over", "faster"
        for standing in directions:
            if names := frozenset(each.name for each in results if each.standing == standing):
                self._sought = standing
                self._question = replace(
                    self._question, names=names, after_a_failure=0 if standing == "over" else None
                )
                return

    def _code_of(self, result: BenchResult) -> int:
        if result.standing == self._sought:
            return BAD
        if result.absence == "unchanged":
            return GOOD
        if not (timing := result.timing) or result.absence:
            return CANNOT_TELL
        if self._sought == "faster":
            is_near = timing.after < self._question.rule.gain * timing.before
            return CANNOT_TELL if is_near else GOOD
        return CANNOT_TELL if result.standing == "undecided" else GOOD
