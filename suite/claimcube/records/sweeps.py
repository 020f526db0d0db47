"""Sum up a claim's judgements over the combinations of its alternatives."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr
from scipy.special import fdtrc

from claimcube.labels import Axes, checked_shape, is_numeric, size
from claimcube.records.format import Robustness, Tally
from claimcube.verdicts.judgement import Judgement

Combination = tuple[int, ...]  # a position in each choice; 0 is the claim file's own value
_CHANCE = 0.05  # that a sample names any choice which has no effect
_VARIABLES = "estimate", "low", "high", "margin", "holds", "fails"


def _margin(judgement: Judgement) -> float:
    """How far inside the bound the estimate lies, at the point where that is least."""
    return min(point.margin for point in judgement.points)


def _effects(axes: Axes, margins: Mapping[Combination, float]) -> dict[str, float]:
    """Each choice's range of main effects. They are fitted together: a sample is not balanced.

    In a sample, the interplay of some choices shows as an effect of others. So there a choice is
    given only if it explains clearly more than the fit leaves over.
    """
    if not margins:
        return {}
    at, response = np.array(list(margins)), np.array(list(margins.values()))
    columns = [at[:, [i]] == np.unique(at[:, i]) for i in range(len(axes))]
    fitted, left_over, rank = _fit(columns, response)
    parts = np.split(fitted, np.cumsum([column.shape[1] for column in columns])[:-1])
    noise, freedom = 1e-9 * np.abs(response).max(), len(response) - 1 - rank
    effects = {}
    for i, (name, part) in enumerate(zip(axes, parts, strict=True)):
        _, without, lower_rank = _fit(columns[:i] + columns[i + 1 :], response)
        with np.errstate(all="ignore"):
            ratio = np.divide((without - left_over) * freedom, left_over * (rank - lower_rank))
        chance = fdtrc(rank - lower_rank, freedom, ratio)
        # A fit with nearly as many terms as there are combinations explains anything.
        is_clear = 2 * freedom >= rank and chance < _CHANCE / len(axes)
        if is_clear or len(margins) == size(axes):
            effects[name] = float(f"{np.ptp(part):.3g}") * bool(np.ptp(part) > noise)
    return effects


def _fit(columns: list[np.ndarray], response: np.ndarray) -> tuple[np.ndarray, float, int]:
    """By least squares: the coefficients, the sum of the squared misses, and the rank."""
    design, centred = (
        np.hstack([np.empty((len(response), 0)), *columns]),
        response - response.mean(),
    )
    design -= design.mean(axis=0)
    fitted, _, rank, _ = np.linalg.lstsq(design, centred)
    return fitted, float(np.sum((centred - design @ fitted) ** 2)), int(rank)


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
