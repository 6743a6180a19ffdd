"""Training on the source alone (Eq. 1), with which SAIM² and several of its rivals begin."""

import jax

from saim2_jax.core.networks import Params, classification_loss
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, setting, static


class Pretraining(Stage, kw_only=True):
    """Minimises the cross-entropy on the source."""

    name = "pretrain"
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """Eq. 1: (1/N) Σ_i L(f_θ(x_i), y_i)."""
        batch = data.draw(key, self.batch_size)
        embeddings = data.embed(params, batch.rows)
        return {"source_loss": classification_loss(params, embeddings, batch.labels)}

    def for_padded_data(self) -> Stage:
        """It reads rows only through `data.draw`, which never draws padding."""
        return self


class PretrainedMethod(Method, kw_only=True):
    """A method that starts from a classifier trained on the source."""

    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    pretrain_steps: int = setting(500, "Steps on the source alone.", POSITIVE)
    pretrain_learning_rate: float = setting(1e-2, "Adam's rate in those steps.", POSITIVE)
    pretrain_weight_decay: float = setting(1e-5, "Encoder's L2 penalty in them.", NOT_NEGATIVE)

    def pretraining(self) -> Pretraining:
        """The first stage, from the `pretrain_` settings."""
        return self.make_stage(
            Pretraining,
            steps=self.pretrain_steps,
            learning_rate=self.pretrain_learning_rate,
            weight_decay=self.pretrain_weight_decay,
        )
