import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Problem
from saim2_jax.methods.teacher import calibration, readings, ridge
from saim2_jax.methods.teacher.class_shares import Estimate, safe_to_force
from saim2_jax.methods.teacher.guidance import Teacher
from saim2_jax.methods.teacher.matrices import assign_folds
from saim2_jax.methods.teacher.self_training import FoldedRidge
from tests.support import documents


def test_ridge_without_pooling_is_scikit_learns_with_an_intercept_for_each_domain(monkeypatch):
    monkeypatch.setattr(ridge, "_POOLING", 0.0)
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(40, 6)), rng.normal(size=(40, 2))
    features[25:] += 3
    row_weights, scale = rng.random((40, 2)), rng.uniform(0.5, 2, (6, 2))
    weights = ridge.fit_ridge(features, 25, row_weights, scale, targets, 1.5, 0 * scale, 20)
    for fold in range(2):
        # A huge column is all but free of the penalty.
        design = np.column_stack([features * scale[:, fold], 1e5 * (np.arange(40) >= 25)])
        reference = Ridge(1.5).fit(design, targets[:, fold], row_weights[:, fold])
        np.testing.assert_allclose(
            weights[:, fold], reference.coef_[:6] * scale[:, fold], atol=1e-6
        )


def test_ridge_with_full_pooling_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(ridge, "_POOLING", 1.0)
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(40, 6)), rng.normal(size=(40, 1))
    ones = np.ones((40, 1))
    weights = ridge.fit_ridge(features, 25, ones, ones[:6], targets, 2, np.zeros((6, 1)), 20)
    np.testing.assert_allclose(
        weights[:, 0], Ridge(2).fit(features, targets[:, 0]).coef_, atol=1e-8
    )


@given(st.integers(0, 2**31), st.integers(2, 6), st.floats(0.1, 8))
def test_probabilities_get_the_shares_asked_for(seed, classes, sharpness):
    rng = np.random.default_rng(seed)
    logits, shares = sharpness * rng.normal(size=(200, classes)), rng.dirichlet([2] * classes)
    np.testing.assert_allclose(
        calibration.with_shares(logits, shares).mean(axis=0), shares, atol=1e-3
    )


def test_the_true_sharpness_is_found():
    rng = np.random.default_rng(0)
    scores = calibration.standardised(rng.normal(size=(5000, 3)))
    labels = rng.multinomial(1, softmax(1.7 * scores, axis=1)).argmax(axis=1)
    assert calibration.best_sharpness(40 * scores + 3, labels) == pytest.approx(1.7, abs=0.1)


@pytest.mark.parametrize("sharpness", [0.1, 1, 4])
def test_deciding_for_macro_f1_predicts_rare_classes_however_weak_the_model(sharpness):
    rng, shares = np.random.default_rng(0), np.array([0.1, 0.15, 0.75])
    probabilities = calibration.with_shares(sharpness * rng.normal(size=(5000, 3)), shares)
    labels = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((5000, 1))).sum(axis=1)
    plain, ours, balanced = (
        f1_score(labels, np.argmax(probabilities * wanted / shares, axis=1), average="macro")
        for wanted in (shares, calibration.shares_for_macro_f1(probabilities, shares), 1)
    )
    assert ours > plain - 0.005 and ours > balanced + 0.01
    assert sharpness > 1 or ours > plain + 0.03


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.05, 0.95], [0.65, 0.35], [0.65, 0.35]])
    error = calibration.calibration_error(probabilities, np.array([0, 0, 0, 0]))
    assert error == pytest.approx((0.95 - 0.5) / 2 + (1 - 0.65) / 2)


def test_equal_rows_share_a_fold():
    rows = np.random.default_rng(0).random((40, 5), np.float32)
    folds = assign_folds(scipy.sparse.csr_matrix(np.vstack([rows, rows])), 8)
    np.testing.assert_array_equal(folds[:40], folds[40:])
    assert np.bincount(folds).tolist() == [10] * 8


def test_scores_are_out_of_fold():
    """Random labels can be learnt by heart from this many features, but not predicted."""
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(400, 600)).astype("f4"), np.arange(200) % 2
    fit = FoldedRidge(
        View("embeddings", noise[:200], noise[200:]), labels, 2, weigh_terms=False
    ).fit_source()
    assert np.mean(fit.source_scores.argmax(axis=1) == labels) < 0.6


def test_skipping_a_domain_without_labels_changes_nothing():
    (source, labels), (target, _) = documents([0.5, 0.5], 0, 300), documents([0.2, 0.8], 1, 200)
    skipping, plain = (
        FoldedRidge(View("terms", source, target), labels, 2, weigh_terms=True) for _ in range(2)
    )
    plain._domains_in_use = lambda *_: skipping._domains_in_use(True, True)
    first, second = (t.fit_reverse(t.fit_source(), np.array([0.2, 0.8])) for t in (skipping, plain))
    np.testing.assert_array_equal(first.weights, second.weights)


def teacher_of(source, labels, target, kind="terms"):
    return Teacher(Problem(source, labels, target, tuple(map(str, np.unique(labels))), kind))


def embeddings(shares, domain, rows=1200):
    rng = np.random.default_rng(domain)
    labels = rng.choice(len(shares), rows, p=shares)
    points = rng.normal(size=(rows, 20)) + 2.8 * np.eye(20)[labels] + rng.normal(0, 0.3, 20)
    return points.astype("f4"), labels


@pytest.mark.parametrize("generate", [documents, embeddings])
@pytest.mark.parametrize(
    ("in_source", "in_target"),
    [
        ([0.5, 0.5], [0.5, 0.5]),
        ([0.5, 0.5], [0.1, 0.9]),
        ([0.15, 0.85], [0.7, 0.3]),
        ([0.4, 0.2, 0.4], [0.1, 0.6, 0.3]),
    ],
)
def test_class_shares_are_estimated(generate, in_source, in_target):
    (source, labels), (target, _) = generate(in_source, 0), generate(in_target, 1)
    estimate = teacher_of(
        source, labels, target, "terms" if generate is documents else "embeddings"
    ).estimate_shares()
    np.testing.assert_allclose(estimate.shares, in_target, atol=0.12)
    assert (estimate.low <= in_target).all() and (in_target <= estimate.high).all()
    assert generate is embeddings or estimate.error < 0.15


def test_em_finds_the_shares_of_calibrated_likelihoods():
    rng, shares = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    points = rng.normal(size=(5000, 3)) + 2 * np.eye(3)[rng.choice(3, 5000, p=shares)]
    found = readings.likeliest_shares(softmax(2 * points, axis=1), np.full(3, 1 / 3))
    np.testing.assert_allclose(found, shares, atol=0.04)


def test_a_target_that_only_sounds_different_is_read_right_and_widens_the_interval():
    points, labels = embeddings([0.5, 0.5], 0, rows=2400)
    source, labels, target = points[:1200], labels[:1200], points[1200:]
    shifted = target + 0.7 * (np.eye(20, dtype="f4")[0] - np.eye(20, dtype="f4")[1])
    plain, moved = (
        teacher_of(source, labels, rows, "embeddings").estimate_shares()
        for rows in (target, shifted)
    )
    assert moved.shares[0] == pytest.approx(0.5, abs=0.07)
    assert moved.error > 2 * plain.error


def test_a_target_that_sounds_wholly_negative_is_not_taken_for_it():
    (source, labels), (target, _) = embeddings([0.5, 0.5], 0), embeddings([0.25, 0.75], 1)
    target += 4 * (np.eye(20, dtype="f4")[0] - np.eye(20, dtype="f4")[1])
    estimate = teacher_of(source, labels, target, "embeddings").estimate_shares()
    assert estimate.shares[0] == pytest.approx(0.25, abs=0.05)


def test_the_wider_the_interval_the_less_its_shares_are_forced():
    shares = np.array([0.3, 0.7])
    forced = [
        safe_to_force(Estimate(shares, shares - margin, shares + margin, 0.9))[0]
        for margin in (0.05, 0.1, 0.2, 0.3)
    ]
    assert (np.diff([0.3, *forced, 0.5]) > 0).all()
    assert forced[0] < 0.31


def test_with_no_shared_term_the_estimate_is_the_sources_shares_and_vague():
    source, labels = documents([0.3, 0.7], 0)
    nothing = scipy.sparse.csr_matrix(source.shape, dtype="f4")
    domains = scipy.sparse.hstack([source, nothing]), scipy.sparse.hstack([nothing, source])
    estimate = teacher_of(domains[0], labels, domains[1]).estimate_shares()
    assert estimate.shares[1] == pytest.approx(labels.mean())
    assert estimate.error > 0.2


def test_dense_and_sparse_types_give_one_estimate():
    (source, labels), (target, _) = documents([0.5, 0.5], 0, 300), documents([0.2, 0.8], 1, 300)
    sparse, dense = (
        teacher_of(source, labels, target),
        teacher_of(source.toarray(), labels, target.toarray()),
    )
    np.testing.assert_array_equal(sparse.estimate_shares().shares, dense.estimate_shares().shares)


def test_scores_keep_what_the_main_axes_explain_unless_the_classes_lie_elsewhere():
    rows = np.random.default_rng(0).normal(size=(600, 200)) * np.r_[30, np.linspace(3, 0.1, 199)]
    main, faint = (np.outer(column / column.std(), [-1, 1]) for column in rows[:, [0, -1]].T)
    kept = readings.along_main_axes(main + 0.5 * faint, rows)
    np.testing.assert_allclose(kept, main - main.mean(axis=0), atol=0.35)
    np.testing.assert_array_equal(readings.along_main_axes(faint, rows), faint)


def test_ordered_classes_lose_their_faint_contrast_and_unordered_ones_nothing():
    order, bend = np.array([-1.0, 0, 1]), np.array([1.0, -2, 1]) / 3**0.5
    scores, ordered = np.array([order + bend]), np.outer(order, order) + np.outer(bend, bend) / 4
    np.testing.assert_allclose(
        calibration.along_clear_contrasts(scores, ordered, 2), [order + bend / 16]
    )
    np.testing.assert_allclose(calibration.along_clear_contrasts(scores, np.eye(3), 2), scores)
