"""The recorded figures against the published ones, under each preset."""

from collections import defaultdict
from typing import Unpack

from claimcube.commands.options import Locating, Options
from claimcube.commands.selection import choose, load, recorded_results
from claimcube.errors import UsageError
from claimcube.records.distance import Distance, distance_of


def distance(*patterns: str, **given: Unpack[Locating]) -> list[Distance]:
    """For each source and reading, from the records of its `figure` claims. Nothing is run."""
    options = Options.of(given, Locating)
    project, records = load(options)
    claims, _ = choose(project, records, patterns, options)
    figures = [claim for claim in claims if claim.kind == "figure" and claim.assertion]
    if not figures:
        raise UsageError('no chosen claim is a published figure: mark them kind = "figure"')
    groups = defaultdict(list)
    recorded = recorded_results(project, records, [claim.id for claim in figures])
    for claim, own in zip(figures, recorded, strict=True):
        reading = project.preset or project.sources[claim.source].reading
        for name, result in {reading: own, **own.presets}.items():
            if result.outdated or not (result.record or result.declared_skip):
                raise UsageError(f"{result.id} has no current record under {name}: record it")
            if not result.declared_skip:
                groups[claim.source, name].append(result)
    return [distance_of(source, name, own) for (source, name), own in groups.items()]
