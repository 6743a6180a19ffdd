"""Texts as their words in order, for the methods that read more than a bag of words."""

import collections
import dataclasses
import functools
import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.data.tokens import tokens
from saim2_jax.errors import InputError
from saim2_jax.progress import Progress, silent


class TokenLimits(NamedTuple):
    words: int  # in the vocabulary
    length: int  # of a text


@dataclasses.dataclass(frozen=True, eq=False)
class TokenIds:
    """`vocabulary[j]` has the id j + 1, and 0 fills the rest of a row."""

    vocabulary: tuple[str, ...]
    length: int

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """`[texts, length]`, float32 like all features.

        Unknown words are dropped. A long text keeps its end, where a review gives its verdict.
        """
        rows = np.zeros((len(texts), self.length), np.float32)
        for number, text in enumerate(texts):
            ids = [self._ids[word] for word in tokens(text) if word in self._ids][-self.length :]
            rows[number, : len(ids)] = ids
        progress("numbering words", len(texts), len(texts))
        return rows

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}


def fit_token_ids(
    source_texts: Sequence[str],
    target_texts: Sequence[str],
    limits: TokenLimits,
    progress: Progress = silent,
) -> tuple[TokenIds, np.ndarray, np.ndarray]:
    """The words in the most texts of both domains together, and each domain's rows of ids."""
    texts_with_word = collections.Counter(
        word for text in (*source_texts, *target_texts) for word in set(tokens(text))
    )
    if not texts_with_word:
        raise InputError("The texts hold no words. Check that the right column is the text.")
    words = heapq.nsmallest(limits.words, texts_with_word, key=lambda w: (-texts_with_word[w], w))
    ids = TokenIds(tuple(words), limits.length)
    return ids, ids.transform(source_texts, progress), ids.transform(target_texts, progress)
