"""For a file that mixes English with other languages: each text gets the encoder that suits it.

The English encoder reads English far better than the multilingual one does. But the latter gives a
text and its translation nearly one vector. So a linear map between the two, fitted on the English
texts, brings any other language into the English encoder's space.
"""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import scipy.linalg

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.languages import MIXED, is_english
from saim2_jax.io.documents import TEXTS, Documents, take
from saim2_jax.progress import Progress, silent

_MOST_PAIRS = 2_000  # Of English texts that both encoders read, for the map.
_PENALTY = 5.0  # Anything from 5 to 20 does as well.


@dataclasses.dataclass(frozen=True, eq=False)
class Bridged:
    """An English text's row is its English vector, and any other's is its multilingual one · W."""

    parts: tuple[CentredEmbeddings, CentredEmbeddings]  # English, and multilingual
    weights: np.ndarray  # W

    name: ClassVar = "bridged"
    reads: ClassVar = TEXTS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        return form == TEXTS and request.name == MIXED

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        """Fits both encoders, and the map by ridge regression.

        Args:
            request: For the English encoder.
            source: Its texts, which must include the seed examples.
            target: Its texts.
            progress: Is told how the work goes.
        """
        texts = [text for text in (*source, *target) if is_english(text)]
        pairs = np.random.default_rng(0).permutation(len(texts))[:_MOST_PAIRS]
        english, view = CentredEmbeddings.fit(request._replace(name="english"), texts, [], progress)
        request = request._replace(name="multilingual", prefix=None)
        other, (_, rows, _) = CentredEmbeddings.fit(request, take(texts, pairs), [], progress)
        products = rows.T @ rows + _PENALTY * np.eye(rows.shape[1])
        weights = scipy.linalg.solve(products, rows.T @ view.source[pairs], assume_a="pos")
        fitted = cls((english, other), weights.astype(np.float32))
        return fitted, View(
            "embeddings", *(fitted.transform(d, progress) for d in (source, target))
        )

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """`[texts, h]`.

        Args:
            texts: In any language that either encoder knows.
            progress: Is told how the work goes.
        """
        (english, other), texts = self.parts, list(texts)
        is_other = np.array([not is_english(text) for text in texts], bool)
        rows = np.empty((len(texts), self.weights.shape[1]), np.float32)
        rows[~is_other] = english.transform(take(texts, np.flatnonzero(~is_other)), progress)
        others = take(texts, np.flatnonzero(is_other))
        rows[is_other] = other.transform(others, progress) @ self.weights
        return rows

    def describe(self) -> str:
        """The features, as a message names them."""
        english, other = self.parts
        return f"{english.describe()} for English, {other.describe()} for other languages"
