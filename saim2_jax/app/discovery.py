"""Proposes themes: groups of related words that the texts of one class use more than the others."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np
import stopwordsiso
from scipy.cluster.hierarchy import fcluster, linkage

from saim2_jax.app.passages import names_in
from saim2_jax.features.languages import ENGLISH, ENGLISH_FUNCTION_WORDS, foreign_shares
from saim2_jax.features.privacy import may_hold_contact
from saim2_jax.features.topic_encoder import TopicEncoder
from saim2_jax.io.theme_lists import ThemeList

MOST_THEMES, _WORDS_OF_A_THEME, _WORDS_OF_A_NAME = 10, 6, 3
_CANDIDATES, _FEWEST_TEXTS = 400, 2
# Words that give a verdict and no reason, or that any story has. A word that means the same as one
# of these, or as a function word, names nothing. The multilingual encoder finds it in any language.
_EMPTY = """
bad terrible horrible awful worst worse poor useless pathetic disgusting disappointed disappointing
disappointment angry annoying frustrating frustrated sad sadly unfortunately hate waste wasted
rubbish garbage trash crap sucks stupid ridiculous shame avoid recommend star stars zero rating
review good great best better nice fine love like happy thanks problem problems issue issues wrong
fix experience product item thing things stuff buy bought purchase purchased use used using try
tried want wanted got going went came come said say told know think thought feel felt look looked
looks took taking started make makes need just really actually totally completely absolutely
extremely does did doing don doesn didn isn wasn won couldn wouldn ve ll people time times day days
week weeks month months year years ago today hour hours minutes twice way lot bit far
help pls kindly request solve resolve
"""
_LEAST_RATE = 0.7  # Of a word in the class, as a multiple of that in the other texts.
_SAME_MEANING = 0.8  # A cosine.
_LEAST_COHERENCE = 0.35  # The cosine of a word with the mean of the clauses that have it.
_SAME_THEME = 0.2  # The mean cosine between two groups of words that are joined.


def propose_themes(
    clauses: Sequence[str],
    vectors: np.ndarray,
    rows: np.ndarray,
    is_of_class: np.ndarray,
    encoder: TopicEncoder,
) -> ThemeList:
    """Up to `MOST_THEMES` themes, each named after its first words.

    Args:
        clauses: n clauses of texts of all classes.
        vectors: Theirs, `[n, h]`.
        rows: `[n]`, the text that each is from.
        is_of_class: `[n]`, whether that text is of the class to be explained.
        encoder: Which made the vectors.
    """
    if not is_of_class.any():
        return {}
    places = _places_of_words(clauses, encoder)
    weights = {word: _weight(found, rows, is_of_class) for word, found in places.items()}
    words = sorted(filter(weights.get, weights), key=lambda word: (-weights[word], word))
    if not (words := _with_meaning(words[:_CANDIDATES], clauses, encoder)):
        return {}

    # A word stands for what it means and for what is said around it. If the two disagree, the
    # clauses are about something else.
    own, centred = encoder.encode(words), vectors - vectors[is_of_class].mean(axis=0)
    own = _unit(own - own.mean(axis=0)) if len(words) > 2 else own
    uses = [places[word][is_of_class[places[word]]] for word in words]
    around = _unit(np.array([centred[each].mean(axis=0) for each in uses]))
    coherence = np.sum(own * around, axis=1)
    kept = np.flatnonzero(coherence > _LEAST_COHERENCE)
    groups = [kept[each] for each in _clusters((own + around)[kept])]

    scores = np.array([weights[word] for word in words]) * coherence
    groups = [each[np.argsort(-scores[each], kind="stable")][:_WORDS_OF_A_THEME] for each in groups]
    groups.sort(key=lambda group: -scores[group].sum())
    chosen = ([words[place] for place in group] for group in groups[:MOST_THEMES])
    return {_name(each): each for each in chosen}


def _places_of_words(clauses: Sequence[str], encoder: TopicEncoder) -> dict[str, np.ndarray]:
    """The clauses that have each word. Names and contacts must not get into a theme's words."""
    places, names = collections.defaultdict(list), names_in(clauses)
    for place, clause in enumerate(clauses):
        if not may_hold_contact(clause):
            for word in set(encoder.words(clause)) - names:
                places[word].append(place)
    return {word: np.array(found) for word, found in places.items() if len(word.encode()) > 2}


def _weight(places: np.ndarray, rows: np.ndarray, is_of_class: np.ndarray) -> float:
    """The class's texts with a word, times its share of the two rates of use; 0 if it is rare."""
    inside = is_of_class[places]
    texts = len(np.unique(rows[places[inside]]))
    rate = inside.sum() / is_of_class.sum()
    other_rate = (~inside).sum() / max((~is_of_class).sum(), 1)
    if texts < _FEWEST_TEXTS or rate < _LEAST_RATE * other_rate:
        return 0.0
    return texts * rate / (rate + other_rate)


def _with_meaning(words: list[str], clauses: Sequence[str], encoder: TopicEncoder) -> list[str]:
    # Its list for English has hundreds of nouns, so English goes by our own.
    stop_words = stopwordsiso.stopwords(list(foreign_shares(clauses, [ENGLISH])))
    if not (words := [word for word in words if word not in stop_words]):
        return []
    empty = [*sorted(ENGLISH_FUNCTION_WORDS), *_EMPTY.split(), "not good"]
    cosines = encoder.encode(words) @ encoder.encode(empty).T
    return list(itertools.compress(words, cosines.max(axis=1) < _SAME_MEANING))


def _clusters(vectors: np.ndarray) -> list[np.ndarray]:
    """The places of each cluster's rows, by average linkage."""
    if len(vectors) < 2:
        return [np.arange(1)] if len(vectors) else []
    labels = fcluster(linkage(vectors, "average", "cosine"), 1 - _SAME_THEME, "distance")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _name(words: Sequence[str]) -> str:
    """The first few words that begin differently, so that a plural is not named too."""
    by_start: dict[str, str] = {}
    for word in words:
        by_start.setdefault(word.removesuffix("s")[:4], word)
    return ", ".join(list(by_start.values())[:_WORDS_OF_A_NAME])
