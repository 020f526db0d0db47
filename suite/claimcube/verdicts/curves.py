"""The numbers of a declared plot: means, intervals and published values, by panel and series."""

import math
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from claimcube.claimfiles.bounds import Bound, Range
from claimcube.claimfiles.model import Assertion, Plot
from claimcube.claimfiles.replication import dims_of, replicate_of
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError, nearest
from claimcube.labels import Axes, Label, is_numeric
from claimcube.verdicts.decision import Edges
from claimcube.verdicts.on_published import Published
from claimcube.verdicts.replicates import Replicates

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


@np.errstate(all="ignore")
def curves(plot: Plot, cube: xr.Dataset) -> Curves:
    """Raises UsageError if the value is wrong, or does not fit the plot's dimensions."""
    experiment, result = plot.experiment, Evaluation(plot.value, cube).result.array
    axes = {str(dim): tuple(labels_along(result, str(dim))) for dim in result.dims}
    roles = {"panels": plot.panels, "by": plot.by, "x": plot.x}
    dims = [d for d in dims_of(experiment.replicate) if d in axes and d not in roles.values()]
    _check(axes, roles, dims)
    along = axes[plot.x]
    # A list in .sel may be in any order.
    ascending = np.argsort(along) if is_numeric(along) else np.arange(len(along))
    axes[plot.x] = tuple(along[i] for i in ascending)

    def arranged(array: xr.DataArray) -> Floats:
        ordered = array.isel({plot.x: ascending}).transpose(*filter(None, roles.values()))
        return ordered.values.reshape([len(axes[dim]) if dim else 1 for dim in roles.values()])

    replicate = replicate_of(dims or False, None)
    claim = Assertion(experiment, "", plot.value, Bound(Range()), replicate, folds=experiment.folds)
    replicates = Replicates(claim, cube)
    ends, method = _intervals(claim, replicates, cube)
    published = np.broadcast_to(Published.of(claim, cube).values, ends.shape[1])
    estimate, low, high, published = (
        arranged(replicates.matrices[0].on_labels(column)) for column in (*ends, published)
    )
    return Curves(
        axes[plot.panels] if plot.panels else (None,),
        axes[plot.by] if plot.by else (None,),
        axes[plot.x],
        *(estimate, low, high, published),
        claim.replicate_name,
        tuple(replicates.labels),
        method,
    )


def _intervals(claim: Assertion, replicates: Replicates, cube: xr.Dataset) -> tuple[Floats, str]:
    """The estimates, the lower and the upper ends as a claim would have them, and the method."""
    # A point with one replicate missing is left out: a mean of the others would hide that.
    whole = np.asarray(np.isfinite(replicates.matrices[0].values).all(axis=-1))
    ends = np.full((3, len(whole)), math.nan)
    if not whole.any():
        return ends, "t"
    edges = Edges.of(claim.bound, np.zeros(whole.sum())).both
    try:
        estimates = replicates.estimates(whole, edges)
    except UsageError:  # a ratio has a zero; a plot has no keys, and names its method
        estimates = Replicates(replace(claim, interval="fieller"), cube).estimates(whole, edges)
    ends[:, whole] = estimates.estimate, *estimates.ends(0.025)[:2]
    return np.where(np.isfinite(ends).all(axis=0), ends, math.nan), estimates.method.name


def _check(axes: Axes, roles: dict[str, str | None], replicates: list[str]) -> None:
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
        if dim not in replicates and dim not in named.values():
            raise UsageError(
                f"the dimension {dim!r} is left over: name it in `by` or `panels`, or .sel a label"
            )
