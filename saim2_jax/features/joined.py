"""Several featurizers side by side, as in `tfidf+english`."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from saim2_jax.features.bridge import Bridged
from saim2_jax.features.contract import Featurizer, View
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.documents import Documents
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True, eq=False)
class Joined:
    """The parts' columns together, scaled so that a row keeps about unit length."""

    parts: tuple[Featurizer, ...]
    kinds: tuple[Kind, ...]
    widths: tuple[int, ...]

    name: ClassVar = "joined"

    @property
    def reads(self) -> str:
        return self.parts[0].reads

    @classmethod
    def of(cls, *fitted: tuple[Featurizer, View]) -> tuple[Self, dict[str, View]]:
        """Joins featurizers that are fitted already, and gives their views as `views_of` does.

        Args:
            fitted: Each part, with its view.
        """
        parts, views = zip(*fitted, strict=True)
        kinds, sources, targets = zip(*views, strict=True)
        joined = cls(parts, kinds, tuple(matrix.shape[1] for matrix in sources))
        named = {cls.name: View("embeddings", _side_by_side(sources), _side_by_side(targets))}
        for number, (part, view) in enumerate(fitted, 1):
            named[f"{number} {part.name}"] = view
        return joined, named

    def transform(self, documents: Documents, progress: Progress = silent) -> Matrix:
        return _side_by_side([part.transform(documents, progress) for part in self.parts])

    def describe(self) -> str:
        return " and ".join(part.describe() for part in self.parts)


def views_of(
    featurizer: Featurizer, kind: Kind, source: Documents, target: Documents, progress: Progress
) -> dict[str, View]:
    """For `Problem.of`: the view that a network reads, and then any parts of it.

    Args:
        featurizer: A fitted one.
        kind: Of its features.
        source: Its documents, of which there may be none.
        target: Its documents.
        progress: Is told how the work goes.
    """

    def view(part: Featurizer, kind: Kind) -> View:
        return View(kind, part.transform(source, progress), part.transform(target, progress))

    if not isinstance(featurizer, Joined):
        return {featurizer.name: view(featurizer, kind)}
    parts = zip(featurizer.parts, featurizer.kinds, strict=True)
    return Joined.of(*((part, view(part, kind)) for part, kind in parts))[1]


def encoders_in(featurizer: Featurizer | None) -> list[CentredEmbeddings]:
    """Its parts that are pretrained encoders.

    Args:
        featurizer: Joined or not.
    """
    if isinstance(featurizer, Joined | Bridged):
        return [encoder for part in featurizer.parts for encoder in encoders_in(part)]
    return [featurizer] if isinstance(featurizer, CentredEmbeddings) else []


def uses_encoder(featurizer: Featurizer | None) -> bool:
    """Whether it is slow enough for its work to be watched, and bounded.

    Args:
        featurizer: Joined or not.
    """
    return bool(encoders_in(featurizer))


def with_terms_of(featurizer: Featurizer, texts: Sequence[str]) -> Featurizer:
    """The featurizer with a new target's own terms as further columns, if it ends in tf-idf.

    Args:
        featurizer: Its columns keep their places and values.
        texts: The new target's.
    """
    if isinstance(featurizer, Joined) and isinstance(words := featurizer.parts[-1], Tfidf):
        words = words.extended(texts)
        widths = *featurizer.widths[:-1], len(words.idf)
        return Joined((*featurizer.parts[:-1], words), featurizer.kinds, widths)
    return featurizer.extended(texts) if isinstance(featurizer, Tfidf) else featurizer


def _side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    scale = np.float32(len(matrices) ** -0.5)
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return scale * np.hstack(matrices)
    return scale * sparse.hstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")
