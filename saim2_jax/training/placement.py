"""Moves feature matrices to the device, in the form that is fastest there."""

from collections.abc import Sequence

import jax
import numpy as np
import scipy.sparse

from saim2_jax.core.sparse import Rows, SparseRows
from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Matrix, canonical_csr, is_mostly_zero, padded, rounded_up
from saim2_jax.methods.problem import Data, Problem

PATHS = ("auto", "sparse", "dense")
# On an accelerator a matrix of up to 1 GB is held dense; a larger one is densified batch by batch.
_MOST_DENSE_ENTRIES = 2**28
_MOST_PADDING = 2**22  # Entries.
# A sparse problem is padded to at least this (8 MB), so that all small ones share a compilation.
_FEWEST_ENTRIES = 2**20


def choose_path(matrix: Matrix, path: str = "auto") -> str:
    """`sparse` or `dense`, by the matrix's content and not its type, so both give one result.

    Args:
        matrix: The features.
        path: One of `PATHS`. Anything but `auto` is returned as it is.
    """
    return _path_of([matrix], path)


def place_rows(matrix: Matrix, path: str = "auto", fewest_entries: int = 1) -> Rows:
    """A matrix on the default device.

    Args:
        matrix: `[n, d]`.
        path: One of `PATHS`.
        fewest_entries: A sparse matrix is padded to at least so many, to share a compilation.
    """
    return _place_stacked([matrix], path, fewest_entries)


def place_problem(problem: Problem, path: str = "auto") -> Data:
    """Both domains on the default device, as one matrix.

    Args:
        problem: The two domains.
        path: One of `PATHS`.
    """
    features = _place_stacked([problem.source, problem.target], path, _FEWEST_ENTRIES)
    labels = np.asarray(problem.labels, np.int32), problem.domains, problem.target_labels
    return Data(features, *jax.device_put(labels))


def place_padded(problem: Problem, path: str = "auto") -> Data:
    """As `place_problem`, with each domain `rounded_up` by empty rows, whose label is -1.

    Args:
        problem: The two domains.
        path: One of `PATHS`.
    """
    domains, parts = (problem.source, problem.target), []
    sizes = np.array([domain.shape[0] for domain in domains], np.uint32)
    for domain, size in zip(domains, sizes.tolist(), strict=True):
        parts += [domain, scipy.sparse.csr_matrix((rounded_up(size) - size, domain.shape[1]))]
    features = _place_stacked(parts, _path_of(domains, path), _FEWEST_ENTRIES)
    labels = padded(np.asarray(problem.labels, np.int32), -1)
    labels, target_labels, sizes = jax.device_put((labels, problem.target_labels, sizes))
    return Data(features, labels, target_labels=target_labels, sizes=sizes)


def _path_of(parts: Sequence[Matrix], path: str) -> str:
    if path not in PATHS:
        raise InputError(f"Unknown path {path!r}. The paths are {', '.join(PATHS)}.")
    if path != "auto":
        return path
    entries = sum(part.shape[0] * part.shape[1] for part in parts)
    if jax.default_backend() != "cpu" and entries <= _MOST_DENSE_ENTRIES:
        return "dense"
    return "sparse" if is_mostly_zero(*parts) else "dense"


def _place_stacked(parts: Sequence[Matrix], path: str, fewest_entries: int) -> Rows:
    parts = [part if isinstance(part, np.ndarray) else canonical_csr(part) for part in parts]
    if _path_of(parts, path) == "dense":
        dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
        return jax.device_put(np.concatenate(dense, dtype=np.float32))
    parts = [canonical_csr(part) if isinstance(part, np.ndarray) else part for part in parts]
    lengths = np.concatenate([np.diff(part.indptr) for part in parts])
    entries = int(lengths.sum())
    if entries >= 2**31:
        raise InputError(f"The features hold {entries:,} entries; the limit is {2**31 - 1:,}.")
    # Rounded up, so that matrices of like size share a compilation.
    unit = min(2 ** entries.bit_length(), _MOST_PADDING)
    size = max(unit * (entries // unit + 1), fewest_entries)

    def joined(arrays: list[np.ndarray], dtype: type) -> jax.Array:
        """Pads and places one array. No stacked matrix is built, as a corpus may be gigabytes."""
        padding: np.ndarray = np.zeros(size - entries, dtype)
        return jax.device_put(np.concatenate([*arrays, padding], dtype=dtype)).block_until_ready()

    return SparseRows(
        starts=jax.device_put(np.r_[0, lengths.cumsum()].astype(np.int32)),
        columns=joined([part.indices for part in parts], np.int32),
        values=joined([part.data for part in parts], np.float32),
        chosen=jax.device_put(np.arange(len(lengths), dtype=np.int32)),
        width=parts[0].shape[1],
    )
