import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from saim2_jax.features import term_counts
from saim2_jax.features.term_counts import TermCounter
from saim2_jax.io.tokens import terms

WORDS = ["good", "not", "kettle", "!", ":-(", "好", "👍"]
TERMS = WORDS + [f"{first} {second}" for first in WORDS for second in WORDS]
TEXTS = st.lists(st.lists(st.sampled_from([*WORDS, "unknown", ","])).map(" ".join), min_size=1)


@given(st.lists(st.sampled_from(TERMS), min_size=1, unique=True), TEXTS, st.integers(1, 200))
def test_counts_are_scikit_learns_in_chunks_of_any_size(vocabulary, texts, characters):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(term_counts, "_CHUNK_CHARACTERS", characters)
        counts = TermCounter(vocabulary).count(texts)
    expected = CountVectorizer(analyzer=terms, vocabulary=vocabulary).transform(texts)
    assert counts.has_canonical_format
    assert (counts.dtype, counts.indices.dtype) == (np.float32, np.int32)
    np.testing.assert_array_equal(counts.toarray(), expected.toarray())


def test_no_bigram_spans_two_texts():
    counts = TermCounter(["not good", "good not"]).count(["good", "not", "not good"])
    assert counts.toarray().tolist() == [[0, 0], [0, 0], [1, 0]]
