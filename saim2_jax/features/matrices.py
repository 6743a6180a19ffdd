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
    """The stored entries: all of a dense matrix, and the data of a sparse one.

    Args:
        matrix: `[n, d]`.
    """
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def is_mostly_zero(*parts: Matrix) -> bool:
    """Whether so few entries are filled that sparse products are the faster.

    Args:
        *parts: Matrices `[n, d]`, which are judged together.
    """
    entries = sum(part.shape[0] * part.shape[1] for part in parts)
    return sum(int(np.count_nonzero(values_of(part))) for part in parts) <= _DENSE_SHARE * entries


def has_entries(matrix: Matrix) -> np.ndarray:
    """`[n]`: whether each row has an entry other than zero.

    Args:
        matrix: `[n, d]`.
    """
    if isinstance(matrix, np.ndarray):
        return np.count_nonzero(matrix, axis=1) > 0
    nonzero_before = np.r_[0, np.cumsum(matrix.data != 0)]  # Zeros may be stored too.
    return np.diff(nonzero_before[matrix.indptr]) > 0


def rounded_up(rows: int) -> int:
    """The next power of two, or for many rows the next multiple of `_MOST_PADDING`.

    Files of similar length then have one shape, and share compiled code.

    Args:
        rows: The true number of rows.
    """
    unit = min(2 ** (rows - 1).bit_length(), _MOST_PADDING)
    return (rows + unit - 1) // unit * unit


def padded(array: np.ndarray, value: int = 0) -> np.ndarray:
    """The array with rows appended, up to the size that `rounded_up` gives.

    Args:
        array: `[n, ...]`.
        value: What fills the new rows.
    """
    filler = np.full((rounded_up(len(array)) - len(array), *array.shape[1:]), value, array.dtype)
    return np.concatenate([array, filler])


def kind_of_numbers(*parts: Matrix) -> Kind:
    """Guesses the kind of a user's own features: "terms" if they are sparse and never negative.

    Args:
        *parts: Matrices `[n, d]`, which are judged together.
    """
    is_like_words = is_mostly_zero(*parts) and all((values_of(p) >= 0).all() for p in parts)
    return "terms" if is_like_words else "embeddings"


def canonical_csr(matrix: Matrix) -> scipy.sparse.csr_matrix:
    """As float32 CSR with sorted, distinct indices in range, which the native kernels do not check.

    Args:
        matrix: `[n, d]`, dense or sparse. It is not changed.
    """
    csr = scipy.sparse.csr_matrix(matrix, dtype=np.float32)
    csr.check_format(full_check=True)
    if not csr.has_canonical_format or not csr.data.all():
        csr = csr.copy()  # It may share memory with the caller's.
        csr.sum_duplicates()
        csr.eliminate_zeros()
    return csr


def in_fastest_form(kind: Kind, *parts: Matrix) -> list[Matrix]:
    """The matrices, all sparse or all dense. Their content decides, so their given type changes
    nothing.

    Args:
        kind: What their columns are. Terms are always sparse.
        *parts: Matrices `[n, d]`.
    """
    if kind == "terms" or is_mostly_zero(*parts):
        return [canonical_csr(part) for part in parts]
    dense = (part.toarray() if scipy.sparse.issparse(part) else part for part in parts)
    return [np.ascontiguousarray(part, np.float32) for part in dense]


def stacked(*parts: Matrix) -> Matrix:
    """The matrices, one below the other.

    Args:
        *parts: Matrices `[n, d]`, all sparse or all dense.
    """
    if scipy.sparse.issparse(parts[0]):
        return scipy.sparse.vstack(parts, format="csr")
    return np.vstack(parts)


def presence(terms: scipy.sparse.csr_matrix) -> scipy.sparse.csr_matrix:
    """`[n, d]`, with 1 where a term occurs. It shares its indices with `terms`.

    Args:
        terms: `[n, d]`, counts or weights.
    """
    ones = np.ones_like(terms.data)
    return scipy.sparse.csr_matrix((ones, terms.indices, terms.indptr), terms.shape)
