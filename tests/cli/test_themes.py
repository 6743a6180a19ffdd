"""`themes`, and the page of `shares --report`. Only the slow test has the real topic encoder."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.themes import shop
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app import discovery, themes
from saim2_jax.errors import InputError
from saim2_jax.features import topic_encoder
from tests.encoders import BY_WORDS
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
    monkeypatch.setattr(topic_encoder, "topic_encoder", lambda *_: BY_WORDS)
    monkeypatch.setattr(discovery, "_LEAST_COHERENCE", 0.1)  # These vectors know no meaning.
    monkeypatch.setattr(discovery, "_LEAST_RATE", 1.5)
    monkeypatch.setattr(discovery, "_SAME_THEME", 0.3)
    monkeypatch.setattr(discovery, "MOST_THEMES", 2)
    write_csv(
        Path("named.csv"),
        theme=["Delivery", "Power", "Price"],
        words=["parcels", "battery, plug", "dear"],
    )
    files = f"--model={folder / 'model'}", f"--input={folder / 'in.csv'}"
    return lambda name, *flags: saim2(name, *files, *flags)


def test_themes_have_names_shares_quotations_and_changes(command, folder):
    status, stdout, stderr = command("themes", "--by=date", "--json")
    assert status == 0, stderr
    found = json.loads(stdout)
    late, flat = found["themes"]
    assert (found["class"], found["rows"], late["share"]["estimate"]) == ("negative", 120, 62.5)
    assert "parcel" in late["words"] and "battery" in flat["words"]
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
    assert set(in_python.of_texts([f"{FLAT}. And {LATE}."])[0]) == set(in_python.theme_list)


def test_the_output_has_every_row_and_replaces_only_its_own_kind(command, folder):
    assert command("themes", "--output=out.csv")[0] == command("themes", "--output=out.csv")[0] == 0
    rows = read_csv(Path("out.csv"))
    assert [row["text"] for row in rows] == [*TEXTS, " "]
    for row in rows:
        assert bool(re.search("parcel|arrived|late", row["theme"])) == (LATE in row["text"])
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
    flat = next(theme for theme in json.loads(stdout)["themes"] if "battery" in theme["words"])
    assert flat["groups"]["more.csv"]["estimate"] == 100
    last = read_csv(Path("out.csv"))[-1]
    assert (last["file"], last["theme"]) == ("more.csv", flat["name"])


def test_boilerplate_is_in_no_name_and_no_quotation(command, saim2, folder):
    write_csv(Path("in.csv"), text=[f"Verified purchase | {text}" for text in TEXTS])
    stdout = saim2("themes", f"--model={folder / 'model'}", "--input=in.csv")[1]
    assert LATE in stdout and not re.search("(?i)verified|purchase", stdout)


def test_the_sample_is_bounded(command, monkeypatch):
    monkeypatch.setattr(themes, "_MOST_CHARACTERS", 6000)
    found = json.loads(command("themes", "--themes=named.csv", "--by=date", "--json")[1])
    assert found["rows"] == 120 and 40 < found["sampled_rows"] < 60
    # More of the unhappy texts are read than of the others, and the weights make up for that.
    assert sum(
        theme["mentioned"]["share"]["estimate"] for theme in found["themes"]
    ) == pytest.approx(50)


def test_named_themes_are_counted_by_period_and_one_that_nobody_speaks_of_is_kept(command, folder):
    status, stdout, stderr = command("themes", "--themes=named.csv", "--by=date", "--json")
    assert status == 0, stderr
    late, flat, price = json.loads(stdout)["themes"]
    assert [each["name"] for each in (late, flat, price)] == ["Delivery", "Power", "Price"]
    measures = late, late["mentioned"], late["unhappy"]
    assert [each["share"]["estimate"] for each in measures] == [62.5, 31.25, 100]
    assert late["mentioned"]["differences"]["2026-05"]["points"] == 37.5
    assert (late["trend"]["verdict"], price["mentioned"]["share"]["estimate"]) == ("higher", 0)
    assert "No text speaks of it" in command("themes", "--themes=named.csv", "--by=date")[1]

    model, (dates, _, _) = SAIM2TextClassifier.load(folder / "model"), zip(*ROWS, strict=True)
    found = model.themes(TEXTS, themes="named.csv", by=dates, period="month")
    table = pd.DataFrame(found.records()).set_index(["theme", "measure", "group"])
    assert table.estimate["Delivery", "mentioned", "(all)"] == 31.25
    assert table.difference_verdict["Power", "share", "2026-05"] == "lower"


def test_each_mention_gets_the_class_of_its_own_clause_in_its_themes_column(command, saim2, folder):
    texts = ["A great and lovely battery, but the awful parcel arrived very late.", "Lovely.", ""]
    write_csv(Path("few.csv"), text=texts, price=[1, 2, 3])
    flags = f"--model={folder / 'model'}", "--input=few.csv", "--text_column=text"
    status, _, stderr = saim2("themes", *flags, "--themes=named.csv", "--output=out.csv")
    assert status == 0 and "'Price_2'" in stderr, stderr
    first, *others = (
        [row[c] for c in ("Delivery", "Power", "Price_2")] for row in read_csv(Path("out.csv"))
    )
    assert first == ["negative", "positive", ""] and others == [["", "", ""]] * 2
    assert_refused(saim2("themes", *flags), "10 texts or more")


def test_saved_themes_give_the_same_figures_and_an_edited_file_is_never_lost(command, folder):
    discovered = command("themes", "--save_themes=mine.csv", "--json")[1]
    assert command("themes", "--themes=mine.csv", "--json")[1] == discovered
    Path("mine.csv").write_text(Path("mine.csv").read_text() + "Price,dear\n")
    assert_refused(command("themes", "--save_themes=mine.csv"), "--overwrite")
    again = "--themes=mine.csv", "--overwrite"
    assert_refused(command("themes", *again, "--output=mine.csv"), "the input")
    assert_refused(command("themes", "--save_themes=a.csv", "--output=a.csv"), "of its own")
    with pytest.raises(InputError, match="exists"):
        SAIM2TextClassifier.load(folder / "model").themes(TEXTS).save("mine.csv")
    assert "Price,dear" in Path("mine.csv").read_text()


def page_text(name):
    return re.sub(r"\s+", " ", Page(Path(name)).text)


def test_a_focus_makes_the_page_about_one_group_beside_the_rest(command):
    page = "shares", "--by=date", "--by=shop", "--report=a.html", "--themes=named.csv"
    status, _, stderr = command(*page, "--focus=NORTH", f"--title=Ours {MARKUP}")
    assert status == 0, stderr
    text = page_text("a.html")
    # All of April's late parcels were the north's.
    for part in (
        "For north,50% of 120 texts",
        "Delivery 75%",
        "More common than in the rest, at 50%",
    ):
        assert part in text
    assert f"Ours {MARKUP}" in text and "script" not in Page(Path("a.html")).tags
    assert command(*page, "--focus=2026-05")[0] == 0 and "In May 2026" in page_text("a.html")
    assert_refused(command(*page, "--focus=south"), "'south' is none of the groups", "'north'")
    assert_refused(command("shares", "--report=a.html", "--focus=north"), "--by")
    assert_refused(command("shares", "--by=shop", "--focus=north"), "--report")
    assert_refused(command("shares", "--themes=named.csv"), "--report")


def test_the_page_has_every_answer_loads_nothing_and_shows_markup_as_text(command, folder):
    status, stdout, stderr = command(
        "shares", "--by=date", "--by=shop", "--report=a.html", "--json"
    )
    assert status == 0, stderr
    page, share = Page(Path("a.html")), json.loads(stdout)["shares"]["negative"]
    text = re.sub(r"\s+", " ", page.text)
    assert f"{share['estimate']:.0f}% of 240 texts are negative" in text
    for part in "What changed?", "Where?", "More common in May 2026", LATE, MARKUP, "trust":
        assert part in text
    body = text.rpartition("display: none")[2]
    assert not re.search(r"(?i)\b(shop|date|model|target|class|interval|undecided)\b", body)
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
    (reviews := shop(1500, seed=1)).to_csv("shop.csv", index=False)
    status, _, stderr = saim2("fit", "--model=m", "--target=shop.csv", "--text_column=text")
    skip_without_embeddings(stderr)
    assert status == 0, stderr
    status, _, stderr = saim2("themes", "--model=m", "--input=shop.csv", "--output=out.csv")
    skip_without_embeddings(stderr)
    assert status == 0, stderr
    found = reviews.assign(theme=pd.read_csv("out.csv").theme).dropna()
    assert adjusted_mutual_info_score(found.complaint, found.theme) > 0.5
    assert adjusted_mutual_info_score(found.brand, found.theme) < 0.1

    # Words in another language than the texts' find nearly as many as their own do.
    french = {"delivery": "livraison, colis, expédition", "battery": "batterie, pile, autonomie"}
    english = {"delivery": "delivery, parcel, shipping", "battery": "battery, battery life"}
    model = SAIM2TextClassifier.load("m")
    in_french, in_english = (
        pd.DataFrame(model.themes(reviews.text, themes=named).mentions(reviews.text)) == "negative"
        for named in (french, english)
    )
    for name in french:
        is_true = reviews.complaint == name
        assert in_french[name][is_true].mean() > 0.9 * in_english[name][is_true].mean() > 0.3
        assert in_french[name][reviews.complaint == ""].mean() < 0.05
