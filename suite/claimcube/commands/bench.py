"""The runtime gate: is any benchmark slower, or larger, than at another commit?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from claimcube.cache import cache_folder
from claimcube.commands.bench_gate import compare
from claimcube.commands.bench_question import Question
from claimcube.commands.bench_verdicts import Rule
from claimcube.commands.options import FACTOR, BenchOptions, Options
from claimcube.commands.selection import listener_of
from claimcube.errors import UsageError
from claimcube.git import commit_of
from claimcube.output.notebook import Results
from claimcube.records.bench_result import BenchResult
from claimcube.results.timings.deadline import Deadline
from claimcube.results.timings.pair import Project
from claimcube.results.timings.suite import Suite

AFTER_A_FAILURE = 15  # seconds that the other benchmarks get, unless a larger budget is given


def bench(
    regex: str = "",
    *,
    against: str,
    factor: float = FACTOR,
    strict: bool = False,
    budget: float | None = None,
    deadline: float | None = None,
    build: bool | None = None,
    config: Path | str | None = None,
    repo: Path | str | None = None,
    **given: Unpack[BenchOptions],
) -> Results:
    """Compare the working tree with a commit, on the benchmarks that match.

    `exit_code` is 1 if one takes over `factor` times the time or memory, or with `strict` is
    undecided after about `budget` seconds; 2 if one crashes, or if none could be judged.
    """
    options = Options.of(given, BenchOptions)
    project = project_of(options, deadline, build, config, repo)
    rule = Rule(factor, against, project.suite.path)
    question = Question(rule, regex, budget, max(AFTER_A_FAILURE, budget or 0))
    base = commit_of(project.home, against)
    return results_of(compare(project, base, None, question, listener_of(options)), strict)


def project_of(
    options: Options,
    deadline: float | None,
    build: bool | None,
    config: Path | str | None,
    repo: Path | str | None,
) -> Project:
    if deadline is not None and not deadline > 0:
        raise UsageError(f"--deadline is a number of seconds above 0, not {deadline:g}")
    end = Deadline(deadline)
    suite = Suite.find(Path.cwd(), config, repo)
    return Project(suite, cache_folder(options.cache), listener_of(options), end, build)


def results_of(results: Sequence[BenchResult], strict: bool) -> Results:
    """A run that judged nothing, for want of time or of a base that works, is no pass."""
    absences = {result.absence for result in results}
    is_blind = None not in absences and "left" in absences
    is_blind |= absences <= {"crashes at the base", "skips itself"}
    code = 2 if is_blind else max(result.status(strict) for result in results)
    return Results(results, code, sum(len(result.judgement.replicates) for result in results))
