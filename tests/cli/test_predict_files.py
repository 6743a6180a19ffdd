"""What `predict` writes over, what it passes through, and what it says."""

import json
import shutil
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

from saim2_jax import SAIM2TextClassifier
from saim2_jax.app.model import Model
from saim2_jax.io import corpus
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import cell_text
from saim2_jax.io.tables.writing import FORMATS, Block, write_table
from tests.cli.arguments import overruled
from tests.reviews import LABELS, SOURCE, TARGET, read_csv, write_csv
from tests.support import ROOT, assert_refused, python

SAMPLE = ["text", "label", "origin"]


@pytest.fixture
def predict(saim2):
    shutil.copytree(ROOT / "tests/stored_v1/model", "m")
    write_csv(Path("in.csv"), text=TARGET[:3])
    return lambda *flags: saim2(*overruled(["predict", "--model=m", "--input=in.csv"], *flags))


@pytest.mark.parametrize("format", FORMATS)
def test_only_its_own_output_is_replaced_unasked(predict, format):
    path = Path(f"out.{format}")
    assert [predict(f"--output={path}", *more)[0] for more in (["--explain"], [], [])] == [0, 0, 0]
    own = ["text", "prediction", "confidence", "probability_a", "probability_b"]
    for columns in SAMPLE, ["text", "prediction"], [*own, "my label"]:
        write_table(path, format, [Block(columns, [["so so"] * len(columns)] * 3)])
        before = path.read_bytes()
        assert_refused(predict(f"--output={path}"), path, "--overwrite")
        assert path.read_bytes() == before
    assert predict(f"--output={path}", "--overwrite")[0] == 0
    assert path.read_bytes() != before


def test_an_output_with_another_sheet_is_kept_and_the_input_always_is(predict):
    assert predict("--output=out.xlsx")[0] == 0
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet().append(["My notes"])
    book.save("out.xlsx")
    Path("notes.csv").write_bytes(bytes(range(256)))
    for name in "out.xlsx", "notes.csv":
        assert_refused(predict(f"--output={name}"), "--overwrite")
    assert_refused(predict("--output=in.csv", "--overwrite"), "replace the input")


def test_predictions_of_predictions_can_be_written_again(predict):
    assert predict("--output=first.csv")[0] == 0
    assert [predict("--input=first.csv", "--output=second.csv")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [f"note,{line}" for line in lines],
        lambda lines: [lines[0], "corrected " + lines[1], *lines[2:]],
        lambda lines: lines[:-1],
        lambda lines: [lines[0], *lines[:0:-1]],
    ],
    ids=["a column on the left", "a cell", "a row less", "sorted"],
)
def test_an_output_that_was_changed_in_any_way_is_kept(predict, edit):
    path = Path("out.csv")
    assert predict("--output=out.csv")[0] == 0
    path.write_bytes(mine := b"".join(map(str.encode, edit(path.read_text().splitlines(True)))))
    assert_refused(predict("--output=out.csv"), "--overwrite")
    assert path.read_bytes() == mine
    assert predict("--output=out.csv", "--overwrite")[0] == predict("--output=out.csv")[0] == 0


def test_an_output_that_is_changed_during_the_work_is_kept(predict, monkeypatch):
    assert predict("--output=out.csv")[0] == 0
    unpatched = Model.predict

    def edit_and_predict(*arguments):
        Path("out.csv").write_text("mine")
        return unpatched(*arguments)

    monkeypatch.setattr(Model, "predict", edit_and_predict)
    assert_refused(predict("--output=out.csv"), "--overwrite")
    assert Path("out.csv").read_text() == "mine"


def test_an_output_is_known_in_a_moved_folder_and_under_a_long_name(predict):
    names = [f"{'long' * 60}{number}.csv" for number in (1, 2)]
    assert predict(f"--output=a/{names[0]}")[0] == 0
    assert predict(f"--output=a/{names[1]}", "--explain")[0] == 0
    Path("a").rename("b")
    assert [predict(f"--output=b/{name}")[0] for name in names] == [0, 0]


@pytest.mark.parametrize("format", FORMATS)
def test_a_row_with_no_text_gets_empty_cells(predict, format):
    write_csv(Path("in.csv"), id=range(3), text=["NA", TARGET[0], " "])
    assert "2 have no prediction" in predict(f"--output=out.{format}")[2]
    with open_table(f"out.{format}") as table:
        rows = [list(map(cell_text, row.cells)) for row in table.rows]
    assert rows[0] == ["0", "NA", "", "", "", ""] and not any(rows[2][2:])
    assert all(rows[1])


def test_a_models_permissions_are_kept(predict):
    model = SAIM2TextClassifier.load("m")
    Path("private").mkdir(0o700)
    model.save("private")
    Path("private/model.json").chmod(0o600)
    model.save("private", overwrite=True)
    modes = [Path(name).stat().st_mode & 0o777 for name in ("private", "private/model.json")]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize("name", ["result.json", "losses.csv", "flags.txt"])
def test_a_run_does_not_replace_the_users_file_of_the_same_name(saim2, name):
    Path(name).write_text("mine")
    assert_refused(saim2("run", "--workdir=."), name, "another --workdir")
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_predictions_for_a_labelled_sample_can_be_written_again(predict):
    write_csv(Path("in.csv"), text=["good one"], label=["positive"], origin=["t.csv, line 2"])
    for output in "out.csv", "m/out.csv", "model.json":
        assert [predict(f"--output={output}")[0] for _ in range(2)] == [0, 0]


def test_no_models_own_file_is_replaced(predict):
    shutil.copytree("m", "other")
    Path("link.json").symlink_to("m/model.json")
    for output in "m/model.json", "m/arrays.npz", "other/model.json", "link.json":
        assert_refused(predict(f"--output={output}"), "part of a model")
    for name in "m", "other":
        SAIM2TextClassifier.load(name)


@pytest.mark.parametrize(
    ("output", "cause"),
    [("in.csv/out.csv", "not a folder"), ("m", "is a folder"), ("out.xls", "The formats are")],
)
def test_the_destination_is_checked_before_the_model_is_opened(predict, output, cause):
    assert_refused(predict("--model=absent", f"--output={output}"), cause)


def test_escaped_formulas_are_counted(predict):
    write_csv(Path("in.csv"), text=["=good", "@shop awful", "fine"])
    assert "2 cell(s) would run as formulas" in predict("--output=out.csv")[2]
    assert "formulas" not in predict("--output=out.xlsx")[2]
    assert "formulas" not in predict("--output=out.csv", "--noescape_formulas")[2]


def test_texts_with_no_known_word_are_counted_once(predict, monkeypatch):
    monkeypatch.setattr(corpus, "CHUNK_ROWS", 2)
    write_csv(Path("in.csv"), id=range(5), text=["чайник", TARGET[0], "", "水壶", "καλό"])
    status, stdout, stderr = predict()
    assert (status, len(stdout.splitlines())) == (0, 6)
    assert [line for line in stderr.splitlines() if line.startswith("Warning")] == [
        "Warning: 3 row(s) have no word that the model knows, so their predictions mean nothing.",
    ]


def test_json_reaches_parquet_with_its_types(predict):
    records = [
        {"n": 3, "price": 1.5, "ok": True, "note": None, "tags": ["a"], "text": "great one"},
        {"n": None, "price": 2, "ok": False, "note": "", "tags": [], "text": "awful one"},
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert predict("--input=in.jsonl", "--output=out.parquet")[0] == 0
    written = pyarrow.parquet.read_table("out.parquet", columns=list(records[0]))
    assert written.to_pylist() == records


def test_a_repeated_text_column_is_refused(predict):
    write_csv(Path("in.csv"), title=["great"], body=["awful"])
    outcome = predict("--text_column=title", "--text_column=body")
    assert_refused(outcome, "more than once", "write title+body")


def test_the_model_remembers_joined_columns(saim2):
    def halves(texts):
        titles, _, bodies = zip(*(text.partition(" ") for text in texts), strict=True)
        return {"title": titles, "body": bodies}

    write_csv(Path("s.csv"), **halves(SOURCE), label=LABELS)
    write_csv(Path("t.csv"), **halves(TARGET))
    files = "--source=s.csv", "--target=t.csv", "--model=m"
    status, _, _ = saim2(
        "fit", "--features=tfidf", *files, "--text_column=title+body", "--method=source_only"
    )
    assert status == 0
    assert saim2("predict", "--model=m", "--input=t.csv", "--output=out.csv")[0] == 0
    confidences = [float(row["confidence"]) for row in read_csv(Path("out.csv"))]
    expected = SAIM2TextClassifier.load("m").predict_proba(TARGET).max(axis=1)
    assert confidences == pytest.approx(expected, abs=1e-6)


def test_it_loads_nothing_heavy_and_says_what_the_estimator_does(predict):
    model = SAIM2TextClassifier.load("m")
    model.save("saved now")
    script = "import sys, saim2_jax.cli.main as m; m.main(sys.argv[1:]); print(*sys.modules)"
    flags = "--model=saved now", "--input=in.csv", "--output=out.csv", "--explain"
    modules = set(python("-c", script, "predict", *flags, cwd=Path.cwd()).stdout.split())
    assert "numpy" in modules and not {"jax", "sklearn", "numba"} & modules
    assert predict("--output=with jax.csv", "--explain")[0] == 0
    assert Path("out.csv").read_text() == Path("with jax.csv").read_text()
