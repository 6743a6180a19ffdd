"""The layers of `core.bert` with their dense products in 8 bits, for one text at a time.

A text's states are `[blocks, units, 16]`, flat: a vector holds one unit of 16 tokens. Every token
is rounded on a scale of its own, and no sum runs across texts, so a text's result is the same to
the last bit whatever is read beside it. Nothing here checks bounds.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numba
import numpy as np

from saim2_jax.core.native import named_for_cache
from saim2_jax.core.native.simd import LANES, exp2, larger, load, sqrt, store, zeros
from saim2_jax.core.native.tiles import product, store_bytes
from saim2_jax.core.networks import Params

_kernel = numba.njit(error_model="numpy")
_DENSE = "query_key_value", "attention_output", "inner", "output"
_NORMS = "attention_norm", "output_norm"
_LOG2_E = float(np.log2(np.e))
_GELU = -2 * _LOG2_E * (2 / np.pi) ** 0.5  # In x σ(√(8/π) (x + 0.044715 x³)), for powers of two.
_LEAST_POWER = -60.0  # Products of such numbers are still no denormals, which are slow.


class _Dense(NamedTuple):
    weights: np.ndarray  # [outputs / 16, inputs / 4, 16], four bytes to an entry
    scales: np.ndarray  # [outputs]: what one step of a weight is worth
    sums: np.ndarray  # [outputs], of the rounded weights
    bias: np.ndarray  # [outputs]

    @classmethod
    def of(cls, params: Params) -> "_Dense":
        kernel = np.asarray(params["kernel"]).T
        scales = np.abs(kernel).max(axis=1).clip(1e-30) / 127
        steps = np.rint(kernel / scales[:, None]).astype(np.int8, order="C")
        tiles = steps.view(np.int32).reshape(len(kernel) // LANES, LANES, -1).swapaxes(1, 2)
        sums = scales * steps.sum(axis=1, dtype=np.float32)
        return cls(tiles.ravel(), scales, sums, np.array(params["bias"]))


class ByteBert:
    """Its units, inner units and each head's units must be multiples of 16."""

    def __init__(
        self, inputs: Params, layers: Sequence[Params], heads: int, epsilon: float
    ) -> None:
        self._inputs, self._heads, self._epsilon = jax.device_get(inputs), heads, epsilon
        self._layers = [
            (
                tuple(tuple(_Dense.of(layer[name])) for name in _DENSE),
                np.array([[layer[name]["scale"], layer[name]["bias"]] for name in _NORMS]),
            )
            for layer in layers
        ]

    def __call__(self, ids: Sequence[int]) -> np.ndarray:
        """`[h]`: the mean of the tokens' last states. Threads may share it."""
        inputs, tokens, units = self._inputs, len(ids), len(self._inputs["type"])
        summed = inputs["words"][ids] + inputs["positions"][:tokens] + inputs["type"]
        summed -= summed.mean(axis=1, keepdims=True)
        summed /= np.sqrt(np.mean(summed**2, axis=1, keepdims=True) + self._epsilon)
        states = np.zeros((-(-tokens // LANES) * LANES, units), np.float32)
        states[:tokens] = summed * inputs["norm"]["scale"] + inputs["norm"]["bias"]
        blocks = states.reshape(-1, LANES, units).swapaxes(1, 2).copy()
        for dense, norms in self._layers:
            _layer(blocks.ravel(), tokens, dense, norms, self._heads, self._epsilon)
        return blocks.swapaxes(1, 2).reshape(-1, units)[:tokens].mean(axis=0)


@_kernel
def _at(array: np.ndarray, vector: int) -> Any:
    return load(array, LANES * vector, zeros(LANES))


@_kernel
def _aligned(vectors: int) -> np.ndarray:
    """Room for so many, none of which crosses a cache line."""
    room = np.empty(LANES * (vectors + 1), np.float32)
    return room[-np.int64(room.ctypes.data) // 4 % LANES :][: LANES * vectors]


@_kernel
def _dense(states: np.ndarray, blocks: int, dense: tuple) -> np.ndarray:
    """With x = low + step · byte for each token, W x + b = step · W byte + low · Σ W + b."""
    weights, scales, sums, bias = dense
    inputs, outputs = len(states) // LANES // blocks, len(bias)
    depth, ranges = inputs // 4, _aligned(2 * blocks)
    rounded, out = _aligned(blocks * depth).view(np.int32), _aligned(blocks * outputs)
    for block in range(blocks):
        first, high, minus_low = block * inputs, zeros(LANES) + 1e-9, zeros(LANES)
        for unit in range(first, first + inputs):
            high, minus_low = (
                larger(high, _at(states, unit)),
                larger(minus_low, 0 - _at(states, unit)),
            )
        gain = 255 / (high + minus_low)
        shift = minus_low * gain + 0.5
        for unit in range(first, first + inputs, 4):
            a, b = _at(states, unit) * gain + shift, _at(states, unit + 1) * gain + shift
            c, d = _at(states, unit + 2) * gain + shift, _at(states, unit + 3) * gain + shift
            store_bytes(rounded, unit // 4 * LANES, (a, b, c, d))
        store(ranges, LANES * block, 1 / gain)
        store(ranges, LANES * (blocks + block), 0 - minus_low)
    for tile in range(0, outputs, LANES):
        for block in range(blocks):
            first = block * outputs
            product(
                weights,
                tile * depth,
                rounded,
                block * depth * LANES,
                depth,
                out,
                LANES * (first + tile),
            )
            step, low = _at(ranges, block), _at(ranges, blocks + block)
            for unit in range(tile, tile + LANES):
                value = _at(out, first + unit) * step * scales[unit] + low * sums[unit] + bias[unit]
                store(out, LANES * (first + unit), value)
    return out


@_kernel
def _attend(joined: np.ndarray, tokens: int, units: int, heads: int) -> np.ndarray:
    """softmax(q kᵀ / √d) v, from the queries, keys and values `[blocks, 3 units, 16]`."""
    blocks, width = -(-tokens // LANES), units // heads
    out, weights, values = (
        _aligned(blocks * units),
        _aligned(blocks * LANES),
        _aligned(blocks * width),
    )
    of_blocks, by_token = (
        joined.reshape(blocks, -1, LANES),
        values.reshape(-1, blocks, LANES, LANES),
    )
    scale = np.float32(_LOG2_E / width**0.5)
    for head in range(0, units, width):
        for block in range(blocks):
            for unit in range(width):
                for lane in range(LANES):
                    value = of_blocks[block, 2 * units + head + unit, lane]
                    by_token[unit // LANES, block, lane, unit % LANES] = value
        for block in range(blocks):
            queries = LANES * (3 * units * block + head)
            for other in range(blocks):
                keys = LANES * (3 * units * other + units + head)
                product(joined, keys, joined, queries, width, weights, LANES * LANES * other)
            most, total = _at(weights, 0), zeros(LANES)
            for token in range(tokens):
                most = larger(most, _at(weights, token))
            for token in range(tokens):
                weight = exp2(larger((_at(weights, token) - most) * scale, _LEAST_POWER))
                store(weights, LANES * token, weight)
                total = total + weight
            first, share = block * units + head, 1 / total
            for unit in range(0, width, LANES):
                product(
                    values, unit * blocks * LANES, weights, 0, tokens, out, LANES * (first + unit)
                )
            for unit in range(first, first + width):
                store(out, LANES * unit, _at(out, unit) * share)
    return out


@_kernel
def _add_and_norm(states: np.ndarray, change: np.ndarray, norm: np.ndarray, epsilon: float) -> None:
    """states = LayerNorm(states + change), with the scale and bias `[2, units]`."""
    units = norm.shape[1]
    for first in range(0, len(states) // LANES, units):
        total, squares = zeros(LANES), zeros(LANES)
        for unit in range(first, first + units):
            store(states, LANES * unit, _at(states, unit) + _at(change, unit))
            total = total + _at(states, unit)
        mean = total / units
        for unit in range(first, first + units):
            squares = squares + (_at(states, unit) - mean) * (_at(states, unit) - mean)
        gain = 1 / sqrt(squares / units + epsilon)
        for unit in range(units):
            value = (_at(states, first + unit) - mean) * gain * norm[0, unit] + norm[1, unit]
            store(states, LANES * (first + unit), value)


@numba.njit(error_model="numpy", nogil=True, cache=True)
@named_for_cache
def _layer(
    states: np.ndarray, tokens: int, dense: tuple, norms: np.ndarray, heads: int, epsilon: float
) -> None:
    blocks = -(-tokens // LANES)
    attended = _attend(_dense(states, blocks, dense[0]), tokens, norms.shape[2], heads)
    _add_and_norm(states, _dense(attended, blocks, dense[1]), norms[0], epsilon)
    inner = _dense(states, blocks, dense[2])
    for unit in range(len(inner) // LANES):
        x = larger(_at(inner, unit), -6.0)  # Below that, GELU is 0.
        power = larger(x * (_GELU + _GELU * 0.044715 * x * x), _LEAST_POWER)
        store(inner, LANES * unit, x / (1 + exp2(power)))
    _add_and_norm(states, _dense(inner, blocks, dense[3]), norms[1], epsilon)
