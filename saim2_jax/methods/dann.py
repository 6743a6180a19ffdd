"""DANN: Ganin et al., "Domain-Adversarial Training of Neural Networks", JMLR 2016.

Compared with the authors' code on GitHub, GRAAL-Research/domain_adversarial_neural_network.
"""

from collections.abc import Sequence

import jax
import optax

from saim2_jax.core.adversarial import Discriminator, domain_losses, reverse_gradient, two_players
from saim2_jax.core.networks import Params, classification_loss, embedding_width, init_linear, run
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting, static


class DomainConfusion(Stage, kw_only=True):
    """Trains the network and the discriminator together, through a reversed gradient."""

    name = "adapt"
    domain_weight: float
    discriminator_learning_rate: float
    batch_size: int = static()

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """L(source) + L_domain. The discriminator descends L_domain; φ ascends λ times it."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        embeddings = data.embed(params, batch.rows)
        source, _ = batch.split(embeddings)
        opposed = reverse_gradient(embeddings, self.domain_weight)
        layers = params["discriminator"]
        discriminator = Discriminator(len(layers["hidden"]["bias"]) if "hidden" in layers else 0)
        domain_loss = domain_losses(run(discriminator, layers, opposed), len(source))
        source_loss = classification_loss(params, source, batch.labels)
        return {"source_loss": source_loss, "domain_loss": domain_loss.mean()}

    def descent(self) -> optax.GradientTransformation:
        return two_players(self.learning_rate, "discriminator", self.discriminator_learning_rate)


class Dann(Method, kw_only=True):
    """Trains the encoder to fool a discriminator that tells the domains' embeddings apart."""

    name = "dann"
    domain_weight: float = setting(1.0, "λ, on the reversed gradient.", NOT_NEGATIVE)
    discriminator_units: int = setting(
        32, "Its hidden layer's width; 0 gives a logistic regression.", NOT_NEGATIVE
    )
    discriminator_learning_rate: float = setting(3e-2, "Adam's rate for it.", POSITIVE)
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(300, "Training steps.", POSITIVE)
    learning_rate: float = setting(1e-2, "Adam's rate for the encoder and classifier.", POSITIVE)
    weight_decay: float = setting(1e-5, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, hidden_key, output_key = jax.random.split(key, 3)
        params = super().init(network_key, features, classes)
        width, units = embedding_width(params), self.discriminator_units
        discriminator = {"output": init_linear(output_key, units or width, 1)}
        if units:
            discriminator["hidden"] = init_linear(hidden_key, width, units)
        return {**params, "discriminator": discriminator}

    def search_space(self) -> SearchSpace:
        return {
            "domain_weight": [1.0, 0.1, 0.3, 3.0],
            "discriminator_units": [32, 0],
            "discriminator_learning_rate": [0.03, 3e-3, 0.01],
            "steps": [600, 300, 1200],
            "learning_rate": [3e-3, 1e-3, 0.01],
            "weight_decay": [1e-5, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(DomainConfusion)]
