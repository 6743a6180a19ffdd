import jax
import numpy as np
import pytest
import scipy.special

from saim2_jax.core.pseudo_dataset import draw_pseudo_batch
from saim2_jax.core.sliced_wasserstein import random_directions
from saim2_jax.errors import InputError
from saim2_jax.methods.registry import make_method
from saim2_jax.methods.saim2 import TERMS
from saim2_jax.training.loop import TrainOptions, train
from saim2_jax.training.placement import place_problem
from tests.support import loss_of, quick_method, toy_problem

PROBLEM, _ = toy_problem()
DATA = place_problem(PROBLEM, "dense")
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def params():
    pretrained = train(quick_method("saim2"), PROBLEM, [0], TrainOptions(phase="pretrain")).params
    return jax.tree.map(lambda leaf: leaf[0], pretrained)


def embed(params, rows):
    return scipy.special.expit(rows @ params["encoder"]["kernel"] + params["encoder"]["bias"])


def probabilities(params, z):
    logits = z @ params["classifier"]["kernel"] + params["classifier"]["bias"]
    return scipy.special.softmax(logits, axis=1)


def cross_entropy(params, z, labels):
    return -np.log(probabilities(params, z)[np.arange(len(z)), labels]).mean()


def distance(x, y, key):
    directions = np.float64(random_directions(key, 16, 8)).T
    ot = pytest.importorskip("ot")
    return ot.sliced_wasserstein_distance(np.float64(x), np.float64(y), projections=directions) ** 2


def test_the_loss_is_the_four_terms_of_equation_6(params):
    stage = quick_method("saim2", swd_weight=3.0).plan(PROBLEM).stages[1]
    anchor = jax.jit(stage.prepare)(KEY, params, DATA)
    batch_key, pseudo_key, directions_key = jax.random.split(KEY, 3)
    batch = DATA.draw(batch_key, 32, 32)
    source, target = np.split(embed(params, np.asarray(batch.rows)), 2)
    pseudo, labels = draw_pseudo_batch(
        pseudo_key, anchor.pseudo_dataset, anchor.mixture.weights, 32
    )
    terms = [
        cross_entropy(params, source, batch.labels),
        cross_entropy(params, pseudo, labels),
        3 * distance(target, pseudo, directions_key),
        3 * distance(source, pseudo, directions_key),
    ]
    assert min(terms) > 1e-3
    assert jax.jit(loss_of(stage))(params, anchor, KEY, DATA) == pytest.approx(sum(terms), abs=1e-4)
    for name, term in zip(TERMS, terms, strict=True):
        ablated = quick_method("saim2", swd_weight=3.0, without=name).plan(PROBLEM).stages[1]
        loss = jax.jit(loss_of(ablated))(params, anchor, KEY, DATA)
        assert loss == pytest.approx(sum(terms) - term, abs=1e-4)


def test_alignment_only_is_equation_2(params):
    stage = quick_method("alignment_only", swd_weight=3.0).plan(PROBLEM).stages[1]
    batch_key, directions_key = jax.random.split(KEY)
    batch = DATA.draw(batch_key, 32, 32)
    source, target = np.split(embed(params, np.asarray(batch.rows)), 2)
    expected = cross_entropy(params, source, batch.labels)
    expected += 3 * distance(source, target, directions_key)
    assert jax.jit(loss_of(stage))(params, None, KEY, DATA) == pytest.approx(expected, abs=1e-4)


def test_the_pretrained_classifier_is_confident_of_every_pseudo_sample(params):
    stage = quick_method("saim2", tau=0.9).plan(PROBLEM).stages[1]
    samples = jax.jit(stage.prepare)(KEY, params, DATA).pseudo_dataset.samples
    for label, of_class in enumerate(samples):
        assert probabilities(params, of_class)[:, label].min() > 0.9


def test_weight_decay_is_the_gradient_of_a_penalty_on_the_encoders_weights_alone(params):
    optimizer = quick_method("saim2", weight_decay=0.5).plan(PROBLEM).stages[1].optimizer()
    no_gradient = jax.tree.map(np.zeros_like, params)
    _, adam = optimizer.update(no_gradient, optimizer.init(params), params)
    kernel = adam.mu["encoder"].pop("kernel")
    np.testing.assert_allclose(kernel, 0.1 * params["encoder"]["kernel"], rtol=1e-5)
    assert not any(leaf.any() for leaf in jax.tree.leaves(adam.mu))


def test_batches_cover_each_domain_and_stay_within_it():
    batch = DATA.draw(KEY, 3000, 3000)
    source, target = batch.split(np.asarray(batch.rows))
    np.testing.assert_array_equal(target, PROBLEM.target[np.asarray(batch.target_rows)].toarray())
    assert set(batch.target_rows.tolist()) == set(range(120))
    labelled = np.unique(np.column_stack([source, batch.labels]), axis=0)
    expected = np.unique(np.column_stack([PROBLEM.source.toarray(), PROBLEM.labels]), axis=0)
    np.testing.assert_array_equal(labelled, expected)


def test_an_untrained_classifier_is_reported_with_what_was_done():
    trained = train(quick_method("saim2", tau=0.99, pretrain_learning_rate=1e-9), PROBLEM, [0, 1])
    report = "\n".join(trained.warnings)
    assert "is classified correctly after pretraining, so its Gaussian was fitted" in report
    assert "No sample of class 'a' is above tau = 0.99, so its most confident" in report
    assert "(2 of 2 seeds)" in report


def test_a_sound_run_has_no_warnings():
    assert train(quick_method("saim2"), PROBLEM, [0]).warnings == []


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"tau": 1}, r"tau must be in \[0, 1\)"),
        ({"swd_weight": float("inf")}, "swd_weight must be 0 or more"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"tau": "high"}, "tau must be a number"),
        ({"gamma": 1}, "no setting 'gamma'"),
    ],
)
def test_bad_settings_are_refused(settings, phrase):
    with pytest.raises(InputError, match=phrase):
        make_method("saim2", **settings)


def test_the_initial_gain_multiplies_only_the_encoders_weights():
    plain, spread = (quick_method("saim2", initial_gain=g).init(KEY, 64, 3) for g in (1.0, 32.0))
    np.testing.assert_array_equal(spread["encoder"]["kernel"], 32 * plain["encoder"]["kernel"])
    np.testing.assert_array_equal(spread["classifier"]["kernel"], plain["classifier"]["kernel"])
