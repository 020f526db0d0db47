"""Labels name the positions along a dimension."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from claimcube.errors import UsageError

Label = bool | int | float | str
Axes = Mapping[str, tuple[Label, ...]]
MAX_CELLS = 1_000_000
MAX_POINTS = 100_000_000  # of one variable: 800 MB


def is_numeric(labels: Sequence[Label]) -> bool:
    return not any(isinstance(label, str | bool) for label in labels)


def axis(labels: Sequence[Any]) -> tuple[Label, ...]:
    """A dimension's labels, checked; numbers ascend, and text keeps its order."""
    if not labels:
        raise UsageError("has no labels")
    types = set(map(type, labels))
    if not (types <= {int, float} or types == {str} or types == {bool}):
        raise UsageError("labels must be all numbers, all text or all true/false")
    if float in types and not all(map(math.isfinite, labels)):
        raise UsageError("a label is nan or infinite")
    if str in types and escaped(joined := "".join(labels)) != joined:
        broken = next(label for label in labels if escaped(label) != label)
        raise UsageError(f"the label {broken!a} is not valid Unicode")
    if len(set(labels)) < len(labels):
        twice = Counter(labels).most_common(1)[0][0]
        raise UsageError(f"{twice!r} is listed twice")
    return tuple(labels if str in types else sorted(labels))


def escaped(text: str) -> str:
    """A lone surrogate is spelled out, since no file can hold one. Python makes them of bytes in
    a name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def canonical(label: Label) -> Label:
    """One spelling for equal labels, such as 1e7 and 10_000_000."""
    whole = isinstance(label, float) and label.is_integer() and abs(label) < 2**53
    return int(label) if whole else label


def size(axes: Mapping[str, Sized]) -> int:
    return math.prod(map(len, axes.values()))


def checked_shape(axes: Mapping[str, Sized]) -> tuple[int, ...]:
    if size(axes) > MAX_POINTS:
        raise UsageError(f"{' x '.join(axes)} has {size(axes):,} points; at most {MAX_POINTS:,}")
    return tuple(map(len, axes.values()))


def describe(point: Mapping[str, Label] | Iterable[tuple[str, Label]]) -> str:
    return ", ".join(f"{dim}={canonical(label)}" for dim, label in dict(point).items())
