"""The layers of `pretrained.bert` for one text at a time, in floats or in 8 bits.

No sum runs across texts, and in 8 bits every token is quantised on a scale of its own. So a text's
result is the same to the last bit whatever is read beside it. Nothing here checks bounds.

Unlike XLA, these kernels need no padding and no compilation for each shape, and XLA's own 8-bit
products are no faster than its floats. They need AVX2 or AVX-512. Only `fit` asks for 8 bits, and
only for a preset encoder.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from saim2_jax.core.native.simd import LANES, store, zeros
from saim2_jax.core.native.target import kernel, named_for_cache
from saim2_jax.features.pretrained.kernels.dense import Dense, aligned, at, dense
from saim2_jax.features.pretrained.kernels.tiles import product
from saim2_jax.features.pretrained.kernels.vector_maths import exp2, larger, sqrt

_DENSE = "query_key_value", "attention_output", "inner", "output"
_NORMS = "attention_norm", "output_norm"
_LOG2_E = float(np.log2(np.e))
_LEAST_POWER = -60.0  # Keeps products of powers of two above the denormals, which are slow.


class NativeBert:
    """A BERT encoder with mean pooling. All its widths, and a head's, must be multiples of 16.

    Args:
        inputs: The embedding layer's parameters, as for `pretrained.bert.embed_tokens`.
        layers: The parameters of each `BertLayer`.
        heads: The number of attention heads.
        epsilon: Of the layer norms.
        in_bytes: Whether the dense products are in 8 bits.
    """

    def __init__(
        self, inputs: dict, layers: Sequence[dict], heads: int, epsilon: float, in_bytes: bool
    ) -> None:
        self._inputs, self._heads, self._epsilon = inputs, heads, float(epsilon)
        self._layer = _compiled_layer(in_bytes)
        self._layers = [
            (
                tuple(tuple(Dense.of(layer[name], in_bytes)) for name in _DENSE),
                np.array([[layer[name]["scale"], layer[name]["bias"]] for name in _NORMS]),
            )
            for layer in layers
        ]

    def __call__(self, ids: Sequence[int]) -> np.ndarray:
        """The sum `[h]` of a text's last token states. Several threads may call it at once.

        Args:
            ids: The text's token ids.
        """
        inputs, tokens, units = self._inputs, len(ids), len(self._inputs["type"])
        if not tokens:
            return np.zeros(units, np.float32)
        summed = inputs["words"][ids] + inputs["positions"][:tokens] + inputs["type"]
        summed -= summed.mean(axis=1, keepdims=True)
        summed /= np.sqrt(np.mean(summed**2, axis=1, keepdims=True) + self._epsilon)
        states = np.zeros(((tokens + LANES - 1) // LANES * LANES, units), np.float32)
        states[:tokens] = summed * inputs["norm"]["scale"] + inputs["norm"]["bias"]
        blocks = states.reshape(-1, LANES, units).swapaxes(1, 2).copy()
        for products, norms in self._layers:
            self._layer(blocks.ravel(), tokens, products, norms, self._heads, self._epsilon)
        return blocks.swapaxes(1, 2).reshape(-1, units)[:tokens].sum(axis=0)


@kernel
def _attend(joined: np.ndarray, tokens: int, units: int, heads: int) -> np.ndarray:
    """softmax(q kᵀ / √d) v, from the queries, keys and values `[blocks, 3 units, 16]`."""
    blocks, width = (tokens + LANES - 1) // LANES, units // heads
    out = aligned(blocks * units)
    weights = aligned(blocks * LANES)
    values = aligned(blocks * width)
    of_blocks = joined.reshape(blocks, -1, LANES)
    by_token = values.reshape(-1, blocks, LANES, LANES)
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
            most, total = at(weights, 0), zeros(LANES)
            for token in range(tokens):
                most = larger(most, at(weights, token))
            for token in range(tokens):
                weight = exp2(larger((at(weights, token) - most) * scale, _LEAST_POWER))
                store(weights, LANES * token, weight)
                total = total + weight
            first, share = block * units + head, 1 / total
            for unit in range(0, width, LANES):
                product(
                    values, unit * blocks * LANES, weights, 0, tokens, out, LANES * (first + unit)
                )
            for unit in range(first, first + width):
                store(out, LANES * unit, at(out, unit) * share)
    return out


@kernel
def _add_and_norm(states: np.ndarray, change: np.ndarray, norm: np.ndarray, epsilon: float) -> None:
    """states = LayerNorm(states + change), with the scale and bias `[2, units]`."""
    units = norm.shape[1]
    for first in range(0, len(states) // LANES, units):
        total, squares = zeros(LANES), zeros(LANES)
        for unit in range(first, first + units):
            store(states, LANES * unit, at(states, unit) + at(change, unit))
            total = total + at(states, unit)
        mean = total / units
        for unit in range(first, first + units):
            squares = squares + (at(states, unit) - mean) * (at(states, unit) - mean)
        gain = 1 / sqrt(squares / units + epsilon)
        for unit in range(units):
            value = (at(states, first + unit) - mean) * gain * norm[0, unit] + norm[1, unit]
            store(states, LANES * (first + unit), value)


@kernel
def _gelu(x: Any) -> Any:
    """x Φ(x), with the normal tail to within 1e-7 (Abramowitz and Stegun, 26.2.17)."""
    size = larger(x, 0 - x)
    t = 1 / (1 + 0.2316419 * size)
    series = 0.31938153 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    density = exp2(larger(x * x * (-_LOG2_E / 2), _LEAST_POWER)) * (2 * np.pi) ** -0.5
    return larger(x, 0) - size * density * t * series


@functools.cache
def _compiled_layer(in_bytes: bool) -> Callable[..., None]:
    def layer(
        states: np.ndarray, tokens: int, products: tuple, norms: np.ndarray, heads: int, eps: float
    ) -> None:
        blocks = (tokens + LANES - 1) // LANES
        attended = _attend(dense(states, blocks, *products[0]), tokens, norms.shape[2], heads)
        _add_and_norm(states, dense(attended, blocks, *products[1]), norms[0], eps)
        inner = dense(states, blocks, *products[2])
        for unit in range(len(inner) // LANES):
            store(inner, LANES * unit, _gelu(at(inner, unit)))
        _add_and_norm(states, dense(inner, blocks, *products[3]), norms[1], eps)

    # One function for each type of weights, since numba numbers the cache files of one function's
    # signatures without a lock.
    layer.__qualname__ = "layer_in_bytes" if in_bytes else "layer_in_floats"
    options = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(named_for_cache(layer), **options)
