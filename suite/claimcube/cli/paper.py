"""`claimcube paper`."""

from dataclasses import asdict
from pathlib import Path

import click

import claimcube
from claimcube.cli.invocation import PATH, Invocation, taking
from claimcube.commands import options


@click.command("paper")
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Correct the numbers that differ.")
@taking(options.Locating, table=False)
def paper(call: Invocation, files: tuple[Path, ...], write: bool) -> int:
    """Compare the marked numbers in a paper with the record.

    Exits 1 if one differs; 2 if a mark is broken, or its record is out of date.
    """
    from claimcube.output.formatting import counted
    from claimcube.output.terminal import line

    found = claimcube.paper(*files, write=write, **call.options)
    how = f"{len(found.differing)} {'corrected' if write else 'out of date'}"
    told = f"{counted(len(found.marks), 'mark')}: {how if found.differing else 'as recorded'}"
    lines = [line(str(mark), "yellow" if write else "red") for mark in found.differing]
    lines += [line(told, "bold red" if found.exit_code else "bold green")]
    lines += [line("`--write` corrects them.")] * found.exit_code
    marks = list(map(asdict, found.marks))
    call.answer({"marks": marks, "differing": len(found.differing), "written": write}, lines)
    return found.exit_code
