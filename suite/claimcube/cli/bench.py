"""The `bench` command, and the options that `bisect --bench` shares with it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

import claimcube
from claimcube.cli.invocation import INTERRUPTED, PATH, Invocation, taking
from claimcube.commands import options
from claimcube.errors import UsageError
from claimcube.files import write_text

if TYPE_CHECKING:
    from claimcube.records.bench_result import BenchResult

_TIMING_OPTIONS = (
    click.option(
        "--factor",
        default=options.FACTOR,
        help=f"The largest ratio of two times that passes. Default: {options.FACTOR}.",
    ),
    click.option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help=f"About how long to time each benchmark. Default: {options.BUDGET}.",
    ),
    click.option("--deadline", type=float, metavar="SECONDS", help="End the whole run by then."),
    click.option(
        "--build/--no-build", default=None, help="Build both sides. Default: only if it must."
    ),
    click.option("--config", type=PATH, help="Only this asv suite. Default: the nearest."),
    click.option("--repo", type=PATH, help="The code's checkout, if the suite is apart from it."),
)


def with_timing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_TIMING_OPTIONS):
        command = option(command)
    return command


def refuse(names: Iterable[str], why: str) -> None:
    """If any of these options was given."""
    source = click.get_current_context().get_parameter_source
    for name in names:
        if source(name) is not ParameterSource.DEFAULT:
            raise UsageError(f"--{name} {why}")


@click.command("bench")
@click.argument("regex", default="")
@click.option("--against", metavar="REV", help="Compare the working tree with this commit.")
@click.option("--history", metavar="A..B", help="Name the commits that moved a benchmark.")
@click.option("--strict", is_flag=True, help="A benchmark that is not decided fails too.")
@with_timing_options
@click.option("--out", type=PATH, help="With --history, the page. Default: in the cache.")
@click.option("--asv", is_flag=True, help="With --history, have asv time it and publish its site.")
@taking(options.BenchOptions)
def bench(
    call: Invocation,
    regex: str,
    against: str | None,
    history: str | None,
    strict: bool,
    out: Path | None,
    asv: bool,
    **how: Any,
) -> int:
    """Compare time and memory with those of an earlier commit.

    Runs the benchmarks, asv's or pytest's, whose names match REGEX. Exits 1 if one is worse by
    more than --factor, and 2 if one crashes.
    """
    call.on_interrupt = "" if against else "The commits that were timed are kept."
    if against is not None and history is None:
        refuse(["out", "asv"], "goes with --history, and not with --against")
        return _gate(call, regex, against, strict, how)
    if history is None or against is not None:
        raise UsageError("give either --against REV (HEAD for uncommitted work) or --history A..B")
    refuse(["strict", "junit", "markdown"], "goes with --against, and not with --history")
    if asv:
        refuse([*how.keys() - {"config"}, "out", "cache"], "does not go with --asv")
        return _site(call, history, regex, how["config"])
    return _history(call, history, regex, out, how)


def _gate(call: Invocation, regex: str, against: str, strict: bool, how: dict[str, Any]) -> int:
    from claimcube.commands.bench_gate import Interrupted
    from claimcube.output import bench as words
    from claimcube.output import documents

    try:
        results = claimcube.bench(regex, against=against, strict=strict, **how, **call.options)
    except Interrupted as interruption:
        results = claimcube.Results(interruption.results, INTERRUPTED)
    each, code = cast("list[BenchResult]", list(results)), results.exit_code
    title = words.outcome(each, code, how["factor"])
    if call.junit:
        write_text(call.junit, documents.as_junit(results, strict))
    if call.markdown:
        print(words.as_markdown(each, title), end="")
        return code
    document = documents.results_fields(results)
    for fields, result in zip(document["claims"], each, strict=True):
        fields |= {"standing": result.standing, "timing": result.timing}
    call.answer(document, words.closing(each, title, code, strict))
    return code


def _history(
    call: Invocation, commits: str, regex: str, out: Path | None, how: dict[str, Any]
) -> int:
    from claimcube.output.bench import history_lines

    history = claimcube.bench_history(commits, regex, out=out, **how, **call.options)
    steps = [
        {"commit": commit.id, "benchmark": step.benchmark, "standing": step.standing}
        for commit, step in history.steps
    ]
    document = {"path": str(history.path), "steps": steps, "commits": history.commits}
    call.answer(document | {"left": history.left}, history_lines(history))
    return 0 if history.is_complete else 2


def _site(call: Invocation, commits: str, regex: str, config: Path | None) -> int:
    from claimcube.output.terminal import line

    site = claimcube.bench_site(commits, regex, config)
    call.answer({"path": str(site)}, [line(f"The site is in {site}: see it with `asv preview`")])
    return 0
