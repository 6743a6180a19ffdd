"""CDAN+E: Long et al., "Conditional Adversarial Domain Adaptation", NeurIPS 2018."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.adversarial import domain_losses, reverse_gradient, two_players, warm_up
from saim2_jax.core.certainty import certainty_weights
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


class ConditionalConfusion(Stage, kw_only=True):
    """Trains the network against a discriminator that also sees the predictions."""

    name = "adapt"
    domain_weight: float
    discriminator_learning_rate: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) + Σ w(g) L_domain(D(f ⊗ g)), for embeddings f and predictions g.

        D descends the second term, and the encoder ascends λ times it, through f alone.
        """
        assert data.step is not None
        batch = data.draw(key, self.batch_size, self.batch_size)
        embeddings = data.embed(params, batch.rows)
        logits = jax.lax.stop_gradient(classify(params, embeddings))
        # Centred, since sigmoid units vary little around 0.5.
        joint = jnp.einsum("np,nk->npk", embeddings - 0.5, jax.nn.softmax(logits))
        weight = self.domain_weight * warm_up(data.step / self.steps)
        opposed = reverse_gradient(joint.reshape(len(joint), -1), weight)
        layers = params["discriminator"]
        guesses = linear(layers["output"], jax.nn.relu(linear(layers["hidden"], opposed)))
        weights = jnp.concatenate([certainty_weights(each) for each in batch.split(logits)]) / 2
        source, _ = batch.split(embeddings)
        return {
            "source_loss": classification_loss(params, source, batch.labels),
            "domain_loss": weights @ domain_losses(guesses, len(source)),
        }

    def descent(self) -> optax.GradientTransformation:
        return two_players(self.learning_rate, "discriminator", self.discriminator_learning_rate)


class Cdan(Method, kw_only=True):
    """DANN with a discriminator that is conditioned on the predictions, and heeds the sure ones."""

    name = "cdan"
    domain_weight: float = setting(3.0, "λ, on the reversed gradient.", NOT_NEGATIVE)
    discriminator_units: int = setting(32, "Its hidden layer's width.", POSITIVE)
    discriminator_learning_rate: float = setting(0.003, "Adam's rate for it.", POSITIVE)
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(600, "Training steps.", POSITIVE)
    learning_rate: float = setting(0.003, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(3e-05, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, hidden_key, output_key = jax.random.split(key, 3)
        params, units = super().init(network_key, features, classes), self.discriminator_units
        hidden = init_linear(hidden_key, embedding_width(params) * classes, units)
        output = init_linear(output_key, units, 1)
        return {**params, "discriminator": {"hidden": hidden, "output": output}}

    def search_space(self) -> SearchSpace:
        return {
            "domain_weight": [1.0, 0.1, 0.3, 3.0],
            "discriminator_learning_rate": [0.03, 3e-3, 0.01],
            "steps": [600, 300, 1200],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(ConditionalConfusion)]
