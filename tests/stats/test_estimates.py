"""The estimates of shares without labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from saim2_jax.stats.estimates import Estimate, adjusted_shares, counted_shares, joined


def probabilities_of(logits):
    return softmax(np.outer(logits, [-0.5, 0.5]), axis=1)


@given(st.integers(0, 2**31), st.integers(2, 6), st.floats(0, 3))
def test_the_estimate_is_the_weighted_count_of_predictions(seed, classes, margin):
    rng = np.random.default_rng(seed)
    probabilities, weights = rng.dirichlet([1] * classes, 50), rng.integers(1, 9, 50)
    shares, low, high, *_ = counted_shares(probabilities, weights, margin)
    counts = np.bincount(probabilities.argmax(axis=1), weights, classes)
    np.testing.assert_allclose(shares, counts / weights.sum())
    assert ((low >= 0) & (low <= shares) & (shares <= high) & (high <= 1)).all()


@pytest.mark.parametrize(("gap", "coverage"), [(1.5, 0.8), (4, 0.85)])
def test_the_interval_holds_under_the_drift_that_it_is_told(gap, coverage):
    """The count of a weak classifier also leans to even shares, which costs it some coverage."""
    rng, held = np.random.default_rng(0), []
    for share in rng.uniform(0.1, 0.9, 200):
        logits = gap * (rng.normal(size=2000) + gap * ((rng.random(2000) < share) - 0.5))
        drifted = probabilities_of(logits + rng.normal(0, 0.7))
        found = counted_shares(drifted, np.ones(2000), margin=1.645 * 0.7)
        held.append(found.low[1] <= share <= found.high[1])
    assert np.mean(held) > coverage


def test_texts_near_the_threshold_few_texts_and_a_sample_widen_the_interval():
    def error(size, rows=1000, weight=1):
        probabilities = probabilities_of(size * np.tile([-1, 1], rows // 2))
        return counted_shares(probabilities, np.full(rows, weight), 1).errors[0]

    assert error(0.2) > 10 * error(6)
    assert error(6, rows=10) > 3 * error(6)
    assert error(6, weight=100) > 1.3 * error(6)


@given(st.integers(0, 2**31), st.integers(2, 6))
def test_an_exact_confusion_matrix_gives_the_true_shares(seed, classes):
    rng = np.random.default_rng(seed)
    shares, own = rng.dirichlet([1] * classes, 2)
    confusion = 0.7 * np.eye(classes) + 0.3 * rng.dirichlet([1] * classes, classes)
    known = Estimate(own, own - 0.02, own + 0.02)
    found = adjusted_shares(shares @ confusion, 0 * confusion, confusion, known, 0.5)
    np.testing.assert_allclose(found.shares, shares, atol=0.01)
    assert (found.low <= shares).all() and (shares <= found.high).all()


def test_a_model_that_tells_nothing_keeps_the_known_shares():
    known, confusion = (
        Estimate(*np.array([[0.2, 0.8], [0.1, 0.7], [0.3, 0.9]])),
        np.full((2, 2), 0.5),
    )
    found = adjusted_shares(np.full(2, 0.5), np.zeros((2, 2)), confusion, known, 0.5)
    np.testing.assert_allclose(found[:3], known[:3], atol=1e-6)


def test_independent_errors_partly_cancel_when_parts_are_joined():
    part = Estimate(*np.array([[0.5], [0.4], [0.6]]))
    assert joined([part, part], [7, 7], False).high == pytest.approx(0.6)
    assert joined([part, part], [7, 7], True).high == pytest.approx(0.5 + 0.1 / 2**0.5)
