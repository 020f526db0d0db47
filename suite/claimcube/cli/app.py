"""The commands. Each imports what it needs, so that `--help` and `list` stay quick."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import claimcube
from claimcube.cli.bench import bench, refuse, with_timing_options
from claimcube.cli.cache import cache, keep
from claimcube.cli.distance import distance
from claimcube.cli.invocation import PATH, Invocation, selection, taking, with_selection
from claimcube.cli.logs import logs
from claimcube.cli.paper import paper
from claimcube.commands import options

if TYPE_CHECKING:
    from claimcube.output.terminal import Line
    from claimcube.records.claim_result import ResultSet

Patterns = tuple[str, ...]
with_patterns = click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
with_claim = click.argument("claim", metavar="ID")
with_strict = click.option(
    "--strict", is_flag=True, help="Fail too if a number moved, or a claim has no record."
)
with_folder = click.option(
    "--output", "-o", type=PATH, default="results", help="The folder to write in. Default: results."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="claimcube")
def app() -> None:
    """Rerun the work that a research claim rests on, and say whether it still holds.

    A PATTERN is a claim's ID (source/name), a source or a glob; none means all. A source is a claim
    file's name. A cell is one run of an experiment, a cube is all of an experiment's results, and
    the record is the results that you last accepted.
    """


app.add_command(bench)
app.add_command(cache)
app.add_command(distance)
app.add_command(keep)
app.add_command(logs)
app.add_command(paper)


def _closing(results: "ResultSet") -> Iterator["Line"]:
    from claimcube.output.terminal import summary, wrapped

    yield from summary(results)
    if figures := [r for r in results if r.skipped_for == "other data"]:
        yield from wrapped(f"Figures skipped: {len(figures)}, since {figures[0].reason}.", "yellow")


@app.command("replicate")
@with_patterns
@with_folder
@taking(options.CheckOptions)
def replicate(call: Invocation, patterns: Patterns, output: Path) -> int:
    """Judge the claims, and write cubes and a report."""
    from claimcube.commands.selection import load, recorded_results
    from claimcube.output.headlines import headlines
    from claimcube.output.terminal import line
    from claimcube.records.claim_result import ResultSet

    results = claimcube.replicate(*patterns, output=output, **call.options)
    project, records = load(options.Options(call.options["claims"], call.options["preset"]))
    recorded = ResultSet(recorded_results(project, records, list(project.claims)))
    table = headlines(project, results, recorded)
    last = line(f"Report: {output / 'index.html'}", "bold")
    call.results(results, "Replication", [*table, *_closing(results), last])
    return results.exit_code


@app.command("check")
@with_patterns
@with_strict
@click.option(
    "--no-run", is_flag=True, help="Judge from the cache, and say what would have to run."
)
@taking(options.CheckOptions)
def check(call: Invocation, patterns: Patterns, strict: bool, no_run: bool) -> int:
    """Judge the claims, and compare them with their record.

    Exits 0 if each agrees with its record, or holds where it has none; 1 if one does not; 2 if
    one could not be judged, or none was.
    """
    from claimcube.output.reruns import rerun_lines
    from claimcube.output.terminal import gate

    results = claimcube.check(*patterns, strict=strict, no_run=no_run, **call.options)
    as_written = not (call.options["settings"] or call.options["inputs"])
    verdict = list(gate(results, strict, recordable=as_written))
    lines = [*rerun_lines(results.would_run), *_closing(results), *verdict]
    call.results(results, verdict[0].plain, lines, strict)
    return results.exit_code


@app.command("record")
@with_patterns
@taking(options.RecordOptions)
def record(call: Invocation, patterns: Patterns) -> int:
    """Judge the claims, and accept the results as the record.

    A claim that cannot be judged keeps its old record, and the exit code is then 2.
    """
    from claimcube.output.formatting import counted, is_table
    from claimcube.output.terminal import line

    results = claimcube.record(*patterns, **call.options)
    refused = sum(result.status() == 2 for result in results)
    gone = sum(result.claim is None for result in results)
    tables = sum(map(is_table, results))
    told = f"Recorded {counted(len(results) - refused - gone - tables, 'claim')}"
    if tables:
        told += f" and {counted(tables, 'table')}"
    if gone:
        told += f"; removed {gone}"
    if refused:
        told += f"; refused {refused} that could not be judged"
    call.results(results, told, [*_closing(results), line(f"{told}.", "bold")])
    return results.exit_code


@app.command("list")
@with_patterns
@taking(options.Choosing)
def list_claims(call: Invocation, patterns: Patterns) -> int:
    """List the claims and their recorded verdicts. Runs nothing."""
    from claimcube.output.terminal import summary

    results = claimcube.list_claims(*patterns, **call.options)
    lines = [*call.console.table.rows(results), *summary(results, cells=False)]
    call.results(results, "Recorded claims", lines)
    return 0


@app.command("explain")
@with_claim
@taking(options.ExplainOptions, table=False)
def explain(call: Invocation, claim: str) -> int:
    """Show one claim in full, and which cells would rerun.

    Runs no cell, but fetches the claim's inputs and reads its result files.
    """
    from claimcube.output.details import explanation_lines
    from claimcube.output.documents import claim_fields

    told = claimcube.explain(claim, **call.options)
    judgement, waiting = told.result.judgement, sum(told.reruns.values())
    fields = claim_fields(told.result) | {"robustness": told.robustness, "cells": told.cells}
    fields["presets"] = claim_fields(told.recorded)["presets"]
    fields |= {"points": judgement.points, "replicates": judgement.replicates}
    cells = {"run": 0, "cached": len(told.cells) - waiting, "would_run": waiting}
    call.answer({"claims": [fields], "cells": cells}, explanation_lines(told))
    return 0


@app.command("run")
@click.argument("experiment", metavar="SOURCE/EXPERIMENT")
@click.option("--output", "-o", type=PATH, help="Save it as netCDF.")
@with_selection
@taking(options.CubeOptions, table=False)
def run(call: Invocation, experiment: str, output: Path | None, sel: tuple[str, ...]) -> int:
    """Run one experiment, or a part of it, and show its cube."""
    from claimcube.output.terminal import line

    cube = claimcube.run(experiment, selection(sel), output, **call.options)
    text = str(cube.drop_attrs())
    if output:
        text += f"\nSaved as {output}"
    document = {"path": output and str(output), "sizes": dict(cube.sizes), "variables": list(cube)}
    call.answer(document | {"cells": call.console.cells}, map(line, text.splitlines()))
    return 0


@app.command("diff")
@click.argument("before", metavar="REV")
@click.argument("after", metavar="[REV]", required=False)
@with_patterns
@click.option("--exit-code", is_flag=True, help="Exit with 1 if any differs.")
@taking(options.Choosing)
def diff(
    call: Invocation, before: str, after: str | None, patterns: Patterns, exit_code: bool
) -> int:
    """Compare the records of two commits.

    With one REV, compare its records with the working tree's. Runs nothing.
    """
    from claimcube.output.terminal import line

    results = claimcube.diff(before, after, *patterns, **call.options)
    changed = sum(result.changed for result in results)
    told = f"{len(results)} differ, of which {changed} changed" if results else "no difference"
    title = f"Since {before}: {told}"
    rows = [*call.console.table.rows(results), line()] if results else []
    call.results(results, title, [*rows, line(title, "bold")], strict=True)
    return results.exit_code if exit_code else 0


@app.command("bisect")
@with_claim
@click.option("--good", required=True, metavar="REV", help="A commit whose record is right.")
@click.option(
    "--bad", default="HEAD", metavar="REV", help="A commit where it has changed. Default: HEAD."
)
@click.option("--strict", is_flag=True, help="A number that moved counts too.")
@click.option("--bench", is_flag=True, help="ID is a benchmark: find where its time moved.")
@with_timing_options
@taking(options.BisectOptions, table=False)
def bisect(
    call: Invocation, claim: str, good: str, bad: str, strict: bool, bench: bool, **how: Any
) -> int:
    """Find the commit that changed a claim, or made a benchmark slower or faster.

    Your working tree and branch are left as they are.
    """
    from claimcube.output.terminal import line

    if bench:
        call.on_interrupt = ""
        refuse(["strict"], "does not go with --bench")
        given = {name: value for name, value in call.options.items() if value}
        commit = claimcube.bench_bisect(claim, good, bad, **how, **given)
    else:
        refuse(how, "goes with --bench")
        commit = claimcube.bisect(claim, good, bad, strict, **call.options)
    call.answer({"id": claim, "commit": commit}, [line(commit)])
    return 0


@app.command("robustness")
@with_patterns
@with_folder
@click.option(
    "--limit",
    default=options.COMBINATIONS,
    metavar="N",
    help=f"Past N combinations, sample N. Default: {options.COMBINATIONS}.",
)
@click.option("--headlines", is_flag=True, help="Only headline claims.")
@taking(options.CheckOptions, table=False)
def robustness(
    call: Invocation, patterns: Patterns, output: Path, limit: int, headlines: bool
) -> int:
    """Judge the claims under their alternative settings.

    Writes a cube for each claim. Where a claim agrees with its record, and neither --set nor
    --input is given, the summary is added to that record.
    """
    from claimcube.output.details import robustness_lines
    from claimcube.output.documents import claim_fields

    sweeps = claimcube.robustness(
        *patterns, limit=limit, headlines=headlines, output=output, **call.options
    )
    claims = [claim_fields(sweep.results[0]) | {"robustness": sweep.summary} for sweep in sweeps]
    lines = (row for sweep in sweeps for row in robustness_lines(sweep.id, sweep.summary))
    call.answer({"claims": claims, "cells": call.console.cells}, lines)
    errors = {f"{r.id}: {r.reason}" for s in sweeps for r in s.results if r.verdict == "error"}
    for error in sorted(errors):
        call.console.warned(error)
    return 2 * bool(errors)


@app.command("report")
@with_patterns
@with_folder
@taking(options.ReportOptions, table=False)
def report(call: Invocation, patterns: Patterns, output: Path) -> int:
    """Write the HTML report from the cache and the records. Runs no cell."""
    from claimcube.output.terminal import line

    page = claimcube.report(*patterns, output=output, **call.options)
    call.answer({"path": str(page)}, [line(f"Report: {page}", "bold")])
    return 0


@app.command("init")
@click.argument("folder", metavar="[DIR]", type=PATH, default=".")
@click.option("--bench", is_flag=True, help="Write an asv.conf.json and a benchmark instead.")
@taking(None, table=False)
def init(call: Invocation, folder: Path, bench: bool) -> int:
    """Write a small claim file and experiment to start from."""
    from claimcube.output.terminal import line

    files = [str(path) for path in claimcube.init(folder, bench)]
    there = "" if folder == Path() else f" in {folder}"
    command = "bench --against HEAD" if bench else "check"
    told = f"Wrote {', '.join(files[:-1])} and {files[-1]}. Next, run `claimcube {command}`{there}."
    call.answer({"files": files}, [line(told)])
    return 0
