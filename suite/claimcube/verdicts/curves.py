"""The numbers of a declared plot: means, intervals and published values, by panel and series."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Plot
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.printed import with_spreads
from claimcube.cubes.published import published_cube
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError, nearest
from claimcube.labels import Axes, Label, is_numeric
from claimcube.verdicts.choice import Choice
from claimcube.verdicts.decision import Estimates
from claimcube.verdicts.forms import outcomes, quotient
from claimcube.verdicts.intervals.contract import Sample

MOST_SERIES = 16
MOST_PANELS = 12
MOST_ROWS = 60


@dataclass(frozen=True)
class Curves:
    """Each array is (panel, series, x), and NaN where there is nothing to draw."""

    panels: tuple[Label | None, ...]
    series: tuple[Label | None, ...]
    x: tuple[Label, ...]
    estimate: Floats
    low: Floats
    high: Floats
    published: Floats
    replicate: str | None
    replicates: tuple[Label, ...]
    method: str = "t"


def curves(plot: Plot, cube: xr.Dataset) -> Curves:
    """Raises UsageError if the value is wrong, or does not fit the plot's dimensions."""
    result = (evaluation := Evaluation(plot.value, cube)).result.array
    axes = {str(dim): tuple(labels_along(result, str(dim))) for dim in result.dims}
    roles = {"panels": plot.panels, "by": plot.by, "x": plot.x}
    replicate = plot.experiment.replicate
    if replicate not in axes or replicate in roles.values():
        replicate = None
    _check(axes, roles, replicate)
    along = axes[plot.x]
    # A list in .sel may be in any order.
    ascending = np.argsort(along) if is_numeric(along) else np.arange(len(along))
    axes[plot.x] = tuple(along[i] for i in ascending)
    order = [*roles.values(), replicate]

    def arranged(array: xr.DataArray) -> Floats:
        ordered = array.isel({plot.x: ascending}).transpose(*filter(None, order))
        return ordered.values.reshape([len(axes[dim]) if dim else 1 for dim in order])

    choice = Choice(outcomes=outcomes(plot.value, evaluation), quotient=quotient(plot.value))
    choice = choice if replicate else Choice(every=True)
    ends, method = _intervals(arranged(result), choice)
    on_rows = with_spreads(plot.value, plot.experiment.published)
    source = published_cube(plot.experiment, on_rows, cube)
    theirs = result * math.nan if source is None else Evaluation(on_rows, source).result.array
    published = _intervals(arranged(theirs), Choice(quotient=choice.quotient))[0][0]
    return Curves(
        axes[plot.panels] if plot.panels else (None,),
        axes[plot.by] if plot.by else (None,),
        axes[plot.x],
        *(ends[0], ends[1], ends[2]),
        published,
        replicate,
        axes[replicate] if replicate else (),
        method,
    )


@np.errstate(all="ignore")
def _intervals(values: Floats, choice: Choice) -> tuple[Floats, str]:
    """The estimates, the lower and the upper ends as a claim would have them, and the method."""
    # A point with one replicate missing is left out: a mean of the others would hide that.
    whole, ends = np.isfinite(values).all(axis=-1), np.full((3, *values.shape[:-1]), math.nan)
    if not whole.any():
        return ends, "t"
    estimates = Estimates(Sample(values[whole], np.zeros(whole.sum())), choice)
    ends[:, whole] = estimates.estimate, *estimates.ends(0.025)[:2]
    return np.where(np.isfinite(ends).all(axis=0), ends, math.nan), estimates.method.name


def _check(axes: Axes, roles: dict[str, str | None], replicate: str | None) -> None:
    named = {role: dim for role, dim in roles.items() if dim is not None}
    most = {"panels": MOST_PANELS, "by": MOST_SERIES, "x": MOST_ROWS}
    for role, dim in named.items():
        if dim not in axes:
            raise UsageError(f"{role}: the value has no dimension {dim!r}; {nearest(dim, axes)}")
        labels = axes[dim]
        if len(labels) > most[role] and not (role == "x" and is_numeric(labels)):
            raise UsageError(
                f"{role}: {dim!r} has {len(labels)} labels; choose at most {most[role]} with .sel"
            )
    if len(set(named.values())) < len(named):
        raise UsageError("x, by and panels must name different dimensions")
    for dim in axes:
        if dim != replicate and dim not in named.values():
            raise UsageError(
                f"the dimension {dim!r} is left over: name it in `by` or `panels`, or .sel a label"
            )
