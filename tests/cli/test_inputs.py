"""Several inputs as one table, and what of a file may reach the terminal."""

import io
import json
import os
import re
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from saim2_jax.cli.main import main
from tests.reviews import LABELS, SOURCE, TARGET, read_csv, write_csv
from tests.support import ROOT, assert_refused

MODEL = f"--model={ROOT / 'tests/stored_v1/model'}"
BOTH = "--input=2024-03-01 north.csv", "--input=2024-03-02 south.jsonl"
STEERING = "\x1b[2J\x07\x9b31m\u202e"


@pytest.fixture(autouse=True)
def files(saim2):
    write_csv(Path(BOTH[0][8:]), id=range(3), text=TARGET[:3], date=["2024-01-05"] * 3)
    records = [{"Date": "5 Feb 2024", "review": text, "stars": 4} for text in TARGET[3:8]]
    Path(BOTH[1][8:]).write_text("\n".join(map(json.dumps, records)))


def sizes(outcome):
    assert outcome[0] == 0, outcome[2]
    return {name: size["rows"] for name, size in json.loads(outcome[1])["group_sizes"].items()}


def test_shares_counts_every_input_and_compares_them(saim2):
    assert json.loads(saim2("shares", MODEL, *BOTH, "--json")[1])["rows"] == 8
    by_file = {"2024-03-01 north.csv": 3, "2024-03-02 south.jsonl": 5}
    assert sizes(saim2("shares", MODEL, *BOTH, "--by=file", "--json")) == by_file
    assert sizes(saim2("shares", MODEL, *BOTH, "--by=date", "--json")) == {
        "2024-01": 3,
        "2024-02": 5,
    }
    assert sizes(saim2("shares", MODEL, BOTH[0], "--by=file", "--json")) == {BOTH[0][8:]: 3}
    assert_refused(saim2("shares", MODEL, *BOTH, "--by=stars"), "north.csv has no column 'stars'")


def test_an_input_without_rows_does_not_block_the_others(saim2):
    Path("empty.json").write_text("")
    outcome = saim2("shares", MODEL, "--input=empty.json", BOTH[0], "--by=date", "--json")
    assert sizes(outcome) == {"2024-01": 3} and "empty.json has no rows" in outcome[2]
    assert_refused(saim2("shares", MODEL, "--input=empty.json", "--by=date"), "has no rows")


def test_files_of_one_name_are_told_by_their_folders_and_none_counts_twice(saim2):
    for folder in "a", "b":
        Path(folder).mkdir()
        write_csv(Path(folder, "r.csv"), text=TARGET[:2])
    outcome = saim2("shares", MODEL, "--input=a/r.csv", "--input=b/r.csv", "--by=file", "--json")
    assert sizes(outcome) == {"a/r.csv": 2, "b/r.csv": 2}
    assert_refused(saim2("shares", MODEL, "--input=a/r.csv", "--input=b/../a/r.csv"), "twice")
    assert_refused(saim2("predict", MODEL, "--input=-", "--input=-"), "Standard input")


def test_predict_keeps_every_column_of_every_input(saim2):
    assert saim2("predict", MODEL, *BOTH, "--output=out.csv")[0] == 0
    rows = read_csv(Path("out.csv"))
    assert list(rows[0])[:7] == ["id", "text", "date", "review", "stars", "file", "prediction"]
    assert list(rows[2].values())[:6] == ["2", TARGET[2], "2024-01-05", "", "", BOTH[0][8:]]
    assert list(rows[3].values())[:6] == ["", "", "5 Feb 2024", TARGET[3], "4", BOTH[1][8:]]
    alone = [json.loads(line) for line in saim2("predict", MODEL, BOTH[1])[1].splitlines()]
    assert [float(row["confidence"]) for row in rows[3:]] == [row["confidence"] for row in alone]
    assert "file" not in alone[0]


def test_an_own_column_file_is_kept_and_types_that_differ_become_text(saim2):
    for name, value in ("a", 1), ("b", "one"):
        table = pyarrow.table({"text": TARGET[:1], "file": ["mine"], "n": [value]})
        pyarrow.parquet.write_table(table, name)
    assert "'file_2'" in saim2("predict", MODEL, "--input=a", "--input=b", "--output=o.parquet")[2]
    written = pyarrow.parquet.read_table("o.parquet", columns=["file", "file_2", "n"]).to_pydict()
    assert written == {"file": ["mine"] * 2, "file_2": ["a", "b"], "n": ["1", "one"]}


def test_a_pipe_may_stand_among_files_and_a_faulty_input_stops_all(saim2, monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO("\n".join(TARGET[:4]).encode()))
    monkeypatch.setattr(sys, "stdin", piped)
    outcome = saim2("shares", MODEL, BOTH[0], "--input=-", "--by=file", "--json")
    assert sizes(outcome) == {"-": 4, BOTH[0][8:]: 3}
    outcome = saim2("predict", MODEL, *BOTH, "--input=absent.csv")
    assert_refused(outcome, "absent.csv")
    assert not outcome[1]


def test_no_control_character_of_a_name_a_group_or_a_label_is_printed(saim2):
    name = f"a{STEERING}.csv"
    labels = [label + STEERING for label in LABELS]
    columns = {f"body {STEERING} text": SOURCE, "label": labels, f"shop{STEERING}": labels}
    write_csv(Path(name), **columns)
    use = "--model=m", f"--input={name}"
    outcomes = [
        saim2("fit", f"--source={name}", f"--target={name}", "--model=m", "--features=tfidf"),
        saim2("shares", *use, "--by=3", "--by=file", f"--of={labels[0]}"),
        saim2("predict", *use, f"--output=b{STEERING}.csv"),
        saim2("shares", *use, "--by=town"),
    ]
    assert [status for status, _, _ in outcomes] == [0, 0, 0, 2]
    for _, stdout, stderr in outcomes:
        assert not re.search("[\x1b\x07\x9b\u202e]", stdout + stderr)
    assert read_csv(Path(f"b{STEERING}.csv"))[0]["label"] == labels[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("format", ["csv", "jsonl", "xlsx"])
def test_rows_reach_a_terminal_without_control_characters(format, monkeypatch):
    write_csv(Path("in.csv"), text=[f"great{STEERING} lamp"])
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        status = main(["predict", MODEL, "--input=in.csv", f"--output_format={format}"])
        os.write(terminal, b"END")
        text = b""
        while b"END" not in text:
            text += shown.read(4096)
    assert (status, b"lamp" in text) == ((2, False) if format == "xlsx" else (0, True))
    assert not re.search("[\x1b\x07\x9b\u202e]", text.decode())
