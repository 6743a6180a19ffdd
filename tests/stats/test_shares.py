"""The estimate of shares without labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.stats.shares import Reading, estimate_shares, noise_of_drift, read_logits

EVEN, CONTRAST = np.full(2, 0.5), np.eye(2) - 0.5


@given(st.integers(0, 2**31), st.integers(2, 6), st.floats(0, 0.9))
def test_an_exact_reading_gives_the_adjusted_count(seed, classes, trust):
    rng = np.random.default_rng(seed)
    shares, guess = rng.dirichlet([1] * classes), np.full(classes, 1 / classes)
    profiles = 0.7 * np.eye(classes) + 0.3 * rng.dirichlet([1] * classes, classes)
    found = estimate_shares(guess, [Reading(shares @ profiles, profiles, 0 * profiles)], trust)
    assert found.shares.sum() == pytest.approx(1)
    np.testing.assert_allclose(found.shares, shares, atol=0.04)
    assert (found.low <= shares + 1e-9).all() and (shares <= found.high).all()


def test_a_noisy_reading_moves_the_guess_less_and_widens_the_interval():
    sure, unsure = (
        estimate_shares(EVEN, [Reading(np.array([0.8, 0.2]), np.eye(2), noise * CONTRAST)])
        for noise in (0.001, 0.3)
    )
    assert 0.5 < unsure.shares[0] < 0.65 and sure.shares[0] == pytest.approx(0.8, abs=0.01)
    assert (unsure.errors > 4 * sure.errors).all()


def test_a_trusted_guess_holds_against_noise_and_yields_to_evidence():
    def first(observed, trust):
        reading = Reading(np.array([observed, 1 - observed]), np.eye(2), 0.01 * CONTRAST)
        return estimate_shares(EVEN, [reading], trust)

    assert first(0.56, 0.5).shares[0] < 0.53 < 0.55 < first(0.56, 0).shares[0]
    np.testing.assert_array_equal(first(0.56, 0.5).high, first(0.56, 0).high)
    assert first(0.9, 0.5).shares[0] == pytest.approx(first(0.9, 0).shares[0], abs=0.005)


@pytest.mark.parametrize("gap", [1.5, 4])
def test_the_interval_holds_nine_times_in_ten_under_the_drift_that_it_is_told(gap):
    rng, held = np.random.default_rng(0), []

    def logits(labels):
        score = gap * (rng.normal(size=len(labels)) + gap * (labels - 0.5))
        return np.outer(score, [-0.5, 0.5])

    labels = np.arange(4000) % 2
    source = logits(labels)
    for share in rng.uniform(0.05, 0.95, 200):
        target = logits(rng.random(2000) < share) + rng.normal(0, 0.7) * np.array([-1, 1]) / 2**0.5
        reading = read_logits(source, np.eye(2)[labels], target, 0.7**2 * CONTRAST)
        found = estimate_shares(EVEN, [reading])
        held.append(found.low[1] <= share <= found.high[1])
    assert np.mean(held) > 0.85


def test_texts_near_the_threshold_make_a_noisier_reading():
    near, far = (np.outer(size * np.tile([-1, 1], 50), [-1, 1]) for size in (0.1, 3))
    assert noise_of_drift(near, CONTRAST)[0, 0] > 100 * noise_of_drift(far, CONTRAST)[0, 0]
