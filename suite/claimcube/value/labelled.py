"""The arrays that values are computed on.

Not xarray's, for two reasons: importing xarray takes longer than all the rest of a cached check,
and a claim needs the opposite of its defaults (exact joins, no skipping of NaN). The tests hold
every operation equal to xarray's.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from claimcube.errors import UsageError, nearest
from claimcube.labels import Axes, Label, checked_shape, is_numeric
from claimcube.value.syntax import Selector, Span

Floats = NDArray[np.float64]


class Labelled:
    """Numbers over named, labelled dimensions.

    `magnitude` is the size of what each number was computed from. Rounding scales with that, and
    not with the number itself, which may be a small difference of large terms.
    """

    def __init__(self, axes: Axes, values: Any, magnitude: Any = None) -> None:
        self.axes = axes
        self.values: Floats = np.asarray(values, np.float64)
        self.given_magnitude = magnitude

    @property
    def magnitude(self) -> Floats:
        given = self.given_magnitude
        return np.abs(self.values) if given is None else np.asarray(given)

    @cached_property
    def _position_of(self) -> dict[str, dict[Label, int]]:
        return {}

    def index(self, dim: str) -> Mapping[Label, int]:
        if dim not in self._position_of:
            self._position_of[dim] = {label: i for i, label in enumerate(self.axes[dim])}
        return self._position_of[dim]

    def axis_of(self, dim: str) -> int:
        if dim not in self.axes:
            raise UsageError(f"there is no dimension {dim!r} here; {nearest(dim, self.axes)}")
        return list(self.axes).index(dim)

    def rearranged(self, axes: Axes, move: Callable[[Floats], Any]) -> "Labelled":
        """The same numbers, picked or reordered."""
        given = self.given_magnitude
        return Labelled(axes, move(self.values), None if given is None else move(self.magnitude))

    def with_axis(self, dim: str, labels: Sequence[Label] | None) -> Axes:
        """These axes with other labels along `dim`, or without it."""
        if labels is None:
            return {name: kept for name, kept in self.axes.items() if name != dim}
        return {**self.axes, dim: tuple(labels)}

    def take(self, dim: str, where: int | list[int]) -> "Labelled":
        before = (slice(None),) * self.axis_of(dim)
        labels = None if isinstance(where, int) else [self.axes[dim][i] for i in where]
        return self.rearranged(self.with_axis(dim, labels), lambda array: array[*before, where])

    def part(self, wanted: Axes) -> "Labelled":
        """The part at the wanted labels, with every dimension kept."""
        result = self
        for dim, labels in wanted.items():
            if labels != self.axes[dim]:
                result = result.take(dim, [self.index(dim)[label] for label in labels])
        return result

    def spread(self, axes: Axes) -> "Labelled":
        """Broadcast over `axes`, which include these, and in their order."""
        if list(axes) == list(self.axes):
            return self
        order = [self.axis_of(dim) for dim in axes if dim in self.axes]
        slots = tuple(slice(None) if dim in self.axes else None for dim in axes)
        shape = checked_shape(axes)
        return self.rearranged(axes, lambda a: np.broadcast_to(a.transpose(order)[slots], shape))

    def locate(self, dim: str, selector: Selector, by_position: bool) -> int | list[int]:
        """Where a selector points along `dim`: one position drops it, and a list keeps it."""
        self.axis_of(dim)
        find = self._from_position if by_position else self._from_label
        if isinstance(selector, Span):
            where = self._span(dim, selector, by_position)
        elif isinstance(selector, tuple):
            where = [find(dim, item) for item in selector]
        else:
            return find(dim, selector)
        if not where:
            raise UsageError(f"the selection along {dim!r} is empty")
        if len(set(where)) < len(where):
            raise UsageError(f"the selection along {dim!r} lists a label twice")
        return where

    def _from_label(self, dim: str, label: Label) -> int:
        if label not in self.index(dim):
            raise UsageError(f"{dim} has no label {label!r}; {nearest(label, self.axes[dim])}")
        return self.index(dim)[label]

    def _from_position(self, dim: str, position: Label) -> int:
        count = len(self.axes[dim])
        if type(position) is not int or not -count <= position < count:
            raise UsageError(f"{dim} has no position {position!r}; it has {count} labels")
        return position % count

    def _span(self, dim: str, span: Span, by_position: bool) -> list[int]:
        labels: tuple[Any, ...] = self.axes[dim]
        ends: list[Any] = [span.start, span.stop]
        step: Any = span.step
        whole = [*ends, step] if by_position else [step]
        if step == 0 or any(type(n) is not int for n in whole if n is not None):
            raise UsageError(
                f"the slice along {dim!r} needs whole numbers, and a step other than 0"
            )
        everywhere = range(len(labels))
        if by_position:
            return list(everywhere[ends[0] : ends[1] : step])
        if step and step < 0:
            raise UsageError(f"the slice along {dim!r} cannot run backwards")
        if is_numeric(labels) and is_numeric([end for end in ends if end is not None]):
            low = -np.inf if span.start is None else span.start
            high = np.inf if span.stop is None else span.stop
            return [i for i in everywhere if low <= labels[i] <= high][::step]
        first = 0 if span.start is None else self._from_label(dim, span.start)
        last = len(labels) if span.stop is None else self._from_label(dim, span.stop)
        return list(everywhere[first : last + 1 : step])


def joined(arrays: Sequence[Labelled]) -> list[Labelled]:
    """The arrays over the same axes. A shared dimension must have the very same labels."""
    axes: dict[str, tuple[Label, ...]] = {}
    for array in arrays:
        for dim, labels in array.axes.items():
            if axes.setdefault(dim, labels) != labels:
                raise UsageError(
                    f"the two sides have different labels along {dim!r}: "
                    f"{list(axes[dim][:6])} and {list(labels[:6])}"
                )
    return [array.spread(axes) for array in arrays]


Cube = Mapping[str, Labelled]
