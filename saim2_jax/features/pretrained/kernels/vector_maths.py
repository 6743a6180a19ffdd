"""Arithmetic on the vectors of `core.native.simd`. Importing this gives them + - * and /."""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from saim2_jax.core.native.simd import Vector, splat

# The polynomial that is nearest to 2^x from -1/2 to 1/2, its highest power first.
_POWERS_OF_TWO = 0.00957010, 0.05591786, 0.24024744, 0.69312181, 0.99999926


def _lane_by_lane(function: Callable, emit: Callable) -> None:
    """Lets a function of two numbers take a vector as either or both.

    It is typed and lowered directly, since numba would compile an `overload` anew for each type.
    """

    @type_callable(function)
    def typing(context: Any) -> Callable:
        def result(left: Any, right: Any) -> Vector | None:
            return next((each for each in (left, right) if isinstance(each, Vector)), None)

        return result

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def as_vector(value: Any, kind: Any) -> Any:
            if isinstance(kind, Vector):
                return value
            number = context.cast(builder, value, kind, numba.float32)
            return splat(builder, number, signature.return_type.lanes)

        return emit(builder, *map(as_vector, arguments, signature.args))

    for kinds in (Vector, Vector), (Vector, numba.types.Number), (numba.types.Number, Vector):
        lower_builtin(function, *kinds)(generate)


def larger(left: Any, right: Any) -> Any:
    """The maximum, lane by lane.

    Args:
        left: A vector or a number.
        right: A vector or a number.
    """
    return np.maximum(left, right)


_lane_by_lane(operator.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.truediv, ir.IRBuilder.fdiv)
_lane_by_lane(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def call_llvm(builder: Any, name: str, *arguments: Any, result: Any = None) -> Any:
    """Emits a call of one of LLVM's intrinsic functions.

    Args:
        builder: llvmlite's `IRBuilder`.
        name: The function's name.
        *arguments: LLVM values.
        result: The result's LLVM type; by default the first argument's.
    """
    kind = ir.FunctionType(result or arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def sqrt(typing_context: Any, vector: Any) -> Any:
    """The square root, lane by lane.

    Args:
        vector: Numbers that are not negative.
    """
    name = f"llvm.sqrt.v{vector.lanes}f32"
    return vector(vector), lambda context, builder, _, values: call_llvm(builder, name, *values)


@intrinsic
def exp2(typing_context: Any, vector: Any) -> Any:
    """2^x to within 4 parts in a million, lane by lane.

    Args:
        vector: Values of x, from -126 to 126.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, whole = arguments[0].type, ir.VectorType(ir.IntType(32), vector.lanes)
        nearest = call_llvm(builder, f"llvm.rint.v{vector.lanes}f32", *arguments)
        rest, series = builder.fsub(arguments[0], nearest), floats(_POWERS_OF_TWO[0])
        for term in _POWERS_OF_TWO[1:]:
            series = call_llvm(builder, f"llvm.fma.v{vector.lanes}f32", series, rest, floats(term))
        exponent = builder.shl(builder.fptosi(nearest, whole), whole(23))
        return builder.bitcast(builder.add(builder.bitcast(series, whole), exponent), floats)

    return vector(vector), generate
