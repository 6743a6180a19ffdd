import numpy as np
import pytest
import scipy.sparse
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from saim2_jax.linear import heads
from saim2_jax.linear.heads import Head, assign_folds, fit_head


def test_each_folds_ridge_is_scikit_learns():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(40, 6)) + 3, rng.normal(size=40)
    row_weights, scale = rng.random((40, 2)), rng.uniform(0.5, 2, (6, 2))
    weights = heads._ridge(rows, targets, row_weights, 1.5, scale)
    for fold in range(2):
        reference = Ridge(1.5).fit(rows * scale[:, fold], targets, row_weights[:, fold])
        np.testing.assert_allclose(weights[:, fold], reference.coef_ * scale[:, fold], atol=1e-6)


def test_the_logits_are_those_of_a_discriminant_and_find_a_class_between_two():
    labels = np.arange(3000) % 3
    rows = np.random.default_rng(0).normal(size=(3000, 2)) + np.outer(labels, [2, 1]) + 5
    head, _ = fit_head(rows, np.eye(3)[labels], np.ones(3000), penalty=1)
    expected = LinearDiscriminantAnalysis().fit(rows, labels).predict_proba(rows)
    assert np.abs(softmax(head.logits(rows), axis=1) - expected).mean() < 0.02
    assert np.mean(head.logits(rows).argmax(axis=1)[labels == 1] == 1) > 0.7


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_equal_rows_share_a_fold_and_each_class_is_spread_evenly(form):
    rows, labels = np.random.default_rng(0).random((40, 300), np.float32), np.arange(40) // 30
    folds = assign_folds(form(np.vstack([rows, rows[::-3]])), np.r_[labels, labels[::-3]])
    np.testing.assert_array_equal(folds[40:], folds[:40][::-3])
    assert np.bincount(folds[30:40]).tolist() == [2] * heads.FOLDS


@pytest.mark.parametrize("weighs_terms", [False, True])
def test_held_out_logits_owe_nothing_to_their_rows_labels(weighs_terms):
    """Random labels can be learnt by heart from this many features, but not predicted."""
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    rows = scipy.sparse.csr_matrix(rng.random((600, 3000)) < 0.01, dtype="f4")
    one_hot = np.eye(2)[labels]
    _, held_out = fit_head(rows, one_hot, np.ones(600), 2, 10 * one_hot if weighs_terms else None)
    assert abs(np.mean(held_out.argmax(axis=1) == labels) - 0.5) < 0.07


def test_the_unit_of_the_features_does_not_matter():
    rng, one_hot = np.random.default_rng(0), np.eye(2)[np.arange(60) % 2]
    rows = np.float32(rng.normal(size=(60, 5)) + one_hot[:, :1])
    small, large = (fit_head(rows * unit, one_hot, np.ones(60), 20)[1] for unit in (1e-4, 1e4))
    np.testing.assert_allclose(small, large, atol=1e-3)


def test_a_tiny_class_is_learnt_and_an_absent_one_is_never_predicted():
    rows, labels = np.float32([[0, 1], [0.1, 1], [1, 0]]), np.array([0, 0, 2])
    head, _ = fit_head(rows, np.eye(3)[labels], np.ones(3), 2)
    assert head.logits(rows).argmax(axis=1).tolist() == [0, 0, 2]


def test_a_grown_head_predicts_as_before():
    rng = np.random.default_rng(0)
    head, rows = Head(rng.normal(size=(4, 2)), rng.normal(size=2)), rng.normal(size=(50, 6))
    logits = head.grown(6, 3).logits(rows)
    np.testing.assert_allclose(logits[:, :2], head.logits(rows[:, :4]))
    assert (logits.argmax(axis=1) < 2).all()
