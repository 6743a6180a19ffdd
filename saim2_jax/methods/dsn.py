"""DSN: Bousmalis et al., "Domain Separation Networks", NIPS 2016, with MMD as its similarity.

Compared with the authors' code on GitHub, tensorflow/models.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.divergences import maximum_mean_discrepancy
from saim2_jax.core.networks import (
    Params,
    classification_loss,
    embedding_width,
    init_linear,
    linear,
)
from saim2_jax.core.sparse import Rows, matmul, row_sums
from saim2_jax.methods.contract import Stage, Terms
from saim2_jax.methods.pretraining import PretrainedMethod
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static

# Of the Gaussian kernels. They span the squared distances that occur between sigmoid embeddings.
_VARIANCES = (0.01, 0.1, 1.0, 10.0)


def reconstruction_loss(decoder: jax.Array, codes: jax.Array, rows: Rows) -> jax.Array:
    """The scale-invariant squared error of a linear decoder `[d, p + 1]`, whose bias comes last.

        (1/n) Σ_i ‖x_i - x̂_i‖² - (1/d) (Σ_j x_ij - x̂_ij)²,   x̂_i = decoder (z_i, 1)

    The square is expanded, so that the dense `[n, d]` reconstruction is never formed.

    Args:
        decoder: `[d, p + 1]`.
        codes: `[n, p]`, the z.
        rows: `[n, d]`, the x, dense or sparse.
    """
    codes = jnp.pad(codes, ((0, 0), (0, 1)), constant_values=1)
    cross_terms = codes @ (decoder.T @ decoder) - 2 * matmul(rows, decoder)
    squared_error = row_sums(rows, power=2) + jnp.sum(codes * cross_terms, axis=1)
    summed_error = row_sums(rows) - codes @ decoder.sum(axis=0)
    return jnp.mean(squared_error - summed_error**2 / len(decoder))


def difference_loss(shared: jax.Array, private: jax.Array) -> jax.Array:
    """The mean square of sharedᵀ private, once both are centred and have rows of unit length.

    Args:
        shared: `[n, p]`, the codes that the domains share.
        private: `[n, p]`, the same rows' codes of their own domain.
    """

    def standardised(codes: jax.Array) -> jax.Array:
        centred = codes - codes.mean(axis=0)
        return centred / optax.safe_norm(centred, 1e-6, axis=1, keepdims=True)

    return jnp.mean((standardised(shared).T @ standardised(private)) ** 2)


class Separation(Stage, kw_only=True):
    """Trains the shared and private encoders, the decoder and the classifier together."""

    name = "adapt"
    reconstruction_weight: float
    difference_weight: float
    similarity_weight: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L_task + α L_reconstruction + β L_difference + γ L_similarity."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        shared = data.embed(params, batch.rows)
        source, target = batch.split(shared)
        source_rows, target_rows = batch.rows[: self.batch_size], batch.rows[self.batch_size :]
        private_source = jax.nn.sigmoid(linear(params["private_source"], source_rows))
        private_target = jax.nn.sigmoid(linear(params["private_target"], target_rows))
        codes = shared + jnp.concatenate([private_source, private_target])
        difference = difference_loss(source, private_source)
        difference += difference_loss(target, private_target)
        reconstruction = reconstruction_loss(params["decoder"], codes, batch.rows)
        return {
            "source_loss": classification_loss(params, source, batch.labels),
            "reconstruction": self.reconstruction_weight * reconstruction,
            "difference": self.difference_weight * difference,
            "mmd": self.similarity_weight * maximum_mean_discrepancy(source, target, _VARIANCES),
        }


class Dsn(PretrainedMethod, kw_only=True):
    """Splits each row's code into a part that the domains share and a part of its own domain."""

    name = "dsn"
    pretrain_steps: int = setting(50, "Steps on the source alone.", POSITIVE)
    reconstruction_weight: float = setting(0.01, "α, on the reconstruction error.", NOT_NEGATIVE)
    difference_weight: float = setting(0.005, "β, on the two codes' correlation.", NOT_NEGATIVE)
    similarity_weight: float = setting(0.3, "γ, on the shared codes' squared MMD.", NOT_NEGATIVE)
    steps: int = setting(200, "Adaptation steps.", POSITIVE)
    learning_rate: float = setting(3e-3, "Adam's rate in adaptation.", POSITIVE)
    weight_decay: float = setting(3e-5, "Shared encoder's L2 penalty in them.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, source_key, target_key = jax.random.split(key, 3)
        params = super().init(network_key, features, classes)
        width = embedding_width(params)
        return {
            **params,
            "private_source": init_linear(source_key, features, width),
            "private_target": init_linear(target_key, features, width),
            # A random decoder would start with an error many times the rows' own length.
            "decoder": jnp.zeros((features, width + 1), jnp.float32),
        }

    def search_space(self) -> SearchSpace:
        return {
            "similarity_weight": [1.0, 0.3, 3.0, 10.0],
            "reconstruction_weight": [0.1, 0.01, 1.0],
            "difference_weight": [0.05, 5e-3, 0.5],
            "steps": [200, 100, 400],
            "learning_rate": [3e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.pretraining(), self.make_stage(Separation)]
