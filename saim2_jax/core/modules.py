"""Any Flax module, linen or NNX, as an encoder: pure functions of one tree of arrays.

The module's weights are `params["encoder"]`. Its other variables, such as BatchNorm's statistics,
are `params[STATE]`, which no optimiser sees. A method's `embed` returns only embeddings, so a call
in training mode reports its new state to a `StateUpdates`, and the training step returns that as an
auxiliary output of its loss.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeGuard

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx
from jax.extend.core import get_opaque_trace_state

from saim2_jax.core.networks import FlatEncoder, Params, init_linear, run
from saim2_jax.core.sparse import Rows, to_dense
from saim2_jax.errors import InputError

Module: TypeAlias = nn.Module | nnx.Module
Build: TypeAlias = Callable[[int, nnx.Rngs], Module]  # From the width of a row.

STATE = "encoder state"
# A constant within the state, so that a module without variables still has an entry to store.
# Stored checkpoints and models fix its name.
_PLACEHOLDER = "calls"
_TRAINING = "training"  # Within the state, during a call in training mode: its key and updates.
_FLAX_STATE = "batch_stats"  # Never a weight, wherever a method's own `init` has put it.
_BLOCK_ROWS = 64  # Outside training, so that no corpus is ever dense as a whole.
_NNX_STATE = nnx.Not(nnx.Any(nnx.Param, nnx.RngState, nnx.Intermediate))


@jax.tree_util.register_static
class StateUpdates:
    """Collects the new states of the encoder's calls in training mode, while a loss is traced.

    Two kinds of call are left out: those with other parameters, such as a mean teacher's, and those
    within an inner JAX transformation, whose values cannot leave it.

    Args:
        params: The parameters that the loss is a function of.
    """

    def __init__(self, params: Params) -> None:
        self._current = params.get(STATE, {})
        self._trace = get_opaque_trace_state()
        self._new_states: list[Params] = []
        self._has_inner_calls = False

    def add(self, old: Params, new: Params) -> None:
        """Records one call.

        Args:
            old: The module's variables before the call.
            new: The same after it.
        """
        if not jax.tree.leaves(new):
            return
        current = jax.tree.leaves(_variables(self._current))
        if get_opaque_trace_state() != self._trace:
            self._has_inner_calls = True
        elif all(ours is its for ours, its in zip(current, jax.tree.leaves(old), strict=True)):
            self._new_states.append(new)

    def changed_params(self) -> Params:
        """The entries to put into the parameters: the mean of the new states, if there are any."""
        if not self._new_states:
            if self._has_inner_calls:
                raise InputError(
                    "The encoder's statistics would never be updated, since terms calls data.embed "
                    "only within jit, vmap, scan or the like. Call it once outside those."
                )
            return {}

        def mean(old: jax.Array, *new: jax.Array) -> jax.Array:
            return jnp.mean(jnp.stack(new), axis=0).astype(old.dtype)

        means = jax.tree.map(mean, _variables(self._current), *self._new_states)
        return {STATE: self._current | means}


def init(build: Build, key: jax.Array, features: int, classes: int) -> Params:
    """The module's variables, and a classifier as wide as its output.

    Args:
        build: Makes the module.
        key: For the initial weights.
        features: The width of a row.
        classes: The number of classes.
    """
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
    params[STATE] = state | {_PLACEHOLDER: jnp.float32(0)}
    shape = jax.eval_shape(lambda: embed(build, params, rows)).shape
    if len(shape) != 2:
        raise InputError(f"An encoder must give one vector for a row. Two rows gave {shape}.")
    return params | {"classifier": init_linear(classifier_key, shape[1], classes)}


def is_shipped(module: Any) -> TypeGuard[FlatEncoder]:
    """Whether `module` is one of this package's encoders, which have no state."""
    return isinstance(module, FlatEncoder) and type(module).__module__.startswith("saim2_jax.")


def embed(build: Build, params: Params, rows: Rows) -> jax.Array:
    """The module's embeddings, `[n, p]`.

    Args:
        build: Makes the module.
        params: From `init`. The module is in training mode if they come from `in_training`.
        rows: `[n, d]`.
    """
    if STATE not in params:
        return run(build(rows.shape[1], nnx.Rngs(0)), params, rows)  # type: ignore[arg-type]
    weights, variables = params.get("encoder", {}), _variables(params[STATE])
    constant = jax.lax.stop_gradient(variables)
    if _TRAINING in params[STATE]:
        key, updates = params[STATE][_TRAINING]
        embeddings, new_variables = _call(build, weights, constant, rows, key, train=True)
        updates.add(variables, new_variables)
        return embeddings

    def embed_block(indices: jax.Array) -> jax.Array:
        return _call(build, weights, constant, rows[indices], jax.random.key(0), train=False)[0]

    return in_blocks(embed_block, rows.shape[0], _BLOCK_ROWS)


def in_blocks(apply: Callable[[jax.Array], jax.Array], rows: int, block: int) -> jax.Array:
    """`apply(arange(rows))`, computed a block at a time to bound the memory.

    Args:
        apply: Takes row numbers `[b]` to results `[b, ...]`.
        rows: The number of rows.
        block: The most rows in one call.
    """
    if rows <= block:
        return apply(jnp.arange(rows))
    # The last block is filled up with the last row.
    indices = jnp.minimum(jnp.arange(math.ceil(rows / block) * block), rows - 1)
    return jax.lax.collapse(jax.lax.map(apply, indices.reshape(-1, block)), 0, 2)[:rows]


def in_training(params: Params, key: jax.Array, updates: StateUpdates) -> Params:
    """The parameters for one call of `embed` in training mode.

    Args:
        params: Of a module that is not shipped.
        key: For its dropout.
        updates: Receives its new state.
    """
    return params | {STATE: params[STATE] | {_TRAINING: (key, updates)}}


def weights_of(params: Params) -> Params:
    """What an optimiser may change of `params`. None stands in the place of the rest."""

    def weight(path: tuple, leaf: Any) -> Any:
        is_state = any(jax.tree_util.DictKey(name) in path for name in (STATE, _FLAX_STATE))
        return None if is_state else leaf

    return jax.tree.map_with_path(weight, params)


def with_weights(params: Params, weights: Params) -> Params:
    """The parameters with new weights, and their state as it was.

    Args:
        params: All the parameters.
        weights: In the form that `weights_of` gives.
    """
    return jax.tree.map(lambda old, new: old if new is None else new, params, weights)


def _variables(state: Params) -> Params:
    """The module's own part of `params[STATE]`."""
    return {name: value for name, value in state.items() if name not in (_PLACEHOLDER, _TRAINING)}


def _call(
    build: Build, weights: Params, state: Params, rows: Rows, key: jax.Array, train: bool
) -> tuple[jax.Array, Params]:
    """The embeddings and the next state."""
    # An NNX module draws initial weights here. They are overwritten, so XLA never computes them.
    module: Any = build(rows.shape[1], nnx.Rngs(key))
    if not getattr(module, "takes_sparse_rows", False):
        rows = to_dense(rows)
    if isinstance(module, nn.Module):
        variables = {"params": weights, **state}
        mutable = list(state) if train else []
        # Given one key, linen derives every random stream from it, whatever the stream's name.
        return module.apply(variables, rows, train=train, rngs=key, mutable=mutable)  # type: ignore[return-value]
    initial, stored = nnx.state(module, nnx.Any(nnx.Param, _NNX_STATE)), weights | state
    nnx.update(module, jax.tree.map_with_path(lambda path, _: stored[_name(path)], initial))
    if train:
        module.train()
    else:
        module.eval()
    embeddings = module(rows, train=train)
    new_state = _arrays(module, _NNX_STATE)
    return embeddings, {name: new_state[name] for name in state}


def _arrays(module: nnx.Module, which: Any) -> Params:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(nnx.state(module, which))}


def _name(path: tuple) -> str:
    """A variable's dotted name, such as `layers.0.kernel`."""
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")
