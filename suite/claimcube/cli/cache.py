"""`claimcube keep`, and `claimcube cache` with its commands."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import claimcube
from claimcube.cli.invocation import Invocation, taking
from claimcube.commands import options

if TYPE_CHECKING:
    from claimcube.output.terminal import Line

_MOST_NAMED = 8
with_patterns = click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
with_url = click.argument("url", metavar="URL")
with_outputs = click.option("--outputs", is_flag=True, help="Also the cells' folders and logs.")


@click.command("keep")
@with_patterns
@click.option("--because", required=True, metavar="TEXT", help="Why the results still stand.")
@taking(options.KeepOptions, table=False)
def keep(call: Invocation, patterns: tuple[str, ...], because: str) -> int:
    """Accept cached results although the code has changed.

    Runs no cell. The record and the report say that the results were kept, and why, until
    `--fresh` runs them. Exits 2 if a claim still cannot be judged.
    """
    from claimcube.output.documents import results_fields
    from claimcube.output.formatting import counted
    from claimcube.output.reruns import rerun_lines
    from claimcube.output.terminal import line, wrapped

    kept = claimcube.keep(*patterns, because=because, **call.options)
    lines = [*call.console.table.rows(kept.results), line()]
    for change, count in kept.changes.items():
        lines += wrapped(f"Kept {counted(count, 'cell')}, although {change}.", "bold")
    if not kept.changes:
        lines.append(line("Nothing was kept, since no earlier result is out of date.", "bold"))
    lines += rerun_lines(kept.results.would_run)
    call.answer(results_fields(kept.results) | {"kept": kept.changes}, lines)
    return kept.results.exit_code


@click.group("cache")
def cache() -> None:
    """Share the cached results, measure them, or drop old ones."""


def _some(title: str, names: Sequence[str]) -> Iterator["Line"]:
    from claimcube.output.terminal import wrapped

    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    if names:
        yield from wrapped(f"{title}: {', '.join(names[:_MOST_NAMED])}{more}", "dim")


def _copied(cells: int, folders: int) -> str:
    from claimcube.output.formatting import counted

    told = counted(cells, "cell")
    return f"{told} and {counted(folders, 'folder')}" if folders else told


@cache.command("push")
@with_url
@with_patterns
@with_outputs
@taking(options.ShareOptions, table=False)
def push(call: Invocation, url: str, patterns: tuple[str, ...], outputs: bool) -> int:
    """Copy the claims' cached cells to a shared store.

    URL is a folder, or an fsspec address such as s3://bucket/study. Runs no cell.
    """
    from claimcube.output.formatting import size
    from claimcube.output.reruns import rerun_lines
    from claimcube.output.terminal import line

    pushed = claimcube.cache_push(url, *patterns, outputs=outputs, **call.options)
    sent = f"{size(pushed.bytes)} sent" if pushed.bytes else "all there already"
    lines = [
        line(f"Pushed {_copied(pushed.cells, pushed.folders)} to {pushed.url} ({sent}).", "bold")
    ]
    lines += _some("With a hash of these variables", pushed.variables)
    lines += _some("With these paths outside the project", pushed.paths)
    call.answer(asdict(pushed), [*lines, *rerun_lines(pushed.would_run)])
    return 0


@cache.command("pull")
@with_url
@with_patterns
@with_outputs
@taking(options.ShareOptions, table=False)
def pull(call: Invocation, url: str, patterns: tuple[str, ...], outputs: bool) -> int:
    """Copy the claims' cells from a shared store.

    A result is used only if all that it rests on is the same here. Runs no cell.
    """
    from claimcube.output.formatting import counted, size
    from claimcube.output.reruns import rerun_lines
    from claimcube.output.terminal import line

    pulled = claimcube.cache_pull(url, *patterns, outputs=outputs, **call.options)
    copied = _copied(pulled.cells, pulled.folders)
    told = f"Pulled {copied} from {pulled.url} ({size(pulled.bytes)} read)"
    if pulled.already_here:
        told += f"; {counted(pulled.already_here, 'cell')} here already"
    call.answer(asdict(pulled), [line(f"{told}.", "bold"), *rerun_lines(pulled.would_run)])
    return 0


@cache.command("info")
@taking(options.Cached, table=False)
def info(call: Invocation) -> int:
    """Show the cache's size, by project."""
    from claimcube.output.formatting import size
    from claimcube.output.terminal import line

    found = claimcube.cache_info(**call.options)
    lines = [line(f"{found.path}: {size(found.bytes)}", "bold")]
    row = "{:>9}  {:>9}  {:>9}  {:<10}  {}".format
    if found.projects:
        lines += [line(), line(row("results", "size", "outputs", "last used", "project"), "bold")]
    for each in found.projects:
        day = time.strftime("%Y-%m-%d", time.localtime(each.last_used))
        sizes = size(each.bytes), size(each.output_bytes)
        lines.append(line(row(f"{each.results:,}", *sizes, day, each.path)))
    if found.projects:
        rest = found.bytes - sum(each.bytes + each.output_bytes for each in found.projects)
        told = f"The other {size(rest)} are dependencies, unfinished cells, downloads and builds."
        lines += [line(), line(told, "dim")]
    call.answer(asdict(found) | {"path": str(found.path)}, lines)
    return 0


@cache.command("prune")
@click.option(
    "--days",
    type=float,
    default=options.UNUSED_DAYS,
    metavar="N",
    help=f"Drop what has not been used for N days. Default: {options.UNUSED_DAYS}.",
)
@taking(options.Cached, table=False)
def prune(call: Invocation, days: float) -> int:
    """Drop the results, of any project, that are no longer used."""
    from claimcube.output.formatting import counted, size
    from claimcube.output.terminal import line

    pruned = claimcube.cache_prune(days, **call.options)
    told = f"Dropped {counted(pruned.results, 'result')}, and freed {size(pruned.bytes)}."
    call.answer(asdict(pruned), [line(told, "bold")])
    return 0
