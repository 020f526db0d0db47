"""Look beneath the averages that a value takes, at the numbers that go into them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Number,
    Operation,
    Pick,
    Relation,
    Select,
    Variable,
    operands,
    variables,
    with_operands,
)


def halves(value: Node) -> tuple[Node, ...]:
    """The two sides of `A - B` or `A / B`, or else the value alone."""
    compares = isinstance(value, Operation) and value.operator in ("-", "/")
    return operands(value) if compares else (value,)


def may_keep(node: Node, dim: str) -> bool:
    """Whether a value still has a dimension, if its variables have it."""
    match node:
        case Variable():
            return True
        case Select() if node.dim == dim and node.drops_dim:
            return False
        case Along() if dim in node.dims and node.drops_dims:
            return False
        case Pick(dims=dims) | Relation(dims=dims) if dim in dims:
            return False
    return any(may_keep(operand, dim) for operand in operands(node))


def unaveraged(
    node: Node,
    is_undone: Callable[[Along, str], bool],
    count: Callable[[Along], int] = lambda _: 1,
) -> tuple[Node, set[str]]:
    """A value whose mean over some dimensions is the given one, and those dimensions.

    It undoes each `.mean` or `.sum` over a dimension that `is_undone`, where only linear steps
    follow. `count` gives the number of terms in a sum.
    """
    parts, dims = list(operands(node)), set[str]()
    for i in _linear_in(node):
        parts[i], found = unaveraged(parts[i], is_undone, count)
        dims |= found
    if not (isinstance(node, Along) and node.method in ("mean", "sum")):
        return with_operands(node, parts), dims
    kept = tuple(dim for dim in node.dims if not is_undone(node, dim))
    inner = replace(node, operand=parts[0], dims=kept) if kept else parts[0]
    if node.method == "sum" and kept != node.dims:
        inner = Operation("*", (inner, Number(count(node))))
    return inner, dims | (set(node.dims) - set(kept))


def _linear_in(node: Node) -> Sequence[int]:
    """The operands whose mean may be taken after this step instead of before it."""
    match node:
        case Select() | Pick() | Along(method="mean" | "sum" | "diff" | "dropna"):
            return [0]
        case Operation("+" | "-" | "negate", parts):
            return range(len(parts))
        case Operation("where", (_, _)):
            return [0]
        case Operation("*" | "/", (_, factor)) if not variables(factor):
            return [0]
        case Operation("*", (factor, _)) if not variables(factor):
            return [1]
    return []
