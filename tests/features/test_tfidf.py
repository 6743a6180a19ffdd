import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from saim2_jax.errors import InputError
from saim2_jax.features import term_counts, tfidf
from saim2_jax.features.tfidf import fit_tfidf
from saim2_jax.io.tokens import _TOKEN, _find_tokens, terms, tokens

SOURCE = ["A good book, good plot!", "Not a good book.", "I didn't like the plot"]
AWKWARD = "aZ1 _!?:;-()é好👍\u0301\u2028\ud83d"
TARGET = ["A good kettle!", "Not a good kettle", "I did not like the lid"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I DIDN’T like it!", ["i", "did", "not", "like", "it", "!"]),
        ("can't, won't", ["can", "not", "will", "not"]),
        ("fine<br />so &amp; so :-(", ["fine", "so", "so", ":-("]),
        ("great👍🏽❤️", ["great", "👍", "❤"]),
        ("disap\xadpoint\u200bing", ["disappointing"]),
        ("不好用ok", ["不", "好", "用", "ok"]),
        ("ไม่ดี", ["ไ", "ม่", "ดี"]),
        ("अच्छा नहीं", ["अच्छा", "नहीं"]),
        ("Cafe\u0301 ＧＯＯＤ İyi", ["café", "good", "iyi"]),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected


@settings(derandomize=True, database=None)
@given(st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join))
def test_the_ascii_shortcut_finds_the_same_tokens(text):
    mostly_ascii = text + "so good, " * len(text) * 2
    assert _find_tokens(mostly_ascii) == _TOKEN.findall(mostly_ascii)


def test_matches_scikit_learn():
    fitted, (_, source, target) = fit_tfidf(SOURCE, TARGET)
    reference = TfidfVectorizer(analyzer=terms, sublinear_tf=True, min_df=2).fit(SOURCE + TARGET)
    assert list(fitted.vocabulary) == list(reference.get_feature_names_out())
    assert source.dtype == target.dtype == np.float32
    np.testing.assert_allclose(source.toarray(), reference.transform(SOURCE).toarray(), atol=1e-6)
    np.testing.assert_array_equal(fitted.transform(TARGET).toarray(), target.toarray())


@pytest.mark.parametrize("seed", range(20))
def test_the_vocabulary_is_the_best_terms_with_ties_in_alphabetical_order(seed, monkeypatch):
    monkeypatch.setattr(term_counts, "_CHUNK_CHARACTERS", 40)
    rng = np.random.default_rng(seed)
    source, target = (
        [" ".join(rng.choice(list(words), rng.integers(9))) for _ in range(count)]
        for words, count in (("fedcba好!", 12), ("好!cdxyz", rng.integers(12)))
    )
    in_source, in_target = (
        collections.Counter(term for text in texts for term in set(terms(text)))
        for texts in (source, target)
    )
    room, target_first = rng.integers(1, 40), bool(seed % 2)
    ranked = sorted(
        (target_first and not in_target[t], -(in_source[t] / 500 + in_target[t] / 500), t)
        for t, count in (in_source + in_target).items()
        if count > 1
    )
    fitted, _ = fit_tfidf(source, target, max_terms=room, target_first=target_first)
    assert list(fitted.vocabulary) == sorted(term for *_, term in ranked[:room])


def test_terms_seen_once_serve_if_there_are_no_others():
    assert fit_tfidf(["good book"], ["lid"])[0].vocabulary == ("book", "good", "good book", "lid")


def test_a_small_domain_keeps_its_terms_beside_a_large_one():
    fitted, _ = fit_tfidf(["superb"] * 500, ["lid"] * 1000 + ["kettle"] * 4000, max_terms=2)
    assert fitted.vocabulary == ("kettle", "superb")


def test_the_targets_terms_can_come_first_and_rare_ones_weigh_more():
    source, target = ["plot"] * 9 + ["good"] * 2, ["good", "lid", "lid"]
    plain, _ = fit_tfidf(source, target, max_terms=2)
    tuned, _ = fit_tfidf(source, target, max_terms=2, target_first=True, idf_power=2)
    assert (plain.vocabulary, tuned.vocabulary) == (("good", "plot"), ("good", "lid"))
    assert tuned.idf[0] == pytest.approx(plain.idf[0] ** 2)


def test_a_sampled_vocabulary_still_counts_every_text(monkeypatch):
    whole, (_, expected, _) = fit_tfidf(SOURCE * 100, TARGET * 100)
    monkeypatch.setattr(tfidf, "_SAMPLE_CHARACTERS", 1000)
    monkeypatch.setattr(term_counts, "_CHUNK_CHARACTERS", 150)
    sampled, (_, source, _) = fit_tfidf(SOURCE * 100, TARGET * 100)
    assert sampled.vocabulary == whole.vocabulary
    np.testing.assert_array_equal(source.toarray(), expected.toarray())


def test_unknown_and_empty_texts_are_zero_rows():
    fitted, (_, _, target) = fit_tfidf(SOURCE, [])
    assert target.shape == (0, len(fitted.vocabulary))
    assert fitted.transform(["", "zzz"]).nnz == 0


def test_texts_without_words_are_refused():
    with pytest.raises(InputError, match="no words"):
        fit_tfidf(["...", "--"], [""])
