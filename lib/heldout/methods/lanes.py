"""Vector instructions for numba code: above all `Lanes`, sixteen floats as one value.

Each lane is rounded as IEEE 754 says, and lanes never mix. So a processor with narrower registers
takes longer, and gives the same bits. numba's cache does not watch this file: after a change
here, touch the files that use it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# numba supplies the first argument of each, which its type hints do not know.
intrinsic: Any = extending.intrinsic

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_ZEROS = ir.Constant(_VECTOR, None)


class Lanes(types.Type):
    pass


_LANES = Lanes("Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, values[1:3])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH], with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return (types.void(matrix, types.intp, types.intp, lanes), emit) if _is_matrix(matrix) else None


@intrinsic
def same(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_ZEROS, values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), emit


def _call(builder: Any, name: str, values: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _LANES(a, b, c), lambda _, builder, __, values: _call(builder, "fma", values)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _LANES(a), lambda _, builder, __, values: _call(builder, "sqrt", values)


@intrinsic
def where_positive(_: Any, test: Any, kept: Any) -> Any:
    """`kept` where `test` is above zero, and zero elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], _ZEROS), values[1], _ZEROS)

    return _LANES(test, kept), emit


@intrinsic
def add_pair(_: Any, matrix: Any, row: Any, column: Any, pair: Any) -> Any:
    """matrix[row, column] += pair, for complex numbers: one addition where numba makes two."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        both = ir.VectorType(ir.DoubleType(), 2)(None)
        for part in range(2):
            number = builder.extract_value(values[3], part)
            both = builder.insert_element(both, number, ir.IntType(32)(part))
        address = builder.bitcast(
            _address(context, builder, signature, values), both.type.as_pointer()
        )
        builder.store(builder.fadd(builder.load(address, align=8), both), address, align=8)

    if matrix.dtype == pair == types.complex128:
        return types.void(matrix, types.intp, types.intp, pair), emit
    return None


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _LANES(a, b), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    @overload(operation)
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants the lambda's own signature
        return (lambda a, b: apply(a, b)) if a == b == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
