"""The losses of CORAL, CDAN, MDD, MCC and SHOT, against their papers' equations."""

import jax
import numpy as np
from scipy.special import entr, softmax

from saim2_jax.core.certainty import certainty_weights
from saim2_jax.core.divergences import covariance_distance
from saim2_jax.methods.mcc import class_confusion
from saim2_jax.methods.mdd import log_disagreement
from saim2_jax.methods.shot import centroid_labels
from saim2_jax.training.loop import train
from tests.support import quick_method, toy_problem

LOGITS = np.float32(np.random.default_rng(0).normal(0, 2, (12, 3)))


def test_corals_loss_is_the_frobenius_distance_of_the_covariances():
    x, y = LOGITS, LOGITS[:7] ** 2
    wanted = np.sum((np.cov(x.T) - np.cov(y.T)) ** 2) / (4 * 3**2)
    np.testing.assert_allclose(covariance_distance(x, y), wanted, rtol=1e-5)


def test_a_sure_row_weighs_up_to_twice_an_unsure_one():
    weights = 1 + np.exp(-entr(softmax(LOGITS, axis=1)).sum(axis=1))
    np.testing.assert_allclose(certainty_weights(LOGITS), weights / weights.sum(), rtol=1e-5)
    assert not jax.grad(lambda logits: certainty_weights(logits)[0])(LOGITS).any()


def test_class_confusion_is_none_for_sure_rows_and_most_for_even_ones():
    assert class_confusion(50 * np.eye(3, dtype="f4")) < 1e-6
    np.testing.assert_allclose(class_confusion(np.zeros((5, 3), "f4")), 2 / 3, rtol=1e-5)


def test_mdds_disagreement_stays_finite():
    labels = np.arange(12) % 3
    wanted = np.log(1 - softmax(LOGITS, axis=1)[np.arange(12), labels])
    np.testing.assert_allclose(log_disagreement(LOGITS, labels), wanted, atol=1e-5)
    assert np.isfinite(jax.grad(lambda z: log_disagreement(z, labels).sum())(500 * LOGITS)).all()


def test_shots_centroids_overrule_a_stray_prediction():
    truth = np.arange(12) % 3
    guessed = np.eye(3)[np.r_[1, truth[1:]]]
    np.testing.assert_array_equal(
        centroid_labels(9 * np.eye(3)[truth] + LOGITS / 4, guessed), truth
    )


def test_shot_leaves_the_classifier_as_it_was_pretrained():
    before, after = (s.params for s in train(quick_method("shot"), toy_problem()[0], [0]).stages)
    np.testing.assert_array_equal(before["classifier"]["kernel"], after["classifier"]["kernel"])
    assert not np.allclose(before["encoder"]["kernel"], after["encoder"]["kernel"])
