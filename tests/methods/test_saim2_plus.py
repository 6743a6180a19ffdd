import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from saim2_jax.methods.problem import Problem
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import train
from tests.support import documents, quick_method, toy_problem

PROBLEM, _ = toy_problem()
TARGET, SKEWED_LABELS = documents([0.8, 0.1, 0.1], domain=1)
SKEWED = Problem(*documents([1 / 3] * 3, domain=0), TARGET, ("a", "b", "c"), "terms")
TRUE_SHARES = "a=0.8,b=0.1,c=0.1"


def probabilities(name, rows=SKEWED.target, **settings):
    method = quick_method(name, **settings)
    return predict(method, train(method, SKEWED, [0]).params, rows)[0]


def accuracy(name, **settings):
    return np.mean(probabilities(name, **settings).argmax(axis=1) == SKEWED_LABELS)


@pytest.mark.slow
def test_the_papers_method_fails_on_a_skewed_target_unless_it_is_told_the_shares():
    assert accuracy("saim2", target_prior=TRUE_SHARES) > accuracy("saim2") + 0.05


def test_saim2_plus_needs_no_telling():
    assert accuracy("saim2_plus") > accuracy("saim2") + 0.15


def test_the_mean_probabilities_are_the_assumed_shares():
    found = probabilities("saim2_plus", target_prior=TRUE_SHARES, favour_rare_classes=False)
    np.testing.assert_allclose(found.mean(axis=0), [0.8, 0.1, 0.1], atol=0.04)


def test_the_decision_prior_follows_bayes_rule():
    settings = {"target_prior": TRUE_SHARES, "calibration_steps": 400, "favour_rare_classes": False}
    plain = probabilities("saim2_plus", **settings)
    expected = plain / [0.8, 0.1, 0.1]
    expected /= expected.sum(axis=1, keepdims=True)
    balanced = probabilities("saim2_plus", decision_prior="balanced", **settings)
    assert np.abs(balanced - expected).mean() < 0.3 * np.abs(plain - expected).mean()


def test_no_warning_speaks_of_the_pseudo_dataset():
    warnings = {
        name: train(quick_method(name, tau=0.9999999), SKEWED, [0]).warnings
        for name in ("saim2", "saim2_plus")
    }
    assert warnings["saim2"] and not warnings["saim2_plus"]


def test_the_network_ends_at_the_linear_heads_probabilities():
    decisions = quick_method("saim2_plus").self_training().solve(SKEWED).trained.probabilities
    gaps = [
        np.abs(probabilities("saim2_plus", calibration_steps=n) - decisions).mean()
        for n in (0, 200)
    ]
    assert gaps[1] < min(0.05, gaps[0] / 2)


def test_shares_far_from_the_estimate_are_used_but_questioned():
    plan = quick_method("saim2_plus", target_prior="a=0.05,b=0.05,c=0.9").plan(SKEWED)
    assert plan.findings["target_shares"] == {"a": 0.05, "b": 0.05, "c": 0.9}
    assert any("points from those estimated" in warning for warning in plan.warnings)


def test_a_target_in_other_words_is_reported():
    source = scipy.sparse.hstack([PROBLEM.source, 0 * PROBLEM.source], format="csr")
    target = scipy.sparse.hstack([0 * PROBLEM.target, PROBLEM.target], format="csr")
    plan = quick_method("saim2_plus").plan(PROBLEM.replace(source=source, target=target))
    assert any("Little carries over" in warning for warning in plan.warnings)


@pytest.mark.parametrize("fallback", [True, False])
def test_where_the_data_contradict_the_papers_assumption_it_falls_back_and_says_so(fallback):
    method = quick_method("saim2_plus", target_prior="source", fallback=fallback)
    _, findings, warnings = method.plan(SKEWED)
    assert findings["fell_back"] == fallback
    assert "points from those estimated" in warnings[0]
    assert ("was not adapted" in warnings[0]) == fallback


def test_falling_back_undoes_the_harm():
    harmed = accuracy("saim2_plus", target_prior="source", fallback=False)
    assert accuracy("saim2_plus", target_prior="source") > harmed + 0.1


@pytest.mark.parametrize("kind", ["empty rows", "one row repeated", "a class of one row"])
@pytest.mark.parametrize("offset", [0, 1], ids=["terms", "dense"])
def test_degenerate_problems_give_finite_guidance(kind, offset):
    source, target = PROBLEM.source.toarray() + offset, PROBLEM.target.toarray() + offset
    problem = PROBLEM.replace(
        source=source, target=target, kind="embeddings" if offset else "terms"
    ).replace(
        **{
            "empty rows": {"target": 0 * target},
            "one row repeated": {"target": target[[0] * 30]},
            "a class of one row": {"labels": np.r_[2, PROBLEM.labels[1:] % 2]},
        }[kind]
    )
    plan = quick_method("saim2_plus").plan(problem)
    assert np.isfinite(list(plan.findings["share_intervals"].values())).all()
    np.testing.assert_allclose(plan.stages[2].of_target.sum(axis=1), 1, atol=1e-5)
    assert np.isfinite(plan.stages[1].weight_decay).all()


@pytest.mark.slow
def test_a_real_skewed_task_gains_over_source_only(saim2, real_data):
    skew = "--target_positive_share=0.9", "--test_positive_share=0.9"
    flags = "--task=B2K", "--seeds=1", "--workdir=out", f"--data_dir={real_data}"
    assert saim2("run", "--method=saim2_plus", *skew, *flags)[0] == 0
    result = json.loads(Path("out/result.json").read_text())
    final, source_only = (result["scores"][model] for model in ("final", "source_only"))
    assert final["macro_f1"]["mean"] > source_only["macro_f1"]["mean"] + 3
    assert result["findings"]["target_shares"]["positive"] > 0.75
