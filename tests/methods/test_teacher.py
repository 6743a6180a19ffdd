import numpy as np
import pytest
import scipy.sparse
from scipy.special import softmax
from sklearn.linear_model import Ridge

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Examples, Problem
from saim2_jax.methods.teacher import ridge
from saim2_jax.methods.teacher.ridge import FoldedRidge, assign_folds
from saim2_jax.methods.teacher.sources import row_weights, weigh_sources
from saim2_jax.methods.teacher.teacher import Teacher
from tests.support import documents


def test_ridge_without_pooling_is_scikit_learns_with_an_intercept_for_each_domain(monkeypatch):
    monkeypatch.setattr(ridge, "_POOLING", 0.0)
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(40, 6)), rng.normal(size=(40, 2))
    features[25:] += 3
    row_weights, scale = rng.random((40, 2)), rng.uniform(0.5, 2, (6, 2))
    weights = ridge.fit_ridge(features, 25, row_weights, scale, targets, 1.5, 20)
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
    weights = ridge.fit_ridge(features, 25, ones, ones[:6], targets, 2, 20)
    np.testing.assert_allclose(
        weights[:, 0], Ridge(2).fit(features, targets[:, 0]).coef_, atol=1e-8
    )


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_equal_rows_share_a_fold(form):
    rows = np.random.default_rng(0).random((40, 300), np.float32)
    folds = assign_folds(form(rows), form(rows[::-3]))
    np.testing.assert_array_equal(folds[40:], folds[:40][::-3])
    assert np.bincount(folds[:40]).tolist() == [5] * 8


def test_scores_are_out_of_fold():
    """Random labels can be learnt by heart from this many features, but not predicted."""
    noise, labels = (
        np.random.default_rng(0).normal(size=(400, 600)).astype("f4"),
        np.arange(400) % 2,
    )
    folded = FoldedRidge(View("embeddings", noise[:200], noise[200:]), assign_folds(noise), False)
    fit = folded.fit(np.eye(2, dtype="f4")[labels, :, None], np.ones(400))
    assert abs(np.corrcoef(folded.scores(fit)[:, 0, 0], labels)[0, 1]) < 0.15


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
    ).estimate
    np.testing.assert_allclose(estimate.shares, in_target, atol=0.12)
    assert (estimate.low <= in_target).all() and (in_target <= estimate.high).all()
    assert generate is embeddings or estimate.errors.mean() < 0.15


@pytest.mark.parametrize("shares", [[0, 0, 0.5, 0.5], [0.01, 0.01, 0.49, 0.49]])
def test_absent_and_very_rare_classes_are_not_forced_on_the_target(shares):
    rng = np.random.default_rng(0)
    labels, truth = np.arange(800) % 4, rng.choice(4, 600, p=shares)
    source, target = (
        np.float32(rng.normal(size=(len(y), 20)) + 6 * np.eye(20)[y]) for y in (labels, truth)
    )
    teacher = teacher_of(source, labels, target, "embeddings")
    np.testing.assert_allclose(teacher.estimate.shares, np.bincount(truth) / 600, atol=0.01)
    lesson = teacher.teach(teacher.shares_to_train_with(), 3)
    assert np.mean(lesson.logits[800:].argmax(axis=1) == truth) > 0.99


def test_a_class_is_pressed_on_a_far_target_less_if_it_only_came_with_the_source():
    (source, labels), (target, _) = embeddings([0.4, 0.2, 0.4], 0), embeddings([0.5, 0, 0.5], 1)
    target[:, 3:] += 2
    came = Problem(source, labels, target, tuple("abc"))
    with_source, asked_for = (
        Teacher(problem).shares_to_train_with()[1] for problem in (came, came.replace(lacking=(1,)))
    )
    assert Teacher(came).estimate.shares[1] < with_source < 0.7 * asked_for


def test_a_target_that_only_sounds_different_widens_the_interval():
    points, labels = embeddings([0.5, 0.5], 0, rows=2400)
    source, labels, target = points[:1200], labels[:1200], points[1200:]
    shifted = target + np.random.default_rng(1).normal(0, 0.6, 20).astype("f4")
    plain, moved = (
        teacher_of(source, labels, rows, "embeddings").estimate for rows in (target, shifted)
    )
    assert moved.low[0] < 0.5 < moved.high[0]
    assert (moved.errors > 1.5 * plain.errors).all()


def test_with_no_shared_term_the_estimate_is_vague():
    source, labels = documents([0.3, 0.7], 0)
    nothing = scipy.sparse.csr_matrix(source.shape, dtype="f4")
    domains = scipy.sparse.hstack([source, nothing]), scipy.sparse.hstack([nothing, source])
    assert (teacher_of(domains[0], labels, domains[1]).estimate.errors > 0.2).all()


def test_dense_and_sparse_types_give_one_estimate():
    (source, labels), (target, _) = documents([0.5, 0.5], 0, 300), documents([0.2, 0.8], 1, 300)
    sparse, dense = (
        teacher_of(source, labels, target),
        teacher_of(source.toarray(), labels, target.toarray()),
    )
    np.testing.assert_array_equal(sparse.estimate.shares, dense.estimate.shares)


def beside_examples(offset, target_shares=(0.5, 0.5)):
    """The source is the target's domain, moved by that much across the classes' axis."""
    rng, labels = np.random.default_rng(0), np.r_[np.arange(300) % 3 == 0, np.arange(200) % 2]
    truth = rng.choice(2, 400, p=target_shares)
    source, target = (rng.normal(size=(len(y), 20)) + 3 * np.eye(20)[y] for y in (labels, truth))
    source[:300, 5] += offset
    problem = Problem(source, labels, target, ("a", "b"), examples=Examples(200, np.arange(2)))
    return problem, weigh_sources(problem, problem.views["features"]).weights


def test_a_source_counts_beside_the_examples_as_far_as_it_is_near():
    [own], [near], [far] = (beside_examples(offset)[1] for offset in (0, 2, 8))
    assert own > 1.9 > near > 0.2 and far < 0.01
    assert beside_examples(0, (0, 1))[1] > 0.9  # Other class shares are no distance.


def test_the_classes_weigh_alike_among_the_examples_and_among_the_other_rows():
    problem, _ = beside_examples(0)
    weights = row_weights(problem, np.array([0.5]))
    np.testing.assert_allclose(np.bincount(problem.labels[:300], weights[:300]), [75, 75])
    np.testing.assert_allclose(weights[300:], 1)


def test_the_targets_own_words_improve_on_an_encoder():
    """The source has none of the words that tell the target's classes apart."""
    rng, (words, truth) = np.random.default_rng(0), documents([0.5, 0.5], 1)
    labels = np.arange(400) % 2
    vectors = [
        np.float32(rng.normal(size=(len(y), 20)) + 1.2 * np.eye(20)[y]) for y in (labels, truth)
    ]
    blank = scipy.sparse.csr_matrix((400, words.shape[1]), dtype="f4")
    views = {"encoder": View("embeddings", *vectors), "words": View("terms", blank, words)}
    teacher = Teacher(Problem.of({"both": views["encoder"]} | views, labels, "ab"))
    before, after = (
        softmax(teacher.teach(np.full(2, 0.5), n).logits[400:], axis=1) for n in (0, 3)
    )
    assert np.mean(after.argmax(axis=1) == truth) > np.mean(before.argmax(axis=1) == truth) + 0.04
