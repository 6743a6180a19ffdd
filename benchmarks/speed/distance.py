"""The sliced Wasserstein distance alone: ours, POT's and ott-jax's, on the same directions."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import ot
import torch
from ott.tools import sliced

from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein

SIZES = ((128, 16), (128, 128), (2000, 128), (20_000, 128))  # Rows of each sample, and directions.
_UNITS = 50


def _ott(x: jax.Array, y: jax.Array, directions: jax.Array) -> jax.Array:
    return sliced.sliced_wasserstein(x, y, proj_fn=lambda points: points @ directions.T)[0]


def _pot(x: Any, y: Any, directions: Any) -> Any:
    return ot.sliced_wasserstein_distance(x, y, projections=directions.T) ** 2


def _pot_with_gradient(*arrays: np.ndarray) -> tuple:
    x, y, directions = map(torch.from_numpy, arrays)
    value = _pot(x.requires_grad_(), y, directions)
    return value.item(), torch.autograd.grad(value, x)


def time_distances() -> list[dict[str, Any]]:
    contenders: dict[str, tuple[Callable, Callable]] = {
        title: (jax.jit(function), jax.jit(jax.value_and_grad(function)))
        for title, function in (("saim2-jax", sliced_wasserstein), ("ott-jax", _ott))
    }
    contenders["POT"] = _pot, _pot_with_gradient
    results = []
    for rows, count in SIZES:
        x, y = np.random.default_rng(0).random((2, rows, _UNITS), np.float32)
        arrays = x, y**2, np.array(random_directions(jax.random.key(0), count, _UNITS))
        expected = _pot(*arrays)
        for title, (value, with_gradient) in contenders.items():
            inputs = arrays if title == "POT" else jax.device_put(arrays)
            first, steady = _times(with_gradient, inputs)
            np.testing.assert_allclose([value(*inputs), with_gradient(*inputs)[0]], expected, 1e-3)
            result = {"library": title, "rows": rows, "directions": count, "first_seconds": first}
            times = {"value_ms": 1000 * _times(value, inputs)[1], "gradient_ms": 1000 * steady}
            results.append(result | times)
    return results


def _times(function: Callable, inputs: tuple) -> tuple[float, float]:
    """Of the first call, and the median of the next ones."""
    seconds: list[float] = []
    while len(seconds) < 6 or (len(seconds) < 300 and sum(seconds[1:]) < 0.5):
        started = time.perf_counter()
        jax.block_until_ready(function(*inputs))
        seconds.append(time.perf_counter() - started)
    return seconds[0], statistics.median(seconds[1:])
