"""Self-training with linear heads, as a method. `solver.py` has its settings."""

from collections.abc import Sequence

import jax
import numpy as np
import optax
from flax import nnx

from saim2_jax.core.networks import Logits, Params
from saim2_jax.core.sparse import Rows
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.solver import Solver


class Solved(Stage, kw_only=True):
    """Hands the solution to the loop, whose one step only reports its loss."""

    name = "self_train"
    kernel: np.ndarray  # [d, k]
    bias: np.ndarray  # [k]

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        logits = data.embed(self.finish(params, context), data.source)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, data.labels)
        return {"source_loss": losses.mean()}

    def finish(self, params: Params, context: None) -> Params:
        return {"encoder": {"kernel": self.kernel, "bias": self.bias}}


class SelfTraining(Solver, Method, kw_only=True):  # type: ignore[misc]
    """Linear heads on the labels, and then on the target's pseudo-labels. It trains no network."""

    name = Solver.name

    def encoder(self, features: int, rngs: nnx.Rngs) -> Logits:
        return Logits()

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        return jax.nn.softmax(self.embed(params, rows))

    def stages(self, problem: Problem) -> Sequence[Stage]:
        solution = self.solve(problem)
        kernel, bias = (array.astype(np.float32) for array in solution.trained.head)
        stage = Solved(steps=1, learning_rate=0.0, weight_decay=0.0, kernel=kernel, bias=bias)
        return [
            stage.replace(findings=solution.findings(problem.classes), caveats=solution.warnings)
        ]
