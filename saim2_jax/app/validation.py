"""Checks the arrays that the estimator is given, by scikit-learn's rules."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from saim2_jax.app.conventions import weighted_rows
from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Matrix, canonical_csr


def split_domains(
    estimator: BaseEstimator, X: Any, y: Any, X_target: Any, sample_domain: Any, sample_weight: Any
) -> tuple[Matrix, np.ndarray, Matrix | None, np.ndarray]:
    """The source, its labels, the target, and each source row's domain, however they are given.

    Args:
        estimator: It notes the number of features.
        X, y, X_target, sample_domain, sample_weight: As for its `fit`.
    """
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    source, target = checked_matrix(estimator, X, "X", reset=True), None
    y = column_or_1d(y, warn=True)
    check_consistent_length(source, y)
    is_target = np.zeros(len(y), bool)
    domains = np.zeros(len(y), int) if sample_domain is None else column_or_1d(sample_domain)
    if sample_domain is not None:
        is_target = domains < 0
        if X_target is not None and is_target.any():
            raise InputError("Give the target as X_target or by sample_domain, not both.")
        check_consistent_length(source, is_target)
        if is_target.all():
            raise InputError("sample_domain is negative everywhere, so there is no source.")
        target = source[is_target] if is_target.any() else None
        source, y, domains = source[~is_target], y[~is_target], domains[~is_target]
        # A mask of NaN or None has made floats or objects of the labels.
        y = np.array(y.tolist()) if y.dtype == object else y
    if X_target is not None:
        target = checked_matrix(estimator, X_target, "X_target", reset=False)
    if sample_weight is not None:
        rows = weighted_rows(sample_weight, ~is_target)
        source, y, domains = source[rows], y[rows], domains[rows]
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    return source, y, target, domains


def checked_matrix(estimator: BaseEstimator, X: Any, name: str, reset: bool) -> Matrix:
    """The rows as an array or a CSR matrix of finite float32.

    Args:
        estimator: Whose number of features they must have.
        X: The rows.
        name: Of that argument, for a message.
        reset: Whether the estimator takes its number of features from these rows.
    """
    if name == "X_target" and (X.shape[0] if hasattr(X, "shape") else len(X)) == 0:
        raise InputError("X_target has no rows. Leave it out to train without adaptation.")
    try:
        matrix = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float32,
            ensure_all_finite=False,
        )
    except ValueError as error:  # scikit-learn calls every matrix X.
        raise error if name == "X" else InputError(f"{name}: {error}") from None
    matrix = canonical_csr(matrix) if sparse.issparse(matrix) else matrix
    _require_finite(matrix, name)
    return matrix


def _require_finite(matrix: Matrix, name: str) -> None:
    if isinstance(matrix, np.ndarray):
        rows = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    else:
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        rows = np.searchsorted(matrix.indptr, entries, side="right") - 1
    if len(rows):
        raise InputError(
            f"{name}[{rows[0]}] has a NaN or infinite feature. Fill it in, or drop the row."
        )
