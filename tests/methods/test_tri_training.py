import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from saim2_jax.methods.mt_tri import majority_vote
from saim2_jax.methods.tri_training import HEADS, PseudoLabels
from saim2_jax.training.loop import train
from saim2_jax.training.placement import place_problem
from tests.support import loss_of, quick_method, toy_problem

PROBLEM, KEY = toy_problem()[0], jax.random.key(0)
# Each head's probability of class 1, for four rows.
POSITIVE = np.array([[0.95, 0.80, 0.95, 0.05], [0.60, 0.80, 0.20, 0.30], [0.10, 0.99, 0.70, 0.40]])
PROBABILITIES = jnp.stack([1 - POSITIVE, POSITIVE], axis=2)


def taught(name):
    """What each head is to learn of the four rows; -1 is nothing."""
    labels, accepted = quick_method(name, threshold=0.9).stages(PROBLEM)[1].label(PROBABILITIES)
    return np.where(accepted, labels, -1).tolist()


def test_asym_labels_where_the_first_two_heads_agree_and_one_is_confident():
    assert taught("asym") == [[1, -1, -1, 0]] * 3


def test_mt_tri_teaches_each_head_by_the_other_two():
    assert taught("mt_tri") == [[-1, 1, -1, -1], [-1, 1, 1, 0], [1, -1, -1, 0]]


def test_two_unsure_heads_outvote_a_sure_one():
    outvoted, split = [[0.4, 0.6, 0], [0.2, 0.7, 0.1], [1, 0, 0]], np.eye(3) * 0.7 + 0.1
    voted = majority_vote(jnp.stack([jnp.array(outvoted), split], axis=1))
    np.testing.assert_allclose(voted, [[0.3, 0.65, 0.05], [1 / 3] * 3], atol=1e-6)


@pytest.mark.parametrize(("name", "expected"), [("asym", 1 + 2 + 2 + 0), ("mt_tri", 1 + 4 + 4 + 0)])
def test_penalty_on_the_product_of_two_heads_weights(name, expected):
    first, second = np.array([[1.0, 0], [0, 2]]), np.array([[-1.0, 2], [1, 0]])
    params = {"first_head": {"kernel": first}, "second_head": {"kernel": second}}
    for stage in quick_method(name, penalty_weight=0.5).stages(PROBLEM):
        assert stage.penalty(params) == 0.5 * expected


def test_the_labelled_set_grows_by_rounds():
    method, data = quick_method("asym", rounds=4, threshold=0.0), place_problem(PROBLEM)
    params = method.init(KEY, 64, 3)
    params["second_head"] = params["first_head"]
    contexts = [stage.prepare(KEY, params, data) for stage in method.stages(PROBLEM)[1:]]
    assert [context.accepted[2].sum() for context in contexts] == [30, 60, 90, 120]


def test_two_heads_learn_from_both_domains_and_the_third_from_the_target_alone():
    method = quick_method("mt_tri", penalty_weight=0.0, batch_size=20_000)
    params, rng = method.init(KEY, 64, 3), np.random.default_rng(0)
    # Heads that favour class 2 and a target labelled 0, so that the domains' losses are far apart.
    for head in HEADS:
        params[head]["bias"] = jnp.array([-3.0, 0, 3])
    context = PseudoLabels(np.zeros((3, 120), int), rng.random((3, 120)) < [[0.3], [0.6], [0.8]])

    def losses(head, rows, labels):
        logits = (
            method.embed(params, rows.toarray()) @ params[head]["kernel"] + params[head]["bias"]
        )
        return -scipy.special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels]

    expected = 0
    for head, labels, accepted in zip(HEADS, *context, strict=True):
        source = [] if head == "classifier" else losses(head, PROBLEM.source, PROBLEM.labels)
        expected += np.mean([*source, *losses(head, PROBLEM.target, labels)[accepted]])
    loss = jax.jit(loss_of(method.stages(PROBLEM)[1]))(params, context, KEY, place_problem(PROBLEM))
    assert loss == pytest.approx(expected, rel=0.01)


def test_a_threshold_that_nothing_clears_is_reported():
    method = quick_method("asym", threshold=0.999999999)
    assert "no target row was labelled 'a'" in train(method, PROBLEM, [0]).warnings[0]
