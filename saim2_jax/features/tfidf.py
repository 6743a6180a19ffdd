"""Sublinear, L2-normalised tf-idf over a vocabulary that two domains share."""

import dataclasses
import functools
import heapq
import itertools
from collections.abc import Container, Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.normalising import as_read
from saim2_jax.features.privacy import FEWEST_TEXTS, common_terms, texts_with_terms
from saim2_jax.features.term_counts import TermCounter
from saim2_jax.io.documents import TEXTS, Documents
from saim2_jax.io.tokens import terms
from saim2_jax.progress import Progress, silent

# A training step costs time in proportion to this, and twice as many gain nothing on the
# development tasks.
MAX_TERMS = 10_000
MOST_TERMS_EVER = 100_000  # However often a model is adapted.
IDF_POWER = 1.5
# Listing every bigram of a large corpus takes gigabytes, and a sample finds the frequent ones.
_SAMPLE_CHARACTERS = 10_000_000
_BLOCK_ROWS = 4096  # Bounds the memory that weighing takes.


@dataclasses.dataclass(frozen=True, eq=False)
class Tfidf:
    """A fitted tf-idf: `vocabulary[j]` names column j, and `idf[j]` weighs it."""

    vocabulary: tuple[str, ...]
    idf: np.ndarray
    earlier_widths: tuple[int, ...] = ()  # before each time that it was `extended`
    normalises: bool = False  # as in `FeatureRequest`

    name: ClassVar = "tfidf"
    reads: ClassVar = TEXTS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether the documents are texts, and tf-idf was asked for.

        Args:
            request: The features that were asked for.
            form: The documents' form, as `form_of` names it.
        """
        return form == TEXTS and request.is_default

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: Documents, target: Documents, progress: Progress
    ) -> tuple["Tfidf", View]:
        """`fit_tfidf` with the settings that did best on the development tasks.

        Args:
            request: Says whether the vocabulary must keep rare terms private.
            source: The source's texts.
            target: The target's texts.
            progress: Is told how far the work is.
        """
        # The target's terms first and the power of the idf together gain nearly a point there.
        fitted, view = fit_tfidf(
            as_read(source, request.normalises),
            as_read(target, request.normalises),
            progress,
            max_terms=request.terms or MAX_TERMS,
            target_first=True,
            idf_power=IDF_POWER,
            is_private=request.is_private,
            public=frozenset(as_read(list(request.public_texts), request.normalises)),
        )
        return dataclasses.replace(fitted, normalises=request.normalises), view

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> sparse.csr_matrix:
        """`[texts, terms]`, float32. A text with no known term is a row of zeros.

        Args:
            texts: The texts.
            progress: Is told how far the work is.
        """
        rows = weigh(self._counter.count(as_read(texts, self.normalises), progress), self.idf)
        if not (self.earlier_widths and texts):
            return rows
        # Each block of terms is scaled as if no later one existed.
        ends = (0, *self.earlier_widths, len(self.idf))
        blocks = [unit_rows(rows[:, :stop])[:, start:] for start, stop in itertools.pairwise(ends)]
        return sparse.hstack(blocks, format="csr")

    def extended(self, texts: Sequence[str]) -> "Tfidf":
        """A tf-idf with a new target's own terms appended. The old columns keep their values.

        Args:
            texts: The new target's texts.
        """
        texts = as_read(texts, self.normalises)
        known, room = set(self.vocabulary), MOST_TERMS_EVER - len(self.vocabulary)
        [counts] = texts_with_terms([_sample(texts)], terms)
        common = (term for term, count in counts.most_common(MAX_TERMS) if count >= FEWEST_TEXTS)
        new = tuple(sorted(itertools.islice((term for term in common if term not in known), room)))
        if not new:
            return self
        idf = smooth_idf(len(texts), TermCounter(new).count(texts).getnnz(axis=0)) ** IDF_POWER
        widths = *self.earlier_widths, len(known)
        return Tfidf(self.vocabulary + new, np.r_[self.idf, idf], widths, self.normalises)

    def describe(self) -> str:
        """The features, as a message names them."""
        return f"tf-idf of {len(self.vocabulary):,} terms"

    @functools.cached_property
    def _counter(self) -> TermCounter:
        return TermCounter(self.vocabulary)


def fit_tfidf(
    source_texts: Sequence[str],
    target_texts: Sequence[str],
    progress: Progress = silent,
    max_terms: int = MAX_TERMS,
    target_first: bool = False,
    idf_power: float = 1.0,
    is_private: bool = False,
    public: Container[str] = (),
) -> tuple[Tfidf, View]:
    """The tf-idf of both domains together, and their view under it.

    Args:
        source_texts: The source's texts.
        target_texts: The target's texts.
        progress: Is told how far the work is.
        max_terms: The most terms to keep.
        target_first: Whether all of the target's terms rank above those that only the source has.
        idf_power: Above 1, it gives rare terms more weight.
        is_private: Whether to keep only terms that give nobody away; see `privacy.py`.
        public: Texts that give nobody away.
    """
    samples = _sample(source_texts), _sample(target_texts)
    vocabulary = _choose_vocabulary(samples, max_terms, target_first, is_private, public)
    counter = TermCounter(vocabulary)
    source, target = counter.count(source_texts, progress), counter.count(target_texts, progress)
    documents = source.shape[0] + target.shape[0]
    idf = smooth_idf(documents, source.getnnz(axis=0) + target.getnnz(axis=0)) ** idf_power
    return Tfidf(vocabulary, idf), View("terms", weigh(source, idf), weigh(target, idf))


def smooth_idf(documents: int, documents_with_term: np.ndarray) -> np.ndarray:
    """`[terms]`: scikit-learn's default idf, 1 + log((1 + n) / (1 + df)).

    Args:
        documents: n, the number of documents.
        documents_with_term: `[terms]`, df.
    """
    return (1 + np.log((1 + documents) / (1 + documents_with_term))).astype(np.float32)


def weigh(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    """Turns term counts into tf-idf, in place.

    It is scikit-learn's to the last bit, but that takes longer to import than `predict` to run.

    Args:
        counts: `[n, terms]`, float32.
        idf: `[terms]`.
    """
    for first in range(0, counts.shape[0], _BLOCK_ROWS):
        starts = counts.indptr[first : first + _BLOCK_ROWS + 1]
        values, columns = (array[starts[0] : starts[-1]] for array in (counts.data, counts.indices))
        values[:] = (np.log(values) + 1) * idf[columns]
        _to_unit_length(values, starts)
    return counts


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """A copy, with each row at unit length.

    Args:
        matrix: `[n, d]`.
    """
    matrix = matrix.copy()
    _to_unit_length(matrix.data, matrix.indptr)
    return matrix


def _to_unit_length(values: np.ndarray, starts: np.ndarray) -> None:
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    values /= np.sqrt(np.bincount(rows, values * values).clip(min=np.finfo(float).tiny))[rows]


def _choose_vocabulary(
    samples: Sequence[Sequence[str]],
    max_terms: int,
    target_first: bool,
    is_private: bool,
    public: Container[str],
) -> tuple[str, ...]:
    """The terms with the largest sum of their shares of texts, so both domains weigh the same."""
    # The target's come first, so that a text which both have counts for it.
    in_target, in_source = texts_with_terms(samples[::-1], terms, is_private, public)
    repeated = common_terms(in_source + in_target, 2, is_private)  # A lone term links no two texts.
    # In a handful of texts every term has a large share; the floor keeps them from crowding out
    # the other domain's.
    source_size, target_size = (max(len(sample), 500) for sample in samples)

    def rank(term: str) -> tuple[bool, float, str]:
        share = in_source[term] / source_size + in_target[term] / target_size
        return target_first and not in_target[term], -share, term

    return tuple(sorted(heapq.nsmallest(max_terms, repeated, key=rank)))


def _sample(texts: Sequence[str]) -> Sequence[str]:
    characters = sum(map(len, texts))
    if characters <= _SAMPLE_CHARACTERS:
        return texts
    size = max(1, len(texts) * _SAMPLE_CHARACTERS // characters)
    return [texts[i] for i in np.random.default_rng(0).choice(len(texts), size, replace=False)]
