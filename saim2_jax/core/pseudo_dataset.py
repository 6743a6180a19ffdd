"""The pseudo-dataset: samples of the mixture of which the classifier is confident (Eq. 5)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from saim2_jax.core.gmm import Mixture, shaped_noise, square_root

# Rejection sampling gives up after this many times the wanted number of draws.
MAX_ROUNDS = 32
# If no draw of a class clears τ, this share of its places is filled with the most confident ones.
FALLBACK_SHARE = 0.25


class PseudoDataset(NamedTuple):
    """Kept class by class, so that a batch can have any class shares, whatever τ filtered out."""

    samples: jax.Array  # [k, size, p]; in each class those that clear τ come first
    confident: jax.Array  # [k], how many clear τ

    @property
    def usable(self) -> jax.Array:
        """`[k]`: batches draw from this many leading samples of each class."""
        fallback = max(1, int(FALLBACK_SHARE * self.samples.shape[1]))
        return jnp.where(self.confident > 0, self.confident, fallback)


def is_confident(logits: jax.Array, label: jax.Array, tau: float) -> jax.Array:
    """Eq. 5 for the samples of one class: max h(z) > τ and argmax h(z) = label.

    Args:
        logits: `[n, k]`, the classifier's for those samples.
        label: The class that they were drawn for.
        tau: τ, the confidence to exceed.
    """
    return (jax.nn.softmax(logits).max(axis=1) > tau) & (logits.argmax(axis=1) == label)


def draw_pseudo_dataset(
    key: jax.Array,
    mixture: Mixture,
    classify: Callable[[jax.Array], jax.Array],
    tau: float,
    size: int,
) -> PseudoDataset:
    """Draws samples of each component that satisfy Eq. 5, by rejection sampling.

    Args:
        key: The source of randomness.
        mixture: From `fit_mixture`.
        classify: Takes embeddings `[n, p]` to logits `[n, k]`.
        tau: τ, the confidence to exceed.
        size: How many samples of each class are wanted. Fewer may clear τ.
    """

    def draw_class(label: jax.Array) -> PseudoDataset:
        mean, root = mixture.means[label], square_root(mixture.covariances[label])
        class_key = jax.random.fold_in(key, label)

        # A sample's score is infinite if it clears τ, and else its log-probability. top_k is
        # stable, so confident samples are kept in the order drawn and not by their confidence.
        def add_round(state: tuple) -> tuple:
            rounds, kept, kept_score = state
            round_key = jax.random.fold_in(class_key, rounds)
            noise = jax.random.normal(round_key, (size, len(mean)), mean.dtype)
            logits = jax.lax.stop_gradient(classify(shaped_noise(noise, mean, root)))
            log_probability = jax.nn.log_softmax(logits)[:, label]
            score = jnp.where(is_confident(logits, label, tau), jnp.inf, log_probability)
            best_score, best = jax.lax.top_k(jnp.concatenate([kept_score, score]), size)
            return rounds + 1, jnp.concatenate([kept, noise])[best], best_score

        def unfinished(state: tuple) -> jax.Array:
            rounds, _, score = state
            return (rounds < MAX_ROUNDS) & (score[-1] < jnp.inf)

        # The loop chooses only the noise, so the samples have a gradient in the mixture.
        empty = 0, jnp.zeros((size, len(mean)), mean.dtype), jnp.full(size, -jnp.inf, mean.dtype)
        _, noise, score = jax.lax.while_loop(unfinished, add_round, empty)
        return PseudoDataset(shaped_noise(noise, mean, root), jnp.sum(score == jnp.inf))

    return jax.lax.map(draw_class, jnp.arange(len(mixture.weights)))


def draw_pseudo_batch(
    key: jax.Array, dataset: PseudoDataset, shares: jax.Array, size: int
) -> tuple[jax.Array, jax.Array]:
    """Samples `[size, p]` and labels `[size]`, whose counts are within one of `size * shares`.

    Args:
        key: The source of randomness.
        dataset: From `draw_pseudo_dataset`.
        shares: `[k]`, the classes' shares, summing to 1.
        size: The number of samples.
    """
    uniform = jax.random.uniform(key, (size + 1,))
    quantiles = (jnp.arange(size) + uniform[size]) / size
    labels = jnp.sum(quantiles[:, None] >= jnp.cumsum(shares)[:-1], axis=1)
    places = (uniform[:size] * dataset.usable[labels]).astype(jnp.int32)
    return dataset.samples[labels, places], labels
