"""The numbers of a declared plot: means, intervals and published values, by panel and series."""

import math
from dataclasses import dataclass

import numpy as np

from claimcube.cubes.rows import published_cube
from claimcube.errors import UsageError, nearest
from claimcube.judging.intervals import interval, mean
from claimcube.labels import Label, is_numeric
from claimcube.spec.model import Plot
from claimcube.value.evaluate import Evaluation
from claimcube.value.labelled import Cube, Floats, Labelled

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


def curves(plot: Plot, cube: Cube) -> Curves:
    """Raises UsageError if the value is wrong, or does not fit the plot's dimensions."""
    result = Evaluation(plot.value, cube).result
    roles = {"panels": plot.panels, "by": plot.by, "x": plot.x}
    replicate = plot.experiment.replicate
    if replicate not in result.axes or replicate in roles.values():
        replicate = None
    _check(result, roles, replicate)
    order = [*roles.values(), replicate]
    axes = {dim: result.axes[dim] for dim in order if dim}
    if is_numeric(axes[plot.x]):  # a list in .sel may be in any order
        axes[plot.x] = tuple(sorted(axes[plot.x]))
    shape = [len(axes[dim]) if dim else 1 for dim in order]

    def arranged(array: Labelled) -> Floats:
        return array.part(axes).spread(axes).values.reshape(shape)

    with np.errstate(all="ignore"):
        # A point with one replicate missing is left out: a mean of the others would hide that.
        ends = np.array(interval(arranged(result)))
        ends[:, ~np.isfinite(ends).all(axis=0)] = math.nan
        rows = published_cube(plot.experiment, plot.value, cube)
        published = mean(arranged(Evaluation(plot.value, rows).result))
    return Curves(
        axes[plot.panels] if plot.panels else (None,),
        axes[plot.by] if plot.by else (None,),
        axes[plot.x],
        *(ends[0], ends[1], ends[2]),
        np.where(np.isfinite(published), published, math.nan),
        replicate,
        axes[replicate] if replicate else (),
    )


def _check(result: Labelled, roles: dict[str, str | None], replicate: str | None) -> None:
    named = {role: dim for role, dim in roles.items() if dim is not None}
    most = {"panels": MOST_PANELS, "by": MOST_SERIES, "x": MOST_ROWS}
    for role, dim in named.items():
        if dim not in result.axes:
            raise UsageError(
                f"{role}: the value has no dimension {dim!r}; {nearest(dim, result.axes)}"
            )
        labels = result.axes[dim]
        if len(labels) > most[role] and not (role == "x" and is_numeric(labels)):
            raise UsageError(
                f"{role}: {dim!r} has {len(labels)} labels; choose at most {most[role]} with .sel"
            )
    if len(set(named.values())) < len(named):
        raise UsageError("x, by and panels must name different dimensions")
    for dim in result.axes:
        if dim != replicate and dim not in named.values():
            raise UsageError(
                f"the dimension {dim!r} is left over: name it in `by` or `panels`, or .sel a label"
            )
