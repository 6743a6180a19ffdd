"""The compiled pieces of training. Each takes a group of seeds and vmaps over it."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core import modules
from saim2_jax.core.networks import Params
from saim2_jax.core.optimizers import take_step
from saim2_jax.core.sparse import Rows
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.problem import Data

# Each use of randomness has its own branch of a seed's key.
_INIT, _PREPARE, _STEP = range(3)
_DROPOUT = 2**31  # Of a step's key, beyond any branch that a stage may take.


class Seeds(NamedTuple):
    numbers: Any  # [seeds] uint32
    root: jax.Array  # the key of which each takes a branch


class Top(NamedTuple):
    """The top layers of a pretrained encoder, while they are tuned."""

    params: Params
    optimizer: optax.OptState
    rate: jax.Array


class State(NamedTuple):
    params: Params
    optimizer: optax.OptState
    context: Any
    key: jax.Array
    step: jax.Array
    top: Top | None


def _keys(seeds: Seeds, use: int, stage_number: int | jax.Array = 0) -> jax.Array:
    """Each depends on its seed's number alone, not on the seeds beside it."""
    branch = lambda n: functools.reduce(jax.random.fold_in, (n, use, stage_number), seeds.root)  # noqa: E731
    return jax.vmap(branch)(seeds.numbers)


@functools.partial(jax.jit, static_argnames="init")
def initialise(init: Callable[[jax.Array], Params], seeds: Seeds) -> Params:
    return jax.vmap(lambda key: init(key))(_keys(seeds, _INIT))


@jax.jit
def start_tuning(params: Params, rate: float) -> Top:
    return jax.vmap(lambda one: Top(one, optax.adam(rate).init(one), jnp.float32(rate)))(params)


@jax.jit
def begin(
    stage: Stage, number: int, seeds: Seeds, params: Params, data: Data, top: Top | None
) -> State:
    def one_seed(params: Params, top: Top | None, prepare_key: jax.Array, key: jax.Array) -> State:
        context = stage.prepare(prepare_key, params, _through(top, data))
        optimizer = stage.optimizer().init(modules.weights_of(params))
        return State(params, optimizer, context, key, jnp.int32(0), top)

    return jax.vmap(one_seed)(
        params, top, *(_keys(seeds, use, number) for use in (_PREPARE, _STEP))
    )


@functools.partial(jax.jit, static_argnames="steps", donate_argnames="state")
def advance(stage: Stage, state: State, data: Data, steps: int) -> tuple[State, Terms]:
    """The state after `steps` more updates, and the mean `[seeds]` of each term and of the loss."""

    def one_seed(state: State) -> tuple[State, Terms]:
        numbers = state.step + jnp.arange(steps)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(state.key, numbers)
        step = functools.partial(_step, stage, data)
        last, terms = jax.lax.scan(step, state, (keys, numbers))
        return last._replace(step=state.step + steps), jax.tree.map(jnp.mean, terms)

    return jax.vmap(one_seed)(state)


def _step(stage: Stage, data: Data, state: State, this: tuple) -> tuple[State, Terms]:
    key, data = this[0], data.replace(step=this[1])

    def loss(params: Params, top: Top | None) -> tuple[jax.Array, tuple[Terms, Params]]:
        updates = modules.StateUpdates(params)
        seen = _through(top, data).replace(embed=_training(data, key, updates))
        terms = stage.terms(params, state.context, key, seen)
        total = jnp.stack(list(terms.values())).sum()
        return total, (terms | {"loss": total}, updates.changed_params())

    top = state.top
    (gradient, of_top), (terms, changed) = jax.grad(loss, (0, 1), has_aux=True, allow_int=True)(
        state.params, top
    )
    weights, slopes = modules.weights_of(state.params), modules.weights_of(gradient)
    weights, optimizer = take_step(stage.optimizer(), weights, slopes, state.optimizer)
    params = modules.with_weights(state.params, weights) | changed
    if top:
        top = Top(
            *take_step(optax.adam(top.rate), top.params, of_top.params, top.optimizer), top.rate
        )
    context = stage.update(params, state.context, key, _through(top, data))
    return state._replace(params=params, optimizer=optimizer, context=context, top=top), terms


def _through(top: Top | None, data: Data) -> Data:
    """With the features that these layers give now, so that no method need know of them."""
    if not (top and (rows := data.tunable)):
        return data
    return data.replace(features=rows.replace(top=rows.top.replace(params=top.params)))


def _training(
    data: Data, key: jax.Array, updates: modules.StateUpdates
) -> Callable[..., jax.Array]:
    """`data.embed` within a step. Each call gets a key of its own, as a Flax module's layers do."""
    calls = itertools.count(_DROPOUT)

    def embed(params: Params, rows: Rows, train: bool = True) -> jax.Array:
        if train and modules.STATE in params:
            params = modules.in_training(
                params, jax.random.fold_in(key, jnp.uint32(next(calls))), updates
            )
        return data.embed(params, rows)

    return embed


def lower(
    stage: Stage, stage_number: int, seeds: Seeds, shapes: Params, data: Data, steps: int
) -> list[jax.stages.Lowered]:
    """`begin` and `advance`, for one seed's parameters of those shapes. Their calls reuse it."""

    def placed(tree: Any, *first_axes: int) -> Any:
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(
                (*first_axes, *leaf.shape),
                leaf.dtype,
                sharding=seeds.numbers.sharding,
                weak_type=leaf.weak_type,
            ),
            tree,
        )

    beginning = begin.trace(
        stage, stage_number, seeds, placed(shapes, len(seeds.numbers)), data, None
    )
    return [beginning.lower(), advance.lower(stage, placed(beginning.out_info), data, steps)]
