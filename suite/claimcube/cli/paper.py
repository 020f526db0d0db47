"""`claimcube paper`."""

from dataclasses import asdict
from pathlib import Path

import click

import claimcube
from claimcube.cli.invocation import PATH, Invocation, taking
from claimcube.commands import options

_IGNORED_LISTED = 10


@click.command("paper")
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Correct the numbers and tables that differ.")
@taking(options.Locating, table=False)
def paper(call: Invocation, files: tuple[Path, ...], write: bool) -> int:
    """Compare the marked numbers and tables in a paper with the record.

    Exits 1 if one differs; 2 if a mark is broken, or its record is out of date.
    """
    from claimcube.output.formatting import counted
    from claimcube.output.terminal import line

    found = claimcube.paper(*files, write=write, **call.options)
    counts = (len(found.marks), "mark"), (len(found.tables), "table")
    told = " and ".join(counted(count, noun) for count, noun in counts if count)
    if found.differing:
        told += f": {len(found.differing)} {'corrected' if write else 'out of date'}"
    else:
        told += ": as recorded"
    if found.ignored:
        told += f"; {len(found.ignored):,} ignored"
    lines = [line(str(mark), "dim") for mark in found.ignored[:_IGNORED_LISTED]]
    if unlisted := found.ignored[_IGNORED_LISTED:]:
        lines.append(line(f"and {len(unlisted):,} more: --json has them all", "dim"))
    for one in found.differing:
        lines += [line(text, "yellow" if write else "red") for text in str(one).splitlines()]
    lines.append(line(told, "bold red" if found.exit_code else "bold green"))
    if found.exit_code:
        lines.append(line("`--write` corrects them."))
    document = {
        "marks": list(map(asdict, found.marks)),
        "tables": list(map(asdict, found.tables)),
        "ignored": list(map(asdict, found.ignored)),
        "differing": len(found.differing),
        "written": write,
    }
    call.answer(document, lines)
    return found.exit_code
