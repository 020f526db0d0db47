"""The `logs` command."""

import click

import claimcube
from claimcube.cli.invocation import Invocation, selection, taking, with_selection
from claimcube.commands import options


@click.command("logs")
@click.argument("experiment", metavar="SOURCE/EXPERIMENT")
@with_selection
@taking(options.ExplainOptions, table=False)
def logs(call: Invocation, experiment: str, sel: tuple[str, ...]) -> int:
    """Show what each cell printed, and its time, memory and folder.

    Runs no cell.
    """
    from claimcube.output.logs import log_lines

    found = claimcube.logs(experiment, selection(sel), **call.options)
    entries = [vars(log) | {"folder": log.folder and str(log.folder)} for log in found]
    call.answer({"logs": entries}, log_lines(experiment, found))
    return 0
