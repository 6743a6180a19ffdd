"""The product of 16 columns with 16 others, in floats or in bytes. Its sums stay in registers."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from saim2_jax.core.native.simd import LANES, call_llvm, splat

_FLOATS, _WORDS = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [start])


@intrinsic
def product(
    typing_context: Any,
    a: Any,
    a_start: Any,
    b: Any,
    b_start: Any,
    depth: Any,
    out: Any,
    start: Any,
) -> Any:
    """out = aᵀ b, for a and b `[depth, 16]` and out `[16, 16]`, each at a place in a flat array.

    If a is int32, an entry holds four bytes, signed in a and unsigned in b, and a product of
    entries is the sum of their bytes' products. One instruction of AVX-512 VNNI does 64 of them.
    """
    kind = _WORDS if a.dtype == numba.int32 else _FLOATS

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, result = (
            _pointer(context, builder, signature.args[n], *arguments[n : n + 2]) for n in (0, 2, 5)
        )
        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(LANES)]
        index = arguments[4].type
        with cgutils.for_range(builder, arguments[4]) as loop:
            first = builder.mul(loop.index, index(LANES))
            row = builder.bitcast(builder.gep(right, [first]), kind.as_pointer())
            row = builder.load(row, align=4, typ=kind)
            for lane, total in enumerate(sums):
                entry = builder.load(builder.gep(left, [builder.add(first, index(lane))]))
                so_far, entries = builder.load(total), splat(builder, entry)
                if kind is _WORDS:
                    added = call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", so_far, row, entries)
                else:
                    added = call_llvm(builder, "llvm.fma.v16f32", row, entries, so_far)
                builder.store(added, total)
        for lane, total in enumerate(map(builder.load, sums)):
            place = builder.bitcast(
                builder.gep(result, [index(LANES * lane)]), _FLOATS.as_pointer()
            )
            builder.store(builder.sitofp(total, _FLOATS) if kind is _WORDS else total, place, 4)

    return numba.void(a, numba.int64, b, numba.int64, numba.int64, out, numba.int64), generate


@intrinsic
def store_bytes(typing_context: Any, array: Any, start: Any, vectors: Any) -> Any:
    """Four vectors of 0 to 255, rounded down, as the bytes of 16 entries of a flat array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        words = _WORDS(None)
        for byte, vector in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            words = builder.or_(
                words, builder.shl(builder.fptosi(vector, _WORDS), _WORDS(8 * byte))
            )
        place = _pointer(context, builder, signature.args[0], *arguments[:2])
        builder.store(words, builder.bitcast(place, _WORDS.as_pointer()), align=4)

    return numba.void(array, numba.int64, vectors), generate
