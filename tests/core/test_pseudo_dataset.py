import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.core.gmm import Mixture
from saim2_jax.core.pseudo_dataset import draw_pseudo_batch, draw_pseudo_dataset

# The embeddings are their own logits. The classes clear τ at very different rates.
MIXTURE = Mixture(jnp.ones(3) / 3, jnp.diag(jnp.array([6.0, 3, 1])), jnp.stack([jnp.eye(3)] * 3))
draw = jax.jit(lambda key, tau: draw_pseudo_dataset(key, MIXTURE, lambda z: z, tau, 200))
draw_batch = jax.jit(draw_pseudo_batch, static_argnames="size")


@given(st.integers(0, 2**31), st.floats(0, 0.96875, width=32), st.floats(0, 1))
def test_every_pseudo_sample_clears_tau_and_the_shares_hold(seed, tau, share):
    key, shares = jax.random.key(seed), np.array([share, 0.75 * (1 - share), 0.25 * (1 - share)])
    samples, labels = draw_batch(key, draw(key, tau), shares, 500)
    probabilities = scipy.special.softmax(samples, axis=1)
    assert (probabilities.max(axis=1) > tau).all()
    assert (probabilities.argmax(axis=1) == labels).all()
    assert np.abs(np.bincount(labels, minlength=3) - 500 * shares).max() <= 1.001


def test_samples_follow_the_gaussian_cut_at_tau_and_are_not_its_most_confident():
    reference = np.random.default_rng(0).normal(MIXTURE.means[1], size=(20_000, 3))
    reference = reference[scipy.special.softmax(reference, axis=1)[:, 1] > 0.9]
    samples = draw(jax.random.key(0), 0.9).samples[1]
    assert scipy.stats.ks_2samp(samples[:, 1], reference[:, 1]).pvalue > 0.01


def test_a_class_that_never_clears_tau_falls_back_on_its_most_confident_draws():
    dataset = draw(jax.random.key(0), 0.9999)
    assert dataset.confident[2] == 0
    samples, _ = draw_batch(jax.random.key(1), dataset, np.array([0.0, 0, 1]), 500)
    assert scipy.special.softmax(samples, axis=1)[:, 2].min() > 0.9
    assert len(np.unique(samples, axis=0)) == 50
