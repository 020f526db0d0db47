"""The `bench` command."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import claimcube
from claimcube.cli.invocation import PATH, Invocation, taking
from claimcube.commands import options
from claimcube.errors import UsageError

if TYPE_CHECKING:
    from claimcube.output.terminal import Line
    from claimcube.records.claim_result import ResultSet

_NAMED = 8  # unchanged benchmarks; more are only counted
_STANDINGS = {"fails": "over", "holds": "within", "inconclusive": "undecided", "error": "crashed"}


@click.command("bench")
@click.argument("regex", default="")
@click.option("--against", metavar="REV", help="Compare the working tree with this commit.")
@click.option("--history", metavar="A..B", help="Time these commits, and publish asv's site.")
@click.option(
    "--factor",
    default=options.FACTOR,
    help=f"The largest ratio to REV that passes. Default: {options.FACTOR}.",
)
@click.option("--strict", is_flag=True, help="An undecided benchmark fails too.")
@click.option(
    "--budget",
    type=float,
    metavar="SECONDS",
    help=f"About how long to time each benchmark. Default: {options.BUDGET}.",
)
@click.option(
    "--build/--no-build", default=None, help="Have asv build both sides. Default: only if it must."
)
@click.option("--config", type=PATH, help="asv's settings. Default: the nearest asv.conf.json.")
@taking(options.BenchOptions)
def bench(
    call: Invocation,
    regex: str,
    against: str | None,
    history: str | None,
    config: Path | None,
    **how: Any,
) -> int:
    """Compare time and memory with those of an earlier commit.

    Runs the asv benchmarks whose names match REGEX. Exits 1 if one is worse by more than --factor,
    and 2 if one crashes.
    """
    from claimcube.output.terminal import line

    if (against is None) == (history is None):
        raise UsageError("give either --against REV (HEAD for uncommitted work) or --history A..B")
    if against is None:
        source = click.get_current_context().get_parameter_source
        for name in (*how, "cache", "junit", "markdown"):
            if source(name) is not ParameterSource.DEFAULT:
                raise UsageError(f"--{name} goes with --against, and not with --history")
        site = claimcube.bench_history(str(history), regex, config)
        call.answer(
            {"path": str(site)}, [line(f"The site is in {site}: see it with `asv preview`")]
        )
        return 0
    results = claimcube.bench(regex, against=against, config=config, **how, **call.options)
    title = _outcome(results, how["factor"])
    call.results(results, title, _closing(results, title, against, how["strict"]), how["strict"])
    return results.exit_code


def _by_standing(results: "ResultSet") -> dict[str, list[str]]:
    names = defaultdict(list)
    for result in results:
        standing = getattr(result, "absence", None) or _STANDINGS[result.verdict]
        names[standing].append(result.id.partition("/")[2])
    return names


def _outcome(results: "ResultSet", factor: float) -> str:
    words = {"over": f"over {factor:g} times the base", "within": f"within {factor:g}"}
    words |= {
        "left": "left for a later run",
        "skips itself": "skipped",
        "crashes at the base": "crashed at the base",
    }
    counts = (f"{len(own)} {words.get(key, key)}" for key, own in _by_standing(results).items())
    return f"bench {('passed', 'failed', 'incomplete')[results.exit_code]}: {', '.join(counts)}"


def _closing(results: "ResultSet", title: str, against: str, strict: bool) -> Iterator["Line"]:
    from claimcube.output.formatting import counted
    from claimcube.output.terminal import line, wrapped

    names = _by_standing(results)
    if len(same := names["unchanged"]) < len(results):
        yield line()
    if same:
        which = ", ".join(same) if len(same) <= _NAMED else counted(len(same), "benchmark")
        yield from wrapped(f"Not run, with the same code and inputs at {against}: {which}", "dim")
    if names["undecided"] and not names["over"]:
        passes = "" if strict else " It fails only under --strict."
        yield from wrapped(f"A larger --budget may decide what is undecided.{passes}", "yellow")
    yield from wrapped(title, "bold red" if results.exit_code else "bold green")
    yield from (line(f"    {name}", "red") for name in (*names["over"], *names["crashed"]))
