"""The claims as they were recorded."""

from typing import Unpack

from claimcube.commands.options import Choosing, Options
from claimcube.commands.selection import choose, listener_of, load, recorded_results
from claimcube.output.notebook import Results


def list_claims(*patterns: str, **given: Unpack[Choosing]) -> Results:
    """The claims with their recorded verdicts, under each preset. Nothing is run."""
    options = Options.of(given, Choosing)
    project, records = load(options)
    claims, gone = choose(project, records, patterns, options)
    listener_of(options).began(project.bundled, ())
    recorded = recorded_results(project, records, [claim.id for claim in claims])
    return Results([*recorded, *gone], preset=options.preset)
