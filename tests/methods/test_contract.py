"""What every registered method must do."""

import csv
import dataclasses
import functools
import json
from pathlib import Path

import chex
import numpy as np
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.datasets import catalogue, tasks
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.experiments.run import Run, execute
from saim2_jax.methods.identity import revisions
from saim2_jax.methods.registry import METHODS
from saim2_jax.training.checkpoints import Checkpoints
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import TrainOptions, train
from tests.support import quick_flags, quick_method, quick_settings, toy_problem, toy_token_problem

QUICK = "saim2", "saim2_plus", "self_training", "source_only"
pytestmark = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in METHODS]
)
NUMBERS = json.loads(Path(__file__).with_name("numbers.json").read_text())
PROBLEM, TARGET_LABELS = toy_problem(classes=3)


def problem_for(name):
    return toy_token_problem(classes=3)[0] if quick_method(name).token_limits() else PROBLEM


def probabilities(name, seeds, path="sparse", **options):
    method, problem = quick_method(name), problem_for(name)
    params = train(method, problem, seeds, TrainOptions(path=path, **options)).params
    return predict(method, params, problem.target, path)


@functools.cache
def ten_seeds(name):
    return probabilities(name, range(10))


def test_learns_three_classes(name):
    assert ten_seeds(name).shape == (10, len(TARGET_LABELS), 3)
    np.testing.assert_allclose(ten_seeds(name).sum(axis=2), 1, atol=1e-5)
    assert np.mean(ten_seeds(name).argmax(axis=2) == TARGET_LABELS) > 0.55


def test_numbers_change_only_with_a_revision(name):
    """If they have, see "Changing a shipped method" in docs/internals.md."""
    now = ten_seeds(name)[:, :8, 0].mean(axis=0, dtype=float).round(4).tolist()
    revision = ", ".join([name, *(f"{k} {v}" for k, v in revisions(quick_method(name)).items())])
    assert revision in NUMBERS, f'Add to numbers.json: "{revision}": {now}'
    np.testing.assert_allclose(now, NUMBERS[revision], atol=3e-3)


def test_seeds_differ(name):
    distinct = len({seed.tobytes() for seed in ten_seeds(name)})
    assert distinct == (1 if name == "self_training" else 10)  # That one draws nothing at random.


def test_seed_3_alone_is_seed_3_of_ten(name):
    np.testing.assert_array_equal(probabilities(name, [3])[0], ten_seeds(name)[3])


def test_one_vmap_of_ten_seeds_on_the_dense_path_agrees(name):
    """As a GPU runs it. Rounding differs, and Adam amplifies that."""
    dense = probabilities(name, range(10), path="dense", seeds_per_group=10)
    assert np.abs(dense - ten_seeds(name)).mean(axis=(1, 2)).max() < 2e-3


def test_resumed_equals_uninterrupted(name, tmp_path):
    first_stage = TrainOptions("sparse", checkpoints=Checkpoints(tmp_path), phase="pretrain")
    train(quick_method(name), problem_for(name), [3], first_stage)
    resumed = probabilities(name, [3], checkpoints=Checkpoints(tmp_path), phase="adapt")
    np.testing.assert_array_equal(resumed[0], ten_seeds(name)[3])


def test_scrambling_all_target_labels_changes_no_prediction_and_no_scorer(
    name, tmp_path, monkeypatch
):
    def scrambled(locate, domain, role):
        split = SYNTHETIC.read(locate, domain, role)
        if domain == "novels":
            return split
        return split._replace(labels=np.random.default_rng(0).integers(2, size=split.size))

    spec = tasks.TaskSpec("synthetic", "novels:gadgets", transductive=True)
    run = Run(spec, quick_method(name), range(1))
    honest = execute(run, tmp_path / "honest")
    monkeypatch.setitem(
        catalogue.DATASETS, "synthetic", dataclasses.replace(SYNTHETIC, read=scrambled)
    )
    other = execute(run, tmp_path / "scrambled")
    assert other["accuracy"] != honest["accuracy"]
    assert other["selection"] == honest["selection"] and len(other["selection"]) >= 4
    chex.assert_trees_all_equal(
        *(np.load(path)["probabilities"] for path in tmp_path.glob("*/predictions.npz"))
    )


def test_every_setting_is_in_the_help(name, saim2):
    status, help_text, _ = saim2("run", f"--method={name}", "--help")
    assert status == 0
    for field in dataclasses.fields(METHODS[name]):
        assert f"--{field.name}" in help_text


@pytest.mark.slow
def test_a_model_saved_by_fit_predicts_as_one_in_memory(name, saim2, tmp_path):
    """On the rows of the test of scrambled labels, so that nothing is compiled again."""
    roles = {"source": "novels", "pool": "gadgets", "test": "gadgets"}
    source, pool, test = (SYNTHETIC.read(None, domain, role) for role, domain in roles.items())
    for role, split in zip(roles, (source, pool, test), strict=True):
        rows = (f"{text},{label}\n" for text, label in zip(*split, strict=True))
        (tmp_path / f"{role}.csv").write_text("text,label\n" + "".join(rows))
    files = "--source=source.csv", "--target=pool.csv", "--target=test.csv", "--model=model"
    status, _, stderr = saim2("fit", *files, "--features=tfidf", "--seeds=1", *quick_flags(name))
    assert status == 0, stderr
    assert saim2("predict", "--model=model", "--input=test.csv", "--output=out.csv")[0] == 0
    assert saim2("evaluate", "--model=model", "--input=test.csv")[0] == 0

    model = SAIM2TextClassifier("tfidf", name, settings=quick_settings(name), seeds=1)
    expected = model.fit(*source, pool.documents + test.documents).predict_proba(test.documents)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        written = [(int(r["prediction"]), float(r["confidence"])) for r in csv.DictReader(file)]
    np.testing.assert_allclose(written, np.c_[expected.argmax(1), expected.max(1)], atol=1e-4)
