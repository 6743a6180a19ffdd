import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.app import storage
from saim2_jax.training import loop
from tests.reviews import LABELS, SOURCE, TARGET, TARGET_LABELS
from tests.support import python


def quick():
    return SAIM2TextClassifier("tfidf")


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(SOURCE, LABELS, X_target=TARGET)


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_adaptation_helps(fitted):
    assert fitted.score(TARGET, TARGET_LABELS) > fitted.unadapted().score(TARGET, TARGET_LABELS)


def test_a_prediction_does_not_depend_on_the_other_texts(fitted):
    together = fitted.predict_proba(["", *TARGET * 6])
    np.testing.assert_array_equal(fitted.predict_proba(TARGET[7:8]), together[1008:1009])
    assert fitted.predict([]).shape == (0,)


@pytest.mark.parametrize("names", [(-1, 1), (False, True), ("Neg", "Pos")])
def test_labels_keep_their_type_through_saving(fitted, tmp_path, names):
    labels = [names[label == "positive"] for label in LABELS]
    clone(fitted).fit(np.array(SOURCE), labels, iter(TARGET)).save(tmp_path / "model")
    predicted = SAIM2TextClassifier.load(tmp_path / "model").predict(TARGET).tolist()
    assert predicted == [names[label == "positive"] for label in fitted.predict(TARGET).tolist()]
    assert type(predicted[0]) is type(names[0])


@pytest.mark.slow
def test_a_new_process_predicts_exactly_the_same(fitted, saved, tmp_path):
    script = (
        "import sys, numpy, saim2_jax; from tests.reviews import TARGET;"
        "m = saim2_jax.SAIM2TextClassifier.load(sys.argv[1]);"
        "numpy.save(sys.argv[2], [m.predict_proba(TARGET), m.unadapted().predict_proba(TARGET)])"
    )
    process = python("-c", script, saved, tmp_path / "out.npy", PYTHONHASHSEED="7")
    assert process.returncode == 0, process.stderr
    expected = [fitted.predict_proba(TARGET), fitted.unadapted().predict_proba(TARGET)]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_the_folder_is_json_and_plain_arrays(fitted, saved):
    assert {path.name for path in saved.iterdir()} == {"model.json", "arrays.npz"}
    assert (
        json.loads((saved / "model.json").read_text())["format_version"] == storage.FORMAT_VERSION
    )
    with np.load(saved / "arrays.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} == {"b", "f", "i", "u"}
    assert SAIM2TextClassifier.load(saved).get_params() == fitted.get_params()


def test_nothing_is_replaced_unasked(fitted, saved):
    (saved / "predictions.csv").write_text("mine")
    with pytest.raises(InputError, match="already holds a model"):
        fitted.unadapted().save(saved)
    with pytest.raises(InputError, match="other files and no model"):
        fitted.save(saved.parent, overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        fitted.save(saved / "predictions.csv", overwrite=True)
    fitted.unadapted().save(saved, overwrite=True)
    assert SAIM2TextClassifier.load(saved).classifier_.method_ == "source_only"
    assert (saved / "predictions.csv").read_text() == "mine"
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("failing", ["arrays.npz", "model"])
def test_a_failed_save_leaves_the_old_model(fitted, saved, monkeypatch, failing):
    def unless_failing(move):
        def moved(path, destination):
            if path.suffix == ".partial" and destination.name == failing:
                raise OSError("No space left on device")
            return move(path, destination)

        return moved

    before = contents(saved.parent)
    monkeypatch.setattr(Path, "replace", unless_failing(Path.replace))
    monkeypatch.setattr(Path, "rename", unless_failing(Path.rename))
    with pytest.raises(OSError, match="No space"):
        fitted.unadapted().save(saved, overwrite=True)
    assert contents(saved.parent) == before


def replace_in(name, old, new):
    return lambda folder: (folder / name).write_bytes(
        (folder / name).read_bytes().replace(old, new)
    )


def rewrite_with(**changes):
    def rewrite(folder):
        description, arrays = storage.read_model(folder)
        storage.write_model(folder, description | changes, arrays, None, overwrite=True)

    return rewrite


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (lambda folder: (folder / "arrays.npz").unlink(), "cannot read arrays.npz"),
        (lambda folder: (folder / "arrays.npz").write_bytes(b"PK"), "is damaged"),
        (lambda folder: (folder / "model.json").write_text("[1"), "is damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "is damaged"),
        (replace_in("model.json", b'"negative"', b'"positive"'), "has changed"),
        (replace_in("model.json", b'"format_version": ', b'"format_version": 9'), "newer version"),
        (rewrite_with(featurizer={"kind": "future"}), "newer version.*'future'"),
        (rewrite_with(featurizer={"kind": "tfidf"}), "is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, harm, message):
    harm(saved)
    with pytest.raises(InputError, match=message):
        SAIM2TextClassifier.load(saved)


def test_other_line_ends_are_no_damage(fitted, saved):
    replace_in("model.json", b"\n", b"\r\n")(saved)
    assert SAIM2TextClassifier.load(saved).classes_.tolist() == ["negative", "positive"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": "one text"}, "list of texts"),
        ({"X_target": ["fine", 5]}, r"X_target\[1\] is int"),
        ({"X_target": []}, "X_target has no rows"),
        ({"y": LABELS[1:]}, "200 texts and y has 199"),
        ({"y": [np.nan, *LABELS[1:]]}, r"y\[0\] is nan"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        quick().fit(**{"X": SOURCE, "y": LABELS, "X_target": TARGET} | arguments)


def test_a_network_of_an_unknown_method_is_from_a_newer_version(saved):
    description, arrays = storage.read_model(saved)
    description["classifiers"]["adapted"]["network"] = {"name": "future"}
    arrays["adapted"]["network"] = {"kernel": np.zeros(1)}
    storage.write_model(saved, description, arrays, None, overwrite=True)
    with pytest.raises(InputError, match=r"newer version.*'future'"):
        SAIM2TextClassifier.load(saved)


def test_a_networks_setting_is_refused_with_the_way_out():
    with pytest.raises(InputError, match=r"no setting 'tau'.*saim2_plus"):
        SAIM2TextClassifier("tfidf", settings={"tau": 0.9}).fit(SOURCE, LABELS, TARGET)


def test_the_default_trains_no_network(monkeypatch):
    monkeypatch.setattr(loop, "Trainer", None)
    model = quick().fit(SOURCE, LABELS, TARGET).adapt(SOURCE)
    assert model.method_ == "self_training" and model.model_.adapted.network is None
