"""A benchmark's svmlight file, of known width. Users' files go through `tables.svmlight_lines`."""

import io
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from saim2_jax.errors import DamagedFileError


def read_svmlight(path: Path, width: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    """Features `[rows, width]` and labels `[rows]`. Indices always count from zero."""
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    lines = content.splitlines()
    try:
        features, labels = _parse(lines, width)
    except ValueError:
        # scikit-learn does not say where it failed, so look for the line.
        for number, line in enumerate(lines, 1):
            try:
                _parse([line], width)
            except ValueError as error:
                cause = str(error)[:120]
                raise DamagedFileError(
                    f"{path}, line {number}, is not svmlight: {cause}"
                ) from error
        raise
    if not len(labels):
        raise DamagedFileError(f"{path} has no rows")
    return features, labels


def _parse(lines: list[bytes], width: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    try:
        features, labels = load_svmlight_file(
            io.BytesIO(b"\n".join(lines)), n_features=width, zero_based=True, dtype=np.float32
        )
    except OverflowError as error:
        raise ValueError("an index is too large") from error
    if not (np.isfinite(features.data).all() and np.isfinite(labels).all()):
        raise ValueError("a value is not a finite number")
    return scipy.sparse.csr_matrix(features), labels
