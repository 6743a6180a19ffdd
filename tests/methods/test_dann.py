import chex
import jax
import jax.numpy as jnp
import pytest

from saim2_jax.core.adversarial import Discriminator
from saim2_jax.core.networks import classification_loss, encode, run
from saim2_jax.training.placement import place_problem
from tests.support import loss_of, quick_method, toy_problem


@pytest.mark.parametrize("units", [0, 4])
def test_one_gradient_serves_both_sides_of_the_minimax(units):
    """The network descends L_y - λ L_d, and the discriminator descends L_d."""
    problem, key = toy_problem()[0], jax.random.key(0)
    method = quick_method("dann", domain_weight=0.3, discriminator_units=units)
    (stage,), data = method.stages(problem), place_problem(problem, "dense")
    batch = data.draw(key, method.batch_size, method.batch_size)

    def objective(params, domain_weight):
        embeddings = encode(params, batch.rows)
        source, target = batch.split(
            jax.nn.sigmoid(run(Discriminator(units), params["discriminator"], embeddings))
        )
        domain_loss = -(jnp.log(1 - source).mean() + jnp.log(target).mean()) / 2
        class_loss = classification_loss(params, batch.split(embeddings)[0], batch.labels)
        return class_loss + domain_weight * domain_loss

    params, gradient = method.init(key, 64, 3), jax.jit(jax.grad(objective))
    expected = gradient(params, -0.3) | {"discriminator": gradient(params, 1.0)["discriminator"]}
    actual = jax.jit(jax.grad(loss_of(stage)))(params, None, key, data)
    chex.assert_trees_all_close(actual, expected, atol=1e-6)
