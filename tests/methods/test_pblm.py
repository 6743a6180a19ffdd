"""PBLM, its refinement TRL, and their control."""

import itertools

import chex
import jax
import numpy as np
import pytest

from saim2_jax import SAIM2Classifier, SAIM2TextClassifier
from saim2_jax.errors import InputError
from saim2_jax.features.pivots import Pivots
from saim2_jax.methods.pblm import PivotModelling, pivot_outputs
from saim2_jax.methods.registry import baseline_of, make_method
from saim2_jax.training.loop import TrainOptions, train
from saim2_jax.training.placement import place_problem
from tests.support import assert_refused, loss_of, quick_method, toy_problem, toy_token_problem

PROBLEM, KEY = toy_token_problem()[0], jax.random.key(0)


def test_trl_names_more_pivots_at_each_stage_and_ends_as_pblm():
    pivots = Pivots(np.zeros((4, 2)), classes=np.array([1, 0, 0, 1]))
    outputs = [
        pivot_outputs(pivots, exposure, classes=2).tolist()
        for exposure in make_method("trl", refinements=2).exposures()
    ]
    assert outputs == [[0, 2, 1, 1, 2], [0, 3, 4, 1, 2], [0, 3, 4, 5, 6]]
    assert make_method("pblm").exposures() == [1]


def test_a_stage_starts_from_the_frequencies_of_its_own_outputs():
    """These are none and 3 classes at first, then none and 12 pivots."""
    method, data = quick_method("trl"), place_problem(PROBLEM)
    params, prepare = method.init(KEY, 16, 3), jax.jit(PivotModelling.prepare)
    first, last = (prepare(stage, KEY, params, data) for stage in method.stages(PROBLEM)[:-1])
    assert np.flatnonzero(np.isfinite(first)).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(np.isfinite(last)).tolist() == [0, *range(4, 16)]
    assert first[0] == last[0] == last.max()


def test_a_pivots_weights_are_its_own_plus_those_of_its_class():
    """Of two pivots of class 1, the first is named, as output 3, and the second is not."""
    pivots = Pivots(np.zeros((2, 2)), classes=np.array([1, 1]))
    outputs, kinds = (pivot_outputs(pivots, exposure, classes=2) for exposure in (0.5, 0))
    stage = quick_method("pblm", class_sharing=2).stages(PROBLEM)[0]
    heads = {"kernel": [[[1, 2, 3, 4, 5]]], "shared": [[[10, 20, 30]]], "bias": [[0] * 5]}
    heads = {name: np.array(leaf, np.float32) for name, leaf in heads.items()}
    logits = stage.replace(outputs=outputs, kinds=kinds).logits(heads, np.ones((1, 1)))
    assert logits[0, outputs].tolist() == [21, 64, 63]


def test_an_inherited_softmax_starts_where_the_stage_before_ended():
    """Every pivot has the logit that it, or the class that stood for it, had then."""
    method, rng = quick_method("trl", refinements=2, inherit_softmax=True), np.random.default_rng(0)
    stages = method.stages(PROBLEM)[:-1]
    heads = jax.tree.map(np.array, method.init(KEY, 16, 3)["pivot_heads"])
    states = rng.normal(size=(2, method.lstm_units)).astype(np.float32)
    logits = jax.jit(lambda stage, heads: stage.logits(heads, states)[:, stage.outputs])
    for before, after in itertools.pairwise(stages):
        for leaf in heads.values():
            leaf[before.head] = rng.normal(size=leaf.shape[1:])
        np.testing.assert_allclose(logits(after, heads), logits(before, heads), atol=1e-4)
    slopes = jax.grad(lambda heads: logits(stages[-1], heads).sum())(heads)["kernel"]
    assert slopes.any(axis=(1, 2)).tolist() == [False, False, True]


@pytest.mark.slow
def test_the_lstm_learns_pivots_and_is_then_frozen():
    trained = train(quick_method("trl"), PROBLEM, [0], TrainOptions(path="sparse"))
    first, last, final = (stage.params for stage in trained.stages)
    assert (first["lstm"]["recurrent"] != last["lstm"]["recurrent"]).all()
    chex.assert_trees_all_equal(first["encoder"], last["encoder"])
    chex.assert_trees_all_equal(last["lstm"], final["lstm"])
    assert (last["encoder"]["kernel"] != final["encoder"]["kernel"]).any()


def test_kept_states_give_the_loss_and_gradient_of_recomputed_ones():
    method, data = quick_method("pblm"), place_problem(PROBLEM)
    params, stage = method.init(KEY, 16, 3), method.stages(PROBLEM)[-1]
    kept, recomputed = (
        jax.jit(jax.value_and_grad(loss_of(stage)))(params, states, KEY, data)
        for states in (stage.prepare(KEY, params, data), None)
    )
    chex.assert_trees_all_close(kept, recomputed, atol=1e-6)


def test_the_baseline_is_the_same_network_without_pivots():
    sizes = {"lstm_units": 7, "hidden_units": 5, "max_length": 9}
    assert baseline_of(make_method("trl", steps=1, **sizes)) == make_method("lstm_cnn", **sizes)


@pytest.mark.parametrize("name", ["pblm", "trl"])
def test_word_counts_are_refused_with_the_data_set_to_use(name, saim2, real_data):
    outcome = saim2("run", f"--method={name}", "--task=K2E", f"--data_dir={real_data}")
    assert_refused(outcome, "words in order", "amazon5k", "--dataset=sorted_data_acl")


def test_other_features_are_refused():
    problem = toy_problem()[0]
    source, labels, target = problem.source, problem.labels, problem.target
    with pytest.raises(InputError, match="words in order"):
        SAIM2Classifier("pblm").fit(source, labels, target)
    with pytest.raises(InputError, match="words in order"):
        SAIM2TextClassifier("a-model", "pblm").fit(["good", "bad"] * 3, [1, 0] * 3)
