import numpy as np
import pytest
import scipy.stats
from scipy.special import softmax

from saim2_jax.experiments import scorers, selection
from saim2_jax.features.contract import UNLABELLED, View
from tests.support import toy_problem, toy_token_problem

RNG = np.random.default_rng(0)
PROBABILITIES = softmax(2 * RNG.normal(size=(200, 3)), axis=1)


def test_entropy_and_density_are_as_their_papers_define_them():
    expected = scipy.stats.entropy(PROBABILITIES, axis=1).mean()
    assert scorers.entropy(PROBABILITIES) == pytest.approx(expected)
    cosines = 1 - scipy.spatial.distance.cdist(PROBABILITIES, PROBABILITIES, "cosine")
    others = [np.delete(row, number) for number, row in enumerate(cosines)]
    expected = scipy.stats.entropy(np.exp(np.divide(others, 0.05)), axis=1).mean()
    assert scorers.neighbourhood_density(PROBABILITIES) == pytest.approx(expected)


def test_weighted_source_rows_give_the_targets_accuracy_under_covariate_shift():
    source, rows, target = (RNG.normal(mean, 1, (4000, 1)) for mean in (0, 0, 1))
    always_first, labels = np.tile([1.0, 0], (4000, 1)), (rows[:, 0] > 1).astype(int)
    weights = scorers.importance_weights(source, target, rows, "embeddings")
    assert scorers.weighted_accuracy(always_first, labels, np.ones(4000)) == pytest.approx(
        84, abs=2
    )
    assert scorers.weighted_accuracy(always_first, labels, weights) == pytest.approx(50, abs=4)


def test_token_ids_are_weighed_by_their_words():
    problem, _ = toy_token_problem()
    rows = np.vstack([problem.source[100:], problem.target[100:]])
    weights = scorers.importance_weights(
        problem.source[:100], problem.target[:100], rows, "token_ids"
    )
    assert weights[20:].sum() > 2 * weights[:20].sum()


def test_the_bound_is_the_sum_of_the_terms_of_eq_7():
    points = RNG.normal(size=(500, 1))
    found = scorers.bound(0.1, 0.02, points + 0.3, points - 0.5, points, tau=0.9)
    assert found == pytest.approx(0.1 + 0.3 + 0.5 + (1 - 0.9) + (0.1 + 0.02), abs=1e-4)


def test_held_out_rows_leave_every_view_that_has_their_labels():
    problem, _ = toy_problem()
    views = dict.fromkeys(("more", UNLABELLED), View("terms", problem.source, problem.target))
    problem = problem.replace(other_views=views, domains=np.arange(120) % 2)
    smaller, rows, labels, _ = selection.validation_of(problem, None)
    assert np.bincount(labels).tolist() == [8, 8, 8] and len(smaller.domains) == 96
    assert [view.source.shape[0] for view in smaller.views.values()] == [96, 96, 120]
    assert not {*map(bytes, rows.toarray())} & {*map(bytes, smaller.source.toarray())}
