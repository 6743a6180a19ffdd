"""The layouts of real exports: which rows are data, and which column is the text."""

import csv
import json
import re
import sys
import zipfile

import openpyxl
import pandas
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.errors import InputError, NoLabelsError
from saim2_jax.io.corpus import ColumnChoice, read_labelled, read_texts
from saim2_jax.io.tables import spreadsheet
from saim2_jax.io.tables.reading import open_table
from saim2_jax.io.tables.table import ReadOptions
from tests.support import python

TEXTS = [
    f"The {thing} {verdict}"
    for thing in ("lamp", "desk", "chair", "shelf")
    for verdict in ("is solid, and looks good", "wobbles badly", "came with a bent leg", "is fine")
]
STARS = ["5", "1", "2", "4"] * 4
ROWS = list(zip(TEXTS, STARS, strict=True))
REPLIES = [
    f"Dear customer, {'we are most grateful for your kind note, ' * 4}{i}" for i in range(16)
]
MAP = "1..2=negative,3=drop,4..5=positive"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(rows, name="a.csv"):
    with open(name, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        file.write(rows) if isinstance(rows, str) else csv.writer(file).writerows(rows)
    return name


def table(columns):
    return [list(columns), *zip(*columns.values(), strict=True)]


def read(*paths, text=None, label=None, label_map="", classes=(), **options):
    choices = ColumnChoice("--text_column", text), ColumnChoice("--label_column", label)
    return read_labelled(paths, *choices, ReadOptions(**options), label_map, classes)


def pairs(*paths, **flags):
    corpus = read(*paths, **flags)
    return list(zip(corpus.texts, corpus.labels, strict=True))


def texts(path, text=None, preferred=()):
    return read_texts([path], ColumnChoice("--text_column", text, preferred), ReadOptions()).texts


@pytest.mark.parametrize(
    ("review", "reply"),
    [
        ("content", "replyContent"),
        ("Review Text", "Developer Reply Text"),
        ("review_text", "owner_answer"),
        ("text", "responseFromOwnerText"),
        ("comment", "answer_text"),
        ("review", "Translated review"),
        ("Kundenmeinung", "reply"),
    ],
)
@pytest.mark.parametrize("replies", [2, 10, 16])
def test_a_reply_or_a_translation_does_not_beat_the_review(review, reply, replies):
    columns = {reply: REPLIES[:replies] + [""] * (16 - replies), review: TEXTS, "score": STARS}
    assert pairs(save(table(columns))) == ROWS


def test_replies_alone_are_read_with_a_warning():
    [note] = read(save(table({"reply": REPLIES, "score": STARS}))).files[0].notes
    assert "'reply', may be a reply" in note


def test_a_nested_reply_does_not_rival_the_review():
    records = [{"text": a, "rating": b, "reply": {"message": a.upper()}} for a, b in ROWS]
    assert pairs(save(json.dumps(records), "a.json")) == ROWS


@pytest.mark.parametrize(
    "columns",
    [
        {"Name": [f"Ann Lee{i}" for i in range(16)], "Answer": REPLIES},
        {"question_text": ["Why is that?"] * 16, "answer_text": REPLIES},
        {"id": range(16), "reply": REPLIES},
    ],
)
def test_answers_are_the_text_where_there_is_no_review(columns):
    assert texts(save(table(columns))) == REPLIES


@pytest.mark.parametrize(
    "columns",
    [
        {"Kundenmeinung": TEXTS, "Antwort": REPLIES},
        {"Verdict": TEXTS, "Comments": ["Call this customer back"] + [""] * 15},
    ],
)
def test_where_it_is_unclear_the_user_is_asked(columns):
    with pytest.raises(InputError, match="several columns could be the text"):
        texts(save(table(columns)))


@pytest.mark.parametrize("spill", ["and so says my aunt", "and so on, " * 5])
def test_a_nearly_empty_column_is_no_rival(spill):
    assert pairs(save(table({"v1": STARS, "v2": TEXTS, "": [spill] + [""] * 15}))) == ROWS


def test_a_review_that_few_rows_have_still_beats_a_full_column_of_names():
    devices = [f"Acme Phone Model {i}" for i in range(16)]
    columns = {"Device": devices, "Review Text": TEXTS[:4] + [""] * 12}
    assert texts(save(table(columns))) == TEXTS[:4]


NAMES = ["StartDate", "Progress", "ResponseId", "Q1", "Q2"]
QUESTIONS = ["Start Date", "Progress", "Response ID", "How do you rate it?", "Why?"]
IMPORT_IDS = [json.dumps({"ImportId": name}) for name in NAMES]
ANSWERS = [[f"2024-05-{i + 10}", 100, f"R_{i}x", b, a] for i, (a, b) in enumerate(ROWS)]
SURVEYS = {
    "three rows": [NAMES, QUESTIONS, IMPORT_IDS],
    "names repeated": [NAMES, NAMES[:3] + QUESTIONS[3:], IMPORT_IDS],
    "a usual name as a question": [NAMES, [*QUESTIONS[:4], "Comments"], IMPORT_IDS],
    "two rows": [NAMES, QUESTIONS],
    "two rows, names repeated": [NAMES, NAMES[:3] + QUESTIONS[3:]],
    "kinds of answer": [NAMES, ["", "", "", "Response", "Open-Ended Response"]],
}


@pytest.mark.parametrize("form", SURVEYS)
def test_a_survey_gives_only_its_answers(form):
    path = save(SURVEYS[form] + ANSWERS)
    assert texts(path) == TEXTS
    assert pairs(path, text="Q2", label="Q1") == ROWS
    assert "more header line" in read(path).files[0].notes[0]


def test_a_survey_of_one_answer():
    assert texts(save(SURVEYS["three rows"] + ANSWERS[:1])) == TEXTS[:1]


def test_a_kind_of_question_in_every_row_is_no_header():
    path = save(table({"kind": ["Open-Ended Response"] * 16, "text": TEXTS}))
    assert texts(path) == TEXTS


@pytest.mark.slow
def test_flags_for_a_list_of_texts_beside_a_table():
    paths = save(table({"text": TEXTS, "label": STARS})), save("a,1\nb,2\nc,3\n", "b.txt")
    corpus = read_texts(paths, ColumnChoice(""), ReadOptions(separator=""))
    assert corpus.texts == [*TEXTS, "a,1", "b,2", "c,3"]
    assert "looks like a header" in read(paths[0], header=False).files[0].notes[0]


def test_a_first_answer_with_gaps_is_no_header():
    first = ["unknown", "n/a", "", "", "Is it meant to wobble?"]
    assert texts(save([NAMES, first, *ANSWERS])) == [first[-1], *TEXTS]


@given(
    st.sampled_from(["Q2", "2024", "5 things", "a+b", "The desk is fine", "Why? " * 50]),
    st.booleans(),
)
def test_a_column_named_in_line_1_can_be_chosen(tmp_path_factory, name, others_are_named):
    header = ["1", "2", name] if others_are_named else ["", "", name]
    path = save(
        [header, *([b, i, a.lower()] for i, (a, b) in enumerate(ROWS))],
        tmp_path_factory.getbasetemp() / "a.csv",
    )
    assert texts(path, name) == [text.lower() for text in TEXTS]


def test_the_only_column_of_a_text_file_can_be_chosen_by_its_name():
    assert texts(save("\n".join(["Meinung", *TEXTS]), "a.txt"), "Meinung") == TEXTS


def test_a_value_that_is_spelt_as_an_expected_name_is_no_header():
    path = save(table({"id": range(16), "kind": ["review"] * 16, "Meinung": TEXTS}))
    assert texts(path, preferred=["review"]) == TEXTS


@pytest.mark.parametrize("label", ["５", "n/a", "NaN"])
def test_an_odd_number_does_not_make_the_first_row_a_header(label):
    assert texts(save([(TEXTS[0], label), *ROWS[1:]])) == TEXTS


def test_a_single_column_beside_the_index_of_pandas():
    pandas.DataFrame({"text": TEXTS}).to_csv("a.csv")
    assert texts("a.csv") == TEXTS


@pytest.mark.parametrize(
    "line",
    ["__label__{1} {0}", "__label__{1}\t{0}", "__label__{1} , {0}", "{0} __label__{1}", "{0}@{1}"],
)
def test_labels_within_the_line(line):
    path = save("".join(line.format(*row) + "\n" for row in ROWS), "a.txt")
    assert texts(path) == TEXTS
    corpus = read(path, label_map=MAP)
    assert corpus.texts == TEXTS
    assert corpus.labels == ["positive", "negative", "negative", "positive"] * 4


def test_fasttext_with_several_labels_or_none():
    path = save("__label__a __label__b both\n\nnone here\n__label__a one\n", "a.txt")
    assert pairs(path) == [("both", "a|b"), ("one", "a")]


def test_mentions_at_the_end_of_tweets_are_no_labels():
    tweets = [f"{text} @{('shop', 'help')[i % 2]}" for i, text in enumerate(TEXTS)]
    assert texts(save("\n".join(tweets), "a.txt")) == tweets


def test_a_map_that_does_nothing_is_reported():
    stars = save(table({"text": TEXTS, "label": STARS}), "stars.csv")
    words = save(table({"text": TEXTS, "label": ["negative", "positive"] * 8}), "words.csv")
    other = save(table({"text": TEXTS, "label": ["bad", "good"] * 8}), "other.csv")

    def notes(*paths, **flags):
        return " ".join(note for file in read(*paths, **flags).files for note in file.notes)

    with pytest.raises(InputError, match=r"words\.csv.*range 1\.\.2.*'negative' hold no number"):
        read(words, label_map=MAP)
    assert "words.csv: --label_map matches no label" in notes(words, label_map="bad=negative")
    assert "stars.csv: --label_map matches no label" in notes(stars, label_map="7..9=high")
    with pytest.raises(InputError, match=r"other\.csv has 'bad', 'good'.*--label_map"):
        read(stars, other, label_map=MAP)
    assert "names 'god'" in notes(other, label_map="bad=negative,god=positive")
    assert notes(stars, words, label_map=MAP) == ""
    assert notes(words, label_map=MAP, classes=["negative", "positive"]) == ""


def test_columns_joined_by_a_plus():
    path = save(table({"Kopf": ["Good", ""] * 8, "Rumpf": TEXTS, "Note": STARS}))
    joined = [f"Good {text}" if i % 2 == 0 else text for i, text in enumerate(TEXTS)]
    corpus = read(path, text="kopf + 2")
    assert (corpus.texts, corpus.labels) == (joined, STARS)
    assert texts(path, preferred=[corpus.files[0].text_column]) == joined
    with pytest.raises(InputError, match=r"no column 'Kopf\+Bein'"):
        read(path, text="Kopf+Bein")
    with pytest.raises(InputError, match="'Kopf' cannot be both"):
        read(path, text="Kopf+Rumpf", label="Kopf")


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("names", [["text"], ["text", "shop"], ["Meinung", "Laden"]])
@pytest.mark.parametrize("ids", [["r7", "r9"], [f"R{i}" for i in range(16)], list("abcde"), [7, 9]])
def test_json_from_pandas_keeps_its_rows_and_their_ids(orient, names, ids):
    expected = TEXTS[: len(ids)]
    columns = dict(zip(names, [expected, "north"], strict=False))
    pandas.DataFrame(columns, ids).to_json("a.json", orient=orient)
    assert texts("a.json") == expected
    with open_table("a.json") as found:
        for key, row in zip(ids, found.rows, strict=True):
            assert str(key) in map(str, row.cells)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_when_asked_for(state):
    book = workbook(Shown=[("text", "label"), *ROWS[:4]], Old=[("text", "label"), *ROWS])
    book["Old"].sheet_state = state
    book.save("a.xlsx")
    assert pairs("a.xlsx") == ROWS[:4]
    assert "'Old' (hidden)" in read("a.xlsx").files[0].notes[0]
    assert pairs("a.xlsx", sheet="old") == ROWS


def test_only_the_sheet_that_is_read_must_be_within_the_limits(monkeypatch):
    book = workbook(Far=[], Data=[("text", "label"), *ROWS])
    book["Far"]["XFD9"] = "stray"
    book["Data"]["XFD5000"].number_format = "0.0"  # A format alone takes no memory.
    book.save("a.xlsx")
    assert pairs("a.xlsx", sheet="Data") == ROWS
    monkeypatch.setattr(spreadsheet, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over 1,000 bytes"):
        pairs("a.xlsx", sheet="Data")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory that is enforced")
def test_a_stray_cell_is_refused_within_a_gigabyte_and_ten_seconds(tmp_path):
    strays = [("XFD", 5000), ("XFD", 1048576), ("ZZ", 1048576)]
    for column, row in strays:
        book = workbook(Data=[("text", "label"), *ROWS])
        book["Data"][f"{column}{row}"] = "stray"
        book.save("honest.xlsx")
        with zipfile.ZipFile("honest.xlsx") as old, zipfile.ZipFile(f"{column}{row}", "w") as new:
            for name in old.namelist():  # The size that a sheet declares is not to be trusted.
                new.writestr(name, re.sub(rb'ref="A1:\w+"', b'ref="A1:B2"', old.read(name)))
    script = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        from saim2_jax.io.tables.reading import InputError, open_table
        for name in sys.argv[1:]:
            try:
                open_table(name).__enter__()
            except InputError as refusal:
                print(refusal)
    """
    names = [f"{column}{row}" for column, row in strays]
    result = python("-c", script, *names, cwd=tmp_path, OPENBLAS_NUM_THREADS="1")
    assert result.returncode == 0, result.stderr
    for (column, row), line in zip(strays, result.stdout.splitlines(), strict=True):
        assert f"reaches column {column} and row {row}" in line


def test_a_workbooks_numbers_keep_the_zeros_that_they_are_shown_with():
    book = workbook(Data=[[], [None, "text", "zip"], *([None, t, 123] for t in TEXTS[:4])])
    for row, layout in enumerate(["00000", r"000\-0000", "0.00"], start=3):
        book["Data"][f"C{row}"].number_format = layout
    book.save("a.xlsx")
    with open_table("a.xlsx") as found:
        assert [row.cells[-1] for row in found.rows] == ["00123", "000-0123", 123, 123]


MARKERS = ["NA", "N/A", "nan", "NaN", "<NA>", "None", "NULL", "null", r"\N", "#N/A", "#VALUE!", "-"]


@given(st.lists(st.sampled_from(MARKERS), min_size=60, max_size=60), st.booleans())
def test_markers_of_missing_values_read_as_empty_cells(tmp_path_factory, markers, has_header):
    def read_with(cells):
        gaps = [(cell, "5") for cell in cells[:50]] + [("So so", cell) for cell in cells[50:]]
        rows = [("Meinung", "Note")] * has_header + ROWS + gaps
        corpus = read(save(rows, tmp_path_factory.getbasetemp() / "a.csv"))
        return list(zip(corpus.texts, corpus.labels, strict=True)), corpus.files[0].left_out

    expected = ROWS, {"with no text": 50, "with no label": 10}
    assert read_with(markers) == read_with([""] * 60) == expected


def test_a_missing_title_is_not_joined_to_the_text():
    path = save(table({"title": ["NA"] * 16, "body": TEXTS}))
    assert texts(path, "title+body") == TEXTS


def test_a_map_can_make_a_class_of_a_marker():
    path = save(table({"text": TEXTS, "label": ["good", "None"] * 8}))
    assert read(path).labels == ["good"] * 8
    assert read(path, label_map="None=neutral").labels == ["good", "neutral"] * 8


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("when", ["a week ago", "2 months ago"]),
        ("Zeit", ["vor 2 Wochen", "vor einem Monat", "gestern"]),
        ("x", ["Monday", "Friday"]),
        ("x", ["2024-01-03", "2024-02-04"]),
        ("x", ["March 2024", "April 2024"]),
        ("x", ["2023", "2024"]),
        ("like_count", ["0", "1"]),
        ("thumbsUpCount", ["1", "2", "3"]),
        ("Daumen", ["0", "0", "1", "4"]),
        ("product_id", ["1", "2"]),
        ("x", ["B0017XHSC2", "B0028YITD3"]),
        ("x", ["4.1.0", "4.2.1"]),
        ("x", [str(100 + i) for i in range(16)]),
    ],
)
def test_dates_counts_and_ids_are_the_label_only_when_asked_for(name, values):
    path = save(table({"text": TEXTS, name: (cells := (values * 8)[:16])}))
    with pytest.raises(NoLabelsError, match=r"no labels.*--label_column"):
        read(path)
    assert read(path, label=name).labels == cells


@pytest.mark.parametrize(
    "values", [["ham", "spam"], ["0", "1"], ["4", "2", "0", "4"], ["gut", "mies"]]
)
def test_a_label_of_an_unfamiliar_name_is_found_beside_them(values):
    labels = (values * 8)[:16]
    columns = {"text": TEXTS, "likes": [0, 1] * 8, "Urteil": labels, "year": [2023, 2024] * 8}
    assert read(save(table(columns))).labels == labels


def test_sources_must_agree_on_their_classes():
    def file(*labels):
        return save(table({"text": TEXTS, "label": (labels * 16)[:16]}), f"{''.join(labels)}.csv")

    words = file("negative", "positive")
    for other in file("neg", "pos"), file("0", "1"), file("schlecht", "positive"):
        with pytest.raises(InputError, match=rf"{words} has the labels.*{other} has.*--label_map"):
            read(words, other)
    assert set(read(words, "01.csv", label_map="0=negative,1=positive").labels) == {
        "negative",
        "positive",
    }
    assert len(set(read(words, file("Negative", "neutral", "Positive")).labels)) == 5
    assert set(read(file("a"), file("b")).labels) == {"a", "b"}
    assert len(set(read(file("a", "b"), file("c", "d"), label_map="a=a,b=b,c=c,d=d").labels)) == 4


def shops(reviews_key="reviews", **more):
    reviews = [{"name": f"Ann {i}", "rating": int(b), "text": a} for i, (a, b) in enumerate(ROWS)]
    about = "A shop that has sold furniture of all kinds for many years. " * 9
    return [
        {"name": name, "rating": 4.5, "description": about, reviews_key: part, **more}
        for name, part in (("North", reviews[:10]), ("Empty", []), ("South", reviews[10:]))
    ]


NESTED = {
    "array": shops(),
    "another key": shops("Bewertungen"),
    "beside other lists": shops(photos=[{"url": "a.jpg"}, {"url": "b.jpg"}]),
    "in an answer": {"status": "OK", "results": shops()},
    "twice": [{"brand": "Acme", "shops": shops()[:2]}, {"brand": "Acme", "shops": shops()[2:]}],
    "by id": {f"s{i}": shop for i, shop in enumerate(shops())},
    "pages": [{"page": i, "data": shop} for i, shop in enumerate(shops())],
}


@pytest.mark.parametrize("form", [*NESTED, "lines", "Parquet"])
def test_reviews_within_a_parent_are_rows_with_its_fields(form):
    if form == "Parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(shops()), path := "a.parquet")
    else:
        lines = "\n".join(map(json.dumps, shops()))
        path = save(json.dumps(NESTED[form]) if form in NESTED else lines, "a.json")
    assert pairs(path) == ROWS
    assert len(set(read(path).origins)) == 16
    assert pairs(path, text="text", label="rating") == ROWS
    assert read(path, label="parent.name").labels == ["North"] * 10 + ["South"] * 6


@pytest.mark.parametrize(
    "document",
    [
        {
            "result": {
                "shop": "North",
                "photos": [{"a": 1}],
                "reviews": [{"text": t} for t in TEXTS],
            }
        },
        {"data": [{"text": t} for t in TEXTS], "includes": {"users": [{"name": "Ann"}]}},
        [{"shop": "North", "reviews": TEXTS[:9]}, {"shop": "South", "reviews": TEXTS[9:]}],
        {"North": [{"text": t} for t in TEXTS[:9]], "South": [{"text": t} for t in TEXTS[9:]]},
        [{"shop": "North", "reviews": [{"text": {"text": t, "language": "en"}} for t in TEXTS]}],
        [{"text": t, "replies": [{"text": REPLIES[0]}]} for t in TEXTS],
        [{"Meinung": t, "hashtags": [{"text": "sale"}, {"text": "desk"}]} for t in TEXTS],
        [{"text": t, "comments": [{"text": REPLIES[0]}] * 2} for t in TEXTS],
    ],
)
def test_other_shapes_of_nesting(document):
    assert texts(save(json.dumps(document), "a.json")) == TEXTS


def test_the_named_text_decides_what_a_row_is():
    posts = [{"text": REPLIES[i], "comments": [{"text": t} for t in TEXTS[i::2]]} for i in (0, 1)]
    path = save(json.dumps(posts), "a.json")
    assert texts(path) == REPLIES[:2]
    assert texts(path, "comments[].text") == TEXTS[::2] + TEXTS[1::2]
    assert len(texts(save(json.dumps(shops()), "a.json"), "description")) == 3
    assert texts("a.json", preferred=["reviews[].text"]) == TEXTS


def test_records_under_the_key_text_need_no_column_of_that_name():
    path = save(json.dumps({"text": [{"review": text, "id": 1} for text in TEXTS]}), "a.json")
    assert texts(path, preferred=["text"]) == TEXTS
    with pytest.raises(InputError, match="has no column 'text'"):
        texts(path, "text")


def test_a_feed_with_a_list_of_links_has_only_its_entries_as_rows(tmp_path):
    entries = [{"content": {"label": f"It broke after {n} days."}} for n in range(3)]
    feed = {"author": {"name": "A shop"}, "entry": entries, "link": [{"rel": "self"}]}
    (path := tmp_path / "feed.json").write_text(json.dumps({"feed": feed}))
    corpus = read_texts([path], ColumnChoice("--text_column"), ReadOptions())
    assert (corpus.files[0].rows, corpus.texts[2]) == (3, "It broke after 2 days.")


def pages(records):
    return [records[:6], [], records[6:12], records[12:]]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a"])
@pytest.mark.parametrize(
    "written",
    [
        lambda records: json.dumps(pages(records), indent=1),
        lambda records: json.dumps([[], pages(records[:8]), pages(records[8:])]),
        lambda records: "\n".join(map(json.dumps, [[], *pages(records)])),
        lambda records: "".join(json.dumps(page, indent=1) for page in pages(records)),
        lambda records: json.dumps({"shop": "North", "pages": pages(records)}),
        lambda records: json.dumps([{"shop": "North", "reviews": pages(records)}]),
    ],
    ids=["a list", "a list of lists", "one a line", "appended", "wrapped", "in a parent"],
)
def test_pages_of_reviews_give_a_row_for_each_review(written, name):
    corpus = read(save(written([{"text": a, "rating": b} for a, b in ROWS]), name))
    assert list(zip(corpus.texts, corpus.labels, strict=True)) == ROWS
    assert corpus.files[0].rows == len(ROWS)


def test_pages_by_number_and_pages_of_bare_texts():
    by_number = dict(enumerate(pages([{"text": text} for text in TEXTS]), 1))
    assert texts(save(json.dumps(by_number), "a.json")) == TEXTS
    assert texts(save(json.dumps(pages(TEXTS)), "a.json")) == TEXTS
    titled = [["What I think of it", text] for text in TEXTS]
    assert texts(save(json.dumps(titled), "a.json"), "2") == TEXTS


PLACES = [
    f"{owner} {kind}"
    for owner in ("Old Mill", "Red Heron", "Mama Rosa's", "The Salt Yard")
    for kind in ("Diner", "Tea and Cake Rooms", "Fish Bar", "Pizza of Naples")
]
NO_TEXTS = {
    "Restaurant": PLACES,
    "name": [place.lower() for place in PLACES],
    "Where": [f"{n} Long Acre Road, Port Town" for n in range(16)],
    "Reviews": [f"{n} reviews" for n in range(16)],
    "Stars": [f"{star}.0 out of 5 stars overall" for star in STARS],
    "Written": [f"Reviewed in Canada on March {n + 1}, 2024" for n in range(16)],
    "Comments": [f"https://example.org/place/{n}" for n in range(16)],
}


@pytest.mark.parametrize("names", [list(NO_TEXTS), *([name] for name in NO_TEXTS)], ids=str)
def test_a_file_without_text_is_refused_unless_a_column_is_named(names):
    path = save(table({"id": range(16)} | {name: NO_TEXTS[name] for name in names}))
    with pytest.raises(InputError, match="no column holds text"):
        texts(path, preferred=["Reviews"])
    assert texts(path, names[0]) == NO_TEXTS[names[0]]


@pytest.mark.parametrize("cells", [TEXTS, [text.upper() for text in TEXTS], ["这个灯很好用"] * 16])
def test_the_text_is_found_among_columns_that_hold_none(cells):
    assert texts(save(table(NO_TEXTS | {"veri": cells}))) == cells


def test_a_few_phrases_that_every_row_repeats_are_no_text():
    service = ["Dine in or take away", "Delivery only, and no seats"] * 16
    with pytest.raises(InputError, match="no column holds text"):
        texts(save(table({"name": PLACES * 2, "service": service})))


def test_one_text_a_line_is_text_whatever_it_holds():
    marks = [f"{mark}/10" for mark in range(8)]
    assert texts(save("\n".join(marks), "a.txt")) == marks
