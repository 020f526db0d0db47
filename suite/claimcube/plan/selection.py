"""The labels of a grid that a selection keeps. It agrees with xarray, and names what is wrong."""

from collections.abc import Sequence
from typing import Any

from claimcube.claimfiles.syntax import Select, Span
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, is_numeric


def selected(node: Select, labels: Sequence[Label]) -> tuple[Label, ...]:
    check_selector(node)
    dim, selector = node.dim, node.selector
    if isinstance(selector, Span):
        where = list(range(len(labels))[_span(node, selector, labels)])
    else:
        items = selector if isinstance(selector, tuple) else (selector,)
        find = _from_position if node.method == "isel" else _from_label
        where = [find(dim, item, labels) for item in items]
    if node.method == "drop_sel":
        where = sorted(set(range(len(labels))) - set(where))
    check_positions(dim, where)
    return tuple(labels[i] for i in where)


def check_selector(node: Select) -> None:
    if not isinstance(span := node.selector, Span):
        return
    whole = [span.start, span.stop, span.step] if node.method == "isel" else [span.step]
    if span.step == 0 or any(type(n) is not int for n in whole if n is not None):
        raise UsageError(
            f"the slice along {node.dim!r} needs whole numbers, and a step other than 0"
        )
    if node.method != "isel" and isinstance(span.step, int) and span.step < 0:
        raise UsageError(f"the slice along {node.dim!r} cannot run backwards")


def check_positions(dim: str, where: Sequence[int]) -> None:
    if not len(where):
        raise UsageError(f"the selection along {dim!r} is empty")
    if len(set(where)) < len(where):
        raise UsageError(f"the selection along {dim!r} lists a label twice")


def _from_label(dim: str, label: Label, labels: Sequence[Label]) -> int:
    if label not in labels:
        raise UsageError(f"{dim} has no label {label!r}; {nearest(label, labels)}")
    return labels.index(label)


def _from_position(dim: str, position: Label, labels: Sequence[Label]) -> int:
    if type(position) is not int or not -len(labels) <= position < len(labels):
        raise UsageError(f"{dim} has no position {position!r}; it has {len(labels)} labels")
    return position % len(labels)


def _span(node: Select, span: Span, labels: Sequence[Any]) -> slice:
    start: Any = span.start
    stop: Any = span.stop
    if node.method == "isel":
        return slice(start, stop, span.step)
    ends = [end for end in (start, stop) if end is not None]
    if is_numeric([*labels, *ends]) and list(labels) == sorted(labels):
        first = 0 if start is None else sum(label < start for label in labels)
        after = None if stop is None else sum(label <= stop for label in labels)
    else:
        first = 0 if start is None else _from_label(node.dim, start, labels)
        after = None if stop is None else _from_label(node.dim, stop, labels) + 1
    return slice(first, after, span.step)
