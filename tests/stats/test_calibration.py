import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import f1_score

from saim2_jax.stats import calibration


@given(st.integers(0, 2**31), st.integers(2, 6), st.floats(0.1, 8))
def test_probabilities_get_the_shares_asked_for(seed, classes, sharpness):
    rng = np.random.default_rng(seed)
    logits, shares = sharpness * rng.normal(size=(200, classes)), rng.dirichlet([2] * classes)
    np.testing.assert_allclose(
        calibration.with_shares(logits, shares).mean(axis=0), shares, atol=1e-3
    )


def test_the_true_sharpness_is_found():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    members = rng.multinomial(1, softmax(1.7 * logits, axis=1))
    found = calibration.best_sharpness(logits + np.array([3, 0, 0]), members)
    assert found == pytest.approx(1.7, abs=0.15)


def test_a_few_labels_mend_logits_that_are_too_sure():
    rng = np.random.default_rng(0)
    logits, rows = rng.normal(size=(2000, 2)), np.arange(500)
    labels = rng.multinomial(1, softmax(logits[rows], axis=1)).argmax(axis=1)
    factor, _ = calibration.fit_to_labels(3 * logits, np.full(2, 0.5), rows, labels)
    assert factor == pytest.approx(1 / 3, abs=0.08)


def test_the_discriminant_is_scikit_learns_and_finds_a_class_between_two():
    labels = np.arange(3000) % 3
    scores = np.random.default_rng(0).normal(size=(3000, 2)) + np.outer(labels, [2, 1]) + 5
    slopes, offsets = calibration.discriminant(scores, np.eye(3)[labels])
    expected = LinearDiscriminantAnalysis().fit(scores, labels).predict_proba(scores)
    np.testing.assert_allclose(softmax(scores @ slopes + offsets, axis=1), expected, atol=0.03)
    assert np.mean((scores @ slopes + offsets).argmax(axis=1)[labels == 1] == 1) > 0.7


@pytest.mark.parametrize("sharpness", [0.1, 1, 4])
def test_deciding_for_macro_f1_predicts_rare_classes_however_weak_the_model(sharpness):
    rng, shares = np.random.default_rng(0), np.array([0.1, 0.15, 0.75])
    probabilities = calibration.with_shares(sharpness * rng.normal(size=(5000, 3)), shares)
    labels = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((5000, 1))).sum(axis=1)
    plain, ours, balanced = (
        f1_score(labels, np.argmax(probabilities * wanted / shares, axis=1), average="macro")
        for wanted in (
            shares,
            shares * calibration.boost_for_macro_f1(probabilities, np.ones(3, bool)),
            1,
        )
    )
    assert ours > plain - 0.005 and ours > balanced + 0.01
    assert sharpness > 1 or ours > plain + 0.03


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.05, 0.95], [0.65, 0.35], [0.65, 0.35]])
    error = calibration.calibration_error(probabilities, np.array([0, 0, 0, 0]))
    assert error == pytest.approx((0.95 - 0.5) / 2 + (1 - 0.65) / 2)


def test_a_class_that_may_be_absent_is_not_boosted():
    logits = np.random.default_rng(0).normal(size=(2000, 3))
    probabilities = calibration.with_shares(logits, np.array([0.01, 0.19, 0.8]))
    absent, rare, common = calibration.boost_for_macro_f1(probabilities, np.array([0, 1, 1], bool))
    assert absent == common == 1 < rare
