import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import f1_score

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Examples, Problem, TargetLabels
from saim2_jax.linear import sources
from saim2_jax.linear.self_training import Earlier, self_train, unadapted_head
from saim2_jax.linear.thresholds import Priors
from tests.support import documents


def problem_of(source, labels, target, kind="terms"):
    return Problem(source, labels, target, tuple(map(str, np.unique(labels))), kind)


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
def test_class_shares_are_estimated_and_are_the_count(generate, in_source, in_target):
    (source, labels), (target, truth) = generate(in_source, 0), generate(in_target, 1)
    in_target = np.bincount(truth) / len(truth)
    kind = "terms" if generate is documents else "embeddings"
    trained = self_train(problem_of(source, labels, target, kind))
    shares, low, high, *_ = trained.estimate
    np.testing.assert_allclose(shares, in_target, atol=0.12)
    # A count overrates a rare class, so its 90% interval may just miss that.
    assert (low - 0.015 <= in_target).all() and (in_target <= high + 0.015).all()
    assert trained.estimate.errors.mean() < 0.15
    counts = np.bincount(trained.head.logits(target).argmax(axis=1))
    np.testing.assert_allclose(shares, counts / len(trained.probabilities), atol=0.002)


@pytest.mark.parametrize("shares", [[0, 0, 0.5, 0.5], [0.01, 0.01, 0.49, 0.49]])
def test_absent_and_very_rare_classes_are_not_forced_on_the_target(shares):
    rng = np.random.default_rng(0)
    labels, truth = np.arange(800) % 4, rng.choice(4, 600, p=shares)
    source, target = (
        np.float32(rng.normal(size=(len(y), 20)) + 6 * np.eye(20)[y]) for y in (labels, truth)
    )
    trained = self_train(problem_of(source, labels, target, "embeddings"))
    np.testing.assert_allclose(trained.estimate.shares, np.bincount(truth) / 600, atol=0.01)
    assert np.mean(trained.probabilities.argmax(axis=1) == truth) > 0.99


def test_a_rare_class_is_predicted_more_often_than_by_bayes_rule():
    (source, labels), (target, truth) = documents([0.5, 0.5], 0), documents([0.1, 0.9], 1)
    target = target.multiply(np.arange(600) % 4 == 0).tocsr()  # Few terms are left to tell by.
    problem, shares = problem_of(source, labels, target), np.array([0.1, 0.9])
    bayes, ours = (
        self_train(problem, Priors(shares, favour_rare_classes=favours)).probabilities.argmax(
            axis=1
        )
        for favours in (False, True)
    )
    assert np.mean(bayes == 0) < np.mean(ours == 0) == pytest.approx(0.1, abs=0.01)
    assert f1_score(truth, ours, average="macro") > f1_score(truth, bayes, average="macro") - 0.01


def test_with_no_shared_term_the_estimate_is_vague():
    source, labels = documents([0.3, 0.7], 0)
    nothing = scipy.sparse.csr_matrix(source.shape, dtype="f4")
    domains = (
        scipy.sparse.hstack(parts, "csr") for parts in ([source, nothing], [nothing, source])
    )
    source, target = domains
    assert (self_train(problem_of(source, labels, target)).estimate.errors > 0.2).all()


def test_dense_and_sparse_types_give_one_estimate():
    (source, labels), (target, _) = documents([0.5, 0.5], 0, 300), documents([0.2, 0.8], 1, 300)
    sparse = self_train(problem_of(source, labels, target))
    dense = self_train(problem_of(source.toarray(), labels, target.toarray()))
    np.testing.assert_array_equal(sparse.estimate.shares, dense.estimate.shares)


def test_last_months_labels_give_the_shares_of_a_worse_month():
    (source, labels), (rows, truth) = documents([0.5, 0.5], 0), documents([0.4, 0.6], 3, 3000)
    last = np.r_[np.flatnonzero(truth == 0)[:20], np.flatnonzero(truth == 1)[:180]]
    given = TargetLabels(last, truth[last], np.zeros(200, bool))
    uncounted = np.isin(range(3000), last)
    problem = problem_of(source, labels, rows).replace(target_labels=given, uncounted=uncounted)
    share = np.mean(truth[~uncounted] == 0)
    assert self_train(problem).estimate.shares[0] == pytest.approx(share, abs=0.06)


def beside_examples(offset, target_shares=(0.5, 0.5)):
    """The source is the target's domain, moved by that much across the classes' axis."""
    rng, labels = np.random.default_rng(0), np.r_[np.arange(300) % 3 == 0, np.arange(200) % 2]
    truth = rng.choice(2, 400, p=target_shares)
    source, target = (rng.normal(size=(len(y), 20)) + 3 * np.eye(20)[y] for y in (labels, truth))
    source[:300, 5] += offset
    examples = Examples(200, np.arange(2), in_english_preset=True)
    return Problem(source, labels, target, ("a", "b"), examples=examples)


def test_a_source_counts_beside_the_examples_as_far_as_it_is_near():
    [own], [near], [far] = (self_train(beside_examples(by)).source_weights for by in (0, 1, 8))
    assert own > 0.7 > near > 0.05 and far < 0.01
    assert self_train(beside_examples(0, (0, 1))).source_weights > 0.5  # Shares are no distance.


def test_the_classes_weigh_alike_among_the_examples_and_among_the_other_rows():
    problem = beside_examples(0)
    weights = sources.row_weights(problem, np.array([0.5]))
    np.testing.assert_allclose(np.bincount(problem.labels[:300], weights[:300]), [75, 75])
    np.testing.assert_allclose(weights[300:], 1)


def test_the_unadapted_head_reads_neither_the_target_nor_the_examples():
    problem = beside_examples(0)
    source = np.vstack([problem.source[:300], -problem.source[300:]])
    other = unadapted_head(problem.replace(source=source, target=problem.target[:9] + 1))
    np.testing.assert_allclose(other.weights, unadapted_head(problem).weights)


@pytest.fixture(scope="module")
def two_views():
    """The source has none of the words that tell the target's classes apart."""
    rng, (words, truth) = np.random.default_rng(0), documents([0.5, 0.5], 1)
    labels = np.arange(400) % 2
    vectors = [
        np.float32(rng.normal(size=(len(y), 20)) + 1.2 * np.eye(20)[y]) for y in (labels, truth)
    ]
    terms = scipy.sparse.csr_matrix((400, words.shape[1]), dtype="f4"), words
    both = (0.5 * scipy.sparse.hstack(pair, "csr") for pair in zip(vectors, terms, strict=True))
    views = {"both": View("embeddings", *both), "vectors": View("embeddings", *vectors)}
    return Problem.of(views | {"words": View("terms", *terms)}, labels, "ab"), truth


def test_the_targets_own_words_improve_on_an_encoder(two_views):
    problem, truth = two_views
    before, after = (self_train(problem, rounds=n).out_of_fold.argmax(axis=1) for n in (0, 1))
    assert np.mean(after == truth) > np.mean(before == truth) + 0.04


def test_a_small_file_moves_an_earlier_model_little_and_keeps_its_level(two_views):
    problem, _ = two_views
    logits = self_train(problem, rounds=0).head.logits(problem.target) + np.array([1, 0])
    alone = problem.with_sources(lambda view: view.source[:0], labels=problem.labels[:0])
    changes = []
    for effective_rows in 100, 100_000:
        trained = self_train(alone, earlier=Earlier(logits, effective_rows))
        before = scipy.special.softmax(logits, axis=1)
        np.testing.assert_allclose(trained.probabilities.mean(0), before.mean(0), atol=1e-3)
        changes.append(np.abs(trained.probabilities - before).mean())
    assert changes[1] < changes[0] / 10
