import chex
import jax
import jax.numpy as jnp
import pytest

from saim2_jax.core.networks import classify, encode
from saim2_jax.training.placement import place_problem
from tests.support import loss_of, quick_method, toy_problem


def plain_loss(params, method, batch):
    """TAT as its paper states it, by gradient steps on the dense rows themselves."""
    n = len(batch.labels)

    def probabilities(x):
        return jax.nn.softmax(classify(params, encode(params, x)))

    def losses(x):
        discriminator = params["discriminator"]
        is_target = jax.nn.sigmoid(classify(discriminator, encode(discriminator, x)))[:, 0]
        class_losses = -jnp.log(probabilities(x)[jnp.arange(n), batch.labels])
        return class_losses, -jnp.log(jnp.concatenate([1 - is_target[:n], is_target[n:]]))

    moved = batch.rows
    for _ in range(method.ascents):
        moved += (
            method.class_rate * jax.grad(lambda x: losses(x)[0].sum())(moved)
            + method.domain_rate * jax.grad(lambda x: losses(x)[1].sum())(moved)
            - method.pull_back * (moved - batch.rows)
        )
    moved = jax.lax.stop_gradient(moved)
    change = probabilities(moved[n:]) - probabilities(batch.rows[n:])
    cross_entropies = sum(loss.mean() for loss in (*losses(batch.rows), *losses(moved)))
    return cross_entropies + method.consistency_weight * jnp.sum(change**2, axis=1).mean()


@pytest.mark.slow
def test_steps_in_the_weights_span_equal_steps_on_the_rows():
    problem, key = toy_problem()[0], jax.random.key(0)
    method = quick_method("tat", domain_rate=5.0, class_rate=2.0, pull_back=0.2, ascents=3)
    (stage,), params = method.stages(problem), method.init(key, 64, 3)
    batch = place_problem(problem, "dense").draw(key, method.batch_size, method.batch_size)
    plain = jax.jit(jax.value_and_grad(plain_loss))
    expected = plain(params, method, batch)
    sparse = place_problem(problem, "sparse")
    actual = jax.jit(jax.value_and_grad(loss_of(stage)))(params, None, key, sparse)
    chex.assert_trees_all_close(actual, expected, atol=1e-5)
    unmoved, _ = plain(params, method.replace(domain_rate=0.0, class_rate=0.0), batch)
    assert abs(actual[0] - unmoved) > 0.1
