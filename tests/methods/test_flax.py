"""Flax modules, state and schedules, by the examples of docs/adding-a-method.md."""

import re
import sys
from pathlib import Path

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.core import modules
from saim2_jax.core.networks import classification_loss, init_linear
from saim2_jax.methods.contract import Stage
from saim2_jax.methods.registry import make_method
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.research import load_checkpoint
from saim2_jax.training.checkpoints import Checkpoints
from saim2_jax.training.inference import embed, predict
from saim2_jax.training.loop import TrainOptions, train
from tests.reviews import LABELS, SOURCE, TARGET
from tests.support import ROOT, quick_settings, toy_problem

PAGE = (ROOT / "docs" / "adding-a-method.md").read_text("utf-8")
_, LINEN, NNX, MEAN_TEACHER, _ = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PROBLEM, TARGET_LABELS = toy_problem()
either_kind = pytest.mark.parametrize("code", [LINEN, NNX], ids=["linen", "nnx"])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def method_of(code, **settings):
    Path("mine.py").write_text(code, "utf-8")
    return make_method("mine.py", **settings)


def accuracy(method, params):
    return np.mean(predict(method, params, PROBLEM.target).argmax(axis=2) == TARGET_LABELS)


@either_kind
@pytest.mark.slow
def test_a_module_trains_alike_on_either_path_and_comes_back_from_a_checkpoint(code, tmp_path):
    method = method_of(code, **quick_settings("saim2"))
    params = train(method, PROBLEM, [0, 1], TrainOptions(checkpoints=Checkpoints(tmp_path))).params
    assert accuracy(method, params) > 0.7
    found = predict(method, params, PROBLEM.target)
    assert np.abs(found[0] - found[1]).max() > 0.01
    # Outside training, a row's result depends neither on chance nor on the rows beside it.
    np.testing.assert_allclose(predict(method, params, PROBLEM.target[:5]), found[:, :5], atol=1e-5)
    vmapped = train(method, PROBLEM, [0, 1], TrainOptions(path="dense", seeds_per_group=2)).params
    assert np.abs(predict(method, vmapped, PROBLEM.target, "dense") - found).mean() < 0.02

    (folder,) = tmp_path.glob("adapt-*")
    with pytest.raises(InputError, match="If you trust"):
        load_checkpoint(folder)
    np.testing.assert_array_equal(load_checkpoint(folder, "mine.py").by_seed(PROBLEM.target), found)


@pytest.mark.slow
@either_kind
def test_a_model_of_a_module_is_saved_and_loaded(code):
    Path("mine.py").write_text(code)
    model = SAIM2TextClassifier("tfidf", "mine.py", settings=quick_settings("saim2"))
    model.fit(SOURCE, LABELS, TARGET).save("m")
    loaded = SAIM2TextClassifier.load("m", method="mine.py")
    np.testing.assert_array_equal(loaded.predict_proba(TARGET), model.predict_proba(TARGET))


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, rows, train):
        return nn.BatchNorm(not train, momentum=0.5)(rows)


class NormalisedByNnx(nnx.Module):
    def __init__(self, features, rngs):
        self.layers = nnx.List([nnx.BatchNorm(features, momentum=0.5, rngs=rngs)])

    def __call__(self, rows, train):
        return self.layers[0](rows)


class Twice(Stage, kw_only=True):
    name = "twice"

    def terms(self, params, context, key, data):
        both = [data.embed(params, rows) for rows in (data.source, data.target)]
        few, teacher = data.source[:7], jax.tree.map(lambda leaf: leaf + 1, params)
        uncounted = [
            data.embed(teacher, few),
            data.embed(params, few, train=False),
            jax.checkpoint(data.embed)(params, few),
        ]
        return {"loss": classification_loss(params, sum(both), data.labels) + sum(uncounted).mean()}


@pytest.mark.slow
@pytest.mark.parametrize("build", [lambda *_: Normalised(), NormalisedByNnx], ids=["linen", "nnx"])
def test_statistics_follow_their_own_rule_and_not_the_optimiser(build):
    class Mine(SourceOnly, kw_only=True):
        def encoder(self, features, rngs):
            return build(features, rngs)

        def stages(self, problem):
            return [Twice(steps=2, learning_rate=1.0, weight_decay=1.0)]

    state = train(Mine(steps=1), PROBLEM, [0]).params[modules.STATE]
    (mean,) = (leaf for path, leaf in jax.tree.leaves_with_path(state) if "mean" in str(path))
    expected = (1 - 0.5**2) * (PROBLEM.source + PROBLEM.target).toarray().mean(axis=0) / 2
    np.testing.assert_allclose(mean[0], expected, rtol=1e-4)


def test_statistics_that_no_call_could_update_are_refused():
    class Inner(Stage, kw_only=True):
        name = "inner"

        def loss(self, params, context, key, data):
            return jax.checkpoint(data.embed)(params, data.source).mean()

    class Mine(SourceOnly, kw_only=True):
        def encoder(self, features, rngs):
            return Normalised()

        def stages(self, problem):
            return [self.make_stage(Inner)]

    with pytest.raises(InputError, match="would never be updated"):
        train(Mine(steps=1), PROBLEM, [0])


def test_statistics_that_init_puts_among_the_parameters_are_not_trained():
    class Mine(SourceOnly, kw_only=True):
        def init(self, key, features, classes):
            variables = Normalised().init(key, jnp.zeros((1, features)), False)
            return {"norm": variables, "classifier": init_linear(key, features, classes)}

        def embed(self, params, rows):
            return Normalised().apply(params["norm"], rows, False)

    trained = train(Mine(steps=5), PROBLEM, [0], TrainOptions(path="dense")).params["norm"]
    assert (trained["batch_stats"]["BatchNorm_0"]["var"] == 1).all()
    assert (trained["params"]["BatchNorm_0"]["scale"] != 1).all()


class Noise(Stage, kw_only=True):
    """Its terms report what a stage is given."""

    name = "noise"

    def prepare(self, key, params, data):
        return jnp.zeros(())

    def terms(self, params, context, key, data):
        def gap(**mode):
            first, second = (data.embed(params, data.source, **mode) for _ in range(2))
            return jnp.abs(first - second).mean()

        return {
            "training": gap(),
            "resting": gap(train=False),
            "step": 1.0 * data.step,
            "poisson": 1.0 * jax.random.poisson(key, 3.0),
        }

    def update(self, params, context, key, data):
        return context + data.step

    def kept_arrays(self, context):
        return {"sum": context}


@pytest.mark.slow
@either_kind
def test_a_stage_gets_new_dropout_its_step_its_state_and_jaxs_own_keys(code):
    class Mine(type(method_of(code)), kw_only=True):
        def stages(self, problem):
            return [Noise(steps=100, learning_rate=0.0, weight_decay=0.0)]

    (result,) = train(Mine(hidden_units=8), PROBLEM, [0]).stages
    assert (result.terms["training"] > 0.01).all() and (result.terms["resting"] == 0).all()
    assert result.terms["step"].tolist() == [[24.5, 74.5]] and result.kept["sum"] == 4950
    assert result.terms["poisson"].mean() == pytest.approx(3, abs=0.6)


def test_a_schedule_sets_each_steps_rate():
    def trained(steps, rate):
        class Mine(SourceOnly, kw_only=True):
            def stages(self, problem):
                return [super().stages(problem)[0].replace(learning_rate=rate)]

        return train(Mine(steps=steps, hidden_units=8), PROBLEM, [0]).params

    stopping = optax.piecewise_constant_schedule(0.01, {3: 0.0})
    chex.assert_trees_all_close(trained(10, stopping), trained(3, 0.01), atol=1e-6)


@pytest.mark.slow
def test_the_mean_teacher_is_short_and_predicts_with_its_average(tmp_path):
    assert len(MEAN_TEACHER.splitlines()) < 40
    encoder = LINEN[: LINEN.index("class WithLinen")]
    code = encoder + MEAN_TEACHER + "    def encoder(self, features, rngs): return Mlp(8, 0.3)"
    method = method_of(code, pretrain_steps=100)
    trained = train(method, PROBLEM, [0], TrainOptions(checkpoints=Checkpoints(tmp_path)))
    assert accuracy(method, trained.params) > 0.55 and (trained.stages[1].terms["gap"] > 0).all()
    still = method_of(code.replace("teacher, 0.02", "teacher, 0.0"), pretrain_steps=100)
    trained = train(still, PROBLEM, [0], TrainOptions(checkpoints=Checkpoints(tmp_path)))
    chex.assert_trees_all_equal(trained.params, trained.stages[0].params)


@pytest.mark.slow
@pytest.mark.parametrize("base", ["dann.Dann", "dsn.Dsn", "asym.Asym", "saim2_plus.Saim2Plus"])
def test_other_methods_heads_fit_a_module_of_any_width(base):
    name, cls = base.split(".")
    code = NNX.replace("saim2 import Saim2", f"{name} import {cls} as Saim2")
    method = method_of(code.replace("self.hidden_units", "11"), **quick_settings(name))
    params = train(method, PROBLEM, [0]).params
    assert embed(method, params, PROBLEM.target).shape[2] == 11 and accuracy(method, params) > 0.55


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("return Mlp(self.hidden_units, self.dropout)", "return Mlp", "must return a Flax module"),
        ("rows, train):", "rows):", r"mine.py, TypeError.*'train'"),
        ("nn.sigmoid(hidden)", "hidden[:, None]", "one vector for a row"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(old, new, phrase):
    with pytest.raises(InputError, match=phrase):
        train(method_of(LINEN.replace(old, new)), PROBLEM, [0])
