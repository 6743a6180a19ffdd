"""From texts to the rows of a matrix: tf-idf, a pretrained model's embeddings, or token ids."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from saim2_jax.data.embeddings import embed
from saim2_jax.data.ready_features import ReadyFeatures, fit_ready_features
from saim2_jax.data.tables.svmlight_lines import SVMLIGHT
from saim2_jax.data.tfidf import Tfidf, fit_tfidf
from saim2_jax.data.token_ids import TokenIds, TokenLimits, fit_token_ids
from saim2_jax.errors import InputError
from saim2_jax.progress import Progress, silent

TFIDF = "tfidf"

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix


@dataclasses.dataclass(frozen=True, eq=False)
class CentredEmbeddings:
    """Sentence embeddings, less their mean, at unit length.

    Raw embeddings lie in a narrow cone; centring spreads out the differences that matter.
    """

    model: str
    mean: np.ndarray

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """`[texts, dimensions]`, float32."""
        if len(texts) == 0:
            return np.zeros((0, self.mean.size), np.float32)
        return self.centre(embed(texts, self.model, progress))

    def centre(self, vectors: np.ndarray) -> np.ndarray:
        if vectors.shape[1] != self.mean.size:
            raise InputError(
                f"{self.model} now gives {vectors.shape[1]} dimensions, and gave {self.mean.size}"
                " when the classifier was fitted. Restore that model, or fit again."
            )
        return normalize(vectors - self.mean).astype(np.float32, copy=False)


Featurizer = Tfidf | CentredEmbeddings | ReadyFeatures | TokenIds


def fit_features(
    name: str,
    source_texts: Sequence[str],
    target_texts: Sequence[str],
    progress: Progress = silent,
    token_limits: TokenLimits | None = None,
) -> tuple[Featurizer, Matrix, Matrix]:
    """Fits features on both domains; returns them with the source and the target matrix.

    `name` is "tfidf", the name or folder of a sentence-embedding model, or "svmlight" if the
    texts are rows of `index:value` pairs. A method that has `token_limits` gets token ids instead.
    """
    is_tfidf = name.lower().replace("-", "") == TFIDF
    if token_limits:
        if not is_tfidf:
            raise InputError(
                f"This method reads words in order, which the features {name!r} do not keep. "
                "Give it plain text and leave the features unset, or choose another method."
            )
        return fit_token_ids(source_texts, target_texts, token_limits, progress)
    if is_tfidf:
        # Together worth most of a point after adaptation (benchmarks/tfidf_defaults.py).
        return fit_tfidf(source_texts, target_texts, progress, target_first=True, idf_power=1.5)
    if name == SVMLIGHT:
        return fit_ready_features(source_texts, target_texts)
    # A saved classifier must find a local model from any working directory.
    model = str(Path(name).resolve()) if Path(name).is_dir() else name
    vectors = embed([*source_texts, *target_texts], model, progress)
    embeddings = CentredEmbeddings(model, vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
    source, target = np.split(embeddings.centre(vectors), [len(source_texts)])
    return embeddings, source, target
