"""Sublinear, L2-normalised tf-idf over a vocabulary that two domains share."""

import collections
import dataclasses
import functools
import heapq
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from saim2_jax.data.tokens import terms
from saim2_jax.errors import InputError
from saim2_jax.progress import Progress, silent

# A training step costs time in proportion to this, and twice as many gain nothing on the
# development tasks (benchmarks/vocabulary.py).
MAX_TERMS = 10_000
# Listing every bigram of a large corpus takes gigabytes, and a sample finds the frequent ones.
_SAMPLE_CHARACTERS = 10_000_000
_CHUNK_TEXTS = 5_000


@dataclasses.dataclass(frozen=True, eq=False)
class Tfidf:
    """A fitted tf-idf: `vocabulary[j]` names column j, and `idf[j]` weighs it."""

    vocabulary: tuple[str, ...]
    idf: np.ndarray

    def transform(self, texts: Sequence[str], progress: Progress = silent) -> sparse.csr_matrix:
        """`[texts, terms]`, float32. A text with no known term is a row of zeros."""
        return weigh(_count(self._counter, texts, progress), self.idf)

    @functools.cached_property
    def _counter(self) -> CountVectorizer:
        return _counter_of(self.vocabulary)


def fit_tfidf(
    source_texts: Sequence[str],
    target_texts: Sequence[str],
    progress: Progress = silent,
    max_terms: int = MAX_TERMS,
) -> tuple[Tfidf, sparse.csr_matrix, sparse.csr_matrix]:
    """The tf-idf of both domains together, and each domain's matrix under it."""
    vocabulary = _choose_vocabulary([source_texts, target_texts], max_terms)
    counter = _counter_of(vocabulary)
    source = _count(counter, source_texts, progress)
    target = _count(counter, target_texts, progress)
    documents = source.shape[0] + target.shape[0]
    idf = smooth_idf(documents, source.getnnz(axis=0) + target.getnnz(axis=0))
    return Tfidf(vocabulary, idf), weigh(source, idf), weigh(target, idf)


def smooth_idf(documents: int, documents_with_term: np.ndarray) -> np.ndarray:
    """scikit-learn's default idf, without stacking the domains into one more matrix."""
    return (1 + np.log((1 + documents) / (1 + documents_with_term))).astype(np.float32)


def weigh(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    """Turns term counts into tf-idf, in place."""
    if counts.shape[0] == 0:
        return counts
    transformer = TfidfTransformer(sublinear_tf=True)
    transformer.idf_ = idf
    return transformer.transform(counts, copy=False)


def _choose_vocabulary(domains: Sequence[Sequence[str]], max_terms: int) -> tuple[str, ...]:
    """The terms in the largest share of texts. Shares, so a small domain has an equal say."""
    share: collections.Counter[str] = collections.Counter()
    documents_with_term: collections.Counter[str] = collections.Counter()
    for texts in domains:
        sample = _sample(texts)
        counts: collections.Counter[str] = collections.Counter()
        for text in sample:
            counts.update(set(terms(text)))
        documents_with_term.update(counts)
        # In a handful of texts every term has a large share; the floor keeps them from crowding
        # out the other domain's.
        share.update({term: count / max(len(sample), 500) for term, count in counts.items()})
    # A term seen once links no two texts, so it is kept only when there is nothing else.
    candidates = [term for term, count in documents_with_term.items() if count > 1] or list(share)
    if not candidates:
        raise InputError("The texts hold no words. Check that the right column is the text.")
    return tuple(sorted(heapq.nsmallest(max_terms, candidates, key=lambda t: (-share[t], t))))


def _sample(texts: Sequence[str]) -> Sequence[str]:
    characters = sum(map(len, texts))
    if characters <= _SAMPLE_CHARACTERS:
        return texts
    size = max(1, len(texts) * _SAMPLE_CHARACTERS // characters)
    return [texts[i] for i in np.random.default_rng(0).choice(len(texts), size, replace=False)]


def _counter_of(vocabulary: Sequence[str]) -> CountVectorizer:
    return CountVectorizer(analyzer=terms, vocabulary=vocabulary, dtype=np.float32)


def _count(counter: CountVectorizer, texts: Sequence[str], progress: Progress) -> sparse.csr_matrix:
    # In chunks, because scikit-learn gathers a whole call's indices in a Python list.
    chunks = [sparse.csr_matrix((0, len(counter.vocabulary)), dtype=np.float32)]
    for start in range(0, len(texts), _CHUNK_TEXTS):
        chunks.append(counter.transform(texts[start : start + _CHUNK_TEXTS]))
        progress("counting words", min(start + _CHUNK_TEXTS, len(texts)), len(texts))
    return sparse.vstack(chunks, format="csr")
