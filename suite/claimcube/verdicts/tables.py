"""A value's numbers, with a row for each point and a column for each replicate."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from claimcube.cubes.assemble import labels_along
from claimcube.cubes.terms import Floats, Term
from claimcube.labels import Label, canonical


@dataclass(frozen=True)
class Table:
    """Dimensions and labels are sorted, since the order of a grid must not matter."""

    term: Term
    order: dict[str, np.ndarray]  # by dimension, where each label is in the value as computed
    axes: dict[str, list[Label]]  # of the points
    replicates: list[Label]

    @classmethod
    def of(cls, term: Term, replicate: str | None) -> "Table":
        dims = sorted(map(str, term.array.dims), key=lambda dim: (dim == replicate, dim))
        term, order, axes = term.transposed(dims), {}, {}
        for dim in dims:
            order[dim], axes[dim] = _sorted(term, dim)
        replicates = axes.pop(replicate or "", [])
        return cls(term, order, axes, replicates)

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def places(self, kept: np.ndarray) -> list[dict[str, Label]]:
        wanted = itertools.compress(itertools.product(*self.axes.values()), kept.tolist())
        return [dict(zip(self.axes, at, strict=True)) for at in wanted]

    def rows(self, data: np.ndarray) -> np.ndarray:
        for axis, order in enumerate(self.order.values()):
            data = data if (order[:-1] < order[1:]).all() else data.take(order, axis)
        return np.reshape(data, (len(self), -1))

    @cached_property
    def values(self) -> Floats:
        return self.rows(self.term.array.values)

    @property
    def magnitudes(self) -> Floats:
        return self.rows(self.term.magnitude)

    def positions(self, row: int, column: int) -> dict[str, int]:
        flat = row * (len(self.replicates) or 1) + column
        index = np.unravel_index(flat, self.term.array.shape)
        return {dim: int(own[i]) for (dim, own), i in zip(self.order.items(), index, strict=True)}


def _sorted(term: Term, dim: str) -> tuple[np.ndarray, list[Label]]:
    coordinate = term.array[dim].values
    if coordinate.dtype.kind in "biu":
        order = coordinate.argsort(kind="stable")
        return order, coordinate[order].tolist()
    labels: list[Any] = labels_along(term.array, dim)
    positions = sorted(range(len(labels)), key=labels.__getitem__)
    ordered = list(map(labels.__getitem__, positions))
    is_text = isinstance(labels[0], str)
    return np.array(positions), ordered if is_text else list(map(canonical, ordered))
