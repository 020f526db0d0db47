"""The commands. Each imports what it needs, so that `--help` and `list` stay quick."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import claimcube
from claimcube.cli.shared import Call, command, literal, pairs
from claimcube.options import COMBINATIONS

if TYPE_CHECKING:
    from claimcube.judging.verdict import Results
    from claimcube.output.terminal import Line

app = typer.Typer(
    help="Rerun the work that a research claim rests on, and say whether it still holds.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Patterns = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATTERN]...", help="An ID, a source or a glob; none means all."),
]
Claim = Annotated[str, typer.Argument(metavar="ID", help="A claim, as source/name.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where results go.")]
Strict = Annotated[bool, typer.Option("--strict", help="Drift counts as a change.")]


def _closing(results: "Results") -> Iterator["Line"]:
    from claimcube.output.terminal import summary, wrapped
    from claimcube.session import FIGURE_ELSEWHERE

    yield from summary(results)
    if figures := [v for v in results if (v.reason or "").startswith(FIGURE_ELSEWHERE)]:
        yield from wrapped(f"Figures skipped: {len(figures)}, since {figures[0].reason}.", "yellow")


@command(app, "replicate")
def replicate(call: Call, patterns: Patterns = None, output: Folder = Path("results")) -> int:
    """Judge the claims, and write cubes and a report."""
    from claimcube.output.headlines import headlines
    from claimcube.output.terminal import line

    results = claimcube.replicate(*patterns or (), output=output, **call.shared)
    recorded = claimcube.list_claims(claims=call.shared["claims"])
    last = line(f"Report: {output / 'index.html'}", "bold")
    call.verdicts(results, "Replication", [*headlines(results, recorded), *_closing(results), last])
    return results.exit_code


@command(app, "check")
def check(call: Call, patterns: Patterns = None, strict: Strict = False) -> int:
    """The gate: do the claims agree with their record?

    Exits 0 if each agrees with its record, or holds where it has none; 1 if one does not; 2 if
    one could not be judged.
    """
    from claimcube.output.terminal import gate

    results = claimcube.check(*patterns or (), strict=strict, **call.shared)
    as_written = not (call.shared["settings"] or call.shared["inputs"])
    verdict = list(gate(results, strict, recordable=as_written))
    call.verdicts(results, verdict[0].plain, [*_closing(results), *verdict], strict)
    return results.exit_code


@command(app, "record")
def record(call: Call, patterns: Patterns = None) -> int:
    """Accept today's results as the record."""
    from claimcube.output.terminal import line
    from claimcube.output.words import counted

    results = claimcube.record(*patterns or (), **call.shared)
    refused = sum(verdict.status() == 2 for verdict in results)
    gone = sum(verdict.claim is None for verdict in results)
    told = f"Recorded {counted(len(results) - refused - gone, 'claim')}"
    told += f"; removed {gone}" * bool(gone)
    told += f"; refused {refused} that could not be judged" * bool(refused)
    call.verdicts(results, told, [*_closing(results), line(f"{told}.", "bold")])
    return results.exit_code


@command(app, "list")
def list_claims(call: Call, patterns: Patterns = None) -> int:
    """The claims and their recorded verdicts. Runs nothing."""
    from claimcube.output.terminal import summary

    results = claimcube.list_claims(*patterns or (), **call.shared)
    lines = [*call.screen.table.rows(results), *summary(results, cells=False)]
    call.verdicts(results, "Recorded claims", lines)
    return 0


@command(app, "explain", table=False)
def explain(call: Call, claim: Claim) -> int:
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


@command(app, "run", table=False)
def run(
    call: Call,
    experiment: Annotated[str, typer.Argument(metavar="SOURCE/EXPERIMENT")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save it as netCDF.")
    ] = None,
    sel: Annotated[
        list[str] | None, typer.Option("--sel", metavar="DIM=LABEL", help="Only these labels.")
    ] = None,
) -> int:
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


@command(app, "diff")
def diff(
    call: Call,
    before: Annotated[str, typer.Argument(metavar="REV")],
    after: Annotated[
        str | None, typer.Argument(metavar="[REV]", help="Else the working tree.")
    ] = None,
    patterns: Patterns = None,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if any differs.")] = False,
) -> int:
    """Compare records across commits. Runs nothing."""
    from claimcube.output.terminal import line

    results = claimcube.diff(before, after, *patterns or (), **call.shared)
    changed = sum(verdict.changed for verdict in results)
    told = f"{len(results)} differ, of which {changed} changed" if results else "no difference"
    title = f"Since {before}: {told}"
    rows = [*call.screen.table.rows(results), line()] if results else []
    call.verdicts(results, title, [*rows, line(title, "bold")], strict=True)
    return results.exit_code if exit_code else 0


@command(app, "bisect", table=False)
def bisect(
    call: Call,
    claim: Claim,
    good: Annotated[str, typer.Option(metavar="REV", help="A commit with a record that is right.")],
    bad: Annotated[
        str, typer.Option(metavar="REV", help="A commit where it has changed.")
    ] = "HEAD",
    strict: Strict = False,
) -> int:
    """Find the first commit at which a claim changed."""
    from claimcube.output.terminal import line

    commit = claimcube.bisect(claim, good, bad, strict, **call.shared)
    call.answer({"id": claim, "commit": commit}, [line(commit)])
    return 0


@command(app, "robustness", table=False)
def robustness(
    call: Call,
    patterns: Patterns = None,
    output: Folder = Path("results"),
    limit: Annotated[
        int, typer.Option(metavar="N", help="Past N combinations, sample N.")
    ] = COMBINATIONS,
    headlines: Annotated[bool, typer.Option("--headlines", help="Only headline claims.")] = False,
) -> int:
    """Judge claims over their alternatives."""
    from claimcube.output.details import robustness_lines
    from claimcube.output.documents import claim_fields

    sweeps = claimcube.robustness(
        *patterns or (), limit=limit, headlines=headlines, output=output, **call.shared
    )
    claims = [claim_fields(sweep.verdicts[0]) | {"robustness": sweep.summary} for sweep in sweeps]
    lines = (row for sweep in sweeps for row in robustness_lines(sweep.id, sweep.summary))
    call.answer({"claims": claims, "cells": call.screen.cells}, lines)
    errors = {f"{v.id}: {v.reason}" for s in sweeps for v in s.verdicts if v.verdict == "error"}
    for error in sorted(errors):
        call.screen.warned(error)
    return 2 * bool(errors)


@command(app, "report", table=False)
def report(call: Call, patterns: Patterns = None, output: Folder = Path("results")) -> int:
    """Write index.html from the cache and the records. Runs nothing."""
    from claimcube.output.terminal import line

    page = claimcube.report(*patterns or (), output=output, **call.shared)
    call.answer({"path": str(page)}, [line(f"Report: {page}", "bold")])
    return 0


@command(app, "init", table=False)
def init(call: Call, folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> int:
    """Write a small claim file and experiment to start from."""
    from claimcube.output.terminal import line

    files = [str(path) for path in claimcube.init(folder)]
    there = f" in {folder}" * (folder != Path())
    told = f"Wrote {' and '.join(files)}. Next, run `claimcube check`{there}."
    call.answer({"files": files}, [line(told)])
    return 0
