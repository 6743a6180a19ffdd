"""Fine-tunes the top layers of a pretrained encoder under any method's loss.

A `TunedStage` wraps one of the method's stages. It adds the layers' weights to the parameters,
gives them an optimiser of their own, and shows the method the features that they compute. So no
method knows of tuning, and neither does the training step.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from saim2_jax.core.modules import in_blocks
from saim2_jax.core.networks import Params
from saim2_jax.core.optimizers import Optimizer
from saim2_jax.core.sparse import Rows, to_dense
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.problem import Problem, Tuning
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.problem import Data
from saim2_jax.methods.settings import static
from saim2_jax.training.placement import place_rows

TUNED = "tuned layers"  # Their entry in a network's parameters.
_SCAN_STEPS = 5  # A step is slow, so progress is shown more often than usual.
# Texts that go through the layers at once. On a CPU so few stay in the cache. On an accelerator,
# all layers' activations must fit the memory.
_CPU_TEXTS, _ACCELERATOR_TEXTS = 2, 32
_PLACED_TEXTS = 1024  # Texts whose states are on the device at once, in prediction.


class DataWithStates(Data, kw_only=True):
    """The two domains on the device, with what the top layers need to compute their features."""

    states: jax.Array  # [N + M, T, h]
    centring: dict[str, Any]


class TunedStage(Stage, kw_only=True):
    """A method's stage, whose last `tuned_steps` also train the layers at the `learning_rate`."""

    stage: Stage
    encoder: nn.Module = static()
    tuned_steps: int = static()
    is_frozen: bool = static(default=False)  # True in the steps before those

    def scans(self) -> list[Stage]:
        """The stage to run in each of the equal scans that its steps are divided into."""
        scan_steps = math.gcd(self.steps, self.tuned_steps, _SCAN_STEPS)
        return [
            self.replace(is_frozen=step < self.steps - self.tuned_steps)
            for step in range(0, self.steps, scan_steps)
        ]

    def optimizer(self) -> Optimizer:
        """The stage's own optimiser for the method's weights, and plain Adam for the layers."""
        adam = optax.conditionally_mask(optax.adam(self.learning_rate), self._tunes)
        return optax.partition(
            {"method": _without_layers(self.stage.optimizer()), TUNED: adam},
            lambda params: {name: TUNED if name == TUNED else "method" for name in params},
        )

    # The rest is the contract of `Stage`, passed on with the method's own parameters and features.

    def prepare(self, key: jax.Array, params: Params, data: Data) -> Any:
        return self.stage.prepare(key, _own(params), self._encoded(params, data))

    def terms(self, params: Params, context: Any, key: jax.Array, data: Data) -> Terms:
        return self.stage.terms(_own(params), context, key, self._encoded(params, data))

    def update(self, params: Params, context: Any, key: jax.Array, data: Data) -> Any:
        return self.stage.update(_own(params), context, key, self._encoded(params, data))

    def finish(self, params: Params, context: Any) -> Params:
        return self.stage.finish(_own(params), context) | {TUNED: params[TUNED]}

    def kept_arrays(self, context: Any) -> dict[str, Any]:
        return self.stage.kept_arrays(context)

    def warnings(self, context: Any, classes: Sequence[str]) -> list[str]:
        return self.stage.warnings(context, classes)

    def _tunes(self, step: jax.Array) -> bool:
        return not self.is_frozen

    def _encoded(self, params: Params, data: Data) -> Data:
        """The data, with the features that the layers in `params` give."""
        assert isinstance(data, DataWithStates)
        if self.is_frozen:
            return data
        variables = {"params": params[TUNED], "centring": data.centring}
        features = _EncodedRows(self.encoder, variables, data.states, data.features)
        return data.replace(features=features)


class _EncodedRows(struct.PyTreeNode):
    """A feature matrix that runs the layers on the rows that are taken from it.

    The layers cannot simply be a part of `Method.embed`, since some methods read a batch's features
    themselves: DSN reconstructs them, and TAT perturbs them.
    """

    encoder: nn.Module = struct.field(pytree_node=False)
    variables: dict[str, Any]
    states: jax.Array  # [n, T, h]
    frozen: Rows  # [n, d]: any columns after the encoder's, such as tf-idf, are taken from here

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frozen.shape

    def __getitem__(self, rows: jax.Array | slice) -> jax.Array:
        chosen = jnp.arange(self.shape[0])[rows]

        @jax.checkpoint  # Recomputed for the gradient, so a batch's size costs no memory.
        def encode(indices: jax.Array) -> Any:
            return self.encoder.apply(self.variables, self.states[chosen[indices]])

        block = _CPU_TEXTS if jax.default_backend() == "cpu" else _ACCELERATOR_TEXTS
        encoded = in_blocks(encode, len(chosen), block)
        return jnp.hstack([encoded, to_dense(self.frozen[chosen])[:, encoded.shape[1] :]])


def tuned_steps(tuning: Tuning | None, stages: Sequence[Stage]) -> list[int]:
    """For each stage, how many of its last steps also train the layers.

    Args:
        tuning: The problem's. Without a number of steps, every step of every stage tunes.
        stages: The method's stages.
    """
    if tuning is None:
        return [0 for _ in stages]
    if tuning.steps is None:
        return [stage.steps for stage in stages]
    return [*(0 for _ in stages[:-1]), min(tuning.steps, stages[-1].steps)]


def tuned_stages(tuning: Tuning, stages: Sequence[Stage]) -> list[Stage]:
    """The stages, with a `TunedStage` around each that trains the layers.

    Args:
        tuning: The problem's.
        stages: The method's stages.
    """
    wrapped = list(stages)
    for number, steps in enumerate(tuned_steps(tuning, stages)):
        if steps:
            wrapped[number] = TunedStage(
                stage=stages[number],
                steps=stages[number].steps,
                learning_rate=tuning.rate,
                weight_decay=0.0,
                encoder=tuning.encoder,
                tuned_steps=steps,
            )
    return wrapped


def with_states(tuning: Tuning, data: Data) -> DataWithStates:
    """Adds both domains' token states, padded to one length.

    Args:
        tuning: The problem's.
        data: The same problem on the device, without rows of padding.
    """
    source, target = tuning.source, tuning.target
    length = max(source.shape[1], target.shape[1])
    states = np.zeros((data.features.shape[0], length, source.shape[2]), source.dtype)
    states[: len(source), : source.shape[1]] = source
    states[len(source) :, : target.shape[1]] = target
    return DataWithStates(**vars(data), states=jax.device_put(states), centring=tuning.centring)


def with_layers(tuning: Tuning, params: Params, seeds: int) -> Params:
    """The parameters with the pretrained layers, unless an earlier stage has tuned them already.

    Args:
        tuning: The problem's.
        params: With the seed first.
        seeds: The length of that axis.
    """
    if TUNED in params:
        return params
    return params | {TUNED: jax.tree.map(lambda leaf: leaf[None].repeat(seeds, 0), tuning.params)}


@dataclasses.dataclass(frozen=True)
class RowsWithStates:
    """Rows to be predicted, whose features differ between networks that tuned their own layers."""

    frozen: Matrix  # [n, d], as the pretrained layers give them
    states: np.ndarray  # [n, T, h]
    tuning: Tuning

    @property
    def shape(self) -> tuple[int, int]:
        """That of the features."""
        return self.frozen.shape

    def __getitem__(self, rows: np.ndarray | slice) -> "RowsWithStates":
        return RowsWithStates(self.frozen[rows], self.states[rows], self.tuning)

    def features(self, layers: Params) -> np.ndarray:
        """The features `[n, d]` that one seed's tuned `layers` give."""
        variables = jax.device_put({"params": layers, "centring": self.tuning.centring})
        blocks = []
        for start in range(0, self.shape[0], _PLACED_TEXTS):
            block = self[start : start + _PLACED_TEXTS]
            frozen, states = place_rows(block.frozen, "dense"), jax.device_put(block.states)
            blocks.append(_all_rows(_EncodedRows(self.tuning.encoder, variables, states, frozen)))
        return np.vstack(blocks)


def domains_of(problem: Problem) -> tuple[Matrix, Matrix]:
    """The source and the target of `problem`, in the form that an `Ensemble` predicts from."""
    if problem.tuning is None:
        return problem.source, problem.target
    return (
        RowsWithStates(problem.source, problem.tuning.source, problem.tuning),
        RowsWithStates(problem.target, problem.tuning.target, problem.tuning),
    )


def frozen_features(rows: Matrix) -> Matrix:
    """The features of `rows` before any tuning. A plain matrix is returned as it is."""
    return rows.frozen if isinstance(rows, RowsWithStates) else rows


@jax.jit
def _all_rows(rows: _EncodedRows) -> jax.Array:
    return rows[:]


def _own(params: Params) -> Params:
    """The method's own parameters."""
    return {name: value for name, value in params.items() if name != TUNED}


def _without_layers(optimizer: Optimizer) -> optax.GradientTransformation:
    """Hides the layers' entry from an optimiser, which may have a mask for its own entries."""

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        changes: Any
        changes, state = optimizer.update(_own(gradient), state, _own(params))
        return gradient | changes, state

    return optax.GradientTransformation(lambda params: optimizer.init(_own(params)), update)  # type: ignore[arg-type]
