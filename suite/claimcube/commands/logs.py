"""What an experiment's cells printed and took, and where their folders are."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from claimcube.claimfiles.settings import check_overrides, with_settings
from claimcube.commands.cubes import labels_given, narrowed, whole
from claimcube.commands.options import ExplainOptions, Options
from claimcube.commands.pipeline import producing
from claimcube.commands.selection import load
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label
from claimcube.results.contract import Log
from claimcube.results.inputs import Unavailable


def logs(
    experiment: str,
    sel: Mapping[str, Label | Sequence[Label]] | None = None,
    **given: Unpack[ExplainOptions],
) -> list[Log]:
    """The log of each cell of "source/experiment", or of those at the labels in `sel`.

    No cell is run.
    """
    options = Options.of(given, ExplainOptions)
    project, records = load(options)
    chosen = project.experiment(experiment)
    check_overrides([chosen], options.settings, options.inputs)
    if not chosen.origin.runs_cells:
        raise UsageError(f"{chosen.id} has no logs: only `run` and `command` experiments do")
    wanted = {dim: labels_given(dim, labels) for dim, labels in (sel or {}).items()}
    if unknown := wanted.keys() - chosen.grid.keys():
        dim = min(unknown)
        raise UsageError(f"--sel: the grid has no dimension {dim!r}; {nearest(dim, chosen.grid)}")
    chosen = narrowed(with_settings(chosen, options.settings), wanted)
    with producing(options, records, stand_ins=True, may_run=False) as producers:
        try:
            return producers.logs(whole(chosen, producers))
        except Unavailable as problem:
            raise UsageError(str(problem)) from None
