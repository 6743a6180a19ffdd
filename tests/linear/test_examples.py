"""The seed examples, and the test for sentiments."""

import collections

import numpy as np
import pytest

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.linear.examples import all_examples, examples_of, sentiment_ranks
from saim2_jax.linear.preparing import Material, prepare
from tests.reviews import REVIEWS

ENGLISH = [row["text"] for row in REVIEWS]


def test_no_example_stands_twice_and_every_subject_has_every_sentiment():
    texts = collections.Counter(example.text.casefold() for example in all_examples())
    assert max(texts.values()) == 1
    signs = {(subject, np.sign((stars or 3) - 3)) for subject, stars, _ in all_examples()}
    assert len(signs) == 3 * len({subject for subject, _ in signs})


@pytest.mark.parametrize("classes", range(2, 12))
def test_every_rank_gets_examples_in_the_order_of_their_stars(classes):
    stars = {example.text: example.stars or 3 for example in all_examples()}
    texts, ranks = examples_of(classes)
    means = np.bincount(ranks, [stars[text] for text in texts]) / np.bincount(ranks)
    assert len(means) == classes and (np.diff(means) >= 0).all()
    assert means[0] < 2 and means[-1] > 4


def ranks_of(moods, names, topical=()):
    """Of classes at those moods. The `topical` ones also have a subject of their own."""
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(moods)), 100)
    labels = labels[~np.isnan(moods)[labels]]
    examples = rng.normal(size=(len(examples_of(2)[1]), 12))
    examples[:, 0] += 4 * examples_of(2)[1] - 2
    rows = rng.normal(size=(len(labels), 12)) + np.outer(np.array(moods)[labels], np.eye(12)[0])
    rows += 5 * np.eye(12)[labels + 1] * np.isin(labels, topical)[:, None]
    ranks = sentiment_ranks(View("embeddings", examples, rows), labels, names)
    return ranks if ranks is None else ranks.tolist()


@pytest.mark.parametrize(
    ("moods", "names", "topical", "expected"),
    [
        ([2, -2], ["kept", "returned"], (), [1, 0]),
        ([0, 2, -2], "abc", (), [1, 2, 0]),
        ([-2, np.nan, 2], "abc", (), [0, 1, 2]),
        ([2, 0.9, 1, -1, -2], "12345", (), [4, 3, 2, 1, 0]),
        ([0, 0], ["ham", "spam"], [1], None),
        ([-0.6, 0.6], ["billing", "design"], [0, 1], None),
        ([-1.5, 0, 1.5], ["bad", "spam", "good"], [1], None),
        ([-2, 1, -1, 0, 2], "01234", [1, 2, 3], None),
        ([1, 3], "45", (), None),
        ([-2, -2, 2], ["anger", "grief", "joy"], (), None),
    ],
)
def test_classes_are_sentiments_by_their_texts_and_not_their_names(moods, names, topical, expected):
    assert ranks_of(moods, names, topical) == expected


def test_the_examples_join_a_source_of_sentiments_for_the_method_that_takes_them():
    def problem(labels, takes_examples=True):
        material = Material(ENGLISH, np.array(labels), ENGLISH, ("x", "y"))
        return prepare(FeatureRequest(), material, takes_examples)[1]

    is_bad = [int(row["label"] == "negative") for row in REVIEWS]
    joined = problem(is_bad)
    assert joined.examples.ranks.tolist() == [1, 0]
    np.testing.assert_array_equal(joined.labels[len(is_bad) :], 1 - examples_of(2)[1])
    np.testing.assert_array_equal(joined.without_examples().labels, is_bad)
    assert problem(is_bad, takes_examples=False).examples is None
    assert problem([int(len(text) % 2) for text in ENGLISH]).examples is None
