"""The reductions that xarray lacks, or that must skip missing numbers, on terms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from claimcube.cubes import terms
from claimcube.cubes.terms import Floats, Term
from claimcube.errors import UsageError


@dataclass(frozen=True)
class Flat:
    """A term with some of its dimensions made into one last axis."""

    rest: xr.DataArray  # with the other dimensions; its numbers mean nothing
    values: Floats
    signed: Floats
    left_out: NDArray[np.bool_]
    precision: float

    @classmethod
    def of(cls, term: Term, dims: Sequence[str]) -> "Flat":
        others = [str(dim) for dim in term.array.dims if dim not in dims]
        term = term.transposed([*others, *dims])
        rest = term.array.isel(dict.fromkeys(dims, 0), drop=True)
        shape = (*rest.shape, math.prod(term.array.sizes[dim] for dim in dims))
        values, signed = term.array.values.reshape(shape), term.signed.reshape(shape)
        return cls(rest, values, signed, term.left_out.reshape(shape), term.precision)

    @property
    def unknown(self) -> NDArray[np.bool_]:
        """Where any number along the axis is missing or infinite."""
        return np.asarray(~(np.isfinite(self.values) | self.left_out).all(axis=-1))

    def result(self, data: Any, magnitude: Any) -> Term:
        """A number for each row, which is infinite or missing if one in that row is."""
        if (unknown := self.unknown).any():
            missing = (np.isnan(self.values) & ~self.left_out).any(axis=-1)
            data = np.where(missing, np.nan, np.where(unknown, np.inf, data))
        magnitude = np.broadcast_to(magnitude, self.rest.shape)
        left_out = np.asarray(self.left_out.all(axis=-1))
        return Term(terms.like(self.rest, data), magnitude, left_out, self.precision)


def reduce(term: Term, dims: Sequence[str], method: str, option: Any) -> Term:
    if method == "iqm":
        return interquartile_mean(term, dims)
    return terms.reduce(term, dims, method, option)


def reduce_present(term: Term, dims: Sequence[str], method: str, option: Any) -> Term:
    """A reduction with `skipna=True`. Where no number is present, the result is missing."""
    axes = term.array.get_axis_num(list(dims))
    absent = np.isnan(term.array.values)
    result = reduce(replace(term, left_out=absent), dims, method, option)
    left_out = np.asarray(term.left_out.all(axes))
    data = np.where(absent.all(axes) & ~left_out, np.nan, result.array.values)
    return replace(result, array=terms.like(result.array, data), left_out=left_out & np.isnan(data))


def interquartile_mean(term: Term, dims: Sequence[str]) -> Term:
    """The mean without the lowest and the highest quarter, each rounded down, as in scipy."""
    # In the array's own order, which spares a copy.
    flat = Flat.of(term, [str(dim) for dim in term.array.dims if dim in dims])
    if flat.left_out.any():
        count = (~flat.left_out).sum(axis=-1, keepdims=True)
        middle, places = np.sort(flat.values), np.arange(flat.values.shape[-1])  # NaN comes last
        inside = (places >= count // 4) & (places < count - count // 4)
        data = middle.sum(axis=-1, where=inside) / inside.sum(axis=-1)
        middle = np.where(inside, middle, np.nan)
    else:
        middle = _middle_half(flat.values)
        data = middle.mean(axis=-1)
    if flat.precision == terms.UNTRACKED:
        return flat.result(data, data)
    # The size of the numbers that were cut must not blur it.
    lowest, highest = (end.reduce(middle, axis=-1, keepdims=True) for end in (np.fmin, np.fmax))
    kept = (flat.values >= lowest) & (flat.values <= highest)
    return flat.result(data, np.abs(flat.signed).max(axis=-1, where=kept, initial=0))


def _middle_half(values: Floats) -> Floats:
    """numpy partitions at one place far faster than at two, or than it sorts."""
    quarter = values.shape[-1] // 4
    upper = np.partition(values, quarter)[..., quarter:]
    upper.partition(count := upper.shape[-1] - quarter - 1)
    return upper[..., : count + 1]


def last(term: Term, dim: str) -> Term:
    """The last number that is present along a dimension."""
    flat = Flat.of(term, [dim])
    present = ~np.isnan(flat.values)
    place = present.shape[-1] - 1 - present[..., ::-1].argmax(axis=-1, keepdims=True)
    values, signed = (np.take_along_axis(x, place, -1)[..., 0] for x in (flat.values, flat.signed))
    left_out = np.asarray(flat.left_out.all(axis=-1))
    return Term(terms.like(flat.rest, values), np.asarray(signed), left_out, term.precision)


def integral(term: Term, dim: str) -> Term:
    """By the trapezoidal rule, over a dimension's labels."""
    labels = term.array[dim].values
    if labels.dtype.kind not in "iuf" or len(labels) < 2:
        raise UsageError(f".integrate needs two or more numeric labels along {dim!r}")
    flat = Flat.of(term, [dim])
    if (flat.left_out.any(axis=-1) & ~flat.left_out.all(axis=-1)).any():
        raise UsageError(
            f".integrate cannot skip what .where left out: .sel a slice of {dim!r}, or use .fillna"
        )
    area, size = (np.trapezoid(x, labels.astype(float)) for x in (flat.values, np.abs(flat.signed)))
    return flat.result(area, size)


def _centred(first: Term, second: Term, dims: Sequence[str]) -> tuple[Flat, Floats, Floats]:
    """The pairs as one term, which has the gaps of either, and each side less its mean."""
    both = terms.operate("+", [first, second])
    pairs, sides = Flat.of(both, dims), []
    for term in (first, second):
        side = Flat.of(term.broadcast_like(both.array), dims)
        kept = ~pairs.left_out
        centre = side.values.sum(-1, where=kept, keepdims=True) / kept.sum(-1, keepdims=True)
        offsets = np.where(kept, side.values - centre, 0)
        # Numbers that are equal but for rounding have no spread.
        rounding = max(term.precision, terms.DOUBLE) * np.abs(side.signed)
        varies = (np.abs(offsets) > rounding).any(axis=-1, keepdims=True)
        sides.append(np.where(varies, offsets, 0))
    return pairs, sides[0], sides[1]


def slope(y: Term, x: Term, dims: Sequence[str]) -> Term:
    """Of the least-squares line of y on x."""
    pairs, rise, run = _centred(y, x, dims)
    spread = np.vecdot(run, run)
    sizes = np.where(pairs.left_out, 0, np.abs(pairs.signed))
    return pairs.result(np.vecdot(rise, run) / spread, np.vecdot(sizes, np.abs(run)) / spread)


def correlation(first: Term, second: Term, dims: Sequence[str]) -> Term:
    """Pearson's."""
    pairs, a, b = _centred(first, second, dims)
    data = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a)) / np.sqrt(np.vecdot(b, b))
    return pairs.result(np.clip(data, -1, 1), 1.0)


def probability_of_improvement(first: Term, second: Term, dims: Sequence[str]) -> Term:
    """The share of all pairs in which the first is greater, with a tie as half."""
    a, b = Flat.of(first, dims), Flat.of(second, dims)
    rest = terms.joined([Term.of(a.rest), Term.of(b.rest)])

    def pooled(of_a: Any, of_b: Any) -> Any:
        sides = []
        for flat, data in ((a, of_a), (b, of_b)):
            sizes = {**rest.sizes, dims[0]: data.shape[-1]}
            sides.append(xr.Variable((*flat.rest.dims, dims[0]), data).set_dims(sizes).values)
        return np.concatenate(sides, axis=-1)

    both = Flat(
        rest,
        pooled(a.values, b.values),
        pooled(a.signed, b.signed),
        pooled(a.left_out, b.left_out),
        max(a.precision, b.precision, terms.DOUBLE),
    )
    ranks = terms.mid_ranks(both.values, both.precision * np.abs(both.signed))
    split, kept = a.values.shape[-1], ~both.left_out
    own, others = kept[..., :split].sum(axis=-1), kept[..., split:].sum(axis=-1)
    wins = ranks[..., :split].sum(axis=-1, where=kept[..., :split]) - own * (own + 1) / 2
    return both.result(wins / (own * others), 1.0)


RELATIONS: dict[str, Callable[[Term, Term, Sequence[str]], Term]] = {
    "slope": slope,
    "corr": correlation,
    "prob_better": probability_of_improvement,
}
