"""The commands. Each imports what it needs, so that `--help` and `list` stay quick."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

import claimcube
from claimcube.cli.shared import PATH, Call, literal, pairs, shared
from claimcube.options import COMBINATIONS

if TYPE_CHECKING:
    from claimcube.judging.verdict import Results
    from claimcube.output.terminal import Line

Patterns = tuple[str, ...]
with_patterns = click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
with_claim = click.argument("claim", metavar="ID")
with_strict = click.option("--strict", is_flag=True, help="Drift counts as a change.")
with_folder = click.option("--output", "-o", type=PATH, default="results", help="Else results/.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="claimcube")
def app() -> None:
    """Rerun the work that a research claim rests on, and say whether it still holds.

    A PATTERN is a claim's ID (source/name), a source or a glob; none means all.
    """


def _closing(results: "Results") -> Iterator["Line"]:
    from claimcube.output.terminal import summary, wrapped

    yield from summary(results)
    if figures := [v for v in results if v.figure_elsewhere]:
        yield from wrapped(f"Figures skipped: {len(figures)}, since {figures[0].reason}.", "yellow")


@app.command("replicate")
@with_patterns
@with_folder
@shared()
def replicate(call: Call, patterns: Patterns, output: Path) -> int:
    """Judge the claims, and write cubes and a report."""
    from claimcube.output.headlines import headlines
    from claimcube.output.terminal import line

    results = claimcube.replicate(*patterns, output=output, **call.shared)
    recorded = claimcube.list_claims(claims=call.shared["claims"])
    last = line(f"Report: {output / 'index.html'}", "bold")
    call.verdicts(results, "Replication", [*headlines(results, recorded), *_closing(results), last])
    return results.exit_code


@app.command("check")
@with_patterns
@with_strict
@shared()
def check(call: Call, patterns: Patterns, strict: bool) -> int:
    """The gate: compare the claims with their record.

    Exits 0 if each agrees with its record, or holds where it has none; 1 if one does not; 2 if
    one could not be judged.
    """
    from claimcube.output.terminal import gate

    results = claimcube.check(*patterns, strict=strict, **call.shared)
    as_written = not (call.shared["settings"] or call.shared["inputs"])
    verdict = list(gate(results, strict, recordable=as_written))
    call.verdicts(results, verdict[0].plain, [*_closing(results), *verdict], strict)
    return results.exit_code


@app.command("record")
@with_patterns
@shared()
def record(call: Call, patterns: Patterns) -> int:
    """Accept today's results as the record."""
    from claimcube.output.terminal import line
    from claimcube.output.words import counted

    results = claimcube.record(*patterns, **call.shared)
    refused = sum(verdict.status() == 2 for verdict in results)
    gone = sum(verdict.claim is None for verdict in results)
    told = f"Recorded {counted(len(results) - refused - gone, 'claim')}"
    told += f"; removed {gone}" * bool(gone)
    told += f"; refused {refused} that could not be judged" * bool(refused)
    call.verdicts(results, told, [*_closing(results), line(f"{told}.", "bold")])
    return results.exit_code


@app.command("list")
@with_patterns
@shared()
def list_claims(call: Call, patterns: Patterns) -> int:
    """The claims and their recorded verdicts. Runs nothing."""
    from claimcube.output.terminal import summary

    results = claimcube.list_claims(*patterns, **call.shared)
    lines = [*call.screen.table.rows(results), *summary(results, cells=False)]
    call.verdicts(results, "Recorded claims", lines)
    return 0


@app.command("explain")
@with_claim
@shared(table=False)
def explain(call: Call, claim: str) -> int:
    """One claim in full, and what would rerun. Runs nothing."""
    from claimcube.output.details import explanation_lines
    from claimcube.output.documents import claim_fields

    told = claimcube.explain(claim, **call.shared)
    judgement, waiting = told.verdict.judgement, sum(told.reruns.values())
    fields = claim_fields(told.verdict) | {"robustness": told.robustness, "cells": told.cells}
    fields |= {"points": judgement.points, "replicates": judgement.replicates}
    cells = {"run": 0, "cached": len(told.cells) - waiting, "would_run": waiting}
    call.answer({"claims": [fields], "cells": cells}, explanation_lines(told))
    return 0


@app.command("run")
@click.argument("experiment", metavar="SOURCE/EXPERIMENT")
@click.option("--output", "-o", type=PATH, help="Save it as netCDF.")
@click.option("--sel", multiple=True, metavar="DIM=LABEL", help="Only these labels.")
@shared(table=False)
def run(call: Call, experiment: str, output: Path | None, sel: tuple[str, ...]) -> int:
    """One experiment's cube, or a part of it."""
    from claimcube.output.terminal import line

    chosen: dict[str, list[bool | int | float | str]] = {}
    for dim, text in pairs("--sel", sel):
        for label in text.split(","):
            value = literal(label.strip())
            chosen.setdefault(dim, []).append(
                value if isinstance(value, int | float | str) else label
            )
    cube = claimcube.run(experiment, chosen, output, **call.shared)
    text = f"{cube.drop_attrs()}" + f"\nSaved as {output}" * bool(output)
    document = {"path": output and str(output), "sizes": dict(cube.sizes), "variables": list(cube)}
    call.answer(document | {"cells": call.screen.cells}, map(line, text.splitlines()))
    return 0


@app.command("diff")
@click.argument("before", metavar="REV")
@click.argument("after", metavar="[REV]", required=False)
@with_patterns
@click.option("--exit-code", is_flag=True, help="Exit with 1 if any differs.")
@shared()
def diff(call: Call, before: str, after: str | None, patterns: Patterns, exit_code: bool) -> int:
    """Compare two commits' records, or one's with today's."""
    from claimcube.output.terminal import line

    results = claimcube.diff(before, after, *patterns, **call.shared)
    changed = sum(verdict.changed for verdict in results)
    told = f"{len(results)} differ, of which {changed} changed" if results else "no difference"
    title = f"Since {before}: {told}"
    rows = [*call.screen.table.rows(results), line()] if results else []
    call.verdicts(results, title, [*rows, line(title, "bold")], strict=True)
    return results.exit_code if exit_code else 0


@app.command("bisect")
@with_claim
@click.option("--good", required=True, metavar="REV", help="A commit whose record is right.")
@click.option("--bad", default="HEAD", metavar="REV", help="One where it has changed; else HEAD.")
@with_strict
@shared(table=False)
def bisect(call: Call, claim: str, good: str, bad: str, strict: bool) -> int:
    """Find the first commit at which a claim changed."""
    from claimcube.output.terminal import line

    commit = claimcube.bisect(claim, good, bad, strict, **call.shared)
    call.answer({"id": claim, "commit": commit}, [line(commit)])
    return 0


@app.command("robustness")
@with_patterns
@with_folder
@click.option("--limit", default=COMBINATIONS, metavar="N", help="Past N combinations, sample N.")
@click.option("--headlines", is_flag=True, help="Only headline claims.")
@shared(table=False)
def robustness(call: Call, patterns: Patterns, output: Path, limit: int, headlines: bool) -> int:
    """Judge claims over their alternatives."""
    from claimcube.output.details import robustness_lines
    from claimcube.output.documents import claim_fields

    sweeps = claimcube.robustness(
        *patterns, limit=limit, headlines=headlines, output=output, **call.shared
    )
    claims = [claim_fields(sweep.verdicts[0]) | {"robustness": sweep.summary} for sweep in sweeps]
    lines = (row for sweep in sweeps for row in robustness_lines(sweep.id, sweep.summary))
    call.answer({"claims": claims, "cells": call.screen.cells}, lines)
    errors = {f"{v.id}: {v.reason}" for s in sweeps for v in s.verdicts if v.verdict == "error"}
    for error in sorted(errors):
        call.screen.warned(error)
    return 2 * bool(errors)


@app.command("report")
@with_patterns
@with_folder
@shared(table=False)
def report(call: Call, patterns: Patterns, output: Path) -> int:
    """Write index.html from the cache and the records. Runs nothing."""
    from claimcube.output.terminal import line

    page = claimcube.report(*patterns, output=output, **call.shared)
    call.answer({"path": str(page)}, [line(f"Report: {page}", "bold")])
    return 0


@app.command("init")
@click.argument("folder", metavar="[DIR]", type=PATH, default=".")
@shared(table=False)
def init(call: Call, folder: Path) -> int:
    """Write a small claim file and experiment to start from."""
    from claimcube.output.terminal import line

    files = [str(path) for path in claimcube.init(folder)]
    there = f" in {folder}" * (folder != Path())
    told = f"Wrote {' and '.join(files)}. Next, run `claimcube check`{there}."
    call.answer({"files": files}, [line(told)])
    return 0
