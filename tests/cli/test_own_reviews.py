"""`fit`, `predict` and `evaluate`."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.cli.main import main
from saim2_jax.io import corpus
from tests.cli.arguments import overruled
from tests.reviews import (
    LABELS,
    SOURCE,
    TARGET,
    TARGET_LABELS,
    read_csv,
    skip_without_embeddings,
    write_csv,
)
from tests.support import Page, assert_refused, toy_problem

UNADAPTED = "--method=source_only"
SIGNS = {"negative": "-1", "positive": "1"}
ADDED = ["prediction", "confidence", "probability_-1", "probability_1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A source rated in stars, a target, and the model and the sample that `fit` made of them."""
    folder = tmp_path_factory.mktemp("fit")
    stars = [5 if label == "positive" else 1 for label in LABELS]
    write_csv(folder / "source.csv", Review=[*SOURCE, "meh", "", "x"], Stars=[*stars, 3, 5, ""])
    write_csv(folder / "target.csv", id=range(len(TARGET)), body=TARGET)
    files = [f"--{name}={folder / name}.csv" for name in ("source", "target", "sample_to_label")]
    more = [f"--model={folder / 'model'}", "--label_map=1..2=-1,3=drop,4..5=1", "--sample_size=50"]
    assert main(["fit", "--features=tfidf", *files, *more]) == 0
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return SAIM2TextClassifier.load(folder / "model")


@pytest.fixture
def fit(saim2, folder):
    def fit(*flags, source=folder / "source.csv", target=folder / "target.csv"):
        files = f"--source={source}", f"--target={target}", "--model=m"
        # Every new shape compiles anew, so tests that are not about adaptation go without it.
        return saim2(*overruled(["fit", "--features=tfidf", *files], *flags))

    return fit


@pytest.fixture
def with_model(saim2, folder):
    return lambda command, *flags: saim2(command, f"--model={folder / 'model'}", *flags)


def test_fit_is_the_python_class_and_ignores_the_targets_labels(fit, model):
    wrong = [SIGNS[label] for label in reversed(TARGET_LABELS)]
    target = write_csv(Path("t.csv"), label=wrong, text=TARGET)
    status, stdout, stderr = fit("--label_map=1=-1,3=,5=1", target=target)
    assert status == 0
    assert "200 rows, text in 'Review', label in 'Stars'" in stderr
    assert "1 dropped by the label map, 1 with no text, 1 with no label" in stderr
    assert "Fitted self_training on tf-idf" in stdout
    in_python = SAIM2TextClassifier(**model.get_params())
    in_python.fit(SOURCE, [SIGNS[label] for label in LABELS], TARGET)
    for other in in_python, SAIM2TextClassifier.load("m"):
        np.testing.assert_array_equal(other.predict_proba(TARGET), model.predict_proba(TARGET))


def test_the_report_shows_what_adaptation_found(folder):
    page = Page(folder / "model" / "report.html")
    assert page.tags.count("rect") == 2 * 20 + 2  # Two histograms, and the key to their colours.
    assert "1 with no label" in page.text
    negative, positive = page.text.split("least certain")[0].split("Towards")[1:]
    assert "laggy" in negative
    assert "sturdy" in positive


def test_the_report_shows_markup_as_text_and_loads_nothing(fit):
    markup = '<script src="x.js"></script><img src=x onerror=alert(1)>{{ 7 * 7 }}'
    labels = [f"<img src={label}>" for label in LABELS]
    source = write_csv(Path("s.csv"), **{"<img src=y> text": SOURCE, "label": labels})
    target = write_csv(Path("t.csv"), text=[markup + text for text in TARGET])
    assert fit(UNADAPTED, source=source, target=target)[0] == 0
    page = Page(Path("m/report.html"))
    assert "<img src=y> text" in page.text and "alert" not in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes


def test_a_target_of_one_row_gives_an_unadapted_model(fit):
    status, stdout, stderr = fit("--label_map=3=drop", target=write_csv(Path("t.csv"), text=["ok"]))
    assert status == 0
    assert "Warning: The classifier was not adapted" in stderr
    assert "Fitted source_only" in stdout


@pytest.mark.parametrize(
    ("flags", "target", "phrases"),
    [
        ([], "good", ["source.csv, line 202", "only row labelled '3'"]),
        (["--label_map=<5=drop"], "good", ["source.csv", "two classes"]),
        (["--label_map=3=drop"], "", ["t.txt has no texts"]),
        (["--label_map=3=drop"], "1 1:2 3:1", ["t.txt holds svmlight"]),
        (["--label_map=3=drop", "--seeds=0"], "good", ["seeds must be"]),
        (["--label_map=3=drop", "--method=saim2", "--tau=2"], "good", ["tau must be"]),
        (
            ["--label_map=3=drop", "--tau=0.9"],
            "good",
            ["'tau'", "as the method: saim2, saim2_plus."],
        ),
        (["--text_column=9"], "good", ["no column '9'", "1 'Review'"]),
        (["--source=absent.csv"], "good", ["absent.csv", "No such file"]),
        (["--encoding=klingon"], "good", ["Unknown encoding"]),
        (["--separator=ab"], "good", ["--separator"]),
        (["--sample_to_label=t.txt"], "good", ["--sample_to_label"]),
    ],
)
def test_a_refused_fit_writes_nothing(fit, flags, target, phrases):
    Path("t.txt").write_text(target)
    assert_refused(fit(*flags, target="t.txt"), *phrases)
    assert list(Path().iterdir()) == [Path("t.txt")]


def test_fit_replaces_neither_a_model_nor_labels(fit, folder):
    assert_refused(fit(f"--model={folder / 'model'}"), "--overwrite")
    write_csv(Path("done.csv"), text=["a b"], label=["1"], origin=["t.csv, line 2"])
    assert_refused(fit("--sample_to_label=done.csv", "--overwrite"), "may hold your labels")


def test_svmlight_from_fit_to_predict(fit, saim2):
    problem, truth = toy_problem()
    for name, rows, labels in ("s", problem.source, problem.labels), ("t", problem.target, truth):
        pairs = (" ".join(f"{10**9 + i}:1" for i in row.indices) for row in rows)
        Path(name).write_text("".join(f"{y} {x}\n" for y, x in zip(labels, pairs, strict=True)))
    assert "svmlight features (counts" in fit(UNADAPTED, source="s", target="t")[1]
    assert saim2("predict", "--model=m", "--input=t", "--output=p.csv")[0] == 0
    assert np.mean([row["label"] == row["prediction"] for row in read_csv(Path("p.csv"))]) > 0.6
    Path("words.txt").write_text("good product")
    assert_refused(saim2("predict", "--model=m", "--input=words.txt"), "words.txt holds texts")


@pytest.mark.slow
def test_a_real_embedding_model_knows_words_that_the_source_lacks(fit, saim2, monkeypatch):
    monkeypatch.setenv("SAIM2_CACHE_DIR", "cache")
    things = "book", "plot", "story", "ending", "novel"
    novels = [f"{word} {it}" for word in ("wonderful", "great", "awful", "bad") for it in things]
    source = write_csv(Path("s.csv"), text=novels, label=["pos"] * 10 + ["neg"] * 10)
    things = "kettle", "toaster", "lid", "oven", "pan"
    kettles = [f"{word} {it}" for word in ("superb", "dreadful") for it in things]
    Path("t.txt").write_text("\n".join(kettles * 2))
    status, _, stderr = fit(
        UNADAPTED, "--features=intfloat/e5-small-v2", source=source, target="t.txt"
    )
    skip_without_embeddings(stderr)
    assert status == 0, stderr
    assert saim2("predict", "--model=m", "--input=t.txt", "--output=p.csv")[0] == 0
    assert [row["prediction"] for row in read_csv(Path("p.csv"))] == (["pos"] * 5 + ["neg"] * 5) * 2


@pytest.mark.parametrize("chunk_rows", [2, 3, 100])
def test_predict_keeps_every_row_and_column(with_model, model, monkeypatch, chunk_rows):
    monkeypatch.setattr(corpus, "CHUNK_ROWS", chunk_rows)
    texts = ["great, sturdy", "", 'flimsy\n"awful"', "=bad()", "NA", " "]
    ids = ["007", "-1", "1e5", "", "2024-01-02", "x"]
    write_csv(Path("in.csv"), id=ids, body=texts)
    status, stdout, stderr = with_model("predict", "--input=in.csv", "--output=out.csv")
    assert (status, stdout) == (0, "")
    assert "3 have no prediction" in stderr
    rows = read_csv(Path("out.csv"))
    assert list(rows[0]) == ["id", "body", *ADDED]
    assert [row["id"] for row in rows] == ids
    assert [row["body"] for row in rows] == [text.replace("=", "'=") for text in texts]
    assert {rows[number][name] for number in (1, 4, 5) for name in ADDED} == {""}
    rows, texts = ([each[number] for number in (0, 2, 3)] for each in (rows, texts))
    assert [row["prediction"] for row in rows] == model.predict(texts).tolist()
    numbers = np.array([[float(row[name]) for name in ADDED[1:]] for row in rows])
    np.testing.assert_allclose(numbers[:, 1:], model.predict_proba(texts), atol=1e-6)
    np.testing.assert_array_equal(numbers[:, 0], numbers[:, 1:].max(axis=1))


def test_predict_through_a_pipe(with_model, monkeypatch):
    records = [{"id": 1, "body": "great and sturdy"}, {"body": "awful", "more": {"a": [1]}}, {}]
    piped = "\n".join(map(json.dumps, records)).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    rows = list(map(json.loads, with_model("predict")[1].splitlines()))
    assert [{k: v for k, v in row.items() if k not in ADDED} for row in rows] == records
    assert [row["prediction"] for row in rows[:2]] == [1, -1]


def test_predict_writes_before_it_has_read_everything(with_model, monkeypatch):
    monkeypatch.setattr(corpus, "CHUNK_ROWS", 1000)
    Path("in.csv").write_text("id,body\n" + "1,good one\n" * 2500 + "2,a,broken,row\n")
    outcome = with_model("predict", "--input=in.csv")
    assert_refused(outcome, "in.csv, line 2502")
    assert len(outcome[1].splitlines()) == 2001
    assert_refused(with_model("predict", "--input=in.csv", "--output=out.csv"), "line 2502")
    assert list(Path().iterdir()) == [Path("in.csv")]


def test_predict_keeps_an_existing_prediction_and_its_input(with_model):
    write_csv(Path("in.csv"), body=["great one"], Prediction=["mine"])
    with_model("predict", "--input=in.csv", "--output=out.csv")
    [row] = read_csv(Path("out.csv"))
    assert (row["Prediction"], row["prediction_2"]) == ("mine", "1")
    assert_refused(with_model("predict", "--input=in.csv", "--output=in.csv"), "replace the input")


def test_predict_on_no_rows_writes_a_header(with_model):
    Path("in.csv").write_text("id,body\n")
    assert with_model("predict", "--input=in.csv")[1].strip().split(",") == ["id", "body", *ADDED]


def test_predict_to_parquet_and_xlsx(with_model):
    table = pyarrow.table({"id": pyarrow.array([1, None], "int16"), "body": ["=great", "awful"]})
    pyarrow.parquet.write_table(table, "in.parquet")
    for output in "out.parquet", "out.xlsx":
        assert with_model("predict", "--input=in.parquet", f"--output={output}")[0] == 0
    written = pyarrow.parquet.read_table("out.parquet")
    assert written.select(["id", "body"]) == table
    assert written["prediction"].to_pylist() == [1, -1]
    rows = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [row[:3] for row in rows[1:]] == [(1, "=great", 1), (None, "awful", -1)]


def test_evaluate_maps_stars_as_fit_did(with_model, model):
    stars = [4 if label == "positive" else 2 for label in TARGET_LABELS]
    write_csv(Path("in.csv"), text=[*TARGET, "so so"], rating=[*stars, 3])
    result = json.loads(with_model("evaluate", "--input=in.csv", "--json")[1])
    truth = [SIGNS[label] for label in TARGET_LABELS]
    accuracy, before = (100 * m.score(TARGET, truth) for m in (model, model.unadapted()))
    assert result["rows"] == len(TARGET)
    assert result["adapted"]["accuracy"] == pytest.approx(accuracy)
    assert result["accuracy_gain"]["points"] == pytest.approx(accuracy - before)
    lines = [line.split() for line in with_model("evaluate", "--input=in.csv")[1].splitlines()]
    [line] = [line for line in lines if line[:1] == ["accuracy"]]
    assert line[1:3] == [f"{accuracy:.1f}", f"{before:.1f}"]
    assert line[-1] == result["accuracy_gain"]["verdict"]


def test_the_exported_sample_can_be_evaluated_once_partly_labelled(with_model, folder):
    sample = folder / "sample_to_label.csv"
    assert_refused(with_model("evaluate", f"--input={sample}"), "50 with no label")
    rows = read_csv(sample)
    indices = [int(row["origin"].split()[-1]) - 2 for row in rows]
    assert [row["text"] for row in rows] == [TARGET[i] for i in indices]
    assert indices != sorted(indices)
    labels = [SIGNS[TARGET_LABELS[i]] for i in indices[:30]] + [""] * 20
    write_csv(
        Path("in.csv"), **{key: [row[key] for row in rows] for key in rows[0]} | {"label": labels}
    )
    result = json.loads(with_model("evaluate", "--input=in.csv", "--json")[1])
    assert result["adapted"]["per_class"]["1"]["rows"] == labels.count("1")
    assert result["rows"] == 30


def test_evaluate_refuses_a_label_that_the_model_lacks(with_model):
    write_csv(Path("in.csv"), text=["good one", "odd one"], label=["-1", "maybe"])
    assert_refused(with_model("evaluate", "--input=in.csv"), "in.csv, line 3", "'maybe'")
