"""Training the top layers of a pretrained encoder, which here is tiny and random."""

import json
from pathlib import Path

import numpy as np
import optax
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.methods.pretraining import Pretraining
from saim2_jax.methods.source_only import SourceOnly
from saim2_jax.research import TaskSpec, load_task
from saim2_jax.training.checkpoints import Checkpoints
from saim2_jax.training.fitting import Ensemble
from saim2_jax.training.loop import TrainOptions, train
from saim2_jax.training.tuning import TUNED
from tests.cli.arguments import overruled
from tests.reviews import LABELS, SOURCE, TARGET, read_csv, write_csv
from tests.support import assert_refused, quick_flags, quick_method


def task_of(features, layers=1, examples=False, **options):
    spec = TaskSpec("synthetic", "novels:gadgets", features, tune_layers=layers, **options)
    return load_task(spec, takes_examples=examples)


@pytest.mark.parametrize(("layers", "more"), [(1, ""), (2, "+tfidf")])
def test_the_top_starts_by_giving_the_frozen_features(tiny, layers, more):
    rows = task_of(tiny + more, layers).test[:50]
    frozen = rows.frozen.toarray() if more else rows.frozen
    np.testing.assert_allclose(rows.features(rows.tuning.params), frozen, atol=2e-3)


@pytest.mark.slow
def test_all_layers_learn_and_only_the_tuned_stage_is_new(tiny, tmp_path):
    task, method, ran = (
        task_of(tiny, 2, tune_steps=60, tune_rate=3e-4),
        quick_method("saim2"),
        set(),
    )
    frozen = train(
        method,
        task.problem.replace(tuning=None),
        [0],
        TrainOptions(checkpoints=Checkpoints(tmp_path)),
    )
    options = {"options": TrainOptions(checkpoints=Checkpoints(tmp_path))}
    options["progress"] = lambda what, *_: ran.add(what)
    tuned = train(method, task.problem, [0], **options)
    assert ran == {"saim2: adapt"}
    for name, layer in tuned.params[TUNED].items():
        assert (
            np.abs(
                layer["inner"]["kernel"][0] - task.problem.tuning.params[name]["inner"]["kernel"]
            ).max()
            > 1e-3
        )
    assert tuned.stages[1].losses[0, -4:].mean() < 0.9 * frozen.stages[1].losses[0, -1]

    model = Ensemble(method, tuned.params, 1.0)  # It predicts through the layers that it learnt.
    assert np.abs(model.by_seed(task.test) - model.by_seed(task.test.frozen)).mean() > 0.005
    ran.clear()
    again = Ensemble(method, train(method, task.problem, [0], **options).params, 1.0)
    assert not ran and (again.by_seed(task.test) == model.by_seed(task.test)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dsn", "tat", "mt_tri", "logistic", "saim2_plus"])
def test_a_method_need_not_know_of_it(tiny, name):
    method = quick_method(name, steps=10, **{"pretrain_steps": 5} if name == "mt_tri" else {})
    task = task_of(tiny, examples=method.takes_examples, tune_steps=None if name == "mt_tri" else 5)
    params = train(method, task.problem, [0, 1], TrainOptions(seeds_per_group=2)).params
    first, second = params[TUNED]["layer 0"]["inner"]["kernel"]
    assert (first != second).any()
    assert Ensemble(method, params, 1.0).by_seed(task.test[:9]).shape == (2, 9, 2)


@pytest.mark.slow
def test_the_layers_have_their_own_adam_and_only_the_last_steps(tiny):
    """Adam's first step moves each weight by its rate."""

    class Masked(Pretraining, kw_only=True):
        def descent(self):  # These labels name the method's own parameters and no others.
            parts = {"trained": optax.sgd(0.1), "frozen": optax.set_to_zero()}
            return optax.partition(parts, {"encoder": "trained", "classifier": "frozen"})

    class Mine(SourceOnly, kw_only=True):
        def stages(self, problem):
            return [self.make_stage(Masked)]

    problem = task_of(tiny, tune_steps=1, tune_rate=1e-3).problem
    params = train(Mine(steps=4, batch_size=8, hidden_units=8), problem, [0]).params
    before = problem.tuning.params["layer 0"]["inner"]["kernel"]
    moved = np.abs(params[TUNED]["layer 0"]["inner"]["kernel"][0] - before)
    assert moved.max() == pytest.approx(1e-3, rel=0.01)
    assert params["encoder"]["bias"].any() and not params["classifier"]["bias"].any()


@pytest.mark.slow
def test_a_sweep_tunes_the_control_too_and_holds_source_rows_out(saim2, tiny, own_domains):
    task = "--dataset=shop", "--task=novels:gadgets", f"--features={tiny}", "--seeds=1"
    assert saim2("sweep", *task, *quick_flags(), "--tune_layers=0,1")[0] == 0
    results = [json.loads(path.read_text()) for path in Path("runs").rglob("result.json")]
    assert results[0]["source_only"] == results[1]["source_only"]
    assert results[0]["scores"]["control"] != results[1]["scores"]["control"]
    assert [len(result["selection"]) for result in results] == [5, 5]


@pytest.mark.slow
def test_fit_saves_the_tuned_layers(saim2, tiny):
    write_csv(Path("s.csv"), text=SOURCE, label=LABELS)
    write_csv(Path("t.csv"), text=TARGET)
    fit = "fit", "--source=s.csv", "--target=t.csv", f"--features={tiny}", *quick_flags()
    tune = "--tune_layers=1", "--tune_steps=20", "--tune_rate=0.003"
    assert saim2(*fit, "--model=frozen")[0] == saim2(*fit, *tune, "--model=tuned")[0] == 0
    frozen, tuned = (SAIM2TextClassifier.load(name) for name in ("frozen", "tuned"))
    assert tuned.tune_layers == 1 and "tuned embeddings" in tuned.featurizer_.describe()
    vectors = [model.featurizer_.transform(TARGET) for model in (frozen, tuned)]
    assert np.abs(vectors[0] - vectors[1]).mean() > 0.005
    assert saim2("predict", "--model=tuned", "--input=t.csv", "--output=p.csv")[0] == 0
    again = SAIM2TextClassifier(**tuned.get_params()).fit(SOURCE, LABELS, TARGET)
    confidences = [float(row["confidence"]) for row in read_csv(Path("p.csv"))]
    np.testing.assert_allclose(confidences, again.predict_proba(TARGET).max(axis=1), atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--tune_layers=3"], "the encoder has 2"),
        (["--tune_layers=-1"], "whole number from 0"),
        (["--tune_steps=5"], "need tune_layers"),
        (["--tune_layers=1", "--tune_rate=0"], "between 0 and 1"),
        (["--tune_layers=1", "--features=tfidf"], "must be one"),
    ],
)
def test_a_wrong_request_gets_one_line(saim2, tiny, flags, phrase):
    assert_refused(saim2(*overruled(["run", f"--features={tiny}"], *flags)), phrase)
