import csv
import datetime
import io
import json

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.data.tables.table import ABSENT
from saim2_jax.data.tables.writing import Block, unused_names, write_table
from saim2_jax.errors import InputError

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"]
VALUES = ["-1", "+1.5", "-1,5", "-3e-2", "-5%", "-", "a=b", "-ve"]


def one_column(cells):
    return [Block(["text"], [[cell] for cell in cells])]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)][1:]


def test_csv_escapes_formulas_and_leaves_numbers_and_labels(tmp_path):
    write_table(tmp_path / "a", "csv", one_column(FORMULAS + VALUES), labels=["-ve", "=1+1"])
    assert read_csv(tmp_path / "a") == ["'" + formula for formula in FORMULAS] + VALUES
    write_table(tmp_path / "a", "csv", one_column(FORMULAS), escape_formulas=False)
    assert read_csv(tmp_path / "a") == FORMULAS


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
@given(st.lists(st.lists(st.text('aé ,\t"\r\n') | st.floats(allow_nan=False), max_size=3)))
def test_delimited_output_is_the_csv_modules(tmp_path_factory, format, separator, rows):
    path, expected = tmp_path_factory.getbasetemp() / format, io.StringIO()
    write_table(
        path, format, [Block(["a"], rows[:1]), Block(["a"], rows[1:])], escape_formulas=False
    )
    csv.writer(expected, delimiter=separator).writerows([["a"], *rows])
    assert path.read_bytes() == expected.getvalue().encode()


def test_xlsx_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    day = datetime.datetime(2024, 3, 1, 9, 30)
    write_table(tmp_path / "a.xlsx", "xlsx", one_column([*FORMULAS, "<r>&</r>", -1, day]))
    _, *cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == [*FORMULAS, "<r>&</r> ", -1, day]
    assert [cell.data_type for cell in cells] == ["s"] * 7 + ["n", "d"]


def test_a_refused_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(InputError, match="row 2 does not fit in XLSX"):
        write_table(path, "xlsx", one_column(["fine", "x" * 40_000]))
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_json_keeps_nesting_and_absent_keys(tmp_path):
    blocks = [Block(["a", "b"], [[{"x": [1]}, ABSENT]]), Block(["a", "b", "c"], [["=1", None, 2]])]
    write_table(tmp_path / "a", "json", blocks)
    assert json.loads((tmp_path / "a").read_text()) == [
        {"a": {"x": [1]}},
        {"a": "=1", "b": None, "c": 2},
    ]
    with pytest.raises(InputError, match="key 'c' first appears"):
        write_table(tmp_path / "a", "csv", blocks)


def test_parquet_types_do_not_depend_on_the_first_block(tmp_path):
    blocks = [Block(["a", "n"], [[None, None]]), Block(["a", "n"], [[5, 7]])]
    write_table(tmp_path / "a", "parquet", blocks, types={"n": "int64"})
    assert pyarrow.parquet.read_table(tmp_path / "a").to_pydict() == {
        "a": ["", "5"],
        "n": [None, 7],
    }


def test_new_columns_avoid_existing_ones():
    assert unused_names(["prediction", "p"], ["text"]) == ["prediction", "p"]
    assert unused_names(["prediction", "p"], ["Prediction", "p_2"]) == ["prediction_3", "p_3"]
