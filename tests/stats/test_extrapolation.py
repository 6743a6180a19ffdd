import numpy as np
import pytest
from scipy.special import softmax

from saim2_jax.stats.extrapolation import extrapolate

SIZES = np.array([30_000, 8_000, 2_000, 40])
HOMES = np.repeat(range(4), SIZES)


def population(rng, noise):
    """The guesses are too hopeful in the second group, and mere noise in the third."""
    logits = rng.normal(size=(len(HOMES), 3)) * 2 + np.eye(4, 3)[HOMES]
    guessed = logits * (HOMES != 2)[:, None] + noise * rng.normal(size=logits.shape)
    guessed[HOMES == 1, 0] -= 1
    return softmax(guessed, axis=1), softmax(logits, axis=1)


def from_sample(guesses, read, rows):
    sums = np.eye(4)[HOMES].T @ guesses
    return extrapolate(SIZES, sums, HOMES[rows], guesses[rows], read[rows])


def test_it_is_exact_if_every_row_is_read():
    guesses, read = population(np.random.default_rng(0), 1)
    found = from_sample(guesses, read, np.arange(len(HOMES)))
    np.testing.assert_allclose(found.sums, np.eye(4)[HOMES].T @ read)
    assert not found.doubts.any()


@pytest.mark.parametrize(("noise", "most_error"), [(0.3, 0.004), (10, 0.012)])
def test_poor_guesses_widen_every_groups_interval_and_it_still_covers(noise, most_error):
    rng = np.random.default_rng(1)
    guesses, read = population(rng, noise)
    truth, covered = np.eye(4)[HOMES].T @ read, []
    for _ in range(100):
        found = from_sample(guesses, read, rng.choice(len(HOMES), 2_000, replace=False))
        errors = np.einsum("gkk->gk", found.doubts) ** 0.5
        covered.append(np.abs(found.sums - truth) / SIZES[:, None] < 1.96 * errors)
    assert np.mean(covered, axis=(0, 2)).min() > 0.9
    assert errors[0].max() < most_error
