import chex
import jax
import numpy as np
import optax

from saim2_jax.core.optimizers import Adam, take_step, with_weight_decay

RNG = np.random.default_rng(0)
SHAPES = {"encoder": {"kernel": (37, 11), "bias": (11,)}, "other": {"kernel": (30, 9)}}


def random_tree(*leading):
    draw = lambda shape: RNG.normal(size=(*leading, *shape)).astype("f4")  # noqa: E731
    return jax.tree.map(draw, SHAPES, is_leaf=lambda node: isinstance(node, tuple))


def descend(optimizer, params, gradients):
    def step(carry, gradient):
        return take_step(optimizer, carry[0], gradient, carry[1]), None

    return jax.lax.scan(step, (params, optimizer.init(params)), gradients)[0][0]


def test_adam_equals_optax_for_every_seed_and_leaves_its_input_alone(either_kernel):
    params, gradients = jax.device_put((random_tree(3), random_tree(3, 20)))
    before = jax.tree.map(np.array, params)
    for decay in (0.3, RNG.random((37, 1)).astype("f4"), RNG.random(11).astype("f4")):
        ours, reference = (
            jax.jit(jax.vmap(lambda *a, rule=rule: descend(rule, *a)))(params, gradients)
            for rule in (with_weight_decay(d, decay) for d in (Adam(0.01), optax.adam(0.01)))
        )
        chex.assert_trees_all_close(ours, reference, atol=1e-5)
    chex.assert_trees_all_equal(params, before)


def test_only_the_encoders_weights_decay():
    params = random_tree()
    still = jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape), "f4"), params)
    stepped = descend(Adam(0.01, weight_decay=1.0), params, still)
    kernel = params["encoder"]["kernel"]
    params["encoder"]["kernel"] = kernel - 0.01 * np.sign(kernel)
    chex.assert_trees_all_close(stepped, params, atol=1e-5)


def test_adam_chains_with_optax():
    params, gradients = random_tree(), random_tree(5)
    chains = (optax.chain(optax.clip(0.5), adam(0.01)) for adam in (Adam, optax.adam))
    chex.assert_trees_all_close(*(descend(c, params, gradients) for c in chains), atol=1e-5)
