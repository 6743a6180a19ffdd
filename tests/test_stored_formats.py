"""What a release stored must open whole in every later one. Never regenerate those files."""

import json
from pathlib import Path

import numpy as np
import pytest

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.experiments.results import read_result
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import make_method
from saim2_jax.research import TaskSpec, load_checkpoint, load_task
from saim2_jax.training.checkpoints import Checkpoints
from saim2_jax.training.inference import predict
from saim2_jax.training.loop import TrainOptions, train
from tests.reviews import read_csv, skip_without_embeddings
from tests.support import ROOT

STORED = ROOT / "tests" / "stored_v1"
FORMAT_3 = ROOT / "tests" / "stored_v3"  # Models of format 3, and a run of format 2.
RELEASED = ROOT / "tests" / "stored_v3_released"  # Written by release 0.2.0 itself.
TEXTS = ["sturdy and quiet", "It LEAKS, and it isn't good!", ""]


def both_probabilities(model, texts):
    """The adapted model's, and the unadapted one's."""
    try:
        return [each.predict_proba(texts) for each in (model, model.unadapted())]
    except InputError as error:
        skip_without_embeddings(str(error))
        raise


def test_a_model_predicts_as_it_did():
    model = SAIM2TextClassifier.load(STORED / "model")
    assert model.classes_.tolist() == ["negative", "positive"]
    probabilities = both_probabilities(model, TEXTS)
    np.testing.assert_allclose(probabilities, np.load(STORED / "probabilities.npy"), atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        *("taught", "adapted", "stars"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("english", "joined")),
    ],
)
def test_a_model_of_format_2_predicts_and_counts_as_it_did(name, tmp_path):
    folder = ROOT / "tests" / "stored_v2"
    stored = json.loads((folder / "expected.json").read_text())
    expected, texts, target = stored["models"][name], stored["texts"], stored["target"]
    SAIM2TextClassifier.load(folder / name).save(tmp_path / name)
    for model in (SAIM2TextClassifier.load(place / name) for place in (folder, tmp_path)):
        adapted, unadapted = both_probabilities(model, texts)
        assert model.classes_.tolist() == expected["classes"]
        np.testing.assert_allclose(adapted, expected["adapted"], atol=1e-3)
        np.testing.assert_allclose(unadapted, expected["unadapted"], atol=1e-3)
        if "ratings" in expected:
            np.testing.assert_allclose(model.predict_rating(texts), expected["ratings"], atol=1e-3)
        assert model.shares_.level == expected["shares_"]["level"]
        for label, share in expected["shares_"]["shares"].items():
            assert model.shares_.shares[label] == pytest.approx(share, abs=0.05)
        # Format 2 does not know its target's rows, so they count as new ones, which are less sure.
        of_target, slack = model.shares(target), 2 if name == "adapted" else 0.05
        assert of_target.level == expected["of_target"]["level"]
        for label, (estimate, low, high) in expected["of_target"]["shares"].items():
            found = of_target.shares[label]
            assert found.estimate == pytest.approx(estimate, abs=slack)
            assert low - 9 <= found.low <= low + slack and high - slack <= found.high <= high + 9
        for label, share in model.shares(target[30:70]).shares.items():
            assert share.estimate == pytest.approx(expected["of_part"]["shares"][label][0], abs=5)
    assert model.adapt(target).classes_.tolist() == expected["classes"]


@pytest.mark.parametrize("name", ["taught", pytest.param("shortcut", marks=pytest.mark.slow)])
def test_a_model_of_format_3_predicts_and_counts_as_it_did(name):
    stored = json.loads((FORMAT_3 / "expected.json").read_text())
    expected, model = stored["models"][name], SAIM2TextClassifier.load(FORMAT_3 / name)
    found = both_probabilities(model, stored["texts"])
    slack = 0.05 if name == "shortcut" else 1e-3  # Not every processor rounds to 8 bits.
    np.testing.assert_allclose(found, [expected["adapted"], expected["unadapted"]], atol=slack)
    for key, found in {
        "shares_": model.shares_,
        "of_texts": model.shares(stored["target"]),
    }.items():
        assert found.level == expected[key]["level"]
        for label, share in expected[key]["shares"].items():
            assert found.shares[label] == pytest.approx(share, abs=30 * slack)


@pytest.mark.parametrize(
    "name",
    [
        "neutral",
        "stars",
        "french",
        "saim2",
        "adapted",
        pytest.param("english", marks=pytest.mark.slow),
    ],
)
def test_a_model_of_release_0_2_0_predicts_counts_and_adapts(name, tmp_path):
    stored = json.loads((RELEASED / "expected.json").read_text())
    expected, texts = stored["models"][name], stored["texts"]
    files = {
        f"of_{name}": [row["text"] for row in read_csv(ROOT / "examples" / f"{file}.csv")]
        for name, file in {"gadgets": "gadgets", "later": "gadgets_later"}.items()
    }
    slack = 0.05 if name == "english" else 1e-3  # Not every processor rounds to 8 bits.
    SAIM2TextClassifier.load(RELEASED / name).save(tmp_path / name)
    for model in (SAIM2TextClassifier.load(place / name) for place in (RELEASED, tmp_path)):
        assert model.classes_.tolist() == expected["classes"]
        found = both_probabilities(model, texts)
        np.testing.assert_allclose(found, [expected["adapted"], expected["unadapted"]], atol=slack)
        shares = model.shares_ and {k: list(share) for k, share in model.shares_.shares.items()}
        assert shares == (expected["shares_"] and expected["shares_"]["shares"])
        for key, rows in files.items():
            for label, (estimate, low, high) in model.shares(rows).shares.items():
                was, was_low, was_high = expected[key]["shares"][label]
                assert was_low <= estimate <= was_high and low <= was <= high

    model.adapt(files["of_later"]).save(tmp_path / "adapted again")
    later = SAIM2TextClassifier.load(tmp_path / "adapted again")
    np.testing.assert_allclose(both_probabilities(later, texts)[1], found[1], atol=1e-5)
    assert np.abs(later.predict_proba(texts) - found[0]).mean() < 0.05
    assert (later.shares_ is None) == (name == "french")


@pytest.mark.parametrize("name", ["adapted", pytest.param("bridged", marks=pytest.mark.slow)])
def test_a_model_of_format_4_predicts_abstains_and_counts_as_it_did(name):
    folder = ROOT / "tests" / "stored_v4"
    stored = json.loads((folder / "expected.json").read_text())
    expected, model = stored["models"][name], SAIM2TextClassifier.load(folder / name)
    slack = 0.05 if name == "bridged" else 1e-3  # Not every processor rounds to 8 bits.
    found = both_probabilities(model, stored["texts"])
    np.testing.assert_allclose(found, [expected["adapted"], expected["unadapted"]], atol=slack)
    assert model.predict(stored["texts"]).tolist() == expected["labels"]
    gadgets = [row["text"] for row in read_csv(ROOT / "examples" / "gadgets.csv")]
    for key, shares in {"shares_": model.shares_, "of_gadgets": model.shares(gadgets)}.items():
        for label, share in expected[key].items():
            estimate, low, high = np.subtract(shares.shares[label], share)
            assert abs(estimate) <= 50 * slack
            # Another file's interval has since become wider with tf-idf, and never narrower.
            wider = 10 * (key == "of_gadgets" and name != "bridged")
            assert all(-50 * slack <= gain <= wider + 50 * slack for gain in (-low, high))


def test_a_run_of_the_released_saim2_plus_opens():
    (folder,) = RELEASED.glob("run/checkpoints/calibrate-*")
    task = load_task(TaskSpec("synthetic", "novels:gadgets"), takes_examples=True)
    assert read_result(RELEASED / "run")["method"] == "saim2_plus"
    with np.load(RELEASED / "run" / "predictions.npz") as stored:
        found = load_checkpoint(folder).by_seed(task.test)
        np.testing.assert_allclose(found, stored["probabilities"], atol=1e-4)


def test_a_run_of_format_2_keeps_its_control_and_the_scale_of_its_checkpoint():
    result = read_result(FORMAT_3 / "run")
    assert (result["scale"], result["control"]["mean"]) == (1 / 16, 100)
    rows = np.float32(np.arange(192, 384).reshape(48, 4) % 7 * 2)
    (folder,) = FORMAT_3.glob("run/checkpoints/adapt-*")
    with np.load(FORMAT_3 / "run" / "predictions.npz") as stored:
        found = load_checkpoint(folder).by_seed(rows)
        np.testing.assert_allclose(found, stored["probabilities"], atol=1e-4)


def test_a_result_is_read():
    result = read_result(STORED / "run")
    assert (result["task"], result["method"]) == ("novels:gadgets", "saim2")
    assert len(result["accuracy"]["per_seed"]) == 2


def resume(folder, progress):
    """With every setting spelt out, as defaults may change, and data that is exact everywhere."""
    rows = np.float32(np.arange(96).reshape(24, 4) % 7 / 8)
    problem = Problem(rows[:12], np.int64(rows[:12, 0] > 0.3), rows[12:], ("a", "b"))
    method = make_method(
        "saim2",
        **{"hidden_units": 3, "batch_size": 8, "tau": 0.5, "swd_weight": 1, "projections": 4},
        **{"pretrain_steps": 50, "pretrain_learning_rate": 0.1, "pretrain_weight_decay": 0},
        **{"steps": 50, "learning_rate": 0.01, "weight_decay": 0, "pseudo_samples": 8},
    )
    trained = train(
        method, problem, [0, 1], TrainOptions(checkpoints=Checkpoints(folder)), progress=progress
    )
    assert trained.stages[1].kept["means"].shape == (2, 2, 3)
    return predict(method, trained.params, rows)


def test_checkpoints_are_found_and_nothing_is_trained_again():
    resumed = resume(STORED / "checkpoints", lambda what, *_: pytest.fail(f"{what} ran again"))
    np.testing.assert_allclose(resumed, np.load(STORED / "resumed.npy"), atol=1e-4)


def test_a_checkpoint_of_format_1_opens_alone_and_says_what_it_lacks(caplog):
    (folder,) = STORED.glob("checkpoints/adapt-*")
    rows = np.float32(np.arange(96).reshape(24, 4) % 7 / 8)
    found = load_checkpoint(folder).by_seed(rows)
    np.testing.assert_allclose(found, np.load(STORED / "resumed.npy"), atol=1e-4)
    assert "1 is assumed" in caplog.text


@pytest.mark.parametrize("stored", ["sweep", "bundle.jsonl"])
def test_a_sweep_and_a_bundle_give_the_numbers_that_they_gave(saim2, stored):
    assert saim2("report", f"--workdir={STORED / stored}", "--output=out", "--nofigures")[0] == 0
    assert Path("out/stored.csv").read_text() == (STORED / "stored.csv").read_text()


def test_a_sweep_knows_its_finished_runs(saim2):
    task = "--dataset=synthetic --task=novels:gadgets --seeds=1 --method=source_only"
    settings = "--steps=50 --learning_rate=0.01,0.02 --hidden_units=8 --batch_size=128"
    flags = *task.split(), *settings.split(), "--weight_decay=0", f"--workdir={STORED / 'sweep'}"
    assert "2 finished" in saim2("sweep", *flags, "--dry_run")[1]
