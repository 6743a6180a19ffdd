"""MCC: Jin et al., "Minimum Class Confusion for Versatile Domain Adaptation", ECCV 2020."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from saim2_jax.core.certainty import certainty_weights
from saim2_jax.core.networks import Params, classification_loss, classify
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


def class_confusion(logits: jax.Array) -> jax.Array:
    """(1/k) Σ_{j≠j'} C_jj' / Σ_l C_jl, where C = Ŷᵀ W Ŷ and W holds the rows' certainty.

    Args:
        logits: `[m, k]`, already divided by the temperature. Ŷ is their softmax.
    """
    probabilities = jax.nn.softmax(logits)
    correlations = probabilities.T @ (certainty_weights(logits)[:, None] * probabilities)
    # A class that no row is given confuses nothing.
    confusion = correlations / correlations.sum(axis=1, keepdims=True).clip(1e-12)
    return (confusion.sum() - jnp.trace(confusion)) / len(confusion)


class ConfusionMinimising(Stage, kw_only=True):
    """Minimises the source's loss plus the class confusion on the target."""

    name = "adapt"
    mcc_weight: float
    temperature: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) + μ MCC(target)."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        source, target = batch.split(data.embed(params, batch.rows))
        confusion = class_confusion(classify(params, target) / self.temperature)
        return {
            "source_loss": classification_loss(params, source, batch.labels),
            "class_confusion": self.mcc_weight * confusion,
        }


class Mcc(Method, kw_only=True):
    """Makes the target's predictions hesitate less between any two classes."""

    name = "mcc"
    mcc_weight: float = setting(0.1, "μ, on the class confusion.", NOT_NEGATIVE)
    temperature: float = setting(1.0, "T, which divides the target's logits.", POSITIVE)
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(300, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.01, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(3e-05, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def search_space(self) -> SearchSpace:
        return {
            "mcc_weight": [1.0, 0.1, 0.3, 3.0],
            "temperature": [2.5, 1.0, 5.0],
            "steps": [600, 300, 1200],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(ConfusionMinimising)]
