import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from saim2_jax.stats import calibration


@given(st.integers(0, 2**31), st.integers(2, 6), st.floats(0.1, 8))
def test_probabilities_get_the_shares_asked_for(seed, classes, sharpness):
    rng = np.random.default_rng(seed)
    logits, shares = sharpness * rng.normal(size=(200, classes)), rng.dirichlet([2] * classes)
    offsets = calibration.offsets_for_shares(logits, shares)
    np.testing.assert_allclose(softmax(logits + offsets, axis=1).mean(axis=0), shares, atol=1e-3)
    offsets = calibration.offsets_for_counts(logits, shares)
    counts = np.bincount((logits + offsets).argmax(axis=1), minlength=classes)
    np.testing.assert_allclose(counts / 200, shares, atol=0.02)


def test_many_labels_find_the_true_scale_and_level_and_few_change_little():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    labels = rng.multinomial(1, softmax(1.7 * logits + [1, 0, 0], axis=1)).argmax(axis=1)
    scale, offsets = calibration.fit_to_labels(logits, labels, offset_error=0.3)
    assert scale == pytest.approx(1.7, abs=0.15)
    assert offsets[0] - offsets[1] == pytest.approx(1, abs=0.15)
    assert np.abs(calibration.fit_to_labels(logits[:5], labels[:5], 0.3)[1]).max() < 0.2


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.05, 0.95], [0.65, 0.35], [0.65, 0.35]])
    error = calibration.calibration_error(probabilities, np.array([0, 0, 0, 0]))
    assert error == pytest.approx((0.95 - 0.5) / 2 + (1 - 0.65) / 2)
