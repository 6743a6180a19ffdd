"""A dense layer on states `[blocks, units, 16]`, flat, where a vector holds a unit of 16 tokens."""

from typing import Any, NamedTuple

import numpy as np

from saim2_jax.core.native.simd import LANES, load, store, zeros
from saim2_jax.core.native.target import kernel
from saim2_jax.features.pretrained.kernels.tiles import product, store_bytes
from saim2_jax.features.pretrained.kernels.vector_maths import larger


class Dense(NamedTuple):
    """A dense layer's weights, laid out in tiles of 16 outputs."""

    weights: np.ndarray  # [outputs / 16, depth, 16], flat: an entry is a float, or four bytes
    bias: np.ndarray  # [outputs]
    rounding: np.ndarray | None  # [2, outputs]: the quantisation step, and the weights' sum

    @classmethod
    def of(cls, params: dict[str, Any], in_bytes: bool) -> "Dense":
        """Lays out a Flax layer, and quantises it if asked to.

        Args:
            params: Its `kernel` `[inputs, outputs]` and `bias` `[outputs]`.
            in_bytes: Whether to quantise the weights to 8 bits, with a scale for each output.
        """
        weights, rounding = np.asarray(params["kernel"]).T, None
        if in_bytes:
            # Without VNNI, two neighbours' products with bytes must add up within 16 bits.
            of_pairs = np.abs(weights[:, ::2] + weights[:, 1::2]).max(axis=1)
            scales = np.maximum(np.abs(weights).max(axis=1), of_pairs).clip(1e-30) / 127
            steps = np.rint(weights / scales[:, None]).astype(np.int8, order="C")
            rounding = np.array([scales, scales * steps.sum(axis=1, dtype=np.float32)])
            weights = steps.view(np.int32)
        tiles = weights.reshape(len(weights) // LANES, LANES, -1).swapaxes(1, 2)
        return cls(tiles.flatten(), np.array(params["bias"]), rounding)


@kernel
def at(array: np.ndarray, vector: int) -> Any:
    """One vector of a flat array.

    Args:
        array: float32.
        vector: Which one, counted in vectors of 16.
    """
    return load(array, LANES * vector, zeros(LANES))


@kernel
def aligned(vectors: int) -> np.ndarray:
    """An uninitialised flat array in which no vector crosses a cache line.

    Args:
        vectors: Its length, in vectors of 16.
    """
    room = np.empty(LANES * (vectors + 1), np.float32)
    return room[-np.int64(room.ctypes.data) // 4 % LANES :][: LANES * vectors]


@kernel
def dense(
    states: np.ndarray, blocks: int, weights: np.ndarray, bias: np.ndarray, rounding: Any
) -> np.ndarray:
    """W x + b. With x = low + step · byte for each token, that is step · W byte + low · Σ W + b.

    Args:
        states: `[blocks, inputs, 16]`, flat.
        blocks: The number of blocks of 16 tokens.
        weights, bias, rounding: The fields of a `Dense`.

    Returns:
        `[blocks, outputs, 16]`, flat.
    """
    rows, ranges = states, states
    if rounding is not None:
        rows, ranges = _in_bytes(states, blocks)
    outputs, size, out = len(bias), len(rows) // blocks, aligned(blocks * len(bias))
    for tile in range(0, outputs, LANES):  # Its weights stay in the nearest cache.
        for block in range(blocks):
            first, depth = block * outputs, size // LANES
            product(weights, tile * depth, rows, block * size, depth, out, LANES * (first + tile))
            for unit in range(tile, tile + LANES):
                value = at(out, first + unit)
                if rounding is not None:
                    step, low = at(ranges, block), at(ranges, blocks + block)
                    value = value * step * rounding[0, unit] + low * rounding[1, unit]
                store(out, LANES * (first + unit), value + bias[unit])
    return out


@kernel
def _in_bytes(states: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Quantises the states. Gives the bytes, four to an entry, and the tokens' steps and lows."""
    units = len(states) // LANES // blocks
    rounded, ranges = aligned(blocks * units // 4), aligned(2 * blocks)
    for block in range(blocks):
        first, high, minus_low = block * units, zeros(LANES) + 1e-9, zeros(LANES)
        for unit in range(first, first + units):
            high = larger(high, at(states, unit))
            minus_low = larger(minus_low, 0 - at(states, unit))
        gain = 255 / (high + minus_low)
        shift = minus_low * gain + 0.5
        for unit in range(first, first + units, 4):
            a, b = at(states, unit) * gain + shift, at(states, unit + 1) * gain + shift
            c, d = at(states, unit + 2) * gain + shift, at(states, unit + 3) * gain + shift
            store_bytes(rounded, unit // 4 * LANES, (a, b, c, d))
        store(ranges, LANES * block, 1 / gain)
        store(ranges, LANES * (blocks + block), 0 - minus_low)
    return rounded, ranges
