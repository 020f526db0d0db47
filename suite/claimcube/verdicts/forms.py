"""What kind of number a value is, which decides the interval that suits it."""

import itertools
from dataclasses import dataclass

import numpy as np
import xarray as xr

from claimcube.claimfiles.syntax import (
    COMPARISONS,
    Along,
    Node,
    Number,
    Operation,
    Pick,
    Select,
    Variable,
    operands,
    readings,
    variables,
    walk,
    with_operands,
)
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats, Term, operate

# All that a value can be: two levels, as a success has, or three, as a paired difference.
Outcomes = tuple[float, ...]
_TESTS = *COMPARISONS, "isfinite", "isnull", "notnull"
_ONE_OF_THEM = "min", "max", "last", "dropna"


def outcomes(node: Node, evaluation: Evaluation, top: float) -> Outcomes | None:
    """`top` is what a success is worth in a variable that has none."""
    found = _outcomes(node, evaluation, top)
    if found is None or len(found) < 2 or np.ptp(np.diff(found)) > 1e-9:
        return None
    return found


def success_in(reading: Node, evaluation: Evaluation) -> float | None:
    """1 or 100, for a variable that holds nothing but that and 0. It is 0 where all are 0."""
    array = evaluation.term_of(reading).array
    if array.name in array.dims:
        return None
    top = _top(array.values)
    if top == 0:  # its other labels may show whether it is in percent
        variable = next(node for node in walk(reading) if isinstance(node, Variable))
        return _top(evaluation.term_of(variable).array.values) or 0
    return top


def _top(numbers: Floats) -> float | None:
    top = float(np.fmax.reduce(numbers, axis=None, initial=0))
    if top not in (0, 1, 100):
        return None
    return top if ((numbers == 0) | (numbers == top) | np.isnan(numbers)).all() else None


def _outcomes(node: Node, evaluation: Evaluation, top: float) -> Outcomes | None:
    if next(readings(node), None) is node:
        success = success_in(node, evaluation)
        return None if success is None else (0, success or top)

    def of(*parts: Node) -> list[Outcomes | None]:
        return [_outcomes(part, evaluation, top) for part in parts]

    match node:
        case Number(value):
            return (value,)
        case Operation(operator) if operator in _TESTS:
            return 0, 1
        case Operation("where", (kept, _, *other)) | Operation("fillna", (kept, *other)):
            return _of_parts("where", of(kept, *other))
        case Operation(operator, parts):
            return _of_parts(operator, of(*parts))
        case Select(operand) | Pick(operand):
            return of(operand)[0]
        case Along(operand, method=method) if method in _ONE_OF_THEM:
            return of(operand)[0]
        case Along(operand, method="diff"):
            return _of_parts("-", of(operand, operand))
    return None


def _of_parts(operator: str, given: list[Outcomes | None]) -> Outcomes | None:
    parts = list(filter(None, given))
    if len(parts) < len(given):
        return None
    levels = np.concatenate(parts)
    if operator != "where":
        cases = np.array(list(itertools.product(*parts)), float)
        with np.errstate(all="ignore"):
            levels = operate(operator, [Term.of(xr.DataArray(x)) for x in cases.T]).array.values
    distinct = np.unique(levels)
    if len(distinct) > 3 or not np.isfinite(distinct).all():
        return None
    return tuple(distinct.tolist())


@dataclass(frozen=True)
class Scaled:
    """A value that is `scale * x + offset`."""

    scale: float = 1
    offset: float = 0

    def inward(self, value: Floats) -> Floats:
        return (value - self.offset) / self.scale

    def outward(self, x: Floats) -> Floats:
        return self.scale * x + self.offset


@dataclass(frozen=True)
class Quotient(Scaled):
    """A value whose x is a ratio of two measurements."""

    of_one_variable: bool = True  # under two labels, as a speed-up is; and not as `right / total`
    denominator: Node | None = None  # selected as the value is


def quotient(node: Node) -> Quotient | None:
    scale, offset, core = _linear(node)
    if not (isinstance(core, Operation) and core.operator == "/"):
        return None
    (above, shift, top), (below, other_shift, bottom) = map(_linear, core.operands)
    if shift or other_shift or not (scale and above and below):
        return None
    if isinstance(top, Number) or isinstance(bottom, Number):
        return None
    scale *= above / below
    denominator = core.operands[1]
    if _is_difference(top) and denominator in operands(top):
        # A relative change, (a - b) / b, is a / b - 1.
        first, second = operands(top)
        top, sign = (second, -1) if first == denominator else (first, 1)
        scale, offset = sign * scale, offset - sign * scale
    elif _is_difference(top) or _is_difference(bottom):
        return None  # it is positive only by luck, so its logarithm is no scale to rely on
    # With the ratio's own dimensions and gaps, so that the same selections apply to it.
    spread = Operation("+", (denominator, Operation("*", (Number(0), core))))
    return Quotient(scale, offset, is_one_variable(top, bottom), _selected_as(node, core, spread))


def is_one_variable(top: Node, bottom: Node) -> bool:
    """Whether two sides are the same measurement, and the second is not a total with the first."""
    names = [{name for part in readings(side) for name in _name(part)} for side in (top, bottom)]
    return names[0] == names[1] and (_is_total(top) or not _is_total(bottom))


def _name(reading: Node) -> list[str]:
    return _name(reading.operand) if isinstance(reading, Select | Pick) else variables(reading)


def _is_total(node: Node) -> bool:
    match _linear(node)[2]:
        case Operation("+") | Along(method="sum"):
            return True
    return False


def _selected_as(node: Node, core: Node, other: Node) -> Node:
    """`other`, with the selections that `node` makes on its `core`."""
    if node is core:
        return other
    first, *rest = operands(node)
    if isinstance(node, Operation) and node.operator != "where":
        return _selected_as(rest[0] if isinstance(first, Number) else first, core, other)
    return with_operands(node, [_selected_as(first, core, other), *rest])


def score(node: Node) -> Scaled | None:
    """Where x is one measurement, or a mean or a choice of them: it may then have a ceiling."""
    scale, offset, core = _linear(node)
    while not isinstance(core, Variable):
        match core:
            case Along(operand, method=method) if method in ("mean", "median", *_ONE_OF_THEM):
                times, plus, core = _linear(operand)
            case Operation("fillna" | "where", (operand, *_)):
                times, plus, core = _linear(operand)
            case _:
                return None
        scale, offset = scale * times, scale * plus + offset
    return Scaled(scale, offset) if scale else None


def _is_difference(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator == "-"


def _linear(node: Node) -> tuple[float, float, Node]:
    """A node as `scale * core + offset`, with the selections of the whole passed over."""
    match node:
        case Select(operand) | Pick(operand):
            times, plus = 1.0, 0.0
        case Along(operand, method="dropna") | Operation("where", (operand, _)):
            times, plus = 1, 0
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
