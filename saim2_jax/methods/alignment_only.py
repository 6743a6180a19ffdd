"""The paper's AO: the target is pulled onto the source itself, with no mixture (Eq. 2)."""

from collections.abc import Sequence

import jax

from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.pretraining import PretrainedMethod
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


class Alignment(Stage, kw_only=True):
    """Minimises Eq. 2."""

    name = "adapt"
    swd_weight: float
    batch_size: int = static()
    projections: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """Eq. 2: L(source) + λ D(φ(source), φ(target))."""
        batch_key, directions_key = jax.random.split(key)
        batch = data.draw(batch_key, self.batch_size, self.batch_size)
        source, target = batch.split(data.embed(params, batch.rows))
        directions = random_directions(directions_key, self.projections, source.shape[1])
        distance = sliced_wasserstein(source, target, directions)
        source_loss = classification_loss(params, source, batch.labels)
        return {"source_loss": source_loss, "swd": self.swd_weight * distance}


class AlignmentOnly(PretrainedMethod, kw_only=True):
    """Aligns the two domains' embeddings by the sliced Wasserstein distance (Eq. 2)."""

    name = "alignment_only"
    swd_weight: float = setting(300.0, "λ, on the mean squared SWD.", NOT_NEGATIVE)
    projections: int = setting(16, "New SWD directions in each step.", POSITIVE)
    steps: int = setting(1500, "Adaptation steps.", POSITIVE)
    learning_rate: float = setting(1e-3, "Adam's rate in adaptation.", POSITIVE)
    weight_decay: float = setting(3e-4, "Encoder's L2 penalty in adaptation.", NOT_NEGATIVE)

    def search_space(self) -> SearchSpace:
        return {
            "swd_weight": [100.0, 10.0, 30.0, 300.0, 1000.0],
            "steps": [800, 400, 1500],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-4, 3e-5, 3e-4, 1e-3],
            "pretrain_steps": [500, 200],
            "pretrain_weight_decay": [1e-5, 1e-6, 3e-5],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.pretraining(), self.make_stage(Alignment)]
