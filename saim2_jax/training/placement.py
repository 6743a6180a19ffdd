"""Moves feature matrices to the device, in the form that is fastest there."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from saim2_jax.core.linear.matrices import DENSE_SHARE, canonical_csr, count_filled
from saim2_jax.core.sparse import Rows, SparseRows
from saim2_jax.errors import InputError
from saim2_jax.methods.problem import Data, Matrix, Problem

PATHS = ("auto", "sparse", "dense")
# On an accelerator a matrix of up to 1 GB is held dense; a larger one is densified batch by batch.
_MOST_DENSE_ENTRIES = 2**28


def choose_path(matrix: Matrix, path: str = "auto") -> str:
    """`sparse` or `dense`, by the matrix's content and not its type, so both give one result."""
    if path not in PATHS:
        raise InputError(f"Unknown path {path!r}. The paths are {', '.join(PATHS)}.")
    if path != "auto":
        return path
    entries = matrix.shape[0] * matrix.shape[1]
    if jax.default_backend() != "cpu" and entries <= _MOST_DENSE_ENTRIES:
        return "dense"
    return "dense" if count_filled(matrix) > DENSE_SHARE * entries else "sparse"


def place_rows(matrix: Matrix, path: str = "auto", fewest_entries: int = 1) -> Rows:
    if choose_path(matrix, path) == "dense":
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return jax.device_put(dense.astype(np.float32, copy=False))
    csr = canonical_csr(matrix)
    if csr.nnz >= 2**31:
        raise InputError(f"The features hold {csr.nnz:,} entries; the limit is {2**31 - 1:,}.")
    # Padded to a power of two, so that matrices of like size share a compilation.
    padding = 0, max(2 ** csr.nnz.bit_length(), fewest_entries) - csr.nnz
    return SparseRows(
        starts=jax.device_put(csr.indptr.astype(np.int32)),
        columns=jax.device_put(np.pad(csr.indices.astype(np.int32, copy=False), padding)),
        values=jax.device_put(np.pad(csr.data, padding)),
        chosen=jax.device_put(np.arange(csr.shape[0], dtype=np.int32)),
        width=csr.shape[1],
    )


def place_problem(problem: Problem, path: str = "auto") -> Data:
    domains = [problem.source, problem.target]
    if all(isinstance(domain, np.ndarray) for domain in domains):
        features = np.vstack(domains)
    else:
        features = scipy.sparse.vstack([canonical_csr(domain) for domain in domains], format="csr")
    return Data(place_rows(features, path), jnp.asarray(np.asarray(problem.labels, np.int32)))
