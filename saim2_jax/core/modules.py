"""Any Flax module, linen or NNX, as an encoder: pure functions of one tree of arrays.

The module's weights are `params["encoder"]`. Its other variables, such as BatchNorm's statistics,
are `params[STATE]`, which no optimiser sees. A pure function cannot change those, so a call in
training hands their new values back in the place of their gradient, as Flax's FP8 layers do. A call
that gets no gradient, such as a teacher's, thus leaves them alone.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeGuard

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx

from saim2_jax.core.networks import FlatEncoder, Params, init_linear, run
from saim2_jax.core.sparse import Rows, to_dense
from saim2_jax.errors import InputError

Module: TypeAlias = nn.Module | nnx.Module
Build: TypeAlias = Callable[[int, nnx.Rngs], Module]  # From the width of a row.

STATE = "encoder state"
_CALLS, _KEY = "calls", "key"  # Within it. The first is 0, and its gradient counts the calls.
_FLAX_STATE = "batch_stats"  # Never a weight, wherever a method's own `init` has put it.
_BLOCK_ROWS = 64  # Outside training, so that no corpus is ever dense as a whole.
_NNX_STATE = nnx.Not(nnx.Any(nnx.Param, nnx.RngState, nnx.Intermediate))


def init(build: Build, key: jax.Array, features: int, classes: int) -> Params:
    """The module's variables, and a classifier as wide as its output."""
    encoder_key, classifier_key = jax.random.split(key)
    module, rows = build(features, nnx.Rngs(encoder_key)), jnp.zeros((2, features))
    if is_shipped(module):
        return module.first_params(key, features, classes)
    if isinstance(module, nn.Module):
        state = dict(nn.unbox(module.init(encoder_key, rows, train=True)))
        weights = state.pop("params", {})
    elif isinstance(module, nnx.Module):
        weights, state = _arrays(module, nnx.Param), _arrays(module, _NNX_STATE)
    else:
        raise InputError(f"encoder must return a Flax module, and not {type(module).__name__}.")
    if not all(
        jnp.issubdtype(jnp.result_type(leaf), jnp.floating) for leaf in jax.tree.leaves(state)
    ):
        raise InputError("An encoder's variables must be floats. For a counter, take jnp.float32.")
    params = {"encoder": weights} if weights else {}
    params[STATE] = state | {_CALLS: jnp.float32(0)}
    if len(shape := jax.eval_shape(lambda: embed(build, params, rows)).shape) != 2:
        raise InputError(f"An encoder must give one vector for a row. Two rows gave {shape}.")
    return params | {"classifier": init_linear(classifier_key, shape[1], classes)}


def is_shipped(module: Any) -> TypeGuard[FlatEncoder]:
    return isinstance(module, FlatEncoder) and type(module).__module__.startswith("saim2_jax.")


def embed(build: Build, params: Params, rows: Rows) -> jax.Array:
    """`[n, d]` to `[n, p]`. The module trains if the parameters are `in_training`."""
    if STATE not in params:
        return run(build(rows.shape[1], nnx.Rngs(0)), params, rows)  # type: ignore[arg-type]
    weights, state = params.get("encoder", {}), dict(params[STATE])
    key, calls = state.pop(_KEY, None), state.pop(_CALLS)
    if key is not None:
        embeddings, new = _call(build, weights, jax.lax.stop_gradient(state), rows, key, True)
        return _handing_back(embeddings, state | {_CALLS: calls}, new | {_CALLS: calls + 1})

    def embed_block(places: jax.Array) -> jax.Array:
        constant = jax.lax.stop_gradient(state)
        return _call(build, weights, constant, rows[places], jax.random.key(0), False)[0]

    return in_blocks(embed_block, rows.shape[0], _BLOCK_ROWS)


def in_blocks(apply: Callable[[jax.Array], jax.Array], rows: int, block: int) -> jax.Array:
    """`apply(arange(rows))`, with no more than `block` rows in memory at a time."""
    if rows <= block:
        return apply(jnp.arange(rows))
    places = jnp.minimum(jnp.arange(-(-rows // block) * block), rows - 1)
    return jax.lax.collapse(jax.lax.map(apply, places.reshape(-1, block)), 0, 2)[:rows]


def in_training(params: Params, key: jax.Array) -> Params:
    """For one call of `embed`, whose dropout draws from `key`."""
    return params | {STATE: params[STATE] | {_KEY: key}}


def weights_of(params: Params) -> Params:
    """What an optimiser may change. None stands for the rest."""

    def weight(path: tuple, leaf: Any) -> Any:
        is_state = any(jax.tree_util.DictKey(name) in path for name in (STATE, _FLAX_STATE))
        return None if is_state else leaf

    return jax.tree.map_with_path(weight, params)


def stepped(params: Params, weights: Params, gradient: Params) -> Params:
    """With new `weights`, and the mean of the states that the step's calls handed back."""
    params = jax.tree.map(lambda old, new: old if new is None else new, params, weights)
    if STATE not in params:
        return params
    calls = gradient[STATE][_CALLS]

    def mean(old: jax.Array, total: jax.Array) -> jax.Array:
        return jnp.where(calls > 0, total / jnp.maximum(calls, 1), old).astype(old.dtype)

    state = jax.tree.map(mean, params[STATE], gradient[STATE])
    return params | {STATE: state | {_CALLS: params[STATE][_CALLS]}}


def _call(
    build: Build, weights: Params, state: Params, rows: Rows, key: jax.Array, train: bool
) -> tuple[jax.Array, Params]:
    """The embeddings and the next state. XLA drops the first weights that NNX draws each time."""
    module: Any = build(rows.shape[1], nnx.Rngs(key))
    rows = rows if getattr(module, "takes_sparse_rows", False) else to_dense(rows)
    if isinstance(module, nn.Module):  # A stream of any name falls back on that of the params.
        variables, mutable = {"params": weights, **state}, list(state) * train
        return module.apply(variables, rows, train=train, rngs=key, mutable=mutable)  # type: ignore[return-value]
    fresh, stored = nnx.state(module, nnx.Any(nnx.Param, _NNX_STATE)), weights | state
    nnx.update(module, jax.tree.map_with_path(lambda path, _: stored[_name(path)], fresh))
    (module.train if train else module.eval)()
    embeddings = module(rows, train=train)
    return embeddings, {
        name: new for name, new in _arrays(module, _NNX_STATE).items() if name in state
    }


def _arrays(module: nnx.Module, which: Any) -> Params:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(nnx.state(module, which))}


def _name(path: tuple) -> str:
    """As `layers.0.kernel`."""
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")


@jax.custom_vjp
def _handing_back(embeddings: jax.Array, state: Params, new_state: Params) -> jax.Array:
    """`embeddings`, with `new_state` as the gradient of `state`."""
    return embeddings


_handing_back.defvjp(
    lambda embeddings, state, new_state: (embeddings, new_state),
    lambda new_state, cotangent: (cotangent, new_state, None),
)
