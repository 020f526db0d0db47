"""Time each commit of a range against the one before, and name those at which a benchmark moved."""

import platform
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import msgspec

from claimcube.cache import Database
from claimcube.commands.asv_history import asv_site
from claimcube.commands.bench import project_of
from claimcube.commands.bench_gate import compare
from claimcube.commands.bench_question import Question
from claimcube.commands.bench_verdicts import Rule
from claimcube.commands.options import FACTOR, BenchOptions, Options
from claimcube.errors import UsageError
from claimcube.files import digest_of, file_digest, write_text
from claimcube.git import commit_of, git
from claimcube.html_report.timeline import timeline_page
from claimcube.output.bench import step_line
from claimcube.output.listener import Listener
from claimcube.records.bench_result import Commit, History, Measurement
from claimcube.results.timings.pair import Project
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.trace_store import database_in, setting_of
from claimcube.results.timings.wheels import BuildFailure


def bench_history(
    commits: str,
    regex: str = "",
    config: Path | str | None = None,
    *,
    factor: float = FACTOR,
    budget: float | None = None,
    deadline: float | None = None,
    build: bool | None = None,
    repo: Path | str | None = None,
    out: Path | str | None = None,
    **given: Unpack[BenchOptions],
) -> History:
    """Find the steps in a range of commits, A..B, and draw them on a page, which is `out`.

    A commit that was timed before is not timed again.
    """
    project = project_of(Options.of(given, BenchOptions), deadline, build, config, repo)
    line = _first_parents(project.home, commits)
    question = Question(Rule(factor, "", project.suite.path), regex, budget, comparisons=len(line))
    setting = digest_of(_setting(project.suite), regex, factor, budget, build)
    timed = []
    with database_in(project.cache) as database:
        for commit, parent, subject in line:
            key = digest_of(setting, parent, commit).encode()
            found = _timed(project, question, database, key, parent, Commit(commit, subject, []))
            if found is None:
                break
            timed.append(found)
    usual = project.cache / "history" / f"{project.home.name}-{digest_of(project.home, regex)}.html"
    history = History(line[0][1], timed, Path(out or usual).absolute(), len(line) - len(timed))
    write_text(history.path, timeline_page(history, project.home.name, factor))
    return history


def bench_site(commits: str, regex: str = "", config: Path | str | None = None) -> Path:
    """Have asv time a range of commits, A..B, and publish its site, whose folder is returned."""
    suite = Suite.find(Path.cwd(), config)
    if not suite.settings:
        raise UsageError("--asv needs an asv.conf.json")
    _first_parents(suite.project, commits)
    return asv_site(suite, _span(suite.project, commits), regex)


def _span(home: Path, commits: str) -> str:
    first, dots, last = commits.partition("..")
    if not (first and dots) or last.startswith("."):
        raise UsageError(
            f"--history takes a range of commits, such as HEAD~5..HEAD, not {commits!r}"
        )
    return "..".join(commit_of(home, end) for end in (first, last or "HEAD"))


def _first_parents(home: Path, commits: str) -> list[tuple[str, str, str]]:
    """Each commit, its parent and its subject, from the oldest. A merge stands for its branch."""
    options = "--first-parent", "--reverse", "--no-show-signature", "-z", "--format=%H %P%n%s"
    line = []
    for entry in filter(None, git(home, "log", *options, _span(home, commits)).split("\0")):
        ids, _, subject = entry.partition("\n")
        commit, *parents = ids.split()
        if parents:
            line.append((commit, parents[0], subject))
    if not line:
        raise UsageError(f"there is no commit in {commits}: the older one comes first")
    return line


def _setting(suite: Suite) -> str:
    """A ratio holds for one machine, its libraries and today's benchmarks."""
    files = [Path(module.file) for module in suite.modules]
    if suite.settings:
        files += suite.data_files()
    contents = [(str(path), file_digest(path)) for path in sorted(set(files))]
    return digest_of(setting_of(suite), platform.node(), suite.modules, contents)


def _timed(
    project: Project,
    question: Question,
    database: Database,
    key: bytes,
    parent: str,
    commit: Commit,
) -> Commit | None:
    """None if the deadline came first."""
    if stored := database.get([key]).get(key):
        commit.measurements = msgspec.json.decode(stored, type=list[Measurement])
        commit.is_cached = True
        return commit
    if project.deadline.left <= 0:
        return None
    asked = replace(question, rule=replace(question.rule, against=parent[:8]))
    try:
        results = compare(project, parent, commit.id, asked, Listener())
    except BuildFailure as failure:
        commit.measurements = [Measurement("all", "crashed", None, str(failure))]
        return commit
    if any(result.absence == "left" for result in results):
        return None
    commit.measurements = [
        Measurement(result.name, result.standing, result.timing, result.reason or "")
        for result in results
        if result.absence not in ("unchanged", "gone")
    ]
    for each in commit.measurements:
        if each.standing in ("over", "faster"):
            project.progress.warned(step_line(commit, each))
    # A crash may be the machine's doing.
    if not any(each.standing.startswith("crash") for each in commit.measurements):
        database.put({key: msgspec.json.encode(commit.measurements)})
    return commit
