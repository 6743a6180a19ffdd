"""TAT: Liu et al., "Transferable Adversarial Training: A General Approach to Adapting Deep
Classifiers", ICML 2019.

The classifier and the discriminator each begin with a linear layer on the features; call their
weights, side by side, U. Every gradient with respect to a row then lies in the span of U's columns,
so a transferable example is x + U a, and it changes the layers' outputs by UᵀU a. Only the few
coefficients a are ever computed, and a sparse row stays sparse.

Compared with the authors' code on GitHub, thuml/Transferable-Adversarial-Training.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.adversarial import domain_losses
from saim2_jax.core.networks import Encoder, Params, classify, finish_encoding, init_network, linear
from saim2_jax.methods.contract import Method, Stage, Terms
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.settings import (
    BELOW_ONE,
    NOT_NEGATIVE,
    POSITIVE,
    SearchSpace,
    setting,
    static,
)


class TransferableTraining(Stage, kw_only=True):
    """Trains the classifier and the discriminator on rows and on their transferable examples."""

    name = "adapt"
    builds_on = Encoder  # It needs the first layer's weights.
    domain_rate: float
    class_rate: float
    pull_back: float
    consistency_weight: float
    ascents: int = static()
    batch_size: int = static()
    activation: str | None = static(default=None)  # None is the sigmoid

    def _outputs(self, params: Params, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
        """From both first layers' outputs, the class logits `[n, k]` and domain logits `[n, 1]`."""
        for_class, for_domain = jnp.split(hidden, [len(params["encoder"]["bias"])], axis=1)
        embeddings = finish_encoding(params, for_class, self.activation or "sigmoid")
        domain_logits = classify(params["discriminator"], jax.nn.sigmoid(for_domain))
        return classify(params, embeddings), domain_logits

    def _row_losses(self, params: Params, hidden: jax.Array, batch: Batch) -> tuple[jax.Array, ...]:
        """ℓ_c of each source row `[n]`, and ℓ_d of every row `[n + m]`."""
        class_logits, domain_logits = self._outputs(params, hidden)
        source_logits, _ = batch.split(class_logits)
        labels = jax.nn.one_hot(batch.labels, class_logits.shape[1])
        class_losses = optax.softmax_cross_entropy(source_logits, labels)
        return class_losses, domain_losses(domain_logits, len(labels))

    def transferable_examples(
        self, params: Params, hidden: jax.Array, gram: jax.Array, batch: Batch
    ) -> jax.Array:
        """The coefficients a, after K steps of x ← x + β_d ∇ℓ_d + β_c ∇ℓ_c - γ (x - x₀).

        Only source rows have an ℓ_c.

        Args:
            params: One seed's parameters.
            hidden: `[n + m, u]`, both first layers' outputs for the batch.
            gram: `[u, u]`, UᵀU.
            batch: The rows and the source's labels.
        """

        def total_loss(hidden: jax.Array) -> jax.Array:
            class_losses, domain_losses = self._row_losses(params, hidden, batch)
            return self.domain_rate * domain_losses.sum() + self.class_rate * class_losses.sum()

        def ascend(_: jax.Array, coefficients: jax.Array) -> jax.Array:
            gradient = jax.grad(total_loss)(hidden + coefficients @ gram)
            return (1 - self.pull_back) * coefficients + gradient

        return jax.lax.fori_loop(0, self.ascents, ascend, jnp.zeros_like(hidden))

    def terms(self, params: Params, context: None, key: jax.Array, data: Data) -> Terms:
        """ℓ_c + ℓ_d on the rows and their transferable examples, plus the target's consistency."""
        batch = data.draw(key, self.batch_size, self.batch_size)
        first_layers = jax.tree.map(
            lambda *arrays: jnp.concatenate(arrays, axis=-1),
            params["encoder"],
            params["discriminator"]["encoder"],
        )
        hidden = linear(first_layers, batch.rows)
        # The examples are data: the U that made them gets no gradient, the U that reads them does.
        gram = jax.lax.stop_gradient(first_layers["kernel"]).T @ first_layers["kernel"]
        constants = jax.lax.stop_gradient((params, hidden, gram))
        moved = hidden + self.transferable_examples(*constants, batch) @ gram

        losses = [*self._row_losses(params, hidden, batch), *self._row_losses(params, moved, batch)]
        before, after = (
            jax.nn.softmax(self._outputs(params, batch.split(rows)[1])[0])
            for rows in (hidden, moved)
        )
        inconsistency = jnp.sum((after - before) ** 2, axis=1).mean()
        names = "source_loss", "domain_loss", "moved_source_loss", "moved_domain_loss"
        terms = dict(zip(names, map(jnp.mean, losses), strict=True))
        return terms | {"inconsistency": self.consistency_weight * inconsistency}


class Tat(Method, kw_only=True):
    """Leaves the features alone, and trains on examples that are moved into the domains' gap."""

    name = "tat"
    discriminator_units: int = setting(14, "Width of the discriminator's hidden layer.", POSITIVE)
    ascents: int = setting(3, "K, the gradient steps that make an example.", POSITIVE)
    domain_rate: float = setting(0.1, "β_d, their size against the discriminator.", NOT_NEGATIVE)
    class_rate: float = setting(1e-4, "β_c, their size against the classifier.", NOT_NEGATIVE)
    pull_back: float = setting(0.1, "γ, the share of its move that a step undoes.", BELOW_ONE)
    consistency_weight: float = setting(10.0, "On the change in target predictions.", NOT_NEGATIVE)
    batch_size: int = setting(128, "Rows of each domain in a step.", POSITIVE)
    steps: int = setting(150, "Training steps.", POSITIVE)
    learning_rate: float = setting(3e-3, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(3e-5, "L2 penalty on both first layers.", NOT_NEGATIVE)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        network_key, discriminator_key = jax.random.split(key)
        discriminator = init_network(discriminator_key, features, self.discriminator_units, 1)
        return {**super().init(network_key, features, classes), "discriminator": discriminator}

    def search_space(self) -> SearchSpace:
        return {
            "domain_rate": [0.1, 0.01, 0.03, 0.3, 1.0],
            "class_rate": [1e-4, 1e-5, 1e-3],
            "consistency_weight": [10.0, 1.0, 3.0, 30.0],
            "steps": [300, 150, 600],
            "learning_rate": [3e-3, 0.01],
            "weight_decay": [1e-4, 1e-5, 3e-5, 3e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        activation = None if self.activation == "sigmoid" else self.activation
        return [self.make_stage(TransferableTraining, activation=activation)]
