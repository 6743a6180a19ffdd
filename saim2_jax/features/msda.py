"""mSDA: Chen et al., "Marginalized Denoising Autoencoders for Domain Adaptation", ICML 2012.

A layer restores a row from a copy in which most features are blanked, so a term comes to stand for
the terms that occur with it in either domain. The mean over all such copies has a closed form.
"""

import dataclasses
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import scipy
from scipy import sparse

from saim2_jax.features.contract import MSDA, FeatureRequest, Featurizer, View
from saim2_jax.features.counts import Counts
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.io.documents import COUNTS, TEXTS, Documents, form_of
from saim2_jax.progress import Progress, silent

# How many of the commonest terms are read, and how many restored. The largest matrix then takes
# 100 MB.
_INPUT_TERMS, _RESTORED_TERMS = 5000, 2000
# The share of features that each layer blanks. More layers gain nothing on the development pairs.
_FIRST_NOISE, _SECOND_NOISE = 0.9, 0.5
_ROW_LENGTH = 10.0  # About that of a review's counts. At unit length, tanh would be linear.
_RIDGE = 1e-8  # For a feature that is zero in every row.
_BLOCK = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Msda:
    """The second of two layers on tf-idf, centred and at unit length."""

    parts: tuple[Featurizer]  # the tf-idf
    columns: np.ndarray  # [d]: those of its columns that are read, the commonest first
    first: np.ndarray  # [d + 1, r]
    second: np.ndarray  # [r + 1, r]
    mean: np.ndarray  # [r]

    name: ClassVar = MSDA

    @property
    def reads(self) -> str:
        """The form of documents that it takes, which is that of its tf-idf."""
        return self.parts[0].reads

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether mSDA was asked for, and the documents are texts or term counts.

        Args:
            request: The features that were asked for.
            form: The documents' form, as `form_of` names it.
        """
        return form in (TEXTS, COUNTS) and request.name.lower() == MSDA

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple[Self, View]:
        """Fits a tf-idf and then the layers to both domains, and returns them with the domains'
        view.

        Args:
            request: Passed on to the tf-idf.
            source: The source's texts or term counts.
            target: The target's.
            progress: Is told how far the work is.
        """
        weighing = Tfidf if form_of(source) == TEXTS else Counts
        tfidf, terms = weighing.fit(request, source, target, progress)
        return cls.on_terms(tfidf, terms, progress)

    @classmethod
    def on_terms(
        cls, tfidf: Featurizer, terms: View, progress: Progress = silent
    ) -> tuple[Self, View]:
        """Fits the layers to the view of a tf-idf that is fitted already.

        Args:
            tfidf: That featurizer.
            terms: Both domains under it, `[N, d]` and `[M, d]`.
            progress: Is told how far the work is.
        """
        progress("fitting mSDA", 0, 2)
        rows = sparse.vstack([terms.source, terms.target], format="csr")
        columns = np.argsort(-rows.getnnz(axis=0), kind="stable")[:_INPUT_TERMS]
        rows = _inputs(rows, columns)
        first = fit_layer(rows, _FIRST_NOISE, _RESTORED_TERMS)
        hidden = apply_layer(first, rows)
        progress("fitting mSDA", 1, 2)
        second = fit_layer(hidden, _SECOND_NOISE, _RESTORED_TERMS)
        apply_layer(second, hidden, out=hidden)
        progress("fitting mSDA", 2, 2)
        fitted = cls((tfidf,), columns, first, second, _mean(hidden))
        domains = np.split(fitted._finish(hidden, rows), [terms.source.shape[0]])
        return fitted, View("embeddings", *domains)

    def transform(self, documents: Documents, progress: Progress = silent) -> np.ndarray:
        """`[documents, r]`, float32. A document with no term that is read is a row of zeros.

        Args:
            documents: In the form that it was fitted on.
            progress: Is told how far the work is.
        """
        rows = _inputs(self.parts[0].transform(documents, progress), self.columns)
        hidden = apply_layer(self.first, rows)
        return self._finish(apply_layer(self.second, hidden, out=hidden), rows)

    def describe(self) -> str:
        """The features, as a message names them."""
        return f"mSDA of {len(self.columns):,} terms"

    def _finish(self, hidden: np.ndarray, rows: sparse.csr_matrix) -> np.ndarray:
        hidden -= self.mean
        hidden[rows.getnnz(axis=1) == 0] = 0
        hidden /= np.sqrt(np.einsum("ij,ij->i", hidden, hidden)).clip(1e-6)[:, None]
        return hidden


def fit_layer(rows: Matrix, noise: float, restored: int) -> np.ndarray:
    """`[d + 1, r]`: weights W, then a bias b, that restore the first r features of rows `[n, d]`.

    They minimise E ‖x[:r] - x̃ W - b‖², where x̃ is x with each feature blanked with probability
    p = `noise`. With q = 1 - p, and μ and C the rows' mean and covariance:

        W = (q C + p diag(E x²))⁻¹ C[:, :r]        b = μ[:r] - q μ W

    This is the paper's E[P] E[Q]⁻¹ with the constant feature eliminated.

    Args:
        rows: `[n, d]`, dense or sparse.
        noise: The probability p.
        restored: r, or more to restore all d features.
    """
    mean, kept = _mean(rows), 1 - noise
    system = _second_moments(rows)
    squares = system.diagonal().copy()
    for block in _blocks(len(mean)):
        system[block] -= np.outer(mean[block], mean)
    wanted = np.array(system[:, :restored], order="F")
    system *= kept
    system[np.diag_indices_from(system)] += noise * squares + _RIDGE
    # It is symmetric, and LAPACK works in place on the transpose.
    factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    weights = scipy.linalg.cho_solve(factor, wanted, overwrite_b=True, check_finite=False)
    return np.ascontiguousarray(np.vstack([weights, mean[:restored] - kept * mean @ weights]))


def apply_layer(layer: np.ndarray, rows: Matrix, out: np.ndarray | None = None) -> np.ndarray:
    """`[n, r]`: tanh(x W + b).

    Args:
        layer: `[d + 1, r]`, from `fit_layer`.
        rows: `[n, d]`, dense or sparse.
        out: `[n, r]`, where to write the result. It may be `rows` itself.
    """
    out = np.empty((rows.shape[0], layer.shape[1]), layer.dtype) if out is None else out
    for block in _blocks(rows.shape[0]):
        np.tanh(rows[block] @ layer[:-1] + layer[-1], out=out[block])
    return out


def _inputs(terms: sparse.csr_matrix, columns: np.ndarray) -> sparse.csr_matrix:
    return sparse.csr_matrix(terms[:, columns] * _ROW_LENGTH, dtype=np.float32)


def _mean(rows: Matrix) -> np.ndarray:
    return np.asarray(rows.mean(axis=0, dtype=np.float64), rows.dtype).ravel()


def _second_moments(rows: Matrix) -> np.ndarray:
    """E xᵀx, `[d, d]`. A sparse product is nearly full and twice as large, so it goes by blocks."""
    if sparse.issparse(rows):
        columns = rows.T.tocsr()
        total = np.zeros((rows.shape[1], rows.shape[1]), rows.dtype)
        for block in _blocks(len(total)):
            (columns[block] @ rows).toarray(out=total[block])
    else:
        total = rows.T @ rows
    total /= rows.shape[0]
    return total


def _blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))
