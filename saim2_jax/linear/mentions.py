"""Which named themes a clause speaks of, from a few seed words or sentences for each.

This is one round of self-training. A clause gets a theme as its pseudo-label if it has one of the
theme's words or a translation, or is near a seed in meaning. A head for each theme learns those,
and so finds clauses that say the same in other words. Its threshold is fixed, so a theme that
nobody speaks of is not found, and two files' counts can be compared.
"""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from saim2_jax.features.topic_encoder import TopicEncoder
from saim2_jax.io.tokens import tokens
from saim2_jax.linear import constants
from saim2_jax.linear.heads import Head, fit_head

_MOST_WORDS = 5000  # The commonest so many of the texts may be a seed's translation.
_ALMOST_AS_NEAR = 0.02  # In cosine. A word's other forms lie within this of the nearest one.
_SHORTEST_STEM = 5  # A word of so many letters also matches with an ending of up to three.


class MentionFinder(NamedTuple):
    """For t themes."""

    patterns: list[re.Pattern]  # [t], of each theme's seeds as they are written
    head: Head  # a logit for each theme, against all other clauses

    @classmethod
    def fit(
        cls,
        seeds: Sequence[Sequence[str]],
        clauses: Sequence[str],
        vectors: np.ndarray,
        encoder: TopicEncoder,
    ) -> Self:
        """Adapts the seeds to the user's clauses.

        Args:
            seeds: For each theme, one or more words, phrases or sentences.
            clauses: n of the user's.
            vectors: Theirs, `[n, h]`.
            encoder: Which made those.
        """
        patterns, examples = list(map(_pattern, seeds)), list(map(encoder.encode, seeds))
        nearness = np.column_stack([_nearness(vectors, each) for each in examples])
        labels = _matches(patterns, clauses) | _best_above(nearness, constants.SEED_COSINE)
        if encoder.segment:
            labels |= _has_translation(examples, clauses, encoder)
        is_other = ~labels & ~_best_above(nearness, constants.DOUBT_COSINE)
        weights, biases = [], []
        for is_of_theme, lacks_it, own in zip(labels.T, is_other.T, examples, strict=True):
            rows = np.vstack([vectors[lacks_it], vectors[is_of_theme], own])
            targets = np.eye(2)[(np.arange(len(rows)) >= lacks_it.sum()).astype(int)]
            head, _ = fit_head(rows, targets, np.ones(len(rows)), constants.VECTOR_PENALTY)
            # If no clause shows what lacks the theme, its words decide.
            contrast = np.array([-1, 1]) if lacks_it.any() else np.zeros(2)
            weights.append(head.weights @ contrast)
            biases.append(head.bias @ contrast)
        return cls(patterns, Head(np.column_stack(weights), np.array(biases)))

    def find(self, clauses: Sequence[str], vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each clause speaks of each theme, and how typical of it it is: both `[n, t]`.

        A theme's own words always count. By meaning alone, a clause gets at most one theme.

        Args:
            clauses: n of them.
            vectors: Theirs, `[n, h]`.
        """
        logits = self.head.logits(vectors)
        by_meaning = _best_above(logits, constants.MENTION_LOGIT)
        return _matches(self.patterns, clauses) | by_meaning, logits


def _nearness(vectors: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The cosine with the nearest seed, or with their mean, in which sentences' details cancel."""
    mean = seeds.mean(axis=0)
    return (vectors @ np.vstack([seeds, mean / max(np.linalg.norm(mean), 1e-12)]).T).max(axis=1)


def _best_above(scores: np.ndarray, least: float) -> np.ndarray:
    return (scores == scores.max(axis=1, keepdims=True)) & (scores > least)


def _pattern(seeds: Sequence[str]) -> re.Pattern:
    options = []
    for words in filter(None, map(_spaced, seeds)):
        stem = re.sub(r"(?<=\w\w[^\Ws])s$", "", words)  # A plural also matches its singular.
        has_stem = len(stem.rpartition(" ")[2]) >= _SHORTEST_STEM
        options.append(re.escape(stem) + (r"\w{0,3}" if has_stem else "(?:s|ed|ing)?"))
    return re.compile(rf"(?<!\S)(?:{'|'.join(options)})(?!\S)" if options else "(?!)")


def _spaced(text: str) -> str:
    return " ".join(tokens(text))


def _matches(patterns: Sequence[re.Pattern], clauses: Sequence[str]) -> np.ndarray:
    found = [[bool(each.search(text)) for each in patterns] for text in map(_spaced, clauses)]
    return np.array(found, bool).reshape(len(clauses), len(patterns))


def _has_translation(
    examples: Sequence[np.ndarray], clauses: Sequence[str], encoder: TopicEncoder
) -> np.ndarray:
    """`[n, t]`. A seed's translation is the texts' word that is nearest to it, if that is near."""
    words = [set(encoder.words(clause)) for clause in clauses]
    counts = collections.Counter(word for each in words for word in sorted(each))
    known = [word for word, _ in counts.most_common(_MOST_WORDS)]
    found = np.zeros((len(clauses), len(examples)), bool)
    vectors = encoder.encode(known) if known else np.zeros((0, examples[0].shape[1]))
    for theme, of_seeds in enumerate(examples):
        cosines = vectors @ of_seeds.T
        least = cosines.max(axis=0, initial=0) - _ALMOST_AS_NEAR
        is_near = cosines > np.maximum(least, constants.TRANSLATION_COSINE)
        translations = {known[place] for place in np.flatnonzero(is_near.any(axis=1))}
        found[:, theme] = [not translations.isdisjoint(each) for each in words]
    return found
