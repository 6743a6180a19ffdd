"""TAT: Liu et al., "Transferable Adversarial Training: A General Approach to Adapting Deep
Classifiers", ICML 2019.

The classifier and the discriminator each begin with a linear layer on the features; call their
weights, side by side, U. Every gradient with respect to a row then lies in the span of U's columns,
so a transferable example is x + U a, and it changes the layers' outputs by UᵀU a. Only the few
coefficients a are ever computed, and a sparse row stays sparse.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.adversarial import domain_losses
from saim2_jax.core.networks import Params, classify, init_network, linear
from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.problem import Batch, Data, Problem
from saim2_jax.methods.settings import BELOW_ONE, NOT_NEGATIVE, POSITIVE, setting, static


def _outputs(params: Params, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
    """From both first layers' outputs, the class logits `[n, k]` and domain logits `[n, 1]`."""
    width = len(params["encoder"]["bias"])
    for_class, for_domain = jnp.split(jax.nn.sigmoid(hidden), [width], axis=1)
    return classify(params, for_class), classify(params["discriminator"], for_domain)


def _row_losses(params: Params, hidden: jax.Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
    """ℓ_c of each source row `[n]`, and ℓ_d of every row `[n + m]`."""
    class_logits, domain_logits = _outputs(params, hidden)
    source_logits, _ = batch.split(class_logits)
    labels = jax.nn.one_hot(batch.labels, class_logits.shape[1])
    class_losses = optax.softmax_cross_entropy(source_logits, labels)
    return class_losses, domain_losses(domain_logits, len(labels))


class TransferableTraining(Stage, kw_only=True):
    name = "adapt"
    domain_rate: float
    class_rate: float
    pull_back: float
    consistency_weight: float
    ascents: int = static()
    batch_size: int = static()

    def transferable_examples(
        self, params: Params, hidden: jax.Array, gram: jax.Array, batch: Batch
    ) -> jax.Array:
        """The coefficients a, after K steps of x ← x + β_d ∇ℓ_d + β_c ∇ℓ_c - γ (x - x₀).

        Only source rows have an ℓ_c.
        """

        def total_loss(hidden: jax.Array) -> jax.Array:
            class_losses, domain_losses = _row_losses(params, hidden, batch)
            return self.domain_rate * domain_losses.sum() + self.class_rate * class_losses.sum()

        def ascend(_: jax.Array, coefficients: jax.Array) -> jax.Array:
            gradient = jax.grad(total_loss)(hidden + coefficients @ gram)
            return (1 - self.pull_back) * coefficients + gradient

        return jax.lax.fori_loop(0, self.ascents, ascend, jnp.zeros_like(hidden))

    def loss(self, params: Params, context: None, key: jax.Array, data: Data) -> jax.Array:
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

        losses = [*_row_losses(params, hidden, batch), *_row_losses(params, moved, batch)]
        before, after = (
            jax.nn.softmax(_outputs(params, batch.split(rows)[1])[0]) for rows in (hidden, moved)
        )
        inconsistency = jnp.sum((after - before) ** 2, axis=1).mean()
        return sum(map(jnp.mean, losses)) + self.consistency_weight * inconsistency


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

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [
            TransferableTraining(
                steps=self.steps,
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                domain_rate=self.domain_rate,
                class_rate=self.class_rate,
                pull_back=self.pull_back,
                consistency_weight=self.consistency_weight,
                ascents=self.ascents,
                batch_size=self.batch_size,
            )
        ]
