import itertools

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from saim2_jax.data.pivots import choose_pivots
from saim2_jax.errors import InputError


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


def test_domains_with_no_common_word_are_refused():
    with pytest.raises(InputError, match="no pivots"):
        choose_pivots(np.array([[1], [2]]), np.array([0, 1]), np.array([[3]]), 5, threshold=1)
