"""Learning from a few labelled target rows."""

import numpy as np
import pytest

from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.linear.self_training import self_train
from saim2_jax.methods.self_training import SelfTraining
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train
from tests.support import documents, quick_method

SOURCE, LABELS = documents([1 / 3] * 3, domain=0, rows=600)
TARGET, TRUTH = documents([0.6, 0.3, 0.1], domain=1, rows=600)
SWAPPED = np.array([1, 0, 2])[TRUTH]  # A target on which the source misleads.


def labelled(rows, truth=TRUTH, is_random=True):
    rows = np.asarray(rows)
    given = TargetLabels(rows, truth[rows], np.broadcast_to(is_random, rows.shape).copy())
    return Problem(SOURCE, LABELS, TARGET, ("a", "b", "c"), "terms", target_labels=given)


def decisions(name, problem):
    if name == "self_training":
        return self_train(problem).head.logits(TARGET).argmax(axis=1)
    method = quick_method(name, hidden_units=50, pretrain_learning_rate=0.01, steps=500)
    return predict(method, train(method, problem, [0]).params, TARGET)[0].argmax(axis=1)


@pytest.mark.parametrize(
    "name", ["self_training", pytest.param("saim2_plus", marks=pytest.mark.slow)]
)
def test_labels_overrule_a_source_that_misleads(name):
    problem = labelled(range(150), SWAPPED)
    right = decisions(name, problem) == SWAPPED
    assert right[:150].mean() > 0.95
    assert right[150:].mean() > 0.6
    assert self_train(problem).source_weights <= 0.1
    assert self_train(labelled(range(150))).source_weights == 1


def test_even_a_huge_source_can_be_outweighed():
    source, labels = documents([1 / 3] * 3, domain=0, rows=12_000)
    problem = labelled(range(150), SWAPPED).replace(source=source, labels=labels)
    assert np.mean(self_train(problem).probabilities.argmax(axis=1) == SWAPPED) > 0.55


@pytest.mark.slow
def test_labels_enter_the_papers_loss():
    problem = labelled(range(150), SWAPPED)
    with_labels, without = (
        np.mean(decisions("saim2", each)[:150] == SWAPPED[:150])
        for each in (problem, problem.replace(target_labels=None))
    )
    assert with_labels > without + 0.3


def test_cross_validation_sees_no_label_of_the_rows_that_it_scores():
    """Labels made by chance can be learnt by heart, but not predicted."""
    chance = np.random.default_rng(0).integers(3, size=len(TRUTH))
    predicted = self_train(labelled(range(200), chance)).probabilities.argmax(axis=1)
    assert np.mean(predicted[:200] == chance[:200]) < 0.43


def test_only_random_labels_estimate_the_shares():
    rows = np.r_[:100, 100 + np.flatnonzero(TRUTH[100:] == 2)]
    trained = self_train(labelled(rows, is_random=rows < 100))
    _, (*_, low), (*_, high), level, labels = trained.estimate
    assert (level, labels) == (0.95, 100)
    assert low < np.mean(TRUTH == 2) < high < np.mean(TRUTH[rows] == 2)
    assert trained.shares[2] < high


def test_with_hand_picked_labels_alone_the_shares_rest_on_the_texts():
    problem = labelled(np.flatnonzero(TRUTH != 0)[:60], is_random=False)
    trained, _, warnings = SelfTraining().solve(problem)
    without = self_train(problem.replace(target_labels=None)).estimate
    assert trained.estimate.labels == 0
    np.testing.assert_allclose(trained.estimate.shares, without.shares, atol=0.03)
    assert any("drawn at random" in warning for warning in warnings)


def test_labels_that_are_plainly_no_random_sample_do_not_move_the_threshold():
    problem = labelled(np.flatnonzero(TRUTH == 2)[:50])
    assert self_train(problem).estimate.labels == 0
    assert self_train(problem).shares[2] < 0.25


def test_a_class_that_twenty_labels_lack_is_still_predicted():
    problem = labelled(np.flatnonzero(TRUTH != 2)[:20])
    assert np.mean(decisions("self_training", problem)[TRUTH == 2] == 2) > 0.2
    assert "No labelled target row is 'c'" in SelfTraining().solve(problem).warnings[0]


@pytest.mark.parametrize("rows", [[0], np.flatnonzero(TRUTH == 0)[:30], range(len(TRUTH))])
def test_one_label_one_class_or_all_rows_give_finite_findings(rows):
    trained = self_train(labelled(rows))
    assert np.isfinite(trained.estimate[:3]).all()
    assert np.isfinite(trained.head.logits(TARGET)).all()
