"""Applies trained parameters to rows of any number, for every seed."""

import functools
from collections.abc import Callable

import jax
import numpy as np
import scipy.sparse

from saim2_jax.core.networks import Params
from saim2_jax.core.sparse import Rows
from saim2_jax.features.matrices import Matrix, canonical_csr
from saim2_jax.methods.contract import Method
from saim2_jax.training.placement import choose_path, place_rows
from saim2_jax.training.plain_network import checked_outputs

# Rows go through in blocks of one size: one compilation, and bounded memory.
_BLOCK_ROWS = 1024
_FEWEST_ENTRIES = 2**18


def predict(method: Method, params: Params, matrix: Matrix, path: str = "auto") -> np.ndarray:
    """Class probabilities, `[seeds, rows, classes]`.

    Args:
        method: Defines the network.
        params: With the seed first.
        matrix: `[rows, d]`, at the scale that the network was trained on.
        path: One of `placement.PATHS`.
    """
    return _in_blocks(_predict, method, params, matrix, path)


def embed(method: Method, params: Params, matrix: Matrix, path: str = "auto") -> np.ndarray:
    """Embeddings, `[seeds, rows, hidden units]`.

    Args:
        method: Defines the network.
        params: With the seed first.
        matrix: `[rows, d]`, at the scale that the network was trained on.
        path: One of `placement.PATHS`.
    """
    return _in_blocks(_embed, method, params, matrix, path)


# The method is static, since a module may branch on a float such as its rate of dropout.
@functools.partial(jax.jit, static_argnames="method")
def _predict(method: Method, params: Params, rows: Rows) -> jax.Array:
    return jax.lax.map(lambda one_seed: method.predict(one_seed, rows), params)


@functools.partial(jax.jit, static_argnames="method")
def _embed(method: Method, params: Params, rows: Rows) -> jax.Array:
    return jax.lax.map(lambda one_seed: method.embed(one_seed, rows), params)


def _in_blocks(
    function: Callable, method: Method, params: Params, matrix: Matrix, path: str
) -> np.ndarray:
    matrix = matrix if isinstance(matrix, np.ndarray) else canonical_csr(matrix)
    path, params = choose_path(matrix, path), jax.device_put(params)
    outputs = []
    for start in range(0, max(matrix.shape[0], 1), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS]
        rows = place_rows(_padded(block), path, _FEWEST_ENTRIES)
        outputs.append(np.asarray(function(method, params, rows))[:, : block.shape[0]])
    return checked_outputs(np.concatenate(outputs, axis=1))


def _padded(block: Matrix) -> Matrix:
    missing = _BLOCK_ROWS - block.shape[0]
    if isinstance(block, np.ndarray):
        return np.pad(block, ((0, missing), (0, 0)))
    filler = scipy.sparse.csr_matrix((missing, block.shape[1]), dtype=block.dtype)
    return scipy.sparse.vstack([block, filler], format="csr")
