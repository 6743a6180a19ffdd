"""The product of 16 columns with 16 others, in floats or in bytes. Its sums stay in registers."""

import itertools
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from saim2_jax.core.native.simd import LANES, splat
from saim2_jax.core.native.target import has_feature
from saim2_jax.features.pretrained.kernels.vector_maths import call_llvm

_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, LANES)
_MULTIPLY_AND_ADD = {
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
}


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
    """out = aᵀ b, where each matrix is a stretch of a flat array.

    If a is int32, an entry holds four bytes, signed in a and unsigned in b, and a product of
    entries is the sum of their bytes' products.

    Args:
        a: Holds a matrix `[depth, 16]`.
        a_start: The index at which that begins.
        b: Holds a matrix `[depth, 16]`.
        b_start: The index at which that begins.
        depth: The length of the sums.
        out: Receives the product `[16, 16]`.
        start: The index at which that begins.
    """
    lanes = LANES if has_feature("avx512bw") else LANES // 2  # What a register holds.
    floats, in_bytes = ir.VectorType(ir.FloatType(), lanes), a.dtype == numba.int32
    kind = ir.VectorType(_WORD, lanes) if in_bytes else floats
    add_products = _add_bytes if in_bytes else _add_floats

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, result = (
            _pointer(context, builder, signature.args[n], *arguments[n : n + 2]) for n in (0, 2, 5)
        )
        index = arguments[4].type
        for top, side in itertools.product(range(0, LANES, lanes), repeat=2):
            sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(lanes)]
            with cgutils.for_range(builder, arguments[4]) as loop:
                first = builder.mul(loop.index, index(LANES))
                row = builder.gep(right, [builder.add(first, index(side))])
                row = builder.load(builder.bitcast(row, kind.as_pointer()), align=4, typ=kind)
                for lane, total in enumerate(sums, top):
                    entry = builder.load(builder.gep(left, [builder.add(first, index(lane))]))
                    entries = splat(builder, entry, lanes)
                    builder.store(add_products(builder, builder.load(total), row, entries), total)
            for lane, total in enumerate(map(builder.load, sums), top):
                place = builder.gep(result, [index(LANES * lane + side)])
                total = builder.sitofp(total, floats) if in_bytes else total
                builder.store(total, builder.bitcast(place, floats.as_pointer()), 4)

    return numba.void(a, numba.int64, b, numba.int64, numba.int64, out, numba.int64), generate


def _add_floats(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return call_llvm(builder, f"llvm.fma.v{total.type.count}f32", left, right, total)


def _add_bytes(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """VNNI has one instruction for it. The three that others take give the same sum."""
    lanes = total.type.count
    if lanes == LANES and has_feature("avx512vnni"):
        return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", total, unsigned, signed)
    by_two, by_four = _MULTIPLY_AND_ADD[lanes]
    octets, halves = (ir.VectorType(ir.IntType(bits), 32 // bits * lanes) for bits in (8, 16))
    both = builder.bitcast(unsigned, octets), builder.bitcast(signed, octets)
    pairs = call_llvm(builder, by_two, *both, result=halves)
    fours = call_llvm(builder, by_four, pairs, halves(1), result=total.type)
    return builder.add(total, fours)


@intrinsic
def store_bytes(typing_context: Any, array: Any, start: Any, vectors: Any) -> Any:
    """Packs four vectors into 16 entries of four bytes each.

    Args:
        array: A flat array.
        start: The index of the first entry.
        vectors: Four vectors of values from 0 to 255, which are rounded down.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        words = _WORDS(None)
        for byte, vector in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            words = builder.or_(
                words, builder.shl(builder.fptosi(vector, _WORDS), _WORDS(8 * byte))
            )
        place = _pointer(context, builder, signature.args[0], *arguments[:2])
        builder.store(words, builder.bitcast(place, _WORDS.as_pointer()), align=4)

    return numba.void(array, numba.int64, vectors), generate
