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

# Each use of randomness folds its own number into a seed's key.
_INIT, _PREPARE, _STEP = range(3)
_FIRST_DROPOUT = 2**31  # Folded into a step's key. It is above any number that a stage folds in.


class Seeds(NamedTuple):
    """A group of seeds."""

    numbers: Any  # [seeds] uint32
    root: jax.Array  # the key into which each seed's number is folded


class State(NamedTuple):
    """What one step hands to the next."""

    params: Params
    optimizer: optax.OptState
    context: Any
    key: jax.Array
    step: jax.Array


@functools.partial(jax.jit, static_argnames="init")
def initialise(init: Callable[[jax.Array], Params], seeds: Seeds) -> Params:
    """The initial parameters, with the seed first.

    Args:
        init: Makes one seed's parameters from a key.
        seeds: The group.
    """
    return jax.vmap(lambda key: init(key))(_keys(seeds, _INIT))


@jax.jit
def begin(stage: Stage, number: int, seeds: Seeds, params: Params, data: Data) -> State:
    """The state before a stage's first step, with the seed first.

    Args:
        stage: The stage to prepare.
        number: Its index among the method's stages, on which its random numbers depend.
        seeds: The group.
        params: With the seed first.
        data: Shared by all seeds.
    """

    def one_seed(params: Params, prepare_key: jax.Array, step_key: jax.Array) -> State:
        context = stage.prepare(prepare_key, params, data)
        optimizer = stage.optimizer().init(modules.weights_of(params))
        return State(params, optimizer, context, step_key, jnp.int32(0))

    return jax.vmap(one_seed)(params, _keys(seeds, _PREPARE, number), _keys(seeds, _STEP, number))


@functools.partial(jax.jit, static_argnames="steps", donate_argnames="state")
def advance(stage: Stage, state: State, data: Data, steps: int) -> tuple[State, Terms]:
    """Takes some steps in one scan.

    Args:
        stage: Defines the loss and the optimiser.
        state: With the seed first. Its buffers are donated, so it cannot be used again.
        data: Shared by all seeds.
        steps: How many to take.

    Returns:
        The new state, and the mean `[seeds]` over those steps of each term and of the `loss`.
    """

    def step(state: State, inputs: tuple[jax.Array, jax.Array]) -> tuple[State, Terms]:
        key, number = inputs
        return _step(stage, state, key, data.replace(step=number))

    def one_seed(state: State) -> tuple[State, Terms]:
        numbers = state.step + jnp.arange(steps)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(state.key, numbers)
        last, terms = jax.lax.scan(step, state, (keys, numbers))
        return last._replace(step=state.step + steps), jax.tree.map(jnp.mean, terms)

    return jax.vmap(one_seed)(state)


def lower(
    stage: Stage, number: int, seeds: Seeds, shapes: Params, data: Data, steps: int
) -> list[jax.stages.Lowered]:
    """Traces `begin` and `advance` ahead of time. Later calls reuse that work.

    Args:
        stage: The stage to trace.
        number: Its index among the method's stages.
        seeds: A group, on its device.
        shapes: Of one seed's parameters.
        data: On the same device.
        steps: The length of a scan.
    """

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

    beginning = begin.trace(stage, number, seeds, placed(shapes, len(seeds.numbers)), data)
    return [beginning.lower(), advance.lower(stage, placed(beginning.out_info), data, steps)]


def _keys(seeds: Seeds, use: int, stage_number: int | jax.Array = 0) -> jax.Array:
    """A key for each seed. It depends on that seed's number alone, not on the seeds beside it."""

    def key_of(seed: jax.Array) -> jax.Array:
        key = jax.random.fold_in(seeds.root, seed)
        return jax.random.fold_in(jax.random.fold_in(key, use), stage_number)

    return jax.vmap(key_of)(seeds.numbers)


def _step(stage: Stage, state: State, key: jax.Array, data: Data) -> tuple[State, Terms]:
    """One update of one seed."""

    def loss(params: Params) -> tuple[jax.Array, tuple[Terms, Params]]:
        updates = modules.StateUpdates(params)
        in_training = data.replace(embed=_embed_in_training(data, key, updates))
        terms = stage.terms(params, state.context, key, in_training)
        total = jnp.stack(list(terms.values())).sum()
        return total, (terms | {"loss": total}, updates.changed_params())

    gradient, (terms, encoder_state) = jax.grad(loss, has_aux=True, allow_int=True)(state.params)
    weights, gradient = modules.weights_of(state.params), modules.weights_of(gradient)
    weights, optimizer = take_step(stage.optimizer(), weights, gradient, state.optimizer)
    params = modules.with_weights(state.params, weights) | encoder_state
    context = stage.update(params, state.context, key, data)
    return state._replace(params=params, optimizer=optimizer, context=context), terms


def _embed_in_training(
    data: Data, key: jax.Array, updates: modules.StateUpdates
) -> Callable[..., jax.Array]:
    """`data.embed` within a step. Each call gets a key of its own, as a Flax module's layers do."""
    calls = itertools.count(_FIRST_DROPOUT)

    def embed(params: Params, rows: Rows, train: bool = True) -> jax.Array:
        if train and modules.STATE in params:
            dropout_key = jax.random.fold_in(key, jnp.uint32(next(calls)))
            params = modules.in_training(params, dropout_key, updates)
        return data.embed(params, rows)

    return embed
