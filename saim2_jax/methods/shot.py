"""SHOT: Liang et al., "Do We Really Need to Access the Source Data? Source Hypothesis Transfer for
Unsupervised Domain Adaptation", ICML 2020."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.certainty import entropy
from saim2_jax.core.networks import Params, classify
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.pretraining import PretrainedMethod
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


def centroid_labels(embeddings: jax.Array, probabilities: jax.Array) -> jax.Array:
    """Each row's nearest class centroid by the cosine, `[m]`: two rounds of k-means.

    Args:
        embeddings: `[m, p]`. They are centred, as the paper's are by BatchNorm.
        probabilities: `[m, k]`, which weigh the rows in the first centroids.
    """

    def unit(rows: jax.Array) -> jax.Array:
        return rows / optax.safe_norm(rows, 1e-12, axis=1, keepdims=True)

    points = unit(embeddings - embeddings.mean(axis=0))

    def nearest(responsibilities: jax.Array) -> jax.Array:
        return jnp.argmax(points @ unit(responsibilities.T @ points).T, axis=1)

    return nearest(jax.nn.one_hot(nearest(probabilities), probabilities.shape[1]))


class HypothesisTransfer(Stage, kw_only=True):
    """Trains the encoder on the target alone, under a frozen classifier."""

    name = "adapt"
    label_weight: float
    interval: int = static()
    batch_size: int = static()

    def prepare(self, key: jax.Array, params: Params, data: Data) -> jax.Array:
        """The target's pseudo-labels, `[M]`."""
        embeddings = data.embed(params, data.target, train=False)
        return centroid_labels(embeddings, jax.nn.softmax(classify(params, embeddings)))

    def terms(self, params: Params, labels: jax.Array, key: jax.Array, data: Data) -> Terms:
        """E H(p) - H(E p) + β L(target, its pseudo-labels). The first two are -I(x; y)."""
        batch = data.draw(key, 0, self.batch_size)
        logits = classify(jax.lax.stop_gradient(params), data.embed(params, batch.rows))
        log_mean = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=0)  # Up to a constant.
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels[batch.target_rows])
        return {
            "entropy": entropy(logits).mean(),
            "diversity": -entropy(log_mean),
            "pseudo_label_loss": self.label_weight * losses.mean(),
        }

    def update(self, params: Params, labels: jax.Array, key: jax.Array, data: Data) -> jax.Array:
        assert data.step is not None
        is_due = (data.step + 1) % self.interval == 0
        return jax.lax.cond(is_due, lambda: self.prepare(key, params, data), lambda: labels)


class Shot(PretrainedMethod, kw_only=True):
    """Adapts without the source: sure and varied predictions, and labels from class centroids."""

    name = "shot"
    label_weight: float = setting(0.3, "β, on the pseudo-labels.", NOT_NEGATIVE)
    interval: int = setting(50, "Steps between new pseudo-labels.", POSITIVE)
    pretrain_steps: int = setting(200, "Steps on the source alone.", POSITIVE)
    pretrain_weight_decay: float = setting(3e-5, "Encoder's L2 penalty in them.", NOT_NEGATIVE)
    steps: int = setting(800, "Adaptation steps.", POSITIVE)
    learning_rate: float = setting(0.0003, "Adam's rate in those steps.", POSITIVE)
    weight_decay: float = setting(0.0003, "Encoder's L2 penalty in them.", NOT_NEGATIVE)

    def search_space(self) -> SearchSpace:
        return {
            "label_weight": [0.3, 0.1, 1.0],
            "steps": [300, 100, 800],
            "learning_rate": [3e-3, 3e-4, 1e-3, 0.01],
            "weight_decay": [1e-4, 1e-5, 3e-4, 1e-3],
            "pretrain_steps": [500, 200],
            "pretrain_weight_decay": [1e-5, 1e-6, 3e-5],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.pretraining(), self.make_stage(HypothesisTransfer)]
