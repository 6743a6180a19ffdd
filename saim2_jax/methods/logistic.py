"""Logistic regression on the source: the classifier that mSDA's features are measured by."""

from collections.abc import Sequence

import jax
import optax
from flax import nnx

from saim2_jax.core.networks import Logits, Params
from saim2_jax.core.sparse import Rows
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.lstm_cnn import Annealed
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


class Regression(Annealed, kw_only=True):
    """Minimises the source's cross-entropy. The encoder's outputs are the logits."""

    name = "classify"
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        batch = data.draw(key, self.batch_size)
        logits = data.embed(params, batch.rows)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels)
        return {"source_loss": losses.mean()}


class Logistic(Method, kw_only=True):
    """One softmax layer on the features, with no hidden units. Ignores the target."""

    name = "logistic"
    batch_size: int = setting(128, "Rows in a step.", POSITIVE)
    steps: int = setting(200, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.03, "Adam's first rate.", POSITIVE)
    weight_decay: float = setting(3e-5, "The L2 penalty.", NOT_NEGATIVE)

    def encoder(self, features: int, rngs: nnx.Rngs) -> Logits:
        return Logits()

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        return jax.nn.softmax(self.embed(params, rows))

    def search_space(self) -> SearchSpace:
        return {
            "steps": [500, 100, 200, 1000],
            "learning_rate": [0.03, 0.01, 0.1],
            "weight_decay": [1e-4, 1e-5, 3e-5, 3e-4, 1e-3],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(Regression)]
