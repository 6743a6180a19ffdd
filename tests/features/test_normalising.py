"""Emoji, styled letters and scores become plain words, and plain words stay as they are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.normalising import normalised
from saim2_jax.features.registry import fit_features
from saim2_jax.io.tokens import tokens
from tests.reviews import SOURCE, TARGET


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The lid is flimsy👎", "the lid is flimsy bad"),
        ("👍🏽👍🏽 👍🏽", "good"),
        ("❤️", "love it"),
        ("made in 🇩🇪, my no.1️⃣ 👍", "made in germany my no keycap 1 good"),
        ("late again 😠", "late again angry face"),
        ("🤦🏻‍♀️", "bad"),
        ("𝐀𝐰𝐟𝐮𝐥 ｌａｍｐ", "awful lamp"),
        ("It&#39;s fine<br />really", "it s fine really"),
        ("so slow :-( ", "so slow sad"),
        ("0/10", "terrible"),
        ("Packaging: 2 / 5. Sound: 9/10!", "packaging bad sound excellent !"),
        ("10/10 would order again", "excellent would order again"),
        ("One star.", "terrible"),
        ("4 out of 5 stars", "good"),
        ("5 Sterne", "excellent"),
        ("★★☆☆☆", "bad"),
        ("⭐️⭐️⭐️⭐️⭐️", "excellent"),
        ("A++ seller", "excellent seller"),
        ("greaaaaat", "greaat"),
    ],
)
def test_it_is_spelt_out(text, words):
    assert " ".join(tokens(normalised(text))) == words


@pytest.mark.parametrize(
    "text",
    [
        "I used 1/5 of the bottle.",
        "A 5 star hotel with 2 star service",
        "I am a size 8/10.",
        "Ordered on 1/5.",
        "Arrived 1/5/2024",
        "Open 24/5",
        "1000 of them (see note:(a))",
        "Fish & chips < £5",
        "很好用。推荐。",
    ],
)
def test_it_stays_as_it_is(text):
    assert normalised(text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.sampled_from("a1/5 .:()👍🏽★☆😡\u200d\ufe0f&<>\ud83d"), max_size=30))
def test_no_emoji_is_left_whatever_surrounds_it(text):
    assert not set(normalised(text)) & set("👍😡")


def test_a_featurizer_reads_so_only_if_asked():
    texts = ["it was👍", "it was good"]
    for normalises in True, False:
        request = FeatureRequest(normalises=normalises)
        words, _ = fit_features(request, SOURCE + [f"good {n}" for n in "abcde"], TARGET)
        first, second = words.extended(TARGET).transform(texts).toarray()
        assert np.array_equal(first, second) == normalises
