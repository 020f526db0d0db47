"""What a claim says and rests on, and what would have to run to judge it."""

from typing import Unpack

from claimcube.claimfiles.patterns import select_one
from claimcube.commands.options import ExplainOptions, Options
from claimcube.commands.pipeline import judge_claims, producing
from claimcube.commands.selection import load, overridden, recorded_results
from claimcube.output.details import Cell, Explanation
from claimcube.plan.reads import points_of


def explain(claim_id: str, **given: Unpack[ExplainOptions]) -> Explanation:
    """One claim in full, with the cells that would rerun and why.

    No cell is run. An input's function is, since the cells are cached by its content.
    """
    options = Options.of(given, ExplainOptions)
    project, records = load(options)
    found = select_one({i: claim.kind for i, claim in project.claims.items()}, claim_id)
    claims = overridden([project.claims[found]], options)
    with producing(options, records, stand_ins=True, may_run=False) as producers:
        (result,) = judge_claims(claims, project, records, producers, options)
    cells = []
    if (receipt := result.receipt) and (receipt.seconds or receipt.reruns):
        own = receipt.request.cells
        points = points_of(receipt.request.experiment.grid, own)
        why = {cell: rerun.why for cell, rerun in receipt.reruns.items()}
        cells = [
            Cell(at, why.get(cell), receipt.kept.get(cell))
            for cell, at in zip(own, points, strict=True)
        ]
    return Explanation(result, recorded_results(project, records, [found])[0], cells)
