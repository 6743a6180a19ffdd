"""What a method is: settings, `init`, `predict` and a sequence of stages, written for one seed.

Methods and stages are frozen dataclasses and pytrees. Their floats are traced, so that runs which
differ only in those share one compilation.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
from flax import struct

from saim2_jax.core.networks import Params, classify, encode, init_network
from saim2_jax.core.optimizers import Adam, Optimizer, with_weight_decay
from saim2_jax.core.sparse import Rows
from saim2_jax.data.token_ids import TokenLimits
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import POSITIVE, check_setting, setting


class Stage(struct.PyTreeNode, kw_only=True):
    """`steps` updates of the parameters, under one loss and one fresh optimiser."""

    name: ClassVar[str]
    steps: int
    learning_rate: float
    weight_decay: float

    def prepare(self, key: jax.Array, params: Params, data: Data) -> Any:
        """Runs once, before the first step. What it returns is the `context` of the others."""
        return None

    def loss(self, params: Params, context: Any, key: jax.Array, data: Data) -> jax.Array:
        """The loss of one step, on batches that it draws with `key`."""
        raise NotImplementedError

    def descent(self) -> Optimizer:
        """The rule that turns gradients into updates: Adam, or any optax optimiser."""
        return Adam(self.learning_rate)

    def optimizer(self) -> Optimizer:
        """`descent` on the loss plus `weight_decay` times the encoder's squared weights."""
        return with_weight_decay(self.descent(), self.weight_decay)

    def warnings(self, context: Any, classes: Sequence[str]) -> list[str]:
        """What the user should know of one seed's context, whose arrays are now NumPy's."""
        return []


class Plan(NamedTuple):
    stages: Sequence[Stage]
    findings: dict[str, Any]  # what was estimated from the data, as JSON for results and reports
    warnings: list[str]


class Method(struct.PyTreeNode, kw_only=True):
    """The defaults are the paper's network. Fields made by `setting` become command-line flags."""

    name: ClassVar[str]
    hidden_units: int = setting(50, "Width of the embedding.", POSITIVE)

    def plan(self, problem: Problem) -> Plan:
        """The stages and what was learnt in choosing them. Most methods define only `stages`."""
        return Plan(self.stages(problem), {}, [])

    def stages(self, problem: Problem) -> Sequence[Stage]:
        """Runs once for all seeds and outside jit, so it may study the problem with any library."""
        raise NotImplementedError

    def token_limits(self) -> TokenLimits | None:
        """A method that reads words in order says how many. Its rows are then token ids."""
        return None

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        return init_network(key, features, self.hidden_units, classes)

    def embed(self, params: Params, rows: Rows) -> jax.Array:
        """Features `[n, d]` to embeddings `[n, p]`."""
        return encode(params, rows)

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        """Features `[n, d]` to class probabilities `[n, k]`."""
        return jax.nn.softmax(classify(params, self.embed(params, rows)))

    def check(self) -> None:
        """Raises `InputError` if a setting is out of range."""
        for field in dataclasses.fields(self):
            check_setting(field, getattr(self, field.name))
