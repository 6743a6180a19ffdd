"""The page never seems to contradict itself, and shows classes of the user's own alike."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.themes import shop
from saim2_jax import SAIM2TextClassifier
from saim2_jax.app.charts import period_title, rows_of
from saim2_jax.errors import InputError
from saim2_jax.features import topic_encoder
from tests.encoders import BY_WORDS
from tests.support import Page

REVIEWS = shop(1500)
HAPPY, UNHAPPY = (REVIEWS.text[(REVIEWS.complaint != "") == side].tolist() for side in (0, 1))


@pytest.fixture(scope="module")
def model():
    labels = np.where(REVIEWS.complaint == "", "positive", "negative")
    return SAIM2TextClassifier("tfidf").fit(REVIEWS.text, labels, shop(300, seed=1).text)


def drawn(rng, rates, sizes):
    is_bad = rng.random(sum(sizes)) < np.repeat(rates, sizes)
    return [rng.choice(UNHAPPY if bad else HAPPY).item() for bad in is_bad]


def text_of(html, tmp_path):
    (tmp_path / "page.html").write_text(html, "utf-8")
    return re.sub(r"\s+", " ", Page(tmp_path / "page.html").text)


@pytest.mark.parametrize("seed", range(5))
def test_bands_agree_with_the_verdicts(model, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 12, 60, 200], 8)
    texts = drawn(rng, rng.uniform(0.05, 0.6, 8), sizes)
    months = np.repeat([f"2026-0{month}-01" for month in range(1, 9)], sizes)

    by_group = model.shares(texts, by=months)
    overall = by_group.shares["negative"].estimate
    for row in rows_of(by_group, "negative"):
        assert (row.band.low - 0.02 <= overall <= row.band.high + 0.02) != row.is_decided
    periods = rows_of(model.shares(texts, by=months, period="month"), "negative")
    for before, row in itertools.pairwise(periods):
        gap = max(row.band.low, before.band.low) - min(row.band.high, before.band.high)
        assert row.is_decided or gap < 0.02


def test_a_slow_rise_is_a_trend_and_two_reviews_get_no_figure(model, tmp_path):
    months = pd.date_range("2025-01", periods=24, freq="MS").repeat(80)
    texts = drawn(np.random.default_rng(0), np.linspace(0.1, 0.3, 24), [80] * 24)
    by = {"when": months, "branch": ["kiosk"] * 2 + ["main"] * (len(texts) - 2)}
    found = model.shares(texts, by=by, period="month")
    assert found.trend["negative"].verdict == "higher" and 12 < found.trend["negative"].points < 28
    table = pd.DataFrame(found.records()).set_index(["group", "class"])
    assert table.trend_points["(all)", "negative"] == found.trend["negative"].points
    by_group = table.xs("negative", level="class").trend_verdict
    assert set(by_group.filter(like="main")) == {"higher"}
    assert set(by_group.filter(like="kiosk")) == {"undecided"}
    text = text_of(model.overview(texts, by=by, period="month", themes=False), tmp_path)
    assert "the share that is negative rose by about" in text
    assert "kiosk 2 texts too few to tell" in text


def test_classes_of_ones_own_are_all_shown_with_the_largest_first(saim2, tmp_path):
    reviews = shop(4000).query("complaint in ('battery', 'billing', 'delivery')")
    reviews = reviews[(reviews.complaint != "delivery") | (reviews.index % 4 == 0)]
    SAIM2TextClassifier("tfidf").fit(reviews.text, reviews.complaint, reviews.text).save("m")
    # A fifth of the others are the north's, and most complaints of batteries.
    is_north = reviews.index % 5 < np.where(reviews.complaint == "battery", 4, 1)
    reviews.assign(brand=np.where(is_north, "North", "South")).drop(columns="complaint").to_csv(
        "in.csv", index=False
    )
    flags = "shares", "--model=m", "--input=in.csv", "--by=brand", "--by=date", "--period=quarter"
    status, stdout, stderr = saim2(*flags, "--report=a.html", "--nothemes", "--json")
    assert status == 0, stderr
    assert set(json.loads(stdout)["trend"]) == {"battery", "billing", "delivery"}
    text = text_of(Path("a.html").read_text("utf-8"), tmp_path)
    assert re.search(r"texts are battery \d+%.*? billing \d+%.*? delivery \d+%.*What changed", text)
    assert re.search(r"North \d+ texts ▲ \d+% ▼", text)
    north = re.search("North.*", saim2(*flags[:4])[1])[0]
    assert "higher" in north and "lower" in north
    assert saim2(*flags, "--report=a.html", "--nothemes", "--of=billing")[0] == 0
    assert "texts are billing This is" in text_of(Path("a.html").read_text("utf-8"), tmp_path)


def test_periods_are_written_as_people_write_them():
    names = "2026", "2026-Q2", "2026-03", "2026-W09", "2026-03-05"
    assert list(map(period_title, names)) == [
        "2026",
        "Q2 2026",
        "Mar 2026",
        "week 9 of 2026",
        "5 Mar 2026",
    ]


@pytest.mark.parametrize("abstain", [True, False])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_missing_value_gets_a_missing_prediction(dtype, abstain):
    texts = pd.Series([UNHAPPY[0], None, HAPPY[0], np.nan], [7, 5, 3, 1], dtype)
    labels = np.where(REVIEWS.complaint == "", "positive", "negative")[:200]
    model = SAIM2TextClassifier("tfidf", abstain=abstain)
    model.fit(REVIEWS.text[:200], labels, pd.concat([texts, REVIEWS.text[200:260]]))
    assert model.predict(texts).tolist() == ["negative", None, "positive", None]
    assert np.isnan(model.predict_proba(texts)).all(axis=1).tolist() == [False, True] * 2
    assert model.predict_known(iter(texts))[1].tolist() == [True, False] * 2
    assert model.shares(texts).rows == 2


GROUPINGS = {
    "numbers with a gap": ({"by": [1, 2, None] * 40}, 2),
    "one group": ({"by": ["all"] * 120}, "all"),
    "a tiny focus": ({"by": ["kiosk"] * 2 + ["main"] * 118}, "kiosk"),
    "a focus without complaints": ({"by": ["sad"] * 60 + ["glad"] * 60}, "glad"),
    "two kinds of place": ({"by": {"a": [*"xy"] * 60, "b": [*"pqr"] * 40}}, "q"),
    "one month": ({"by": ["2026-01-05"] * 120, "period": "month"}, "2026-01"),
    "lone days": ({"by": pd.date_range("2026", periods=120), "period": "day"}, None),
    "missing dates": ({"by": ["2026-01-05", "2026-03-05", ""] * 40, "period": "week"}, "(none)"),
    "a focus without dates": (
        {"by": {"a": ["2026-01-05", "2026-03-05", ""] * 40, "b": [*"xxy"] * 40}, "period": "month"},
        "y",
    ),
}


@pytest.mark.parametrize("case", GROUPINGS)
@pytest.mark.parametrize("themes", [True, {"Delivery": "parcel", "Colour": "purple"}])
def test_odd_groups_get_a_page_with_nothing_left_unfilled(
    model, case, themes, monkeypatch, tmp_path
):
    monkeypatch.setattr(topic_encoder, "topic_encoder", lambda *_: BY_WORDS)
    grouping, focus = GROUPINGS[case]
    for chosen in {None, focus}:
        page = model.overview(UNHAPPY[:60] + HAPPY[:60], **grouping, themes=themes, focus=chosen)
        text = text_of(page, tmp_path).rpartition("display: none")[2]
        assert "How far can you trust" in text
        assert not re.search(r"\b(None|nan|True|False|inf)\b|\(none\)|-\d+%", text)


NAMED = {"Delivery": "parcel, delivery", "Colour": "purple"}
MONTHS = pd.Series(pd.to_datetime(["2026-01-05", "2026-02-07"] * 60))


@pytest.mark.parametrize(
    ("texts", "options", "said", "unsaid"),
    [
        (HAPPY[:60], {}, "No text that was read is negative", "read the quotations"),
        (
            None,
            GROUPINGS["a focus without complaints"][0] | {"focus": "glad"},
            "here is",
            "few",
        ),
        (None, GROUPINGS["a tiny focus"][0] | {"focus": "kiosk"}, "too few to tell", "at the top"),
        (None, GROUPINGS["one month"][0], "only one period", "No steady rise"),
        (None, {"by": MONTHS}, "Feb 2026", "00:00"),
        (None, {"by": MONTHS.dt.to_period("M"), "focus": "feb 2026"}, "In Feb 2026", "Where?"),
        (
            None,
            {"by": [1, None] * 60, "focus": "Not stated"},
            "No text here",
            "No text speaks",
        ),
        (
            UNHAPPY[:4] + HAPPY[:400],
            {"y": ["negative"] * 4 + ["positive"] * 400, "by": [4] * 4 + [0] * 400, "focus": 4},
            "higher than the rest",
            "too few to tell",
        ),
    ],
)
def test_the_page_fits_its_words_to_odd_files(
    model, texts, options, said, unsaid, monkeypatch, tmp_path
):
    monkeypatch.setattr(topic_encoder, "topic_encoder", lambda *_: BY_WORDS)
    page = model.overview(texts or UNHAPPY[:60] + HAPPY[:60], themes=NAMED, **options)
    text = text_of(page, tmp_path).rpartition("display: none")[2]
    assert said in text and unsaid not in text


def test_copies_of_one_review_change_no_share_of_a_theme(model, monkeypatch):
    monkeypatch.setattr(topic_encoder, "topic_encoder", lambda *_: BY_WORDS)
    texts = [*UNHAPPY[:60], *HAPPY[:60]]
    longest = max(UNHAPPY[:60], key=len)
    once, often = (model.themes(texts + [longest] * copies, themes=NAMED) for copies in (0, 60))
    assert (often.rows - once.rows, often.repeated_rows - once.repeated_rows) == (60, 60)
    assert often.records() == once.records()


def test_themes_and_texts_of_the_wrong_form_are_refused(model, monkeypatch):
    monkeypatch.setattr(topic_encoder, "topic_encoder", lambda *_: BY_WORDS)
    for themes in ["Delivery", "Price"], pd.DataFrame({"theme": ["Delivery"]}):
        with pytest.raises(InputError, match="a file's name or a dictionary"):
            model.overview(UNHAPPY[:20], themes=themes)
    found = model.themes(UNHAPPY[:20], themes=NAMED)
    for texts in UNHAPPY[0], REVIEWS[["text"]], [UNHAPPY[0], 5]:
        with pytest.raises(InputError, match="column of strings"):
            found.mentions(texts)
