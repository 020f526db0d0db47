"""The operations of the value language, on xarray's arrays.

Three rules are stricter than xarray's: labels must match exactly, nothing is ever empty, and what
rests on a missing or infinite number is itself missing or infinite.
"""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from claimcube.cubes.assemble import labels_along
from claimcube.errors import UsageError
from claimcube.labels import checked_shape
from claimcube.plan.reads import different_labels

Floats = NDArray[np.float64]
# The share of a number that rounding may account for, with room for a few steps of arithmetic.
DOUBLE = 16 * float(np.finfo(np.float64).eps)
SINGLE = 2 * float(np.finfo(np.float32).eps)
UNTRACKED = 0.0  # for a resample, whose rounding does not matter
_AT_ONCE = 1 << 17  # numbers

_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "**": operator.pow, "negate": operator.neg, "abs": abs, "log": np.log, "exp": np.exp,
    "sqrt": np.sqrt, "round": lambda x, decimals: x.round(int(decimals)),
}  # fmt: skip
_TESTS: dict[str, Callable[[Floats], Any]] = {
    "isfinite": np.isfinite,
    "isnull": np.isnan,
    "notnull": lambda values: ~np.isnan(values),
}


@dataclass(frozen=True)
class Term:
    """An array, with two more of its shape that say how to read it.

    Rounding scales with `magnitude`, the size of what each number was computed from, and not with
    the number itself, which may be a small difference of large terms. It is kept as `signed`, whose
    signs mean nothing, so that a huge variable can stand for its own. `left_out` marks the NaNs
    that `.where` made, which may be skipped since they were asked for.
    """

    array: xr.DataArray
    signed: Floats
    left_out: NDArray[np.bool_]
    precision: float = DOUBLE

    @classmethod
    def of(cls, array: xr.DataArray, precision: float = DOUBLE) -> "Term":
        return cls(array, array.values, np.broadcast_to(False, array.shape), precision)

    @property
    def magnitude(self) -> Floats:
        return np.asarray(np.abs(self.signed))

    @property
    def unknown(self) -> NDArray[np.bool_]:
        return np.asarray(~(np.isfinite(self.array.values) | self.left_out))

    def take(self, dim: str, where: Any) -> "Term":
        at = (*[slice(None)] * self.array.dims.index(dim), where)
        array = self.array.isel({dim: where}, drop=True)
        return Term(
            array, np.asarray(self.signed[at]), np.asarray(self.left_out[at]), self.precision
        )

    def transposed(self, dims: Sequence[str]) -> "Term":
        if self.array.dims == tuple(dims):
            return self
        order = self.array.get_axis_num(dims)
        signed, left_out = self.signed.transpose(order), self.left_out.transpose(order)
        return Term(self.array.transpose(*dims), signed, left_out, self.precision)

    def over(self, other: xr.DataArray) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Its three arrays, broadcast like `other`."""
        parts: Any = self.array.values, self.magnitude, self.left_out
        if self.array.dims not in (other.dims, ()):
            sizes = dict(other.sizes)
            parts = (xr.Variable(self.array.dims, data).set_dims(sizes).values for data in parts)
        values, magnitude, left_out = parts
        return values, magnitude, left_out

    def broadcast_like(self, other: xr.DataArray) -> "Term":
        """With the dimensions of `other`, which include its own."""
        values, magnitude, left_out = self.over(other)
        magnitude = np.broadcast_to(magnitude, other.shape)
        left_out = np.broadcast_to(left_out, other.shape)
        return Term(like(other, values), magnitude, left_out, self.precision)


def like(array: xr.DataArray, data: Any) -> xr.DataArray:
    """Other numbers on the same labels."""
    return array.copy(deep=False, data=np.broadcast_to(np.asarray(data, np.float64), array.shape))


def joined(terms: Sequence[Term]) -> xr.DataArray:
    """An array with the dimensions and labels of them all. Its numbers mean nothing."""
    first, *others = arrays = [term.array for term in terms if term.array.dims] or [terms[0].array]
    if all(_is_like(other, first) for other in others):  # aligning is most of a small claim's cost
        return first
    checked_shape({str(d): range(n) for array in arrays for d, n in array.sizes.items()})
    try:
        return xr.broadcast(*xr.align(*arrays, join="exact", copy=False))[0]
    except ValueError:
        seen: dict[str, Any] = {}
        for dim, labels in ((str(d), labels_along(a, str(d))) for a in arrays for d in a.dims):
            if seen.setdefault(dim, labels) != labels:
                raise UsageError(different_labels(dim, seen[dim], labels)) from None
        raise


def _is_like(a: xr.DataArray, b: xr.DataArray) -> bool:
    own, others = dict(a.xindexes), dict(b.xindexes)
    alike = (a.dims, a.shape, own.keys()) == (b.dims, b.shape, others.keys())
    return alike and all(own[dim].equals(others[dim]) for dim in own)


def operate(name: str, terms: Sequence[Term]) -> Term:
    if name == "where":
        return _where(*terms)
    if name == "fillna":
        return _where(terms[0], operate("notnull", terms[:1]), terms[1])
    if name in _TESTS:
        return Term.of(like(terms[0].array, _TESTS[name](terms[0].array.values)))
    result = joined(terms)
    values, sizes, left_out = zip(*(term.over(result) for term in terms), strict=True)
    precision = max(term.precision for term in terms)
    data = _ARITHMETIC.get(name, operator.sub)(*values)
    if name in _COMPARISONS:
        tied = np.abs(data) <= precision * np.maximum(*sizes)
        data, precision = _COMPARISONS[name](np.where(tied, 0, data), 0).astype(float), DOUBLE
    for test, mark in ((np.isinf, np.inf), (np.isnan, np.nan)):  # 1 / inf would hide it, and x ** 0
        for given in values:
            if (found := test(given)).any():
                data = np.where(found, mark, data)
    magnitude = _magnitude(name, data, values, sizes)
    skipped = np.broadcast_to(np.logical_or(left_out[0], left_out[-1]), result.shape)
    return Term(like(result, data), np.broadcast_to(magnitude, result.shape), skipped, precision)


def _magnitude(name: str, result: Floats, values: Any, sizes: Any) -> Floats:
    """To first order, the size of the result's rounding over that of a number's."""
    a, b, size_a, size_b = np.abs(values[0]), np.abs(values[-1]), sizes[0], sizes[-1]
    match name:
        case "+" | "-" | "negate" | "abs":
            # Two runs that both return 1e30 for "diverged" differ by exactly nothing.
            grown = np.where(result == 0, 0, np.maximum(size_a, size_b))
        case "*" | "/":
            grown = np.maximum(size_a * b, size_b * a) / (b * b if name == "/" else 1)
        case "**" | "sqrt":
            grown = np.abs(result) * size_a / a * (b if name == "**" else 1)
        case "log":
            grown = size_a / a
        case "exp":
            grown = result * size_a
        case _:  # a comparison and a rounded number are exact
            grown = np.zeros(())
    return np.asarray(np.fmax(np.abs(result), np.where(np.isfinite(grown), grown, 0)))


def _where(term: Term, condition: Term, other: Term | None = None) -> Term:
    other = other or replace(Term.of(xr.DataArray(math.nan)), left_out=np.array(True))
    shape = joined([term, condition, other])
    met, _, unasked = condition.over(shape)
    chosen = (met != 0) & ~unasked
    pairs = zip(term.over(shape), other.over(shape), strict=True)
    data, magnitude, left_out = (np.broadcast_to(np.where(chosen, *p), shape.shape) for p in pairs)
    known = np.isfinite(met) | unasked
    array = like(shape, np.where(known, data, met))
    return Term(array, magnitude, left_out & known, max(term.precision, other.precision))


def reduce(term: Term, dims: Sequence[str], method: str, option: Any) -> Term:
    array, axes = term.array, term.array.get_axis_num(list(dims))
    if method == "count":
        return Term.of(array.count(dims).astype(np.float64))
    keywords = {} if option is None else {{"std": "ddof", "quantile": "q"}[method]: option}
    skips = bool(term.left_out.any())
    with warnings.catch_warnings(action="ignore"):  # on slices that are all left out
        result = getattr(array, method)(dim=dims, skipna=skips, **keywords)
    result = result.drop_vars("quantile") if method == "quantile" else result
    if term.precision == UNTRACKED and not skips:
        return Term.of(result, UNTRACKED)
    is_extreme = method in ("min", "max", "median", "quantile")
    sizes, missing, infinite, skipped = _tallies(term, axes, is_extreme)
    data = np.where(missing, np.nan, np.where(infinite, np.inf, result.values))
    count = array.size // result.size
    if is_extreme:  # it is one of the numbers, so the size of the others does not blur it
        magnitude = np.abs(data) if not sizes.any() else _size_of_chosen(term, axes, data)
    else:
        magnitude = sizes / (1 if method == "sum" else np.maximum(1, count - skipped))
    left_out = (skipped == count) & (method != "sum")
    return Term(like(result, data), np.asarray(magnitude), np.asarray(left_out), term.precision)


def _size_of_chosen(term: Term, axes: tuple[int, ...], chosen: Floats) -> Floats:
    """The magnitude of the numbers that a maximum or a median is, or lies between."""
    values, at = term.array.values, np.expand_dims(chosen, axes)
    below = values.max(axes, keepdims=True, where=values <= at, initial=-np.inf)
    above = values.min(axes, keepdims=True, where=values >= at, initial=np.inf)
    return np.asarray(
        term.magnitude.max(axes, where=(values == below) | (values == above), initial=0)
    )


def _tallies(term: Term, axes: tuple[int, ...], beyond_own: bool) -> Floats:
    """Over some axes: the sum of magnitudes, and how many are missing, infinite and left out.

    A slab at a time, so that no array as large as a variable is made.
    """
    shape = term.array.shape
    along, slabs = int(np.argmax(shape)), list[Floats]()
    step = max(1, _AT_ONCE * shape[along] // term.array.size)
    for start in range(0, shape[along], step):
        at = (*[slice(None)] * along, slice(start, start + step))
        values, sizes, left_out = term.array.values[at], np.abs(term.signed[at]), term.left_out[at]
        sizes = np.where(left_out, 0, sizes - np.abs(values) if beyond_own else sizes)
        parts = sizes, np.isnan(values) & ~left_out, np.isinf(values), left_out
        sums = np.array([part.sum(axes, keepdims=True) for part in parts])
        slabs.append(sums + slabs.pop() if slabs and along in axes else sums)
    return np.concatenate(slabs, along + 1).squeeze(tuple(axis + 1 for axis in axes))


def difference(term: Term, dim: str) -> Term:
    upper, lower = (term.take(dim, where) for where in (slice(1, None), slice(-1)))
    unlabelled = lower.array.drop_vars(
        [c for c in lower.array.coords if dim in lower.array[c].dims]
    )
    return operate("-", [upper, replace(lower, array=unlabelled)])


def ranks(term: Term, dim: str) -> Term:
    axis = term.array.dims.index(dim)
    values, sizes = (np.moveaxis(data, axis, -1) for data in (term.array.values, term.magnitude))
    data = mid_ranks(values, term.precision * sizes)
    blank = term.left_out | term.unknown.any(axis, keepdims=True)
    array = like(term.array, np.where(blank, np.nan, np.moveaxis(data, -1, axis)))
    return replace(Term.of(array), left_out=term.left_out)


def mid_ranks(values: Floats, rounding: Floats) -> Floats:
    """Along the last axis, from 1. Ties, which include rounding, share their mean rank."""
    order = values.argsort()
    values, rounding = (np.take_along_axis(data, order, -1) for data in (values, rounding))
    tied = np.diff(values) <= np.maximum(rounding[..., 1:], rounding[..., :-1])
    never, count = np.zeros_like(values[..., :1], bool), values.shape[-1]
    follows, precedes = np.concatenate([never, tied], -1), np.concatenate([tied, never], -1)
    first = np.maximum.accumulate(np.where(follows, 0, np.arange(count)), -1)
    last = np.minimum.accumulate(np.where(precedes, count, np.arange(count))[..., ::-1], -1)
    ranked = np.empty(values.shape)
    np.put_along_axis(ranked, order, (first + last[..., ::-1]) / 2 + 1, -1)
    return ranked
