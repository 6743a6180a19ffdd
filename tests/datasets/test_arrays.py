"""A folder of one's own features."""

import json
import re
from pathlib import Path

import numpy as np
import pandas
import pytest

from benchmarks.many_classes import write_domains
from saim2_jax.errors import InputError
from saim2_jax.research import TaskSpec, load_task
from tests.support import ROOT, quick_flags

X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
Y = np.arange(40) % 2 * 2 - 1


def load(folder, **options):
    return load_task(TaskSpec(str(folder), "a:b", **options))


def test_tables_give_the_task_that_arrays_give(tmp_path):
    for name in "npz", "tables":
        (tmp_path / name).mkdir()
    np.savez(tmp_path / "npz/a.npz", X=X, y=Y)
    np.savez(tmp_path / "npz/b.npz", X=2 * X, y=-Y)
    pandas.DataFrame(X, columns=[*"pqr"]).assign(label=Y).to_csv(tmp_path / "tables/a.csv")
    other = pandas.DataFrame(2 * X, columns=[*"pqr"]).assign(y=-Y, id=range(40))
    other[["y", "r", "id", "p", "q"]].to_parquet(tmp_path / "tables/b.parquet")
    for task in load(tmp_path / "npz"), load(tmp_path / "tables"):
        assert task.problem.classes == ("-1", "1") and task.transductive
        np.testing.assert_equal((task.problem.source, task.test), (X, 2 * X))
        np.testing.assert_equal((task.problem.labels, task.test_labels), (Y > 0, Y < 0))


def test_labels_may_be_words_and_mapped_and_the_target_may_have_none(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.array(["cat", "dog", "fox", "dog"] * 10))
    np.savez(tmp_path / "b.npz", X=X[:25])
    (tmp_path / "dataset.toml").write_text('label_map = "cat=cat,dog=dog,fox=drop"')
    task = load(tmp_path)
    assert task.problem.classes == ("cat", "dog") and task.test_labels is None
    np.testing.assert_array_equal(task.problem.source, X[np.arange(40) % 4 != 2])


@pytest.mark.parametrize(
    ("name", "arrays", "phrase"),
    [
        ("a", {"features": X}, "needs an array X, and has features"),
        ("a", {"X": X}, "a.npz has no labels"),
        ("a", {"X": X[:, 0], "y": Y}, r"X must be numbers \[rows, features\]"),
        ("a", {"X": X, "y": Y[1:]}, "a label for each of 40 rows"),
        ("a", {"X": X, "y": Y.astype(object)}, "cannot be read as NumPy's arrays"),
        ("b", {"X": X[:, :2]}, "has 2 features, and the source 3"),
        ("b", {"X": np.where(X[7, 1] == X, np.nan, X)}, "row 7: the feature '1' is not a finite"),
        ("b", {"X": X, "y": Y + 5}, "not one of the source's classes"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, name, arrays, phrase):
    for domain in "ab":
        np.savez(tmp_path / f"{domain}.npz", **arrays if domain == name else {"X": X, "y": Y})
    with pytest.raises(InputError, match=phrase):
        load(tmp_path)


def test_arrays_go_with_no_texts_and_no_encoder(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y)
    (tmp_path / "b.csv").write_text("text,label\n" + "a fine thing,1\na poor thing,-1\n" * 20)
    with pytest.raises(InputError, match="mix arrays of numbers and texts"):
        load(tmp_path)
    (tmp_path / "b.csv").unlink()
    np.savez(tmp_path / "b.npz", X=X)
    with pytest.raises(InputError, match="need texts"):
        load(tmp_path, features="english")


@pytest.mark.slow
def test_with_31_classes_the_baseline_fits_and_the_docs_open_the_checkpoint(saim2):
    write_domains(Path("gaussians"), rows=620)
    run = "run", "--dataset=gaussians", "--task=source:target", "--seeds=1", "--workdir=runs/k2e"
    assert saim2(*run, *quick_flags(hidden_units=50))[0] == 0
    result = json.loads(Path("runs/k2e/result.json").read_text())
    assert result["source_only_steps"] > 300 and result["scale"] < 1 / 8
    assert len(result["selection"]) == 5  # From a fifth of the source, which has no test file.
    predicted = np.load("runs/k2e/predictions.npz")["probabilities"]

    manual = (ROOT / "docs/experiments.md").read_text("utf-8")
    (code,) = (each for each in re.findall(r"```python\n(.*?)```", manual, re.S) if "ocp" in each)
    code = code.replace('"amazon5k", "K2E")).test.toarray()', '"gaussians", "source:target")).test')
    exec(code, found := {})
    np.testing.assert_allclose(found["embeddings"], found["same"], atol=1e-5)
    np.testing.assert_array_equal(found["probabilities"], predicted)
