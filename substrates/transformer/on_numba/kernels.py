"""The loops that a transformer is made of, and their gradients.

Each works on G matrices at once. An array is (G, I, J, LANES) if every sequence has its own
numbers, and (G, I, J) if all share them. It may be any view whose lanes lie side by side.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import boolean, float32, intp, types, uint8
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from substrates.jit import inlined, kernel
from substrates.text import Symbols
from substrates.transformer.on_numba.lanes import (
    add_to,
    as_exponent,
    every,
    fitted_to,
    fused,
    held,
    if_less,
    load,
    root,
    store,
)

Floats = NDArray[np.float32]
_OWN, _SHARED = float32[:, :, :, :], float32[:, :, :]
# As many as the registers hold. Each sum is taken in the same order either way.
ROWS = 4 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 1
_FLOOR = -40.0  # of an exponent: no probability is so small that its products go subnormal
_LOG2_E, _LN_2 = 1 / math.log(2), math.log(2)
_LN_2_HEAD = 355 / 512  # so few bits that its multiples are exact
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves a whole number, biased as an exponent is


def _compiled(*signatures: tuple[Any, ...]) -> Callable[[Callable[..., None]], Any]:
    """For any strides, or each kind of view would be compiled apart."""

    def compile_now(function: Callable[..., None]) -> Any:
        compiled: Any = kernel(function)
        for signature in signatures:
            compiled.compile(signature)
        compiled.disable_compile()
        return compiled

    return compile_now


def bound(compiled: Any, *arguments: Any) -> Callable[[], None]:
    """A call to repeat, without numba's look at the types, which costs as much as a small loop."""
    ranks = [getattr(argument, "ndim", 0) for argument in arguments]
    for signature, overload in compiled.overloads.items():
        if ranks == [getattr(kind, "ndim", 0) for kind in signature]:
            return partial(overload.entry_point, *arguments)
    raise TypeError(f"{compiled.__name__} takes no arrays of the ranks {ranks}")


@inlined
def _plus(x: Any, row: Any, sums: Any) -> Any:
    first, second = fused(x, row[0], sums[0]), fused(x, row[1], sums[1])
    return first, second, fused(x, row[2], sums[2]), fused(x, row[3], sums[3])


@inlined
def _row(b: Floats, g: int, k: int, j: Any) -> Any:
    return load(b, g, k, j[0]), load(b, g, k, j[1]), load(b, g, k, j[2]), load(b, g, k, j[3])


@inlined
def _finished(out: Floats, g: int, i: int, j: Any, sums: Any, adding: bool) -> Any:
    a, b = fitted_to(out, sums[0]), fitted_to(out, sums[1])
    c, d = fitted_to(out, sums[2]), fitted_to(out, sums[3])
    if adding:
        a, b = held(out, g, i, j[0]) + a, held(out, g, i, j[1]) + b
        c, d = held(out, g, i, j[2]) + c, held(out, g, i, j[3]) + d
    return a, b, c, d


@inlined
def _put(out: Floats, g: int, i: int, j: Any, values: Any) -> None:
    store(out, g, i, j[0], values[0])
    store(out, g, i, j[1], values[1])
    store(out, g, i, j[2], values[2])
    store(out, g, i, j[3], values[3])


@inlined
def _four_from(first: int, size: int) -> Any:
    """At an edge a tile repeats itself, and so stores the same value twice."""
    return first, min(first + 1, size - 1), min(first + 2, size - 1), min(first + 3, size - 1)


_PRODUCTS = (_SHARED, _OWN), (_OWN, _OWN), (_OWN, _SHARED)


@_compiled(*((_OWN, *kinds, intp[:, ::1], boolean) for kinds in _PRODUCTS))
def product(a: Floats, b: Floats, out: Floats, tiles: NDArray[np.intp], adding: bool) -> None:
    """out = a @ b, or out += a @ b, in tiles of ROWS by 4, so that many sums are under way.

    A row of `tiles` has a tile's corner, and the start and stop of the terms that are not zero.
    """
    for g in range(out.shape[0]):
        for tile in range(len(tiles)):
            i = _four_from(tiles[tile, 0], out.shape[1])
            j = _four_from(tiles[tile, 1], out.shape[2])
            s0 = s1 = s2 = s3 = every(0), every(0), every(0), every(0)
            for k in range(tiles[tile, 2], tiles[tile, 3]):
                row = _row(b, g, k, j)
                s0, s1 = _plus(load(a, g, i[0], k), row, s0), _plus(load(a, g, i[1], k), row, s1)
                s2, s3 = _plus(load(a, g, i[2], k), row, s2), _plus(load(a, g, i[3], k), row, s3)
            first = _finished(out, g, i[0], j, s0, adding)
            if ROWS == 4:
                second = _finished(out, g, i[1], j, s1, adding)
                third = _finished(out, g, i[2], j, s2, adding)
                _put(out, g, i[3], j, _finished(out, g, i[3], j, s3, adding))
                _put(out, g, i[2], j, third)
                _put(out, g, i[1], j, second)
            _put(out, g, i[0], j, first)


@_compiled((_OWN, _OWN), (_SHARED, _SHARED))
def add(x: Floats, out: Floats) -> None:
    for g in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                add_to(out, g, i, j, held(x, g, i, j))


@_compiled((_OWN, _OWN, float32, _OWN, _OWN))
def add_difference(a: Floats, b: Floats, factor: float, shares: Floats, out: Floats) -> None:
    """out += factor * share * (a - b), with a share for each sequence."""
    weight = factor * load(shares, 0, 0, 0)
    for g in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                add_to(out, g, i, j, weight * (load(a, g, i, j) - load(b, g, i, j)))


@_compiled((_OWN, _OWN))
def keep_where_positive(x: Floats, out: Floats) -> None:
    """With x as `out`, this is ReLU; with x's gradient, its gradient."""
    for g in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                store(out, g, i, j, if_less(0, load(x, g, i, j), load(out, g, i, j), 0))


@_compiled((_OWN, _OWN, _OWN))
def rms_norm(x: Floats, out: Floats, factors: Floats) -> None:
    for g in range(x.shape[0]):
        for i in range(x.shape[1]):
            squares = every(0)
            for j in range(x.shape[2]):
                squares = fused(load(x, g, i, j), load(x, g, i, j), squares)
            factor = 1 / root(squares / x.shape[2] + 1e-8)
            store(factors, g, i, 0, factor)
            for j in range(x.shape[2]):
                store(out, g, i, j, load(x, g, i, j) * factor)


@_compiled((_OWN, _OWN, _OWN, _OWN))
def rms_norm_gradient(normed: Floats, factors: Floats, gradient: Floats, out: Floats) -> None:
    for g in range(out.shape[0]):
        for i in range(out.shape[1]):
            along = every(0)
            for j in range(out.shape[2]):
                along = fused(load(normed, g, i, j), load(gradient, g, i, j), along)
            back, factor = along / -out.shape[2], load(factors, g, i, 0)
            for j in range(out.shape[2]):
                across = fused(back, load(normed, g, i, j), load(gradient, g, i, j))
                add_to(out, g, i, j, across * factor)


@inlined
def _exp(x: Any) -> Any:
    """2 ** n times a series in what is left, good to 2e-7. libm's differs between systems."""
    x = if_less(x, _FLOOR, _FLOOR, x)
    rounded = fused(x, _LOG2_E, _ROUNDER)
    n = rounded - _ROUNDER
    left = fused(n, _LN_2_HEAD - _LN_2, fused(n, -_LN_2_HEAD, x))
    series = fused(fused(fused(left, 1 / 720, 1 / 120), left, 1 / 24), left, 1 / 6)
    return fused(fused(fused(series, left, 1 / 2), left, 1), left, 1) * as_exponent(rounded)


@_compiled((_OWN, float32, _SHARED, intp[::1]))
def softmax(x: Floats, scale: float, bias: Floats, reach: NDArray[np.intp]) -> None:
    """In place, of scale * x + bias, over the first reach[i] places of row i. The rest get 0."""
    for g in range(x.shape[0]):
        for i in range(x.shape[1]):
            largest, total = every(-np.inf), every(0)
            for j in range(reach[i]):
                score = fused(load(x, g, i, j), scale, load(bias, g, i, j))
                store(x, g, i, j, score)
                largest = if_less(largest, score, score, largest)
            for j in range(reach[i]):
                weight = _exp(load(x, g, i, j) - largest)
                store(x, g, i, j, weight)
                total = total + weight
            share = 1 / total
            for j in range(x.shape[2]):
                store(x, g, i, j, load(x, g, i, j) * share if j < reach[i] else every(0))


@_compiled((_OWN, float32, intp[::1], _OWN))
def softmax_gradient(
    shares: Floats, scale: float, reach: NDArray[np.intp], gradient: Floats
) -> None:
    """In place."""
    for g in range(shares.shape[0]):
        for i in range(shares.shape[1]):
            mean = every(0)
            for j in range(reach[i]):
                mean = fused(load(shares, g, i, j), load(gradient, g, i, j), mean)
            for j in range(reach[i]):
                excess = load(gradient, g, i, j) - mean
                store(gradient, g, i, j, load(shares, g, i, j) * scale * excess)
            for j in range(reach[i], shares.shape[2]):
                store(gradient, g, i, j, every(0))


@_compiled((_OWN, _SHARED, _OWN, _OWN))
def nearest(states: Floats, codes: Floats, picks: Floats, chosen: Floats) -> None:
    """The first of the codes (G, K, E) that is nearest to each state: its index, and one-hot."""
    for g in range(states.shape[0]):
        for i in range(states.shape[1]):
            least, pick = every(np.inf), every(0)
            for k in range(codes.shape[1]):
                distance = every(0)
                for e in range(codes.shape[2]):
                    gap = load(states, g, i, e) - load(codes, g, k, e)
                    distance = fused(gap, gap, distance)
                pick = if_less(distance, least, k, pick)
                least = if_less(distance, least, distance, least)
            store(picks, g, i, 0, pick)
            for k in range(codes.shape[1]):
                store(chosen, g, i, k, if_less((pick - k) * (pick - k), 1, 1, 0))


@_compiled((types.Array(uint8, 2, "A", readonly=True), float32, _OWN, _OWN))
def take_in(rows: Symbols, share: float, text: Floats, shares: Floats) -> None:
    """Write each row one-hot in its lane, with its share of the loss. Other lanes get zeros."""
    for i in range(text.shape[1]):
        for j in range(text.shape[2]):
            store(text, 0, i, j, every(0))
    store(shares, 0, 0, 0, every(0))
    for lane in range(rows.shape[0]):
        shares[0, 0, 0, lane] = share
        for i in range(rows.shape[1]):
            text[0, i, rows[lane, i], lane] = 1


@_compiled((_OWN, intp, boolean[:, :]))
def mark_used(picks: Floats, lanes: int, used: NDArray[np.bool_]) -> None:
    """In (G, K), the codes that `nearest` picked in the first so many lanes."""
    for g in range(picks.shape[0]):
        for i in range(picks.shape[1]):
            for lane in range(lanes):
                used[g, int(picks[g, i, 0, lane])] = True


@_compiled((_OWN, _OWN, _OWN, float32, float32, float32))
def adam(
    weights: Floats, gradient: Floats, moments: Floats, shrink: float, rate: float, settled: float
) -> None:
    """One step on shrink * gradient. `rate` and `settled` undo the two moments' start at zero."""
    for j in range(weights.shape[2]):
        slope = load(gradient, 0, 0, j) * shrink
        mean = 0.9 * load(moments, 0, 0, j) + 0.1 * slope
        square = 0.999 * load(moments, 0, 1, j) + 0.001 * slope * slope
        store(moments, 0, 0, j, mean)
        store(moments, 0, 1, j, square)
        add_to(weights, 0, 0, j, -rate * mean / (root(square / settled) + 1e-8))
