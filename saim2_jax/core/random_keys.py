"""Keys whose random numbers are exactly those of JAX's default keys, and cheaper on a CPU.

There XLA runs Threefry as a loop of many small programs, which is slow to compile and to run.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp

from saim2_jax.core import native


def root_key(is_shipped: bool = True) -> jax.Array:
    """`jax.random.key(0)`, of the faster key type where that is possible.

    Args:
        is_shipped: Whether only this package's code will use it. Some of JAX's samplers refuse any
            key type but their own, so a user's code gets the default.
    """
    is_ours = is_shipped and native.available()
    return jax.random.key(0, impl=_key_type() if is_ours else "threefry2x32")


def _hash(key: jax.Array, counters: jax.Array) -> jax.Array:
    """`[2]`, `[n]` to `[2, n]`."""
    return native.call("threefry", (2, len(counters)), jnp.uint32, key, counters)


def _hash_places(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return _hash(key, jnp.arange(math.prod(shape), dtype=jnp.uint32))


def _split(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return _hash_places(key, shape).T.reshape(*shape, 2)


def _fold_in(key: jax.Array, number: int | jax.Array) -> jax.Array:
    return _hash(key, jnp.asarray(number, jnp.uint32)[None])[:, 0]


def _bits(key: jax.Array, width: int, shape: tuple[int, ...]) -> jax.Array:
    first, second = _hash_places(key, shape).reshape(2, *shape)
    if width == 64:
        return first.astype(jnp.uint64) << 32 | second
    return (first ^ second).astype(f"uint{width}")


@functools.cache
def _key_type() -> Any:
    """Defined on first use, so that a run without the kernels does not need `jax.extend.random`."""
    from jax.extend.random import define_prng_impl

    return define_prng_impl(
        key_shape=(2,),
        seed=lambda seed: jnp.array([0, seed], jnp.uint32),
        split=_split,
        random_bits=_bits,
        fold_in=_fold_in,
        name="saim2_threefry2x32",
        tag="saim2",
    )
