"""Deep CORAL: Sun and Saenko, "Correlation Alignment for Deep Domain Adaptation", ECCV 2016."""

from collections.abc import Sequence

import jax

from saim2_jax.core.divergences import covariance_distance
from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


class CorrelationAlignment(Stage, kw_only=True):
    """Minimises the source's loss plus the distance between the domains' covariances."""

    name = "adapt"
    coral_weight: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) + λ ‖cov φ(source) - cov φ(target)‖²_F / 4p²."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        source, target = batch.split(data.embed(params, batch.rows))
        return {
            "source_loss": classification_loss(params, source, batch.labels),
            "coral": self.coral_weight * covariance_distance(source, target),
        }


class Coral(Method, kw_only=True):
    """Matches the covariances of the two domains' embeddings."""

    name = "coral"
    coral_weight: float = setting(
        10000.0, "λ. Sigmoid units vary little, so it is large.", NOT_NEGATIVE
    )
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(600, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.001, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(0.0001, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def search_space(self) -> SearchSpace:
        return {
            "coral_weight": [1e4, 1000.0, 1e5, 1e6],
            "steps": [600, 300, 1200],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(CorrelationAlignment)]
