"""Rows of svmlight's `index:value` pairs as a matrix."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from saim2_jax.errors import InputError
from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.features.tfidf import smooth_idf, weigh
from saim2_jax.io.documents import FEATURE_ROWS, Document, Documents
from saim2_jax.io.svmlight import as_arrays
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True, eq=False)
class Svmlight:
    """Column j is the files' index `indices[j]`.

    Only indices that occur get a column, so they may count from 0 or 1, or be hashes.
    """

    indices: np.ndarray
    idf: np.ndarray | None  # Set if the values are counts, which are then weighed as words are.

    name: ClassVar = "svmlight"
    reads: ClassVar = FEATURE_ROWS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether svmlight was asked for, or the rows are svmlight's and nothing else was.

        Args:
            request: The features that were asked for.
            form: The documents' form, as `form_of` names it.
        """
        return request.name == Svmlight.name or (form == FEATURE_ROWS and request.is_default)

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        """Finds the indices that occur in either domain, and returns the featurizer with their
        view.

        Args:
            request: Not used.
            source: The source's rows of features.
            target: The target's.
            progress: Not used.
        """
        starts, indices, values = as_arrays([*source, *target])
        if not values.any():
            raise InputError("Every feature in the svmlight files is zero.")
        known = np.unique(indices)
        matrix, idf = _matrix(starts, indices, values, known), None
        if (values >= 0).all() and (values % 1 == 0).all():
            idf = smooth_idf(matrix.shape[0], matrix.getnnz(axis=0))
            matrix = weigh(matrix, idf)
        kind = kind_of_numbers(matrix)  # The format does not say what its numbers are.
        return cls(known, idf), View(kind, matrix[: len(source)], matrix[len(source) :])

    def transform(self, rows: Sequence[Document], progress: Progress = silent) -> sparse.csr_matrix:
        """`[rows, indices]`, float32. Indices that it was not fitted on are left out.

        Args:
            rows: Rows of features.
            progress: Not used.
        """
        matrix = _matrix(*as_arrays(rows), self.indices)
        return matrix if self.idf is None else weigh(matrix, self.idf)

    def describe(self) -> str:
        """The features, as a message names them."""
        weighed = "" if self.idf is None else " (counts, weighed by tf-idf)"
        return f"{len(self.indices):,} svmlight features{weighed}"


def _matrix(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, known: np.ndarray
) -> sparse.csr_matrix:
    columns = np.searchsorted(known, indices).clip(max=len(known) - 1)
    values = np.where(known[columns] == indices, values, 0)
    matrix = sparse.csr_matrix((values, columns, starts.copy()), (len(starts) - 1, len(known)))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
