"""Which tiles of a matrix product need computing, and from which terms."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from substrates.transformer.on_numba.kernels import ROWS

Mask = NDArray[np.bool_]
_COLUMNS = 4


class Sparsity(NamedTuple):
    """Of out = a @ b: where a and b may not be zero, and where out is used. None is everywhere."""

    a: Mask | None = None
    b: Mask | None = None
    out: Mask | None = None

    @property
    def of_a_gradient(self) -> "Sparsity":
        """Of gradient @ b.T."""
        return Sparsity(self.out, _transposed(self.b), self.a)

    @property
    def of_b_gradient(self) -> "Sparsity":
        """Of a.T @ gradient."""
        return Sparsity(_transposed(self.a), self.out, self.b)


DENSE = Sparsity()


def _transposed(mask: Mask | None) -> Mask | None:
    return None if mask is None else mask.T


def tiles(rows: int, terms: int, columns: int, sparsity: Sparsity = DENSE) -> NDArray[np.intp]:
    """As `kernels.product` takes them."""
    masks = (None if mask is None else mask.tobytes() for mask in sparsity)
    return _tiles(rows, terms, columns, *masks)


@cache
def _tiles(rows: int, terms: int, columns: int, *masks: bytes | None) -> NDArray[np.intp]:
    shapes = (rows, terms), (terms, columns), (rows, columns)
    a, b, out = (
        np.ones(shape, bool) if mask is None else np.frombuffer(mask, bool).reshape(shape)
        for mask, shape in zip(masks, shapes, strict=True)
    )
    found = []
    for i in range(0, rows, ROWS):
        for j in range(0, columns, _COLUMNS):
            down, across = slice(i, i + ROWS), slice(j, j + _COLUMNS)
            needed = np.flatnonzero(a[down].any(axis=0) & b[:, across].any(axis=1))
            if out[down, across].any():
                found.append((i, j, needed[0], needed[-1] + 1) if len(needed) else (i, j, 0, 0))
    return np.array(found, np.intp).reshape(-1, 4)
