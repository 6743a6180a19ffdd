"""Which language a text is in, which features read it, and which encoder suits a file."""

import pytest

from saim2_jax.features.languages import (
    MIXED,
    encoder_for,
    foreign_language,
    language_name,
    main_foreign_language,
    readable_languages,
)
from tests.reviews import FRENCH, REVIEWS

ENGLISH = [row["text"] for row in REVIEWS]
SHORT = [
    *("ok", "nice", "v good", "super", "awsome", "no signal", "top app", "fantastic", "laggy"),
    *("sooo gooood", "meh", "comfy", "5/5", "👍", "Bravo!", "excelent", "horrible", "pls fix"),
]
SWAHILI = [
    "Bidhaa hii ni nzuri sana na nimeridhika nayo kabisa.",
    "Huduma ilikuwa mbaya, na sitanunua tena katika duka hili.",
]


def test_short_english_is_english():
    assert [foreign_language(text, ["en"]) for text in SHORT] == [None] * len(SHORT)
    assert encoder_for([], SHORT) == "english"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Der Akku ist schon nach einer Woche leer.", "German"),
        ("Ужасное качество", "Russian"),
        ("とても良いです", "Japanese"),
        (FRENCH[0], "French"),
    ],
)
def test_another_language_is_named(text, name):
    assert language_name(foreign_language(text, ["en"])) == name
    assert foreign_language(text, readable_languages("multilingual")) is None


def test_auto_takes_the_encoders_that_the_texts_need():
    assert encoder_for([], ENGLISH) == encoder_for([], ENGLISH + FRENCH[:1]) == "english"
    assert encoder_for(ENGLISH, FRENCH) == encoder_for([], FRENCH + ENGLISH[:2]) == "multilingual"
    assert encoder_for(FRENCH, ENGLISH) == encoder_for([], ENGLISH + FRENCH) == MIXED


@pytest.mark.parametrize("features", ["english", "TF-IDF", "tfidf+english-large"])
def test_features_of_one_language_read_another_only_if_labels_teach_it(features):
    assert main_foreign_language(FRENCH, readable_languages(features, ENGLISH)) == "fr"
    assert readable_languages(features, ENGLISH) == {"en"}
    assert readable_languages(features, ENGLISH + FRENCH) == {"en", "fr"}


def test_the_multilingual_encoder_reads_only_the_languages_that_it_knows():
    assert main_foreign_language(SWAHILI, readable_languages("multilingual", ENGLISH)) == "sw"
    assert "sw" in readable_languages("multilingual", SWAHILI)
    assert "fr" in readable_languages("tfidf+multilingual", ENGLISH)
    assert readable_languages("someone/an-encoder", ENGLISH) is None
