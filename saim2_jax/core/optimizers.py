"""Adam with an L2 penalty, and one step of any optimiser.

Through optax, XLA makes three passes over the weights where a native kernel makes one.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core import native
from saim2_jax.core.networks import Params

_B1, _B2, _EPSILON = 0.9, 0.999, 1e-8
_FEWEST_NATIVE_WEIGHTS = 256


class Adam(NamedTuple):
    """`optax.adam` on the loss plus `weight_decay` times the encoder's squared weights."""

    learning_rate: Any  # a number, or an optax schedule
    weight_decay: Any = 0.0  # a number, or `[features, 1]`
    decayed: Collection[str] = ()  # as for `with_weight_decay`

    def init(self, params: Params) -> optax.ScaleByAdamState:
        """The state before the first step: zero moments in the shapes of `params`."""
        return optax.scale_by_adam().init(params)

    def update(
        self, gradient: Params, state: optax.ScaleByAdamState, params: Params
    ) -> tuple[Params, optax.ScaleByAdamState]:
        """Optax's form of `step`, so that a method may chain this with other transformations.

        Args:
            gradient: Of the loss, without the penalty.
            state: From `init` or the last step.
            params: The current parameters.

        Returns:
            The changes to add to the parameters, and the next state.
        """
        stepped, state = self.step(params, gradient, state)
        return optax.tree.sub(stepped, params), state

    def step(
        self, params: Params, gradient: Params, state: optax.ScaleByAdamState
    ) -> tuple[Params, optax.ScaleByAdamState]:
        """The next parameters and the next state.

        Args:
            params: The current parameters.
            gradient: Of the loss, without the penalty.
            state: From `init` or the last step.
        """
        count = optax.safe_increment(state.count)
        rate = self.learning_rate
        if callable(rate):
            rate = rate(state.count)
        # Adam's bias corrections: the first moment's goes into the rate.
        rate, unbias = rate / (1 - _B1**count), 1 / (1 - _B2**count)

        def step_leaf(decay: Any, *arrays: jax.Array) -> tuple[jax.Array, ...]:
            update: Callable = _native_adam if _suits_the_kernel(arrays[0], decay) else _adam
            return update(*arrays, decay, rate, unbias)

        decays = _decays(params, self.weight_decay, self.decayed)
        stepped = jax.tree.map(step_leaf, decays, params, state.mu, state.nu, gradient)
        params, mean, square = jax.tree.transpose(jax.tree.structure(params), None, stepped)
        return params, optax.ScaleByAdamState(count, mean, square)


Optimizer: TypeAlias = Adam | optax.GradientTransformation


def annealed_adam(learning_rate: Any, steps: Any) -> optax.GradientTransformation:
    """Adam whose rate falls linearly to 0.

    Args:
        learning_rate: The rate of the first step.
        steps: The step at which it reaches 0.
    """
    return optax.adam(lambda step: learning_rate * (1 - step / steps))


def with_weight_decay(
    descent: Optimizer, weight_decay: Any, decayed: Collection[str] = ()
) -> Optimizer:
    """An optimiser for the loss plus `weight_decay` times the encoder's squared weights.

    Args:
        descent: The optimiser for the loss alone.
        weight_decay: A number, or `[features, 1]` for one that differs by feature.
        decayed: The `keystr` of each array to penalise. The kernel of any layer named `encoder` is
            always penalised.
    """
    if isinstance(descent, Adam):
        return descent._replace(weight_decay=weight_decay, decayed=decayed)

    # Only the penalty's gradient is needed. Its value would cost another pass over the weights.
    def add_penalty(gradient: Params, params: Params) -> Params:
        decays = _decays(params, weight_decay, decayed)
        return jax.tree.map(lambda g, decay, w: g + decay * w, gradient, decays, params)

    return optax.chain(optax.stateless(add_penalty), descent)


def take_step(
    optimizer: Optimizer, params: Params, gradient: Params, state: Any
) -> tuple[Params, Any]:
    """The next parameters, and the optimiser's next state.

    Args:
        optimizer: Our `Adam`, or any of optax's.
        params: The current parameters.
        gradient: In the same shapes.
        state: The optimiser's current state.
    """
    if isinstance(optimizer, Adam):
        return optimizer.step(params, gradient, state)
    change, state = optimizer.update(gradient, state, params)
    return optax.apply_updates(params, change), state


def _adam(
    weights: jax.Array,
    mean: jax.Array,
    square: jax.Array,
    gradient: jax.Array,
    decay: Any,
    rate: jax.Array,
    unbias: jax.Array,
) -> tuple[jax.Array, ...]:
    slope = gradient + decay * weights
    mean, square = _B1 * mean + (1 - _B1) * slope, _B2 * square + (1 - _B2) * slope**2
    change = rate * mean / (jnp.sqrt(square * unbias) + _EPSILON)
    return tuple(array.astype(weights.dtype) for array in (weights - change, mean, square))


def _suits_the_kernel(weights: jax.Array, decay: Any) -> bool:
    is_matrix = weights.ndim == 2 and weights.size >= _FEWEST_NATIVE_WEIGHTS
    decays_by_row = is_matrix and jnp.shape(decay) in ((), (len(weights), 1))
    return decays_by_row and weights.dtype == jnp.float32 and native.available()


def _native_adam(*operands: Any) -> tuple[jax.Array, ...]:
    *arrays, gradient, decay, rate, unbias = operands
    constants = jnp.array([_B1, 1 - _B1, _B2, 1 - _B2, rate, unbias, _EPSILON], jnp.float32)
    return native.update("adam", arrays, gradient, jnp.ravel(jnp.float32(decay)), constants)


def _decays(params: Params, weight_decay: Any, decayed: Collection[str]) -> Params:
    """What the penalty adds to each parameter's gradient, as a multiple of that parameter."""

    def decay(path: tuple, weights: jax.Array) -> Any:
        name = jax.tree_util.keystr(path)
        if name not in decayed and not name.endswith("['encoder']['kernel']"):
            return 0.0
        # A decay for each feature fits only a layer that reads the features.
        fits = jnp.ndim(weight_decay) < 2 or len(weight_decay) == len(weights)
        return 2 * (weight_decay if fits else jnp.median(weight_decay))

    return jax.tree.map_with_path(decay, params)
