"""Where a table is judged otherwise than a claim: it has no bound, and may have gaps."""

import numpy as np
from msgspec.structs import replace

from claimcube.errors import UsageError, nearest
from claimcube.verdicts.intervals.contract import Mask
from claimcube.verdicts.judgement import Judgement
from claimcube.verdicts.replicates import Replicates

MOST_ENTRIES = 2_000


def entries(dims: tuple[str, ...], replicates: Replicates) -> Mask:
    """The points that have any number. One that lacks only some replicates stays an error."""
    axes = replicates.matrices[0].axes
    if unknown := [dim for dim in dims if dim not in axes]:
        raise UsageError(
            f"rows and columns: the value has no dimension {unknown[0]!r} besides its replicates; "
            f"{nearest(unknown[0], axes)}"
        )
    if left_over := [dim for dim in axes if dim not in dims]:
        raise UsageError(
            f"the dimension {left_over[0]!r} is left over: name it in `rows` or `columns`, "
            "or .sel a label"
        )
    if (count := len(replicates.matrices[0])) > MOST_ENTRIES:
        raise UsageError(f"it has {count:,} entries; choose at most {MOST_ENTRIES:,} with .sel")
    present: Mask = np.all([~np.isnan(m.values).all(axis=1) for m in replicates.matrices], axis=0)
    if not present.any():
        raise UsageError("no entry of the table has a number")
    return present


def as_table(judgement: Judgement, replicates: Replicates) -> Judgement:
    """Nothing is tested, and the labels keep the value's own order, in which they are printed."""
    matrix = replicates.matrices[0]
    order = {
        dim: [labels[i] for i in np.argsort(matrix.order[dim])]
        for dim, labels in matrix.axes.items()
    }
    notes = list(dict.fromkeys(cut for each in replicates.evaluations for cut in each.cuts))
    if gaps := len(matrix) - len(judgement.points):
        notes.append(f"no number for {gaps:,} of its {len(matrix):,} entries")
    reason = "; ".join(notes) or None
    points = [replace(point, verdict="holds", p_value=None) for point in judgement.points]
    return replace(
        judgement, verdict="holds", points=points, worst=0, needed=None, reason=reason, order=order
    )
