"""The intervals with labels, on simulated models whose errors are known."""

import numpy as np
import pytest

from saim2_jax.stats.prediction_powered import Moments, prediction_powered_shares, wilson_interval
from tests.support import population


@pytest.mark.parametrize("skill", [-2, 0, 2, 6])
def test_it_is_ppi_pythons_estimate_and_nearly_its_interval(skill):
    ppi = pytest.importorskip("ppi_py")
    labels, predicted = population(np.random.default_rng(0), [0.3, 0.7], skill, 200_000)
    estimate, low, high, *_ = prediction_powered_shares(
        predicted[:1000], labels[:1000], Moments.of(predicted)
    )
    arguments = np.float64(labels[:1000]), predicted[:1000, 1], predicted[1000:, 1]
    assert estimate[1] == pytest.approx(ppi.ppi_mean_pointestimate(*arguments)[0], abs=3e-4)
    theirs = np.ravel(ppi.ppi_mean_ci(*arguments, alpha=0.05))
    np.testing.assert_allclose([low[1], high[1]], theirs, atol=2e-3)


@pytest.mark.parametrize("count", [20, 50, 200])
@pytest.mark.parametrize("skill", [-2, 0, 2, 6])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.1, 0.9], [0.25, 0.1, 0.65]])
def test_the_interval_holds_however_bad_the_model_and_is_narrower_for_a_good_one(
    shares, skill, count
):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(500):
        labels, predicted = population(rng, shares, skill, count + 500)
        _, low, high, *_ = prediction_powered_shares(
            predicted[:count], labels[:count], Moments.of(predicted)
        )
        truth = np.eye(len(shares))[labels].mean(axis=0)
        alone = wilson_interval(np.eye(len(shares))[labels[:count]].mean(axis=0), count, 0.95)
        covered.append((low <= truth) & (truth <= high))
        widths.append(np.sum(high - low) / np.sum(alone[1] - alone[0]))
    assert np.mean(covered) > 0.92  # 500 draws have a standard error of 0.01.
    assert np.mean(widths) < (0.97 if skill >= 2 else 1.02)


def test_a_weight_counts_as_so_many_rows_in_the_moments():
    distinct, weights = np.random.default_rng(0).dirichlet([1, 1, 1], 50), np.arange(50) % 3 + 1
    whole, rows = Moments.of(distinct, weights), np.repeat(distinct, weights, axis=0)
    np.testing.assert_allclose(whole.covariance, np.cov(rows.T, bias=True))
    np.testing.assert_allclose(whole.mean, rows.mean(axis=0))
