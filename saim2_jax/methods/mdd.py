"""MDD: Zhang et al., "Bridging Theory and Algorithm for Domain Adaptation", ICML 2019."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.adversarial import reverse_gradient, two_players, warm_up
from saim2_jax.core.networks import (
    Params,
    classification_loss,
    classify,
    embedding_width,
    init_linear,
    linear,
)
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


def log_disagreement(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """log(1 - softmax(logits)[label]) for each row, `[n]`. It stays finite however sure they are.

    Args:
        logits: `[n, k]`.
        labels: `[n]`.
    """
    is_other = labels[:, None] != jnp.arange(logits.shape[1])
    return jax.nn.logsumexp(logits, axis=1, where=is_other) - jax.nn.logsumexp(logits, axis=1)


class DisparityMinimising(Stage, kw_only=True):
    """A second head agrees with the classifier on the source, and disagrees on the target."""

    name = "adapt"
    mdd_weight: float
    margin: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) - γ E_S log σ_h(f') - E_T log(1 - σ_h(f')), where h is the classifier's choice.

        The second head f' descends the last two terms, and the encoder ascends η times them.
        """
        assert data.step is not None
        batch = data.draw(key, self.batch_size, self.batch_size)
        embeddings = data.embed(params, batch.rows)
        opposed = reverse_gradient(embeddings, self.mdd_weight * warm_up(data.step / self.steps))
        on_source, on_target = batch.split(linear(params["adversary"], opposed))
        of_source, of_target = batch.split(classify(params, embeddings).argmax(axis=1))
        agreement = optax.softmax_cross_entropy_with_integer_labels(on_source, of_source)
        return {
            "source_loss": classification_loss(params, batch.split(embeddings)[0], batch.labels),
            "source_disparity": self.margin * agreement.mean(),
            "target_disparity": -log_disagreement(on_target, of_target).mean(),
        }

    def descent(self) -> optax.GradientTransformation:
        return two_players(self.learning_rate, "adversary", self.learning_rate)


class Mdd(Method, kw_only=True):
    """Minimises the margin disparity discrepancy between the domains."""

    name = "mdd"
    mdd_weight: float = setting(0.03, "η, on the reversed gradient.", NOT_NEGATIVE)
    margin: float = setting(1.0, "γ, the exponential of the margin.", POSITIVE)
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(300, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.003, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(1e-05, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, head_key = jax.random.split(key)
        params = super().init(network_key, features, classes)
        return {**params, "adversary": init_linear(head_key, embedding_width(params), classes)}

    def search_space(self) -> SearchSpace:
        return {
            "mdd_weight": [0.1, 0.03, 0.3, 1.0],
            "margin": [4.0, 1.0, 2.0],
            "steps": [600, 300, 1200],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(DisparityMinimising)]
