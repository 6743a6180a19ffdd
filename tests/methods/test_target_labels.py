"""Learning from a few labelled target rows."""

import numpy as np
import pytest

from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.methods.teacher.sources import choices_of_weights
from saim2_jax.methods.teacher.verdict import VERDICT, Verdict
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


def plan_of(problem):
    return quick_method("saim2_plus").plan(problem)


def decisions(name, problem):
    method = quick_method(name, hidden_units=50, pretrain_learning_rate=0.01, steps=500)
    return predict(method, train(method, problem, [0]).params, TARGET)[0].argmax(axis=1)


@pytest.mark.slow
def test_labels_overrule_a_source_that_misleads():
    problem = labelled(range(150), SWAPPED)
    right = decisions("saim2_plus", problem) == SWAPPED
    assert right[:150].mean() > 0.95
    assert right[150:].mean() > 0.6
    assert plan_of(problem).findings["source_weights"][0] <= 0.1
    assert plan_of(labelled(range(150))).findings["source_weights"] == [1]


def test_even_a_huge_source_can_be_outweighed():
    def factors(rows):
        problem = labelled(range(9)).replace(labels=np.zeros(rows))
        return [factor for factor, _ in choices_of_weights(problem, np.ones(1))]

    assert factors(2000) == factors(30) == [1, 0.3, 0.1, 0.03]
    assert factors(200_000)[::3] == [1, 60 / 200_000]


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
    predicted = plan_of(labelled(range(200), chance)).findings[VERDICT].decisions.argmax(axis=1)
    assert np.mean(predicted[:200] == chance[:200]) < 0.43


def test_only_random_labels_estimate_the_shares():
    rows = np.r_[:100, 100 + np.flatnonzero(TRUTH[100:] == 2)]
    findings = plan_of(labelled(rows, is_random=rows < 100)).findings
    _, (*_, low), (*_, high), level, labels = findings[VERDICT].estimate
    assert (level, labels) == (0.95, 100)
    assert low < np.mean(TRUTH == 2) < high < np.mean(TRUTH[rows] == 2)
    assert findings["target_shares"]["c"] < high


def test_with_hand_picked_labels_alone_the_shares_rest_on_the_texts():
    problem = labelled(np.flatnonzero(TRUTH != 0)[:60], is_random=False)
    _, findings, warnings = plan_of(problem)
    without = Verdict.on(problem.replace(target_labels=None)).estimate
    np.testing.assert_equal(findings[VERDICT].estimate, without)
    assert any("drawn at random" in warning for warning in warnings)


def test_other_methods_get_the_same_estimate():
    problem = labelled(range(50))
    np.testing.assert_equal(
        Verdict.on(problem).estimate, plan_of(problem).findings[VERDICT].estimate
    )


@pytest.mark.slow
def test_a_class_that_twenty_labels_lack_is_still_predicted():
    problem = labelled(np.flatnonzero(TRUTH != 2)[:20])
    assert np.mean(decisions("saim2_plus", problem)[TRUTH == 2] == 2) > 0.2
    assert [w for w in plan_of(problem).warnings if "No labelled target row is 'c'" in w]


@pytest.mark.parametrize("rows", [[0], np.flatnonzero(TRUTH == 0)[:30], range(len(TRUTH))])
def test_one_label_one_class_or_all_rows_give_finite_findings(rows):
    plan = plan_of(labelled(rows))
    assert np.isfinite(plan.findings[VERDICT].estimate[:3]).all()
    assert np.isfinite(plan.stages[2].of_target).all()
