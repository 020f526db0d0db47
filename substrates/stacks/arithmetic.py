"""Arithmetic that rounds alike on every processor.

Online learning magnifies a last-bit difference into a different run. The maths library and BLAS
pick their code by processor, so all of this is built from + - * / and square roots in a fixed
order. Sums are written as row updates, which vectorise without being reordered.
"""

import math

import numpy as np
from numpy.typing import NDArray

from substrates.jit import inlined

Floats = NDArray[np.float32]
Indices = NDArray[np.uint32]  # unsigned, so that numba adds no test for a negative index

ROWS_AT_ONCE = 4
_TANH_SATURATES = np.float32(4.97)  # where the fraction below reaches one
_TANH_ABOVE = tuple(map(np.float32, (378, 17325, 135135)))
_TANH_BELOW = tuple(map(np.float32, (28, 3150, 62370, 135135)))
_LOG2_E = 1.4426950408889634
_CACHE_LINE = 64
_MAGNITUDE = 2**31 - 1  # of a float32's bits, which are in the order of its size
_PLACES, _ABOVE_ALL = 2**32, 2**63 - 1


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(math.prod(shape) + _CACHE_LINE, np.float32)
    skip = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[skip : skip + math.prod(shape)].reshape(shape)


@inlined
def exp(x: float) -> float:
    """e to the x, to float32 precision for |x| <= 30: a Taylor series of x / 256, then squaring."""
    y = x * (1 / 256)
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(8):
        y *= y
    return y


@inlined
def log2(x: float) -> float:
    mantissa, exponent = math.frexp(x)  # exact
    y = (mantissa - 0.75) / (mantissa + 0.75)
    z = y * y
    series = 2 * y * (1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9)))))
    return exponent - 0.4150374992788438 + _LOG2_E * series  # the constant is log2(0.75)


@inlined
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, within 1e-4."""
    x = min(max(x, -_TANH_SATURATES), _TANH_SATURATES)
    z = x * x
    a, b = _TANH_ABOVE, _TANH_BELOW
    return x * (((z + a[0]) * z + a[1]) * z + a[2]) / (((b[0] * z + b[1]) * z + b[2]) * z + b[3])


@inlined
def length(vector: Floats, size: int) -> float:
    """Euclidean norm of the first `size` entries."""
    a = b = c = d = 0.0
    for quarter in range(size // 4):
        i = 4 * quarter
        a += vector[i] * vector[i]
        b += vector[i + 1] * vector[i + 1]
        c += vector[i + 2] * vector[i + 2]
        d += vector[i + 3] * vector[i + 3]
    for i in range(size - size % 4, size):
        a += vector[i] * vector[i]
    return math.sqrt((a + b) + (c + d))


@inlined
def nonzero(vector: Floats, size: int, rows: Indices, values: Floats) -> int:
    """List the entries that are not zero, so that silent units cost nothing. Gives their number."""
    count = np.uint64(0)
    for i in range(size):
        rows[count], values[count] = i, vector[i]
        count += np.uint64(vector[i] != 0)
    return int(count)


@inlined
def combine_rows(
    out: Floats, size: int, matrix: Floats, rows: Indices, values: Floats, count: int
) -> None:
    """out = the sum of values[i] * matrix[rows[i]], for the first `count` of them."""
    for j in range(size):
        out[j] = 0
    for i in range(count, count + ROWS_AT_ONCE):
        rows[i], values[i] = 0, 0
    for group in range((count + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE):
        i = ROWS_AT_ONCE * group
        p, q, r, s = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(size):
            out[j] += (a * matrix[p, j] + b * matrix[q, j]) + (c * matrix[r, j] + d * matrix[s, j])


@inlined
def add_outer(
    matrix: Floats, rows: Indices, values: Floats, count: int, step: Floats, size: int, floor: float
) -> None:
    """matrix[rows[i]] += values[i] * step, and no entry that is touched stays below `floor`."""
    lowest = np.float32(floor)
    for i in range(count):
        row, value = rows[i], values[i]
        for j in range(size):
            moved = matrix[row, j] + value * step[j]
            matrix[row, j] = moved if moved > lowest else lowest


@inlined
def rank(scores: Floats, size: int, keys: NDArray[np.int64], ranking: Indices) -> None:
    """List the largest scores' places, largest first. A tie goes to the lower place."""
    # A score and its place make one integer, so that each search is a maximum with no branch.
    for j in range(size):
        bits = np.int64(np.float32(scores[j]).view(np.int32))
        keys[j] = (bits if bits >= 0 else -(bits & _MAGNITUDE)) * _PLACES + (_PLACES - 1 - j)
    taken = _ABOVE_ALL
    for place in range(len(ranking)):
        best = -_ABOVE_ALL
        for j in range(size):
            best = max(best, keys[j] if keys[j] < taken else -_ABOVE_ALL)
        ranking[place], taken = ~best & _PLACES - 1, best


@inlined
def reorder(ranking: Indices, scores: Floats) -> None:
    """Sort a ranking by other scores, largest first. A tie keeps its order."""
    for ranked in range(len(ranking)):
        unit, place, one = ranking[ranked], np.uint64(ranked), np.uint64(1)
        while place and scores[ranking[place - one]] < scores[unit]:
            ranking[place] = ranking[place - one]
            place -= one
        ranking[place] = unit
