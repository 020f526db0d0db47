"""What kind of number a value is, which decides the interval that suits it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from claimcube.claimfiles.syntax import Along, Node, Number, Operation, Select, Variable, operands
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Term, operate

_COMPARISONS = "<", "<=", ">", ">=", "==", "!="


@dataclass(frozen=True)
class Outcomes:
    """All that a value can be: two levels, as a success has, or three, as a paired difference.

    Where `each` is more than 1, the value is a mean of so many such outcomes.
    """

    levels: tuple[float, ...]
    each: int = 1


def readings(node: Node) -> Iterator[Node]:
    """Each variable in a value, with the selections that are made on it."""
    inner = node
    while isinstance(inner, Select):
        inner = inner.operand
    if isinstance(inner, Variable):
        yield node
    else:
        for operand in operands(node):
            yield from readings(operand)


def outcomes(node: Node, evaluation: Evaluation) -> Outcomes | None:
    found = _outcomes(node, evaluation)
    if found is None or len(found.levels) < 2 or np.ptp(np.diff(found.levels)) > 1e-9:
        return None
    # A count of comparisons between measurements is a measurement itself.
    read = (_outcomes(reading, evaluation) for reading in readings(node))
    return found if found.each == 1 or all(read) else None


def _outcomes(node: Node, evaluation: Evaluation) -> Outcomes | None:
    if next(readings(node), None) is node:
        array = evaluation.term_of(node).array
        numbers = array.values
        binary = ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all()
        return Outcomes((0, 1)) if binary and array.name not in array.dims else None
    match node:
        case Number(value):
            return Outcomes((value,))
        case Operation(operator) if operator in _COMPARISONS:
            return Outcomes((0, 1))
        case Operation("where", (kept, _, *other)):
            return _of_parts("where", [_outcomes(part, evaluation) for part in (kept, *other)])
        case Operation(operator, parts):
            return _of_parts(operator, [_outcomes(part, evaluation) for part in parts])
    (operand,) = operands(node)
    inner = _outcomes(operand, evaluation)
    match node:
        case Select() | Along(method="min" | "max" | "dropna"):
            return inner
        case Along(method="diff"):
            return _of_parts("-", [inner, inner])
        case Along(method="mean" | "sum" as method) if inner:
            count = evaluation.term_of(operand).array.size // evaluation.term_of(node).array.size
            levels = tuple(level * (count if method == "sum" else 1) for level in inner.levels)
            return Outcomes(levels, inner.each * count)
    return None


def _of_parts(operator: str, given: list[Outcomes | None]) -> Outcomes | None:
    parts = list(filter(None, given))
    if len(parts) < len(given):
        return None
    levels = np.concatenate([part.levels for part in parts])
    if operator != "where":
        cases = np.array(list(itertools.product(*(part.levels for part in parts))), float)
        with np.errstate(all="ignore"):
            levels = operate(operator, [Term.of(xr.DataArray(x)) for x in cases.T]).array.values
    distinct = np.unique(levels)
    if len(distinct) > 3 or not np.isfinite(distinct).all():
        return None
    return Outcomes(tuple(distinct.tolist()), max(part.each for part in parts))


def quotient(node: Node) -> tuple[float, float] | None:
    """Where a value is `scale * a / b + offset` for two measurements, the scale and the offset."""
    scale, offset, core = _linear(node)
    if not (isinstance(core, Operation) and core.operator == "/"):
        return None
    (above, shift, top), (below, other_shift, bottom) = map(_linear, core.operands)
    if shift or other_shift or not (scale and above and below) or isinstance(top, Number):
        return None
    scale *= above / below
    if _is_difference(top):  # a relative change, (a - b) / b, is a / b - 1
        for part, sign in zip(operands(top), (-1, 1), strict=True):
            if part == core.operands[1]:
                return sign * scale, offset - sign * scale
    # A difference is positive only by luck, so its logarithm is no scale to rely on.
    return None if _is_difference(top) or _is_difference(bottom) else (scale, offset)


def _is_difference(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator == "-"


def _linear(node: Node) -> tuple[float, float, Node]:
    """A node as `scale * core + offset`, with the selections of the whole passed over."""
    match node:
        case Select(operand) | Along(operand, method="dropna") | Operation("where", (operand, _)):
            times, plus = 1.0, 0.0
        case Operation("negate", (operand,)):
            times, plus = -1, 0
        case Operation("*", (Number(times), operand) | (operand, Number(times))):
            plus = 0
        case Operation("/", (operand, Number(divisor))) if divisor:
            times, plus = 1 / divisor, 0
        case Operation("+", (Number(plus), operand) | (operand, Number(plus))):
            times = 1
        case Operation("-", (operand, Number(less))):
            times, plus = 1, -less
        case Operation("-", (Number(plus), operand)):
            times = -1
        case _:
            return 1, 0, node
    scale, offset, core = _linear(operand)
    return times * scale, times * offset + plus, core
