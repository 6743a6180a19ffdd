"""tf-idf for the data sets that come as term counts."""

import collections
import heapq

import numpy as np
import scipy.sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer

from saim2_jax.data.benchmarks.dataset import Documents

# The paper's larger vocabulary, for counts that come by name.
NAMED_TERMS = 30_000


def weigh_counts(
    source: Documents, pool: Documents, test: Documents, terms: int = NAMED_TERMS
) -> tuple[scipy.sparse.csr_matrix, ...]:
    """Sublinear tf-idf at unit length. The terms and their idf come from source and pool alone."""
    if isinstance(source, list):
        vectorizer = _most_frequent_terms([*source, *pool], terms)
        source, pool, test = (vectorizer.transform(part) for part in (source, pool, test))
    tfidf = TfidfTransformer(sublinear_tf=True).fit(scipy.sparse.vstack([source, pool]))
    return tuple(scipy.sparse.csr_matrix(tfidf.transform(part)) for part in (source, pool, test))


def _most_frequent_terms(documents: list[dict[str, int]], count: int) -> DictVectorizer:
    frequency = collections.Counter(term for document in documents for term in document)
    terms = heapq.nsmallest(count, frequency, key=lambda term: (-frequency[term], term))
    return DictVectorizer(dtype=np.float32).fit([dict.fromkeys(terms, 1)])
