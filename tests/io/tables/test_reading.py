import bz2
import csv
import gzip
import io
import json
import lzma
import math
import os
import sys
import threading
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from saim2_jax.errors import InputError
from saim2_jax.io.corpus import ColumnChoice, read_labelled, read_texts
from saim2_jax.io.tables import json_records
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ReadOptions

ROWS = [
    ("Très bon café, vraiment délicieux", "pos"),
    ('It says "durable"; it is not', "neg"),
    ("Works well\nand looks good too", "pos"),
    ("Meh", "neg"),
    ("Would buy this one again", "pos"),
    ("Broke on the second day", "neg"),
]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
PROPERTY = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


CLEAN = as_csv([("text", "label"), *ROWS])


@pytest.fixture
def save(tmp_path):
    def save(content, name="reviews.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        reader, writer = os.pipe()
        os.write(writer, content)
        os.close(writer)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(os.fdopen(reader, "rb")))
        return "-"

    return pipe


def labelled(path, text=None, label=None, **options):
    corpus = read_labelled(
        [path],
        ColumnChoice("--text_column", text),
        ColumnChoice("--label_column", label),
        ReadOptions(**options),
    )
    return list(zip(corpus.texts, corpus.labels, strict=True))


def texts(path, **options):
    return read_texts([path], ColumnChoice("--text_column"), ReadOptions(**options)).texts


def cells(path, **options):
    with open_table(path, ReadOptions(**options)) as table:
        return [row.cells for row in table.rows]


CSV_FORMS = {
    "clean": CLEAN,
    **{
        f"separator {mark!r}": as_csv([("text", "label"), *ROWS], delimiter=mark) for mark in ";\t|"
    },
    "LF": CLEAN.replace("\r\n", "\n"),
    "CR": CLEAN.replace("\r\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": as_csv([("text", "label"), *ROWS], quoting=csv.QUOTE_ALL),
    "space after separator": "text, label\n" + "".join(
        as_csv([[text]]).rstrip() + f", {label}\n" for text, label in ROWS
    ),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    "cp1252": CLEAN.encode("cp1252"),
    "a NUL byte": CLEAN.replace("Meh,neg", "Meh,neg\0"),
    "cp1252 and a NUL byte": CLEAN.replace("Très", "Tr\0ès").encode("cp1252"),
    "totals": CLEAN + "Total,6\n",
    "no header": as_csv(ROWS),
    "unfamiliar header": as_csv([("Kunde schreibt", "Urteil"), *ROWS]),
    "header in capitals": as_csv([(" TEXT", "Label "), *ROWS]),
    "title": "Customer reviews\n\n" + CLEAN,
    "title with separators": "Reviews, March,\nExported by,Shop\n,\n" + CLEAN,
    "title and no header": "Our customers\n\n" + as_csv(ROWS),
    "empty rows": CLEAN.replace("Meh,", "\r\n,\r\n  \r\nMeh,") + ",\r\n\r\n",
    "Excel's hint": "sep=;\n" + as_csv([("text", "label"), *ROWS], delimiter=";"),
    "joined files": as_csv([("text", "label"), *ROWS[:3], ("text", "label"), *ROWS[3:]]),
    "more columns": as_csv(
        [("id", "label", "Reviewer", "review_text", "date")]
        + [(i, b, f"A. Name{i}", a, f"2024-01-0{i + 1}") for i, (a, b) in enumerate(ROWS)]
    ),
    "trailing separator": CLEAN.replace("pos\r", "pos,\r").replace("neg\r", "neg,\r"),
}  # fmt: skip


@pytest.mark.parametrize("form", CSV_FORMS)
def test_every_form_of_csv_reads_as_the_clean_file(save, form):
    assert labelled(save(CSV_FORMS[form])) == ROWS


JSON_FORMS = {
    "array": json.dumps(RECORDS, indent=2),
    "lines": "\n\n".join(map(json.dumps, RECORDS)),
    "wrapped": json.dumps({"count": 6, "data": {"reviews": RECORDS}}),
    "nested": json.dumps([{"review": {"body": a}, "meta": {"label": b}} for a, b in ROWS]),
    "arrays": json.dumps(ROWS),
    "lists": json.dumps({"text": [a for a, _ in ROWS], "label": [b for _, b in ROWS]}),
    "pandas columns": json.dumps(
        {key: {i: r[key] for i, r in enumerate(RECORDS)} for key in ("text", "label")}
    ),
    "pandas split": json.dumps({"columns": ["text", "label"], "data": ROWS}),
    "by id": json.dumps({f"r{i}": record for i, record in enumerate(RECORDS)}),
    "UTF-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_every_form_of_json_reads_as_the_clean_file(save, form):
    assert labelled(save(JSON_FORMS[form], "export")) == ROWS


@pytest.mark.parametrize("path", ["r.said[0]", "$.data[*].R.said.0", "data[].r.said"])
def test_json_columns_by_path(save, path):
    document = {"data": [{"r": {"said": [a], "title": a * 2}, "y": [{"v": b}]} for a, b in ROWS]}
    assert labelled(save(json.dumps(document), "a.json"), text=path, label="y[].v") == ROWS


def test_xlsx_with_a_title_a_cover_sheet_and_numeric_labels(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Reviews"], [], [None, "Text", "Stars"]]:
        sheet.append(row)
    for text, label in ROWS:
        sheet.append([None, text, 5.0 if label == "pos" else 1])
    book.save(path := tmp_path / "a.xlsx")
    assert labelled(path) == [(text, "5" if label == "pos" else "1") for text, label in ROWS]
    corpus = read_texts([path], ColumnChoice(""), ReadOptions())
    assert corpus.place(0) == f"{path}, row 5"

    book.copy_worksheet(sheet).title = "More"
    book.save(path)
    with pytest.raises(InputError, match=r"several sheets.*--sheet"):
        labelled(path)
    assert len(labelled(path, sheet="more")) == len(ROWS)


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    assert labelled(tmp_path / "a.parquet") == ROWS


def test_a_folder_per_class(tmp_path):
    for i, (text, label) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{i}.txt").write_text(text + "\n", ["cp1252", "utf-16"][i % 2])
    (tmp_path / "pos" / ".DS_Store").write_bytes(bytes(100))
    (tmp_path / "README").write_text("About these")
    assert sorted(labelled(tmp_path)) == sorted(ROWS)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
def test_prose_with_a_comma_in_every_line_is_one_column(save, name):
    lines = ["Good, I like it", "Bad, it broke", 'So-so, "fine" I guess', "Five stars, really"]
    assert texts(save("\n".join(lines), name)) == lines


@pytest.mark.parametrize("first", ["Five stars", "5-stars", "Great review!"])
def test_a_short_first_review_is_not_a_header(save, first):
    assert texts(save(f"{first}\nIt broke on the second day\n"))[0] == first


def test_blank_lines_are_empty_texts_in_one_column(save):
    assert cells(save("good\n\nbad\n", "a.txt")) == [["good"], [""], ["bad"]]
    assert cells(save('text\n"a, b"\n\nc, d\n""\n\n')) == [["a, b"], [""], ["c, d"], [""]]


@pytest.mark.parametrize("separator", "\t;,")
@pytest.mark.parametrize("label_first", [True, False])
def test_stray_quotation_marks_swallow_no_row(save, separator, label_first):
    rows = [
        ('"Unclosed at the start', "1"),
        ("a plain one between", "0"),
        ('closed by accident"', "1"),
        ('a 5" screen', "0"),
        ('"Great" they said', "1"),
        ('"Never closed', "0"),
        ("the end", "1"),
    ]
    lines = [separator.join(row[::-1] if label_first else row) for row in [("text", "y"), *rows]]
    assert labelled(save("\n".join(lines))) == rows


def test_a_quoted_list_is_not_taken_for_rows(save):
    text = "Pros:\n2, maybe 3 things\n\n4, more"
    assert texts(save(as_csv([("id", "text"), (1, text), (2, "fine")]))) == [text, "fine"]


@pytest.mark.parametrize("document", [["a b", "c d"], {"count": 2, "reviews": ["a b", "c d"]}])
def test_json_of_bare_texts(save, document):
    assert texts(save(json.dumps(document), "export")) == ["a b", "c d"]


def test_inner_quotes_that_were_not_doubled(save):
    content = CLEAN + '"He said "no", twice",neg\n'
    assert labelled(save(content))[-1] == ('He said "no", twice', "neg")


def test_rows_that_lack_their_last_field_keep_the_table_a_table(save):
    assert texts(save("text,label\nfine thing\nbad thing\nodd thing\ngood thing,pos\n")) == [
        "fine thing", "bad thing", "odd thing", "good thing",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "It’s “fine” – for 5 €, naïve café"),
        ("cp1252", "Größe passt überhaupt nicht, schön ist es"),
        ("cp1250", "Świetna jakość, działa bez zarzutu, gorąco polecam tę rzecz"),
        ("cp1250", "Výborný výrobek, určitě doporučuji všem přátelům"),
        ("cp1254", "Ürün çok kötü, hiç beğenmedim, ısıtmıyor ve şarjı bitiyor"),
        ("cp1251", "Очень хороший товар, рекомендую всем покупателям этого магазина"),
        ("cp1253", "Πολύ καλό προϊόν, το συνιστώ σε όλους τους φίλους μου"),
        ("cp932", "とても良い商品でした。また購入したいと思います。"),
        ("gbk", "这个产品质量很好，我非常喜欢，下次还会再来购买的。"),
    ],
)
def test_windows_code_pages(save, encoding, text):
    lines = ["plain English first"] * 5000 + [text] * 3
    assert texts(save("\n".join(lines).encode(encoding), "a.txt")) == lines


@pytest.mark.parametrize("text", ["Good value for £20", "BMW seats, très chic", "MZ café"])
def test_english_with_one_sign_beyond_ascii_keeps_it(save, text):
    lines = [text, *["The kettle boils fast and pours cleanly"] * 5]
    for encoding in "cp1252", "utf-8":
        assert texts(save("\n".join(lines).encode(encoding), "a.txt")) == lines


@pytest.mark.parametrize(("valid_lines", "encoding"), [(500, None), (1, None), (1, "utf8")])
def test_stray_bytes_in_utf8_are_marked_and_reported(save, valid_lines, encoding):
    path = save("déjà vu\n".encode() * valid_lines + b"cut \xf0\x9f short\n", "a.txt")
    corpus = read_texts([path], ColumnChoice(""), ReadOptions(encoding))
    assert corpus.texts == ["déjà vu"] * valid_lines + ["cut \ufffd\ufffd short"]
    assert f"line {valid_lines + 1}: the text is not valid utf-8" in corpus.files[0].notes[0]


def test_a_broken_byte_near_the_start_does_not_make_utf8_a_code_page(save):
    path = save(b"cut \xc3 short\n" + "déjà vu\n".encode() * 3, "a.txt")
    assert texts(path) == ["cut \ufffd short"] + ["déjà vu"] * 3


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_a_control_character_does_not_make_a_file_binary(save, encoding):
    lines = ["The kettle boils fast"] * 9 + ["Très bon\x1a café"]
    assert texts(save("\n".join(lines).encode("cp1252"), "a.txt"), encoding=encoding) == lines


def test_folders_of_a_split_or_of_unlabelled_texts_are_no_classes(tmp_path):
    for number, folder in enumerate(["train/neg", "train/pos", "train/unsup", "test/pos", "test"]):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "0.txt").write_text(f"review {number}")
    assert sorted(labelled(tmp_path)) == [
        ("review 0", "neg"),
        ("review 1", "pos"),
        ("review 3", "pos"),
    ]


def test_a_wrong_encoding_is_refused(save):
    with pytest.raises(InputError, match="line 2: the text is not valid utf-8"):
        labelled(save(CLEAN.encode("cp1252")), encoding="utf8")


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: zipped({"out/": "", "out/export": data, "__MACOSX/out/._export": "x"}),
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize(
    "content", [CLEAN.encode("cp1252"), json.dumps(RECORDS).encode()], ids=["CSV", "JSON"]
)
def test_compressed_files_and_pipes(save, pipe, packer, content):
    packed = PACKERS[packer](content)
    assert labelled(save(packed, f"export.{packer}")) == ROWS
    assert labelled(save(packed, "export.csv")) == ROWS
    assert labelled(save(content, f"unpacked.{packer}")) == ROWS
    assert labelled(pipe(packed)) == ROWS


@pytest.mark.parametrize("packer", PACKERS)
def test_a_compressed_file_that_is_cut_short_is_refused(save, packer):
    packed = PACKERS[packer](as_csv([(f"text number {i}", i % 2) for i in range(9_000)]).encode())
    for length in 30, len(packed) - 30:
        with pytest.raises(InputError, match=r"cut\.csv cannot be"):
            labelled(save(packed[:length], "cut.csv"))


def test_flags_meant_for_another_file_do_not_garble_this_one(save):
    assert labelled(save(CLEAN), encoding="cp1250") == ROWS
    assert labelled(save(json.dumps(RECORDS), "a.json"), separator=",") == ROWS
    assert texts(save("Très".encode("cp850"), "a.txt"), encoding="cp850") == ["Très"]


@pytest.mark.parametrize("separator", "@; |")
def test_a_separator_meant_for_another_file(save, separator):
    with_addresses = [(f"user{i}@example.com", *row) for i, row in enumerate(ROWS)]
    for rows in [("from", "text", "label"), *with_addresses], ROWS:
        assert labelled(save(as_csv(rows)), separator=separator) == ROWS
    lines = ["@shop thanks; it works", "It broke", "Fine | I guess", "Ask me @ home or @ work"]
    corpus = read_texts(
        [save("\n".join(lines), "a.txt")], ColumnChoice(""), ReadOptions(None, separator)
    )
    assert corpus.texts == lines
    assert "--separator does not fit" in corpus.files[0].notes[0]


def test_a_given_separator_is_used_where_it_fits(save):
    assert cells(save("so, so#it works\nbad, bad#it broke\n"), separator="#") == [
        ["so, so", "it works"], ["bad, bad", "it broke"],
    ]  # fmt: skip
    assert texts(save("text,label\na b,1"), separator="") == ["text,label", "a b,1"]
    assert labelled(save(CLEAN), separator="") == ROWS


def test_json_as_python_writes_and_people_type_it(save):
    content = '[{"text": "a\tb", "n": NaN}, {"text": "c\\ud83d", "n": 12345678901234567890},]'
    (text, nan), second = cells(save(content, "a.json"))
    assert (text, second) == ("a\tb", ["c\ud83d", 12345678901234567890])
    assert math.isnan(nan)


def test_a_pipe_is_read_as_it_comes(monkeypatch):
    reader, writer = os.pipe()
    first_rows_seen = threading.Event()

    def produce():
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(b"id,text\n" + "1,très bon produit\n".encode() * 10_000)
            pipe.flush()
            pipe.write(b"2,in time\n" if first_rows_seen.wait(20) else b"2,too late\n")

    threading.Thread(target=produce).start()
    with os.fdopen(reader) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with open_table("-") as table:
            assert next(table.rows).cells == ["1", "très bon produit"]
            first_rows_seen.set()
            assert list(table.rows)[-1] == (10_002, ["2", "in time"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", bytes(range(256)) * 9, "binary file"),
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "archive of 2 files"),
        ("a.txt", "% From Weka\n\n@RELATION films\n@attribute text string\n", "is ARFF"),
        ("a.json", "\n".join(map(str, RECORDS)), "Python dictionaries.*literal_eval"),
        ("a.txt", str(RECORDS), "Python dictionaries"),
        ("a.json", json.dumps(RECORDS)[:-1], "line 1 cannot be read as JSON"),
        ("a.json", json.dumps(RECORDS) + "\n{}", "line 2 .* more follows"),
        ("a.xls", "<html><table>", "HTML"),
        ("a.xlsx", b"PK\x03\x04broken", "cannot be read as a spreadsheet"),
        ("a.parquet", b"PAR1\x15broken", "cannot be read as Parquet"),
        ("a.csv", CLEAN + "good, really,pos\n", "line 9 has 3 fields"),
        ("a.csv", CLEAN + "x " * 500_001 + ",pos", "line 9: the text has 1,000,002 characters"),
        ("a.csv", "text,label\n" + ',"a' * 50_000, "line 2: over 10,000 columns"),
        ("a.csv", CLEAN.encode("utf-16")[:-1], "cannot be read as utf-16"),
        ("a.json", json.dumps(RECORDS)[:-20], "line 1 cannot be read as JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": oops}\n', "line 2 cannot be read as JSON"),
        ("a.json", "[" * 100_000, "deeper than the limit of 100"),
        ("a.json", '{"a":' * 101 + "1" + "}" * 101, "deeper than the limit of 100"),
        ("a.json", json.dumps({"train": RECORDS, "test": RECORDS}), "several lists"),
        ("a.svmlight", "1 1:2\n0 1:nan\n", "line 2: '1:nan'"),
        ("a.svmlight", "1 1:2\n0 1:1e999\n", "line 2: '1:1e999'"),
        ("a.txt", "just\ntexts\n", "no labels.*--separator"),
        ("a.csv", "pros,cons,y\nso very light,far too loud,1\n", r"--text_column.*'pros'.*'cons'"),
        ("a.csv", "text,stars,liked\na b,1,0\nc d,5,1\n", r"--label_column.*'stars'.*'liked'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_file_and_the_cause(save, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        labelled(save(content, name))
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_columns_by_number_and_a_wrong_name(save):
    assert labelled(save(as_csv(ROWS)), text="1", label="2") == ROWS
    with pytest.raises(InputError, match=r"no column 'body'.*1 'text'.*2 'label'"):
        labelled(save(CLEAN), text="body")


def test_rows_left_out_are_counted_over_several_files(save):
    paths = [save(CLEAN + " ,pos\nno label here,\n"), save(json.dumps(RECORDS), "b.json")]
    corpus = read_labelled(paths, ColumnChoice(""), ColumnChoice(""), ReadOptions())
    assert len(corpus.texts) == 12
    assert corpus.files[0].left_out == {"with no text": 1, "with no label": 1}


AWKWARD_TEXT = st.text(" ,;|\t\"\r\n'=aé中👍\x85\u2028", min_size=1).filter(str.strip)


@PROPERTY
@given(
    st.lists(st.tuples(AWKWARD_TEXT, st.sampled_from(["pos", "neg"])), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_reads_back(save, rows, separator, encoding, quoting):
    content = as_csv([("text", "label"), *rows], delimiter=separator, quoting=quoting)
    assert labelled(save(content.encode(encoding))) == rows


@PROPERTY
@given(st.lists(st.tuples(st.text(), st.integers()), min_size=2), st.booleans())
def test_json_reads_back_wherever_the_buffer_ends(save, monkeypatch, rows, as_lines):
    monkeypatch.setattr(json_records, "_PIECE", 3)
    records = [{"text": text, "n": number} for text, number in rows]
    content = "\n".join(map(json.dumps, records)) if as_lines else json.dumps(records)
    assert cells(save(content, "a.json")) == [list(row) for row in rows]


@PROPERTY
@given(
    st.binary() | st.lists(st.sampled_from([*'",;\t\n\r[]{}:1 a', "text", '"text":'])).map("".join),
    st.sampled_from(["a.csv", "a.txt", "a.json", "a.jsonl", "a.svmlight", "a.xlsx"]),
)
def test_any_bytes_give_rows_or_a_message(save, content, name):
    for read in (labelled, texts):
        try:
            assert isinstance(read(save(content, name)), list)
        except InputError as refusal:
            assert name in str(refusal)
