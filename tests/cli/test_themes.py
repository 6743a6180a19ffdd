"""`themes`, and the page of `shares --report`. Only the slow test has the real topic encoder."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.themes import shop
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app import themes, topics
from tests.reviews import read_csv, skip_without_embeddings, write_csv
from tests.support import Page, assert_refused

MARKUP = '<script src="x.js"></script><img src=x onerror=alert(1)>{{ 7 * 7 }}'
LATE, FLAT = "the awful parcel arrived very late", "the awful battery drains overnight"
WHEN = [f"{when} {day}" for when in ("on", "last", "since") for day in ("friday", "sunday")]
ENDINGS = ".", ", at 4 elm rise.", ".", ", tell elm.rise (at) example.org.", "."
# In May, all who complain do so of the delivery.
ROWS = [
    (
        f"2026-0{month}-1{n % 10}",
        ("north", MARKUP)[n % 2],
        f"{text} {WHEN[n % 6]}{ENDINGS[n % 5]} Order AB{n:05}.",
    )
    for month in (4, 5)
    for n in range(60)
    for text in ["a great and lovely gadget", LATE if month == 5 or n % 4 == 0 else FLAT]
]
TEXTS = [text for _, _, text in ROWS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("themes")
    dates, shops, texts = zip(*ROWS, ("", "", ""), ("", "north", " "), strict=True)
    write_csv(folder / "in.csv", date=dates, shop=shops, text=texts)
    reviews = shop(600)
    source = [*reviews.text, *TEXTS]
    labels = [*(reviews.complaint != ""), *("awful" in text for text in TEXTS)]
    model = SAIM2TextClassifier("tfidf", settings={"target_prior": "negative=0.5,positive=0.5"})
    model.fit(source, [("positive", "negative")[each] for each in labels], TEXTS[::-1] * 2)
    model.save(folder / "model")
    return folder


@pytest.fixture
def command(saim2, folder, monkeypatch):
    words = HashingVectorizer(n_features=256, token_pattern="[a-z]{4,}", alternate_sign=False)
    monkeypatch.setattr(
        topics, "topic_encoder", lambda *_: lambda texts: words.transform(texts).toarray()
    )
    monkeypatch.setattr(topics, "_MOST_TOPICS", 2)
    files = f"--model={folder / 'model'}", f"--input={folder / 'in.csv'}"
    return lambda name, *flags: saim2(name, *files, *flags)


def test_themes_have_names_shares_quotations_and_changes(command, folder):
    status, stdout, stderr = command("themes", "--by=date", "--json")
    assert status == 0, stderr
    found = json.loads(stdout)
    late, flat = found["themes"]
    assert (found["class"], found["rows"], late["share"]["estimate"]) == ("negative", 120, 62.5)
    assert "parcel" in late["name"] and "battery" in flat["name"]
    assert late["quotations"] and all(LATE in each for each in late["quotations"])
    assert not re.search(r"elm|example|AB\d", str([late["quotations"], flat["quotations"]]))
    assert late["differences"]["2026-05"]["points"] == 75
    assert flat["differences"]["2026-05"]["verdict"] == "lower"
    assert command("themes", "--by=date", "--json")[1] == stdout
    assert late["name"] in command("themes", "--by=date")[1]
    in_python = SAIM2TextClassifier.load(folder / "model").themes(TEXTS)
    assert in_python.of_texts([f"{FLAT}. And {LATE}.", "a great and lovely gadget", ""])[1:] == [
        [],
        [],
    ]
    assert set(in_python.of_texts([f"{FLAT}. And {LATE}."])[0]) == {late["name"], flat["name"]}


def test_the_output_has_every_row_and_replaces_only_its_own_kind(command, folder):
    assert command("themes", "--output=out.csv")[0] == command("themes", "--output=out.csv")[0] == 0
    rows = read_csv(Path("out.csv"))
    assert [row["text"] for row in rows] == [*TEXTS, " "]
    for row in rows:
        assert ("parcel" in row["theme"]) == (LATE in row["text"])
        assert bool(row["theme"]) == ("awful" in row["text"])
    Path("out.csv").write_text(Path("out.csv").read_text().replace("north", "west"))
    assert_refused(command("themes", "--output=out.csv"), "--overwrite")
    assert command("predict", "--output=predicted.csv")[0] == 0
    assert_refused(command("themes", "--output=predicted.csv"), "--overwrite")
    write_csv(Path("mine.csv"), text=["a"], theme=["my own"])
    assert_refused(command("themes", "--output=mine.csv"), "--overwrite")
    assert_refused(command("themes", f"--output={folder / 'in.csv'}", "--overwrite"), "the input")
    assert_refused(command("themes", "--of=cross"), "negative, positive")


def test_several_inputs_are_compared_and_written_as_one(command):
    write_csv(Path("more.csv"), review=[f"{FLAT} {when}" for when in WHEN])
    status, stdout, stderr = command(
        "themes", "--input=more.csv", "--by=file", "--output=out.csv", "--json"
    )
    assert status == 0, stderr
    flat = next(theme for theme in json.loads(stdout)["themes"] if "battery" in theme["name"])
    assert flat["groups"]["more.csv"]["estimate"] == 100
    last = read_csv(Path("out.csv"))[-1]
    assert (last["file"], last["theme"]) == ("more.csv", flat["name"])


def test_boilerplate_is_in_no_name_and_no_quotation(command, saim2, folder):
    write_csv(Path("in.csv"), text=[f"Verified purchase | {text}" for text in TEXTS])
    stdout = saim2("themes", f"--model={folder / 'model'}", "--input=in.csv")[1]
    assert LATE in stdout and not re.search("(?i)verified|purchase", stdout)


def test_the_sample_is_bounded(command, monkeypatch):
    monkeypatch.setattr(themes, "_MOST_TEXTS", 40)
    found = json.loads(command("themes", "--json")[1])
    assert (found["rows"], found["sampled_rows"]) == (120, 40)


def test_the_page_has_every_answer_loads_nothing_and_shows_markup_as_text(command, folder):
    status, stdout, stderr = command(
        "shares", "--by=date", "--by=shop", "--report=a.html", "--json"
    )
    assert status == 0, stderr
    page, share = Page(Path("a.html")), json.loads(stdout)["shares"]["negative"]
    text = re.sub(r"\s+", " ", page.text)
    assert f"{share['estimate']:.0f}% of 240 texts are negative" in text
    for part in "What changed?", "By shop", "More common in 2026-05", LATE, MARKUP, "trust":
        assert part in text
    assert "polygon" in page.tags and not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    model, (dates, shops, _) = SAIM2TextClassifier.load(folder / "model"), zip(*ROWS, strict=True)
    by = {"date": dates, "shop": shops}
    assert model.overview(TEXTS, by=by, period="month", title="in.csv") == Path("a.html").read_text(
        "utf-8"
    )


def test_the_page_replaces_only_its_own_kind(command, folder):
    assert command("shares", "--report=a.html")[0] == 0
    assert command("shares", "--report=a.html", "--nothemes")[0] == 0
    assert LATE not in Path("a.html").read_text("utf-8")
    Path("a.html").write_bytes(Path("a.html").read_bytes() + b"<p>My remark</p>")
    assert_refused(command("shares", "--report=a.html"), "--overwrite")
    Path("mine.html").write_text("<p>My own page</p>")
    assert_refused(command("shares", "--report=mine.html"), "--overwrite")
    report = f"--report={folder / 'model' / 'report.html'}"
    assert_refused(command("shares", report, "--overwrite"), "part of a model")
    assert_refused(command("shares", "--report=a.csv"), ".html")


@pytest.mark.slow
def test_themes_follow_the_complaint_and_not_the_brand(saim2):
    source, model = shop(600), SAIM2TextClassifier("tfidf")
    labels = ["negative" if each else "positive" for each in source.complaint]
    model.fit(source.text, labels, shop(300, seed=2).text).save("m")
    (reviews := shop(1500, seed=1)).to_csv("shop.csv", index=False)
    flags = "--model=m", "--input=shop.csv", "--text_column=text"
    status, _, stderr = saim2("themes", *flags, "--output=out.csv")
    skip_without_embeddings(stderr)
    assert status == 0, stderr
    found = reviews.assign(theme=pd.read_csv("out.csv").theme).dropna()
    assert adjusted_mutual_info_score(found.complaint, found.theme) > 0.5
    assert adjusted_mutual_info_score(found.brand, found.theme) < 0.1
