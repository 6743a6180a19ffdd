import csv
import datetime
import json
import math
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from saim2_jax.errors import InputError
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ABSENT
from saim2_jax.io.tables.writing import FORMATS, Block, unused_names, write_table
from tests.support import python

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"]
VALUES = ["-1", "+1.5", "-1,5", "-3e-2", "-5%", "-", "a=b", "-ve"]


def one_column(cells):
    return [Block(["text"], [[cell] for cell in cells])]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)][1:]


def test_csv_escapes_formulas_and_leaves_numbers_and_labels(tmp_path):
    blocks, labels = one_column(FORMULAS + VALUES), ["-ve", "=1+1"]
    assert write_table(tmp_path / "a", "csv", blocks, labels=labels) == len(FORMULAS)
    assert read_csv(tmp_path / "a") == ["'" + formula for formula in FORMULAS] + VALUES
    write_table(tmp_path / "a", "csv", one_column(FORMULAS), escape_formulas=False)
    assert read_csv(tmp_path / "a") == FORMULAS


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet"])
@given(st.lists(st.lists(st.sampled_from([*'aé ,"\r\n', "\n\t"])).map("".join), min_size=1))
@example(["Pros:\n\tlight"])
def test_what_is_written_reads_back(tmp_path_factory, format, texts):
    path, rows = tmp_path_factory.getbasetemp() / f"a.{format}", [["x", text] for text in texts]
    write_table(path, format, [Block(["id", "text"], part) for part in (rows[:1], rows[1:])])
    with open_table(path) as table:
        assert [row.cells for row in table.rows] == rows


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


DAY, MOMENT = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30)
TIME, DURATION = datetime.time(5, 6), datetime.timedelta(hours=30)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([None, 5, ABSENT, ""], "int64", [None, 5, None, None]),
        ([1, 2.5, math.nan], "double", [1.0, 2.5, None]),
        ([5.0, 1.0], "double", None),
        ([True, None], "bool", None),
        ([2**53 + 1, 2**64 - 1], "uint64", None),
        ([2**53 + 1, 0.5], "string", ["9007199254740993", "0.5"]),
        ([1, True], "string", ["1", "true"]),
        ([7, "seven", None, ""], "string", ["7", "seven", None, ""]),
        ([None, None], "string", None),
        ([DAY, MOMENT], "timestamp[us]", [datetime.datetime(2024, 3, 1), MOMENT]),
        ([DAY, ""], "date32[day]", [DAY, None]),
        ([TIME], "time64[us]", None),
        ([DURATION], "duration[us]", None),
        ([["a"], [], None], "list<element: string>", None),
        ([{"a": 1}, {"a": None}], "struct<a: int64>", None),
        ([{"a": 1}, {"b": 2}], "string", ['{"a": 1}', '{"b": 2}']),
        ([{}], "string", ["{}"]),
    ],
)
def test_a_parquet_column_gets_a_type_that_holds_every_row(tmp_path, cells, kind, expected):
    for blocks in one_column(cells), [one_column([cell])[0] for cell in cells] + one_column([]):
        write_table(tmp_path / "a", "parquet", blocks)
        column = pyarrow.parquet.read_table(tmp_path / "a")["text"]
        assert (str(column.type), column.to_pylist()) == (kind, expected or cells)


def test_parquet_takes_a_column_that_appears_late(tmp_path):
    write_table(tmp_path / "a", "parquet", [Block(["a"], [[1]]), Block(["a", "b"], [[2, "x"]])])
    assert pyarrow.parquet.read_table(tmp_path / "a").to_pydict() == {"a": [1, 2], "b": [None, "x"]}


def test_xlsx_keeps_times_and_spells_out_days_before_its_calendar(tmp_path):
    old = [datetime.date(1850, 5, 4), datetime.datetime(1899, 12, 31, 8)]
    write_table(tmp_path / "a.xlsx", "xlsx", one_column([TIME, DURATION, *old, Decimal("1.25")]))
    _, *cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    expected = [TIME, DURATION, "1850-05-04", "1899-12-31 08:00:00", 1.25]
    assert [cell.value for cell in cells] == expected


def test_json_has_no_nan_at_any_depth_and_binary_ids_in_hex(tmp_path):
    cells = [math.inf, {"a": [math.nan]}, b"\x00\xff", "déjà".encode()]
    write_table(tmp_path / "a", "json", one_column(cells))
    records = json.loads((tmp_path / "a").read_bytes(), parse_constant=pytest.fail)
    assert [record["text"] for record in records] == [None, {"a": [None]}, "00ff", "déjà"]


def test_nanoseconds_pass_through_without_pandas(tmp_path):
    counts = pyarrow.array([1_000_000_001, 2_000_000_000, None])
    kinds = pyarrow.timestamp("ns", "UTC"), pyarrow.time64("ns"), pyarrow.duration("ns")
    table = pyarrow.table([counts.cast(kind) for kind in kinds], ["at", "time", "took"])
    pyarrow.parquet.write_table(table, tmp_path / "in")
    script = """if True:
        import sys
        class NoPandas:
            def find_spec(name, *_):
                if name == "pandas":
                    raise ImportError
        sys.meta_path.insert(0, NoPandas)
        from saim2_jax.io.tables.reading import open_table
        from saim2_jax.io.tables.writing import Block, write_table
        with open_table("in") as table:
            blocks = [Block(table.columns, [row.cells for row in table.rows])]
        for format in "parquet", "csv", "xlsx":
            write_table(f"out.{format}", format, blocks, types=table.types)
    """
    assert python("-c", script, cwd=tmp_path).stderr == ""
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == table
    assert read_csv(tmp_path / "out.csv")[0] == "1970-01-01 00:00:01.000000001Z"
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet["B2"].value == datetime.time(0, 0, 1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_named_in_every_format(format):
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        write_table("/dev/full", format, one_column([f"text {i}" for i in range(5_000)]))


def test_new_columns_avoid_existing_ones():
    assert unused_names(["prediction", "p"], ["text"]) == ["prediction", "p"]
    assert unused_names(["prediction", "p"], ["Prediction", "p_2"]) == ["prediction_3", "p_3"]
