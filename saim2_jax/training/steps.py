"""The compiled pieces of training. Each takes a group of seeds and vmaps over it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.networks import Params
from saim2_jax.core.optimizers import take_step
from saim2_jax.core.random_keys import root_key
from saim2_jax.methods.contract import Method, Stage, Terms, total
from saim2_jax.methods.problem import Data

# Each use of randomness has its own branch of a seed's key.
_INIT, _PREPARE, _STEP = range(3)


class State(NamedTuple):
    params: Params
    optimizer: optax.OptState
    key: jax.Array
    step: jax.Array


def _key(seed: jax.Array, use: int, stage_number: int | jax.Array = 0) -> jax.Array:
    """Depends on the seed's number alone, not on the seeds beside it."""
    return functools.reduce(jax.random.fold_in, (seed, use, stage_number), root_key())


@functools.partial(jax.jit, static_argnames=("features", "classes"))
def initialise(method: Method, seeds: jax.Array, features: int, classes: int) -> Params:
    return jax.vmap(lambda seed: method.init(_key(seed, _INIT), features, classes))(seeds)


@jax.jit
def begin(
    stage: Stage, stage_number: int, seeds: jax.Array, params: Params, data: Data
) -> tuple[State, Any]:
    """A stage's first state, and its context."""

    def one_seed(seed: jax.Array, params: Params) -> tuple[State, Any]:
        context = stage.prepare(_key(seed, _PREPARE, stage_number), params, data)
        optimizer = stage.optimizer().init(params)
        return State(params, optimizer, _key(seed, _STEP, stage_number), jnp.int32(0)), context

    return jax.vmap(one_seed)(seeds, params)


@functools.partial(jax.jit, static_argnames="steps", donate_argnames="state")
def advance(
    stage: Stage, state: State, context: Any, data: Data, steps: int
) -> tuple[State, Terms]:
    """The state after `steps` more updates, and the mean `[seeds]` of each term and of the loss."""

    def one_seed(state: State, context: Any) -> tuple[State, Terms]:
        def update(carry: tuple, key: jax.Array) -> tuple[tuple, Terms]:
            params, optimizer = carry
            gradient, terms = jax.grad(loss_and_terms, has_aux=True)(
                params, stage, context, key, data
            )
            return take_step(stage.optimizer(), params, gradient, optimizer), terms

        keys = jax.vmap(jax.random.fold_in, (None, 0))(state.key, state.step + jnp.arange(steps))
        (params, optimizer), terms = jax.lax.scan(update, (state.params, state.optimizer), keys)
        means = jax.tree.map(jnp.mean, terms)
        return State(params, optimizer, state.key, state.step + steps), means

    return jax.vmap(one_seed)(state, context)


def lower(
    stage: Stage, stage_number: int, seeds: jax.Array, shapes: Params, data: Data, steps: int
) -> list[jax.stages.Lowered]:
    """`begin` and `advance`, for one seed's parameters of those shapes. Their calls reuse it."""

    def placed(tree: Any, *first_axes: int) -> Any:
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(
                (*first_axes, *leaf.shape),
                leaf.dtype,
                sharding=seeds.sharding,
                weak_type=leaf.weak_type,
            ),
            tree,
        )

    beginning = begin.trace(stage, stage_number, seeds, placed(shapes, len(seeds)), data)
    state, context = placed(beginning.out_info)
    return [beginning.lower(), advance.lower(stage, state, context, data, steps)]


def loss_and_terms(params: Params, stage: Stage, *arguments: Any) -> tuple[jax.Array, Terms]:
    """By `terms` or `loss`, whichever the stage's classes defined last."""
    last = next(vars(cls) for cls in type(stage).__mro__ if {"terms", "loss"} & vars(cls).keys())
    found = (stage.loss if "loss" in last else stage.terms)(params, *arguments)
    terms = found if isinstance(found, dict) else {"loss": found}
    return total(terms), terms | {"loss": total(terms)}
