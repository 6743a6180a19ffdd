import chex
import jax
import jax.numpy as jnp

from saim2_jax.core.random_keys import root_key


@jax.jit
def draws(root):
    def one_seed(seed):
        keys = jax.random.split(jax.random.fold_in(root, seed), (2, 3))
        bits = [jax.random.bits(keys[0, 0], (7, 5), kind) for kind in ("uint8", "uint32")]
        whole = jax.random.randint(keys[1, 0], (), 0, 1000)
        return jax.random.key_data(keys), bits, whole, jax.random.uniform(keys[1, 2], (33,))

    return jax.vmap(one_seed)(jnp.array([0, 1, 2**31, 2**32 - 1], jnp.uint32))


def test_every_draw_equals_that_of_a_default_key():
    chex.assert_trees_all_equal(draws(root_key()), draws(jax.random.key(0)))
