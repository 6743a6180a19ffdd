import itertools

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from saim2_jax.errors import InputError
from saim2_jax.features.pivots import choose_pivots, join_texts, next_pivots


def test_a_pivot_is_common_in_both_domains_and_may_be_a_pair():
    """Word 4 tells the label but is the source's own. Of 1 and 2, only their order tells."""
    source = np.array([[1, 2, 4], [1, 2, 4], [2, 1, 0], [2, 1, 0]])
    target = np.array([[1, 2, 1], [2, 1, 2], [4, 4, 4]])
    pivots = choose_pivots(source, np.array([1, 1, 0, 0]), target, count=2, threshold=2)
    assert pivots.words.tolist() == [[1, 2], [2, 1]]
    assert pivots.classes.tolist() == [1, 0]


def test_pivots_are_ranked_by_scikit_learns_mutual_information():
    rng = np.random.default_rng(0)
    source, labels = rng.integers(1, 6, (90, 4)), rng.integers(3, size=90)
    terms = [{*((word, 0) for word in row), *itertools.pairwise(row)} for row in source.tolist()]
    pivots = choose_pivots(source, labels, source, count=100, threshold=1)
    assert set(map(tuple, pivots.words.tolist())) == set().union(*terms)
    scores = [mutual_info_score(labels, [tuple(p) in row for row in terms]) for p in pivots.words]
    assert (np.diff(scores) < 1e-12).all()


def test_a_common_word_that_leans_little_is_no_pivot():
    """Word 1 stands in 90% of one class and 50% of the other; word 2 in 5% of one alone."""
    source, labels = np.zeros((200, 1), int), np.repeat([0, 1], 100)
    source[:90] = source[100:150] = 1
    source[195:] = 2
    for odds, expected in (1, [1, 2]), (2, [2]):
        assert choose_pivots(source, labels, source, 5, 1, odds).words[:, 0].tolist() == expected
    with pytest.raises(InputError, match="Lower pivot_odds"):
        choose_pivots(source, labels, source, 5, threshold=10, odds=2)


def test_each_word_is_labelled_with_the_pivot_that_follows():
    it, was, very, good, bad = range(1, 6)
    pivots = np.array([[good, 0], [very, good], [very, 0], [bad, 0]])
    texts = [[it, was, very, good, bad, 0], [was, good, very, bad, it, very], [good, 0, 0, 0, 0, 0]]
    ids = join_texts(np.array(texts))
    assert ids.tolist() == [*texts[0], *texts[1], 0, good, 0]
    # No pair reaches from one text into the next.
    assert next_pivots(ids, pivots).tolist() == [0, 2, 0, 4, 0, 0, 1, 3, 4, 0, 3, 0, 1, 0, 0]


def test_a_word_after_a_one_word_pivot_is_still_announced():
    assert next_pivots(np.array([1, 1, 1, 0]), np.array([[1, 0]])).tolist() == [1, 1, 0, 0]


def test_domains_with_no_common_word_are_refused():
    with pytest.raises(InputError, match="no pivots"):
        choose_pivots(np.array([[1], [2]]), np.array([0, 1]), np.array([[3]]), 5, threshold=1)
