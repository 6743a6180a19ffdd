"""Texts as their words in order, for the methods that read more than a bag of words."""

import dataclasses
import functools
import heapq
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.privacy import common_terms, texts_with_terms
from saim2_jax.io.documents import TEXTS, Documents
from saim2_jax.io.tokens import tokens
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True, eq=False)
class TokenIds:
    """`vocabulary[j]` has the id j + 1, and 0 fills the rest of a row."""

    vocabulary: tuple[str, ...]
    length: int

    name: ClassVar = "token_ids"
    reads: ClassVar = TEXTS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether the method reads words in order.

        Args:
            request: The features that were asked for.
            form: Not used.
        """
        return request.token_limits is not None

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        """Numbers the words that are in the most texts, and returns the featurizer with the view.

        Args:
            request: Gives the vocabulary's size and a text's length.
            source: The source's texts.
            target: The target's texts.
            progress: Is told how far the work is.
        """
        assert request.token_limits is not None
        texts = [*source, *target]
        [counts] = texts_with_terms([texts], tokens, request.is_private, request.public_texts)
        common = common_terms(counts, 1, request.is_private)
        words = heapq.nsmallest(request.token_limits.words, common, key=lambda w: (-counts[w], w))
        ids = cls(tuple(words), request.token_limits.length)
        return ids, View("token_ids", *(ids.transform(d, progress) for d in (source, target)))

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """`[texts, length]`, float32 like all features.

        Unknown words are dropped. A long text keeps its end, where a review gives its verdict.

        Args:
            texts: The texts.
            progress: Is told how far the work is.
        """
        rows = np.zeros((len(texts), self.length), np.float32)
        for number, text in enumerate(texts):
            ids = [self._ids[word] for word in tokens(text) if word in self._ids][-self.length :]
            rows[number, : len(ids)] = ids
        progress("numbering words", len(texts), len(texts))
        return rows

    def describe(self) -> str:
        """The features, as a message names them."""
        return f"texts of up to {self.length:,} words"

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}
