"""Sum up a claim's judgements over the combinations of its alternatives."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from claimcube.labels import Axes, checked_shape, is_numeric
from claimcube.records.format import Robustness, Tally
from claimcube.verdicts.judgement import Judgement

Combination = tuple[int, ...]  # a position in each choice; 0 is the claim file's own value
_VARIABLES = "estimate", "low", "high", "margin", "holds", "fails"


def _margin(judgement: Judgement) -> float:
    """How far inside the bound the estimate lies, at the point where that is least."""
    return min(point.margin for point in judgement.points)


def _effects(axes: Axes, margins: Mapping[Combination, float]) -> dict[str, float]:
    """Each choice's range of main effects. They are fitted together: a sample is not balanced."""
    if not margins:
        return {}
    at = np.array(list(margins))
    columns = [at[:, [i]] == np.unique(at[:, i]) for i in range(len(axes))]
    design, response = np.hstack(columns).astype(float), np.array(list(margins.values()))
    fitted = np.linalg.lstsq(design - design.mean(axis=0), response - response.mean())[0]
    parts = np.split(fitted, np.cumsum([column.shape[1] for column in columns])[:-1])
    noise = 1e-9 * np.abs(response).max()
    spreads = [float(np.ptp(part)) for part in parts]
    return {
        name: float(f"{s:.3g}") * bool(s > noise) for name, s in zip(axes, spreads, strict=True)
    }


def summary_of(axes: Axes, judgements: Mapping[Combination, Judgement]) -> Robustness:
    effects = _effects(axes, {at: _margin(j) for at, j in judgements.items() if j.points})
    return Robustness(
        combinations=math.prod(checked_shape(axes)),
        judged=len(judgements),
        tally=Tally.of(judgement.verdict for judgement in judgements.values()),
        moved_most_by=max(effects, key=effects.__getitem__) if any(effects.values()) else None,
        effects=effects,
        by_choice={
            name: {
                str(label): Tally.of(j.verdict for at, j in judgements.items() if at[choice] == i)
                for i, label in enumerate(labels)
            }
            for choice, (name, labels) in enumerate(axes.items())
        },
    )


def sweep_cube(axes: Axes, judgements: Mapping[Combination, Judgement]) -> xr.Dataset:
    values = np.full((len(_VARIABLES), *checked_shape(axes)), np.nan)
    for at, judgement in judgements.items():
        if point := judgement.point:
            verdicts = (judgement.verdict == verdict for verdict in ("holds", "fails"))
            np.moveaxis(values, 0, -1)[at] = (
                point.estimate,
                point.low,
                point.high,
                _margin(judgement),
                *verdicts,
            )
    # A dimension cannot share its name with a variable.
    dims = {f"params.{n}" if n in _VARIABLES else n: list(labels) for n, labels in axes.items()}
    arrays = {name: (list(dims), own) for name, own in zip(_VARIABLES, values, strict=True)}
    return xr.Dataset(arrays, dims).sortby([dim for dim in dims if is_numeric(dims[dim])])
