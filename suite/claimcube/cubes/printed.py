"""What a printed table says beyond its numbers: how many digits they have, and their spreads."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Experiment, Row
from claimcube.claimfiles.syntax import (
    Along,
    Node,
    Operation,
    Select,
    Variable,
    dimensions,
    operands,
    variables,
    with_operands,
)
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.published import SPREAD, Laid, is_table, labels_rows
from claimcube.cubes.terms import Term

_MOVE = " move"  # a dimension along which each position has another number moved
_AT_ONCE = 1 << 18  # numbers


def printed_reach(experiment: Experiment, value: Node, measured: xr.Dataset | None) -> Term:
    """How far the published value could be from the one that its printed digits give.

    Each number is moved by half its last digit, in turn, and the effects are added up.
    """
    laid = Laid(experiment, value, measured)
    centre = Evaluation(value, laid.cube).result.array
    total, largest = np.zeros(centre.shape), math.prod(laid.cube.sizes.values())
    # Along other dimensions no two numbers meet, so all of them can be moved at once.
    mixed = {dim for dim in dimensions(value) if labels_rows(experiment.published, dim)}
    for name, reach in laid.reaches.items():
        own = laid.cube[name].variable
        steps: list[Any] = [range(n) if d in mixed else [slice(None)] for d, n in own.sizes.items()]
        moves = filter(lambda at: np.any(reach[at]), itertools.product(*steps))
        while batch := list(itertools.islice(moves, max(1, _AT_ONCE // largest))):
            shifts = np.zeros((len(batch), *own.shape))
            for move, at in enumerate(batch):
                shifts[move, *at] = reach[at]
            effects = []
            for data in (own.values + shifts, own.values - shifts):
                moved = xr.Variable((_MOVE, *own.dims), data, own.attrs, own.encoding)
                result = Evaluation(value, laid.cube.assign({name: moved})).result.array
                effects.append(np.abs(result.transpose(_MOVE, *centre.dims).values - centre.values))
            total = total + np.nan_to_num(np.fmax(*effects), posinf=0).sum(axis=0)
    return Term.of(centre.copy(data=np.vectorize(_short)(total)))


def _short(reach: float) -> float:
    """Without the rounding of the subtraction, so that 68.4 reaches 68.45 exactly."""
    return float(f"{reach:.6g}")


def as_published(node: Node, rows: Sequence[Row]) -> Node:
    """A value as it applies to published rows, whose silence is no missing number.

    A table of means has no runs to take a deviation of, but may print it beside them.
    """
    match node:
        case Along(operand, dims, "std") if is_table(rows):
            if not any(labels_rows(rows, dim) for dim in dims):
                return Along(_spread_of(as_published(operand, rows)), dims, "mean")
        case Operation("fillna", (operand, _)):
            return as_published(operand, rows)
    return with_operands(node, [as_published(part, rows) for part in operands(node)])


def _spread_of(node: Node) -> Node:
    """That of a selection, or of a multiple. Any other is unknown, as 0 / 0 is."""
    match node:
        case Variable(name):
            return Variable(name + SPREAD)
        case Select(operand):
            return replace(node, operand=_spread_of(operand))
        case Operation("*" | "/" as operator, (left, right)) if not variables(right):
            return Operation(operator, (_spread_of(left), Operation("abs", (right,))))
        case Operation("*", (left, right)) if not variables(left):
            return _spread_of(Operation("*", (right, left)))
    nothing = Operation("-", (node, node))
    return Operation("/", (nothing, nothing))
