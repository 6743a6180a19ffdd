"""The seed examples of each sentiment, and whether a user's classes are sentiments."""

import functools
import importlib.resources
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.features.contract import View
from saim2_jax.io.labels import label_number
from saim2_jax.stats.calibration import class_means

NEGATIVE, NEUTRAL, POSITIVE = "negative", "neutral", "positive"
# A text's polarity is its place between the negative and the positive examples. It must order the
# first class and the last with at least this AUC. Topics may differ in polarity too, but their own
# words tell them apart far better. So polarity may err only so many times as often as those words,
# and a little more. The examples' terms know less than an encoder.
_LEAST_AUC = {"embeddings": 0.75, "terms": 0.6}
_MOST_ERRORS, _SPARE_ERRORS = {"embeddings": 1.5, "terms": 3.0}, 0.1
_MOST_DISPLACEMENT = 0.35  # Of a middle class from its place, as a share of the whole range.


class Example(NamedTuple):
    subject: str
    stars: int  # 3 is mixed feelings, and 0 is none
    text: str


@functools.cache
def all_examples() -> tuple[Example, ...]:
    """All of them, in the file's order."""
    lines = importlib.resources.files(__package__).joinpath("examples.tsv").read_text("utf-8")
    rows = (line.split("\t") for line in lines.splitlines() if not line.startswith("#"))
    return tuple(Example(subject, int(stars), text) for subject, stars, text in rows)


def examples_of(classes: int) -> tuple[list[str], np.ndarray]:
    """Texts, and the rank of each among that many sentiments. Two get no neutral texts.

    Args:
        classes: How many sentiments there are.
    """
    texts, ranks = [], []
    for number, (_, stars, text) in enumerate(all_examples()):
        stars = stars or 3
        if classes <= 3:
            rank = (np.sign(stars - 3) + 1) * (classes - 1) / 2
        else:  # Each number of stars is dealt out among the classes in its fifth of the scale.
            rank = (stars - 1 + (number % classes + 0.5) / classes) * classes // 5
        if rank % 1 == 0:
            texts.append(text)
            ranks.append(int(rank))
    return texts, np.array(ranks)


def sentiment_ranks(view: View, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray | None:
    """`[k]`, from 0 for the most negative class; or None if the classes are no sentiments.

    Args:
        view: Its source is `examples_of(2)`, and its target a few hundred of the user's texts.
        labels: Of those texts. A class without rows is taken for the middle one.
        classes: Their names, which are read only to order a long scale.
    """
    kind, examples, rows = view
    poles = class_means(examples, np.eye(2)[examples_of(2)[1]])
    polarity = rows @ (poles[1] - poles[0]) - poles.mean(axis=0) @ (poles[1] - poles[0])
    one_hot = np.eye(len(classes))[labels]
    is_present, means = one_hot.any(axis=0), class_means(polarity[:, None], one_hot)[:, 0]
    means[~is_present] = (means[is_present].min() + means[is_present].max()) / 2
    order, numbers = np.argsort(means), list(map(label_number, classes))
    if is_scale := None not in numbers and len(classes) > 3:
        order = np.argsort(np.array(numbers))
        order = order if means[order[0]] < means[order[-1]] else order[::-1]
    first, last = order[[0, -1]]
    if not (is_present[first] and is_present[last] and means[first] < means[last]):
        return None

    products = rows @ rows.T
    products = products if isinstance(products, np.ndarray) else products.toarray()
    np.fill_diagonal(products, 0)
    likeness = products @ one_hot / np.maximum(one_hot.sum(axis=0) - one_hot, 1)  # To each class.

    def error(scores: np.ndarray, lower: int, higher: int) -> float:
        """1 - AUC."""
        return float(np.mean(scores[labels == lower, None] >= scores[labels == higher]))

    def excess(lower: int, higher: int) -> float:
        by_own_words = error(likeness[:, higher] - likeness[:, lower], lower, higher)
        return error(polarity, lower, higher) - _MOST_ERRORS[kind] * by_own_words

    excesses = list(itertools.starmap(excess, itertools.combinations(order[is_present[order]], 2)))
    places = (means[order] - means[first]) / (means[last] - means[first])
    follows = (
        1 - error(polarity, first, last) >= _LEAST_AUC[kind]
        and (kind == "terms" or means[first] < 0 < means[last])  # Not just four stars and five.
        # On a long scale, some pair of small classes will be far off by chance.
        and (np.mean(excesses) if is_scale else max(excesses)) <= _SPARE_ERRORS
        and (is_scale or np.ptp(places - np.linspace(0, 1, len(order))) <= _MOST_DISPLACEMENT)
    )
    return np.argsort(order) if follows else None
