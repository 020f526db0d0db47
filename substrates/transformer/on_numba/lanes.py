"""A number type that numba lacks: sixteen floats side by side, one for each sequence of a batch.

Every operation rounds each lane as IEEE 754 says, and lanes are summed in a fixed order. So a
kernel gives the same bits whether the processor takes 4, 8 or 16 floats at a time.

The names below are for use inside kernels, as are + - * / between lanes and numbers.
"""

import itertools
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_INDEX = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INDEX, LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
_intrinsic: Any = intrinsic  # whose stub takes the typing context for an argument
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _picked(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(places))(places))


def _in_every_lane(builder: Any, number: Any) -> Any:
    return _picked(builder, builder.insert_element(_FLOATS(None), number, _INDEX(0)), [0] * LANES)


def _lane_by_lane(emit: Any) -> Any:
    """The code for an operation whose operands are lanes, or numbers that fill every lane."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        def as_lanes(value: Any, kind: Any) -> Any:
            if kind == _lanes:
                return value
            return _in_every_lane(builder, context.cast(builder, value, kind, types.float32))

        return emit(builder, *map(as_lanes, operands, signature.args))

    return lower


def _llvm(name: str) -> Any:
    def emit(builder: Any, *operands: Any) -> Any:
        shape = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, shape, f"{name}.v{LANES}f32")
        return builder.call(function, operands)

    return emit


_OPERATORS = {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
}
for _operator, _emit in _OPERATORS.items():
    type_callable(_operator)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    for _kinds in set(itertools.product([_Lanes, types.Number], repeat=2)) - {(types.Number,) * 2}:
        lower_builtin(_operator, *_kinds)(_lane_by_lane(_emit))


@_intrinsic
def every(_typing: Any, number: Any) -> Any:
    return _lanes(number), _lane_by_lane(lambda _, lanes: lanes)


@_intrinsic
def fused(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _lanes(a, b, c), _lane_by_lane(_llvm("llvm.fma"))


@_intrinsic
def root(_typing: Any, x: Any) -> Any:
    return _lanes(x), _lane_by_lane(_llvm("llvm.sqrt"))


@_intrinsic
def if_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanes(a, b, then, otherwise), _lane_by_lane(emit)


@_intrinsic
def as_exponent(_typing: Any, x: Any) -> Any:
    """The float whose exponent is the last eight bits of x."""

    def emit(builder: Any, x: Any) -> Any:
        moved = builder.shl(builder.bitcast(x, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(moved, _FLOATS)

    return _lanes(x), _lane_by_lane(emit)


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    """Of array[g, i, j], unchecked: of its lanes if it has a fourth axis, else of its number."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, operands[0])
    strides = cgutils.unpack_tuple(builder, array.strides)
    address = builder.bitcast(array.data, cgutils.voidptr_t)
    for index, stride in zip(operands[1:4], strides, strict=False):
        address = builder.gep(address, [builder.mul(index, stride)])
    return builder.bitcast(address, (_FLOATS if kind.ndim == 4 else ir.FloatType()).as_pointer())


_PLACE = (types.intp,) * 3


@_intrinsic
def load(_typing: Any, array: Any, g: Any, i: Any, j: Any) -> Any:
    """An array without lanes holds weights, which are the same for every sequence."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        value = builder.load(_address(context, builder, signature, operands), align=4)
        return value if array.ndim == 4 else _in_every_lane(builder, value)

    return _lanes(array, *_PLACE), emit


@_intrinsic
def held(_typing: Any, array: Any, g: Any, i: Any, j: Any) -> Any:
    """As it lies there: lanes, or one number."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_address(context, builder, signature, operands), align=4)

    return _entry_of(array)(array, *_PLACE), emit


@_intrinsic
def store(_typing: Any, array: Any, g: Any, i: Any, j: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        builder.store(operands[-1], _address(context, builder, signature, operands), align=4)

    return types.void(array, *_PLACE, _entry_of(array)), emit


@_intrinsic
def add_to(_typing: Any, array: Any, g: Any, i: Any, j: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        address = _address(context, builder, signature, operands)
        builder.store(builder.fadd(builder.load(address, align=4), operands[-1]), address, align=4)

    return types.void(array, *_PLACE, _entry_of(array)), emit


@_intrinsic
def fitted_to(_typing: Any, array: Any, lanes: Any) -> Any:
    """The lanes themselves; or, for an array that has none, their sum."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return operands[1] if array.ndim == 4 else _summed(builder, operands[1])

    return _entry_of(array)(array, _lanes), emit


def _entry_of(array: Any) -> Any:
    return _lanes if array.ndim == 4 else types.float32


def _summed(builder: Any, vector: Any) -> Any:
    while (count := vector.type.count) > 1:
        halves = list(range(count // 2)), list(range(count // 2, count))
        vector = builder.fadd(*(_picked(builder, vector, half) for half in halves))
    return builder.extract_element(vector, _INDEX(0))
