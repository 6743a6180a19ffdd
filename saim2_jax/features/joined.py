"""Several featurizers side by side, as in `tfidf+english`."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from saim2_jax.features.contract import Featurizer, View
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.documents import Documents
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True, eq=False)
class Joined:
    """The network reads the parts' columns together, at unit length. `views_of` parts them."""

    parts: tuple[Featurizer, ...]
    kinds: tuple[Kind, ...]
    widths: tuple[int, ...]

    name: ClassVar = "joined"

    @property
    def reads(self) -> str:
        return self.parts[0].reads

    @classmethod
    def of(cls, *fitted: tuple[Featurizer, View]) -> tuple[Self, View]:
        """Joins featurizers that are fitted already."""
        parts, views = zip(*fitted, strict=True)
        kinds, sources, targets = zip(*views, strict=True)
        joined = cls(parts, kinds, tuple(matrix.shape[1] for matrix in sources))
        return joined, View("embeddings", _side_by_side(sources), _side_by_side(targets))

    def transform(self, documents: Documents, progress: Progress = silent) -> Matrix:
        return _side_by_side([part.transform(documents, progress) for part in self.parts])

    def describe(self) -> str:
        return " and ".join(part.describe() for part in self.parts)


def views_of(featurizer: Featurizer, view: View) -> dict[str, View]:
    """For `Problem.of`: the view that the network reads, and then any parts of it."""
    views = {featurizer.name: view}
    if isinstance(featurizer, Joined):
        ends, scale = np.cumsum([0, *featurizer.widths]), np.float32(len(featurizer.parts) ** 0.5)
        for n, (part, kind) in enumerate(zip(featurizer.parts, featurizer.kinds, strict=True)):
            domains = (scale * matrix[:, ends[n] : ends[n + 1]] for matrix in view[1:])
            views[f"{n + 1} {part.name}"] = View(kind, *domains)
    return views


def encoders_in(featurizer: Featurizer | None) -> list[CentredEmbeddings]:
    parts = featurizer.parts if isinstance(featurizer, Joined) else [featurizer]
    return [part for part in parts if isinstance(part, CentredEmbeddings)]


def uses_encoder(featurizer: Featurizer | None) -> bool:
    """Whether it is slow enough for its work to be watched, and bounded."""
    return bool(encoders_in(featurizer))


def with_terms_of(featurizer: Featurizer, texts: Sequence[str]) -> Featurizer:
    """If its last columns are tf-idf, with those texts' own terms after them."""
    if isinstance(featurizer, Joined) and isinstance(words := featurizer.parts[-1], Tfidf):
        parts = *featurizer.parts[:-1], (words := words.extended(texts))
        return Joined(parts, featurizer.kinds, (*featurizer.widths[:-1], len(words.idf)))
    return featurizer.extended(texts) if isinstance(featurizer, Tfidf) else featurizer


def _side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    scale = np.float32(len(matrices) ** -0.5)
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return scale * np.hstack(matrices)
    return scale * sparse.hstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")
