"""From a call's options and patterns to its claims, and to what is recorded of them."""

from collections.abc import Sequence
from dataclasses import replace

from claimcube.claimfiles.model import Claim
from claimcube.claimfiles.patterns import select_ids
from claimcube.claimfiles.project import Project, locate
from claimcube.claimfiles.settings import check_overrides, on_experiment, with_settings
from claimcube.commands.options import Options
from claimcube.errors import UsageError
from claimcube.files import shown
from claimcube.output.listener import Listener
from claimcube.records.claim_result import ClaimResult, as_gone, as_recorded
from claimcube.records.store import Records
from claimcube.results.kinds import KINDS


def listener_of(options: Options) -> Listener:
    return options.listener or Listener()


def load(options: Options, or_bundled: bool = True) -> tuple[Project, Records]:
    path, bundled = locate(options.claims, or_bundled)
    project = Project.load(path, KINDS, options.preset, bundled)
    return project, Records(project)


def choose(
    project: Project, records: Records, patterns: Sequence[str], options: Options
) -> tuple[list[Claim], list[ClaimResult]]:
    """The chosen claims, with --set applied, and those chosen that are only in the record."""
    known = project.claims
    gone = {i: recorded for i, recorded in records.all().items() if i not in known}
    if not (known or gone):
        raise UsageError(f"{shown(project.path)} has no claim: add a [claim.NAME] to a .toml file")
    kind_of = {i: claim.kind for i, claim in known.items()} | {i: j.kind for i, j in gone.items()}
    chosen = select_ids(kind_of, patterns, options.kinds)
    claims = overridden([known[i] for i in chosen if i in known], options)
    return claims, [as_gone(i, gone[i]) for i in chosen if i in gone]


def overridden(claims: Sequence[Claim], options: Options) -> list[Claim]:
    experiments = {claim.assertion.experiment for claim in claims if claim.assertion}
    check_overrides(experiments, options.settings, options.inputs)
    new = {experiment: with_settings(experiment, options.settings) for experiment in experiments}
    return [on_experiment(c, new[c.assertion.experiment]) if c.assertion else c for c in claims]


def recorded_results(
    project: Project, records: Records, claim_ids: Sequence[str]
) -> list[ClaimResult]:
    """Each as its claim file has it, and beside it the same under the file's other presets."""
    others = [project.under(name) for name in (None, *project.presets) if name != project.preset]
    their_records = {other: Records(other) for other in others}
    results = []
    for claim in (project.claims[i] for i in claim_ids):
        presets = {
            other.preset or project.sources[claim.source].reading: as_recorded(
                other.claims[claim.id], their_records[other].of(claim.source)
            )
            for other in others
            if claim.id in other.claims
        }
        results.append(replace(as_recorded(claim, records.of(claim.source)), presets=presets))
    return results
