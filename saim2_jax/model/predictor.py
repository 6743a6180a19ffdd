"""What it takes to label texts. `saim2 predict` loads no more, since JAX takes seconds to load."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saim2_jax.data.documents import TEXTS, Document, is_blank
from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.matrices import Matrix, has_entries
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.model import storage
from saim2_jax.model.explanation import deciding_words
from saim2_jax.model.stored_features import load_featurizer
from saim2_jax.progress import Progress, silent
from saim2_jax.training.plain_network import PlainNetwork

_DECIDING_WORDS = 3
_TRIALS_OF_TFIDF, _TRIALS_OF_ENCODER = 128, 16  # Each is one more prediction of the text.


class Predictor(NamedTuple):
    featurizer: Featurizer
    network: Callable[[Matrix], np.ndarray]  # to probabilities
    outputs: list[Any]  # the class of each of those
    findings: Mapping[str, Any]
    metadata: Mapping[str, Any]

    @property
    def classes(self) -> list[Any]:
        """Sorted, as the columns of `predict` are."""
        return np.sort(self.outputs).tolist()

    def predict(
        self, texts: Sequence[Document], progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities `[texts, classes]`, and whether each text has a word that it knows."""
        return self.predict_features(texts, self.featurizer.transform(texts, progress))

    def predict_features(
        self, texts: Sequence[Document], matrix: Matrix
    ) -> tuple[np.ndarray, np.ndarray]:
        is_known = has_entries(matrix) & ~np.array([*map(is_blank, texts)], bool)
        return self.network(matrix)[:, np.argsort(self.outputs)], is_known

    def explain(self, texts: list[Document]) -> list[list[str]]:
        trials = _TRIALS_OF_TFIDF if isinstance(self.featurizer, Tfidf) else _TRIALS_OF_ENCODER
        words = self.checked_words(texts)
        return deciding_words(words, lambda each: self.predict(each)[0], _DECIDING_WORDS, trials)

    def checked_words(self, documents: list[Any]) -> list[str]:
        if self.featurizer.reads != TEXTS or not all(isinstance(d, str) for d in documents):
            raise InputError("That takes texts, and a model that was fitted on texts.")
        return documents


def load_predictor(folder: str | Path, method: str | Path | None) -> Predictor:
    """That of `SAIM2TextClassifier.load(folder, method=method)`."""
    description, arrays = storage.read_model(folder)
    with storage.complaining_of(folder):
        if (activation := description.get("plain_activation")) and not method:
            featurizer = load_featurizer(folder, description, arrays)
            network = PlainNetwork(arrays["adapted"], activation, description["scale"])
            stored = (description[key] for key in ("classes", "findings", "metadata"))
            return Predictor(featurizer, network.probabilities, *stored)
    from saim2_jax.model.text_classifier import SAIM2TextClassifier, predictor_of

    return predictor_of(SAIM2TextClassifier.load(folder, method=method))
