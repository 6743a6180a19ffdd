"""What the linear models need of a matrix, alike for sparse and dense ones."""

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

# An array or a CSR matrix, float32.
Features: TypeAlias = Any
# Dense products win when about this share of the entries is not zero.
DENSE_SHARE = 0.25


def count_filled(features: Features) -> int:
    return int(np.count_nonzero(features.data if scipy.sparse.issparse(features) else features))


def in_natural_form(*domains: Features) -> list[Features]:
    """All sparse or all dense, by their content, so that the type given changes no result."""
    entries = sum(domain.shape[0] * domain.shape[1] for domain in domains)
    if sum(map(count_filled, domains)) <= DENSE_SHARE * entries:
        return [canonical_csr(domain) for domain in domains]
    dense = (domain.toarray() if scipy.sparse.issparse(domain) else domain for domain in domains)
    return [np.ascontiguousarray(domain, np.float32) for domain in dense]


def canonical_csr(features: Features) -> scipy.sparse.csr_matrix:
    """float32 with sorted, distinct indices, all in range: the native kernels trust them."""
    csr = scipy.sparse.csr_matrix(features, dtype=np.float32)
    csr.check_format(full_check=True)
    if not csr.has_canonical_format or not csr.data.all():
        csr = csr.copy()  # It may share memory with the caller's.
        csr.sum_duplicates()
        csr.eliminate_zeros()
    return csr


def holds_terms(features: Features) -> bool:
    """Whether columns are words or the like: mostly absent, and never negative."""
    return scipy.sparse.issparse(features) and not (features.data < 0).any()


def stack(source: Features, target: Features) -> Features:
    if scipy.sparse.issparse(source):
        return scipy.sparse.vstack([source, target], format="csr")
    return np.vstack([source, target])


def presence(terms: scipy.sparse.csr_matrix) -> scipy.sparse.csr_matrix:
    """1 where a term occurs. It shares the indices of `terms`."""
    ones = np.ones_like(terms.data)
    return scipy.sparse.csr_matrix((ones, terms.indices, terms.indptr), terms.shape)


def mean_squared_length(features: Features) -> float:
    """Of the rows; dense ones are first centred, as an offset says nothing of their scale."""
    if scipy.sparse.issparse(features):
        return float(features.data @ features.data) / features.shape[0]
    return float(features.var(axis=0).sum())


def assign_folds(features: Features, folds: int) -> np.ndarray:
    """`[n]`, at random. Equal rows share a fold, or they would vouch for each other."""
    rng = np.random.default_rng(0)
    fingerprints = features @ rng.standard_normal(features.shape[1], np.float32)
    distinct, numbers = np.unique(fingerprints, return_inverse=True)
    return rng.permutation(len(distinct))[numbers] % folds
