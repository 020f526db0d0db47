"""`claimcube distance`."""

from dataclasses import asdict

import click

import claimcube
from claimcube.cli.invocation import Invocation, taking
from claimcube.commands import options


@click.command("distance")
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@taking(options.Locating, table=False)
def distance(call: Invocation, patterns: tuple[str, ...]) -> int:
    """Show how far recorded figures are from published ones."""
    from claimcube.output.distances import distance_lines

    distances = claimcube.distance(*patterns, **call.options)
    rows = [asdict(one) | {"within": one.within} for one in distances]
    call.answer({"sources": rows}, distance_lines(distances))
    return 0
