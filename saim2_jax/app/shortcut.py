"""The words answer in the encoder's place, for the texts that they are sure of.

A linear model of the words learns the whole model's probabilities. It settles a text if it is sure
enough, and if the text's words are the target's. Both limits are set in `fit`, on rows that the
words had not learnt, so what becomes of a text depends on nothing but that text.

Stopping the encoder at an earlier layer, or reading only a text's start, costs about as much
accuracy as it saves time.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from saim2_jax.features.contract import Featurizer
from saim2_jax.features.joined import Joined, uses_encoder
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.tokens import tokens


@dataclasses.dataclass(frozen=True, eq=False)
class Shortcut:
    words: Tfidf
    weights: np.ndarray  # [terms, k]
    bias: np.ndarray  # [k]
    is_familiar: np.ndarray  # [terms]: it stands in several of the target's texts
    least_familiarity: float
    least_confidence: float  # infinite if it settles nothing

    def guess(self, texts: Sequence[str]) -> np.ndarray:
        """Probabilities `[n, k]`."""
        return softmax(self.words.transform(texts) @ self.weights + self.bias, axis=1)

    def settle(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The guesses, and which stand. In another domain, known words may mean something else."""
        guesses = self.guess(texts)
        is_sure = guesses.max(axis=1) >= self.least_confidence
        familiarity = self.familiarity(list(itertools.compress(texts, is_sure)))
        is_sure[is_sure] = (familiarity >= self.least_familiarity) & (familiarity > 0)
        return guesses, is_sure

    def familiarity(self, texts: Sequence[str]) -> np.ndarray:
        """`[n]`: about the share of a text's words that the target uses; less for a short one."""
        is_known = self._familiar.__contains__
        return np.array([sum(map(is_known, each)) / (len(each) + 1) for each in map(tokens, texts)])

    @functools.cached_property
    def _familiar(self) -> frozenset[str]:
        return frozenset(itertools.compress(self.words.vocabulary, self.is_familiar))


def words_beside_encoder(featurizer: Featurizer | None) -> Tfidf | None:
    parts = featurizer.parts if isinstance(featurizer, Joined) and uses_encoder(featurizer) else ()
    return next((part for part in parts if isinstance(part, Tfidf)), None)
