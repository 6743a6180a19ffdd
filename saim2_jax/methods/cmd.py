"""CMD: Zellinger et al., "Central Moment Discrepancy (CMD) for Domain-Invariant Representation
Learning", ICLR 2017.

Compared with the authors' code on GitHub, wzell/cmd.
"""

from collections.abc import Sequence

import jax
import optax

from saim2_jax.core.divergences import central_moment_discrepancy
from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


class MomentMatching(Stage, kw_only=True):
    """Minimises the source's loss plus the central moment discrepancy, with Adagrad."""

    name = "adapt"
    cmd_weight: float
    moments: int = static()
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) + λ CMD_K(φ(source), φ(target))."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        source, target = batch.split(data.embed(params, batch.rows))
        discrepancy = central_moment_discrepancy(source, target, self.moments)
        source_loss = classification_loss(params, source, batch.labels)
        return {"source_loss": source_loss, "cmd": self.cmd_weight * discrepancy}

    def descent(self) -> optax.GradientTransformation:
        # Keras's Adagrad, as the authors used. Optax's starts its sums at 0.1, which would drown
        # the small gradients of rows of unit length.
        return optax.adagrad(self.learning_rate, initial_accumulator_value=0.0, eps=1e-16)


class Cmd(Method, kw_only=True):
    """Matches the mean and the central moments of the two domains' embeddings."""

    name = "cmd"
    cmd_weight: float = setting(1.0, "λ, on the central moment discrepancy.", NOT_NEGATIVE)
    moments: int = setting(5, "K, the highest order of moment that is matched.", POSITIVE)
    batch_size: int = setting(300, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(400, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.05, "Adagrad's rate.", POSITIVE)
    weight_decay: float = setting(1e-5, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def search_space(self) -> SearchSpace:
        return {
            "cmd_weight": [1.0, 0.3, 2.0, 4.0],
            "batch_size": [300, 128],
            "steps": [400, 200, 800],
            "learning_rate": [0.03, 0.01, 0.02, 0.05],
            "weight_decay": [1e-5, 0.0, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(MomentMatching)]
