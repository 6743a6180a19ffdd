"""Non-answers, texts that cannot be read, files without opinions, and repeated rows."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from saim2_jax import InputError, SAIM2TextClassifier
from tests.reviews import FRENCH, read_csv, skip_without_embeddings, write_csv
from tests.support import ROOT, assert_refused

REVIEWS = [row["text"] for row in read_csv(ROOT / "examples" / "gadgets.csv")]
NON_ANSWERS = ["No comment!", "nothing to say", "I don't know.", "Not applicable", "[deleted]"]
# None of these is a seed phrase.
PARAPHRASES = [
    "I have no further remarks",
    "Sorry, no idea",
    "The guest gave a rating and did not write a comment.",
]
FACTS = [
    f"{thing} {event}"
    for thing in ("The ferry", "Bus 12", "The night train", "The first flight", "The tram")
    for event in ("leaves at six.", "stops at the museum.", "runs on weekdays.", "has two decks.")
] * 2


def fitted(texts, features="auto", **options):
    try:
        return SAIM2TextClassifier(features, **options).fit(X_target=texts)
    except InputError as error:
        skip_without_embeddings(str(error))
        raise


@pytest.fixture(scope="module")
def words():
    return fitted(REVIEWS, "tfidf")


@pytest.fixture(scope="module")
def english():
    return fitted(REVIEWS)


def test_non_answers_are_counted_apart_and_move_no_share(words):
    texts = REVIEWS + NON_ANSWERS * 10 + ["???"] * 3
    model = fitted(texts, "tfidf")
    assert model.shares_.shares == words.shares_.shares
    for found in model.shares_, model.shares(texts), words.adapt(texts).shares_:
        assert (found.rows, found.without_opinion, found.not_understood) == (100, 50, 3)
    by = ["May"] * 50 + ["June"] * 100 + ["July"] * 3
    assert {n: g.rows for n, g in model.shares(texts, by=by).groups.items()} == {
        "May": 50,
        "June": 50,
    }


def test_letters_alone_take_no_emoji_or_foreign_review_for_a_non_answer(words):
    texts = [
        "👎",
        "😍😍",
        "0/10",
        *FRENCH,
        *REVIEWS,
        "電池がすぐ切れて困ります。",
        "ארוז יפה ועובד מצוין",
    ]
    assert not words.model_.screen.phrases.kinds(texts).any()


def test_python_gives_them_no_class_unless_told_to(words, tmp_path):
    texts = [REVIEWS[0], NON_ANSWERS[0], FRENCH[0], ""]
    words.save(tmp_path / "model")
    for model in words, SAIM2TextClassifier.load(tmp_path / "model"):
        assert [label is None for label in model.predict(texts)] == [False, True, True, True]
        probabilities, is_known = model.predict_known(texts)
        assert is_known.tolist() == [True, False, False, False] and (probabilities[1:] == 0.5).all()
    assert words.score(texts, [words.predict(texts)[0]] * 4) == 0.25
    assert words.explain(texts)[1:] == [[], [], []]
    assert None not in fitted(REVIEWS, "tfidf", abstain=False).predict(texts).tolist()


def test_among_classes_of_ones_own_a_non_answer_gets_a_class():
    texts = [f"{asked} {thing}" for asked in ("where is my", "refund my") for thing in "abcdefgh"]
    labels = ["delivery"] * 8 + ["refund"] * 8
    texts, labels = texts + [f"no comment {thing}" for thing in "abcdefgh"], labels + ["silent"] * 8
    model = SAIM2TextClassifier("tfidf").fit(texts, labels, texts)
    assert model.predict(["No comment"]).tolist() == ["silent"]


def test_labels_of_non_answers_measure_nothing(words):
    labels = words.predict(REVIEWS).tolist()
    alone = words.shares(REVIEWS, labels)
    both = words.shares(REVIEWS + NON_ANSWERS * 4, labels + ["negative"] * 20)
    assert (both.shares, both.labelled_rows) == (alone.shares, 100)
    assert words.evaluate(REVIEWS + NON_ANSWERS, labels + ["negative"] * 5).rows == 100


def test_the_commands_leave_them_out_and_say_so(saim2):
    write_csv(Path("t.csv"), text=NON_ANSWERS * 20 + REVIEWS + FRENCH[:2])
    fit = "fit", "--target=t.csv", "--model=m", "--features=tfidf", "--sample_to_label=s.csv"
    status, _, errors = saim2(*fit, "--sample_size=60")
    assert status == 0 and "100 text(s) give no opinion" in errors and "(French)" in errors
    drawn = [row["text"] for row in read_csv(Path("s.csv"))]
    assert len(drawn) == 60 and set(drawn) <= set(REVIEWS)

    assert saim2("predict", "--model=m", "--input=t.csv", "--output=p.csv")[0] == 0
    is_empty = [not (row["prediction"] or row["confidence"]) for row in read_csv(Path("p.csv"))]
    assert is_empty == [True] * 100 + [False] * 100 + [True] * 2
    found = json.loads(saim2("shares", "--model=m", "--input=t.csv", "--json")[1])
    assert (found["rows"], found["without_opinion"], found["not_understood"]) == (100, 100, 2)


def test_every_command_names_a_language_that_the_model_cannot_read(words, saim2):
    words.save("m")
    write_csv(Path("t.csv"), text=FRENCH)
    status, _, errors = saim2("predict", "--model=m", "--input=t.csv", "--output=p.csv")
    assert status == 0 and "French" in errors and "saim2 fit" in errors
    assert not any(row["prediction"] for row in read_csv(Path("p.csv")))
    assert_refused(saim2("shares", "--model=m", "--input=t.csv"), "French", "saim2 fit")
    assert_refused(saim2("adapt", "--model=m", "--target=t.csv", "--new_model=n"), "French")


def test_labels_teach_a_language(words):
    labels = ["negative", "positive"] * 12
    taught = SAIM2TextClassifier("tfidf").fit(X_target=FRENCH, y_target=labels)
    for model in taught, words.adapt(FRENCH, labels):
        assert None not in model.predict(FRENCH).tolist()


def test_repeated_rows_make_no_verdict_and_short_ones_count(words):
    is_bad = words.predict(REVIEWS) == "negative"
    bad, good = ([t for t in np.array(REVIEWS)[m] if len(t) > 40] for m in (is_bad, ~is_bad))
    by = ["a"] * 20 + ["b"] * 20

    def verdict(texts):
        return words.shares(texts * 30, by=by * 30).differences["a"]["negative"].verdict

    assert verdict(bad[:12] + good[:8] + bad[12:18] + good[8:22]) == "undecided"
    assert verdict(["Terrible."] * 12 + ["Great!"] * 22 + ["Terrible."] * 6) == "higher"


@pytest.mark.slow
def test_an_encoder_knows_non_answers_by_their_meaning(english):
    assert english.predict(PARAPHRASES).tolist() == [None] * 3
    assert set(english.predict(["No charger", "Nothing fits", "Not nice", "dud"])) == {"negative"}
    denials = ["Nothing wrong with mine", "Nothing, all was lovely", "No faults to speak of"]
    assert set(english.predict(denials)) == {"positive"}


@pytest.mark.slow
def test_emoji_scores_and_styled_letters_count_for_what_they_mean(english):
    bad = ["The lid is flimsy👎", "👎🏿", "😠😠", "2/10", "★☆☆☆☆", "𝐀𝐰𝐟𝐮𝐥 𝐥𝐚𝐦𝐩", "🙄", "Meh😒"]
    good = ["Lovely lamp😊", "👌🏼", "🥰", "9/10", "⭐⭐⭐⭐⭐", "Ｓｕｐｅｒｂ", "😁", "Works👍"]
    assert english.predict(bad + good).tolist() == ["negative"] * 8 + ["positive"] * 8


@pytest.mark.slow
def test_a_file_of_facts_gets_no_share(english):
    found = english.shares(FACTS)
    assert found.shares["negative"][1:] == (0, 100) and "no opinions" in found.warnings[0]
    assert "hold no opinions</h1>" in english.overview(FACTS)
    assert fitted(FACTS).shares_ is None
    with pytest.raises(InputError, match="no opinions"):
        english.adapt(FACTS)


@pytest.mark.slow
def test_in_a_file_of_two_languages_each_gets_its_encoder(english, tmp_path):
    fitted(REVIEWS + FRENCH).save(tmp_path / "model")
    model = SAIM2TextClassifier.load(tmp_path / "model")
    assert np.mean(model.predict(REVIEWS) == english.predict(REVIEWS)) >= 0.97
    wanted = itertools.cycle(["negative", "positive"])
    assert sum(a == b for a, b in zip(model.predict(FRENCH), wanted, strict=False)) >= 22
    assert model.predict(["Nessun commento", "Niets toe te voegen"]).tolist() == [None, None]
    assert model.adapt(FRENCH + REVIEWS[:10]).shares_.rows == 34
