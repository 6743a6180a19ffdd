"""Feature matrices, alike whether they are sparse or dense."""

from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse

# An array or a CSR matrix, float32.
Matrix: TypeAlias = Any
# What its columns are: words or the like, never negative; any other numbers; or places in a text.
Kind = Literal["terms", "embeddings", "token_ids"]
# Dense products win when about this share of the entries is not zero.
_DENSE_SHARE = 0.25
_MOST_PADDING = 2**14  # Rows.


def values_of(matrix: Matrix) -> np.ndarray:
    """The stored entries."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def is_mostly_zero(*parts: Matrix) -> bool:
    entries = sum(part.shape[0] * part.shape[1] for part in parts)
    return sum(int(np.count_nonzero(values_of(part))) for part in parts) <= _DENSE_SHARE * entries


def has_entries(matrix: Matrix) -> np.ndarray:
    """`[n]`: whether a row is not all zeros."""
    if isinstance(matrix, np.ndarray):
        return np.count_nonzero(matrix, axis=1) > 0
    return np.diff(np.r_[0, np.cumsum(matrix.data != 0)][matrix.indptr]) > 0


def rounded_up(rows: int) -> int:
    """To one of a few sizes, so that files of like length share what was compiled."""
    unit = min(2 ** (rows - 1).bit_length(), _MOST_PADDING)
    return -(-rows // unit) * unit


def padded(array: np.ndarray, value: int = 0) -> np.ndarray:
    """With its first axis `rounded_up`."""
    filler = np.full((rounded_up(len(array)) - len(array), *array.shape[1:]), value, array.dtype)
    return np.concatenate([array, filler])


def kind_of_numbers(*parts: Matrix) -> Kind:
    """For a user's own numbers that come with no word of their kind. A featurizer knows its own."""
    is_like_words = is_mostly_zero(*parts) and all((values_of(p) >= 0).all() for p in parts)
    return "terms" if is_like_words else "embeddings"


def canonical_csr(matrix: Matrix) -> scipy.sparse.csr_matrix:
    """float32 with sorted, distinct indices, all in range: the native kernels trust them."""
    csr = scipy.sparse.csr_matrix(matrix, dtype=np.float32)
    csr.check_format(full_check=True)
    if not csr.has_canonical_format or not csr.data.all():
        csr = csr.copy()  # It may share memory with the caller's.
        csr.sum_duplicates()
        csr.eliminate_zeros()
    return csr


def in_fastest_form(kind: Kind, *parts: Matrix) -> list[Matrix]:
    """All sparse or all dense, by their content. Their types then change no result."""
    if kind == "terms" or is_mostly_zero(*parts):
        return [canonical_csr(part) for part in parts]
    dense = (part.toarray() if scipy.sparse.issparse(part) else part for part in parts)
    return [np.ascontiguousarray(part, np.float32) for part in dense]


def stacked(*parts: Matrix) -> Matrix:
    """One below the other. All are of one type."""
    if scipy.sparse.issparse(parts[0]):
        return scipy.sparse.vstack(parts, format="csr")
    return np.vstack(parts)


def presence(terms: scipy.sparse.csr_matrix) -> scipy.sparse.csr_matrix:
    """1 where a term occurs. It shares the indices of `terms`."""
    ones = np.ones_like(terms.data)
    return scipy.sparse.csr_matrix((ones, terms.indices, terms.indptr), terms.shape)
