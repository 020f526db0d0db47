"""A value's numbers, with a row for each point and a column for each replicate."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from claimcube.cubes.assemble import coordinate_of, labels_along
from claimcube.cubes.terms import Floats, Term
from claimcube.labels import Label, canonical


@dataclass(frozen=True)
class Matrix:
    """Dimensions and labels are sorted, since the order of a grid must not matter."""

    term: Term
    order: dict[str, np.ndarray]  # by dimension, where each label is in the value as computed
    axes: dict[str, list[Label]]  # of the points
    along: dict[str, list[Label]]  # of the replicates, which may have several dimensions

    @classmethod
    def of(cls, term: Term, replicates: Sequence[str]) -> "Matrix":
        along = [dim for dim in replicates if dim in term.array.dims]
        dims = [*sorted(str(dim) for dim in term.array.dims if dim not in along), *along]
        term, order, axes = term.transposed(dims), {}, {}
        for dim in dims:
            order[dim], axes[dim] = _sorted(term, dim)
        columns = {dim: axes.pop(dim) for dim in along}
        return cls(term, order, axes, columns)

    @cached_property
    def replicates(self) -> list[Label]:
        """A label for each column."""
        if len(self.along) < 2:
            return next(iter(self.along.values()), [])
        return ["/".join(map(str, each)) for each in itertools.product(*self.along.values())]

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def places(self, kept: np.ndarray) -> list[dict[str, Label]]:
        wanted = itertools.compress(itertools.product(*self.axes.values()), kept.tolist())
        return [dict(zip(self.axes, at, strict=True)) for at in wanted]

    def rows(self, data: np.ndarray) -> np.ndarray:
        for axis, order in enumerate(self.order.values()):
            data = data if (order[:-1] < order[1:]).all() else data.take(order, axis)
        return np.reshape(data, (len(self), -1))

    def on_labels(self, column: Floats) -> xr.DataArray:
        """A number for each point, in the order of the value as computed."""
        data = column.reshape([len(labels) for labels in self.axes.values()])
        for axis, dim in enumerate(self.axes):
            data = data.take(self.order[dim].argsort(), axis)
        return xr.DataArray(data, dims=list(self.axes))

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
    coordinate = coordinate_of(term.array, dim)
    if coordinate.dtype.kind in "biu":
        order = coordinate.argsort(kind="stable")
        return order, coordinate[order].tolist()
    labels: list[Any] = labels_along(term.array, dim)
    positions = sorted(range(len(labels)), key=labels.__getitem__)
    ordered = list(map(labels.__getitem__, positions))
    is_text = isinstance(labels[0], str)
    return np.array(positions), ordered if is_text else list(map(canonical, ordered))
