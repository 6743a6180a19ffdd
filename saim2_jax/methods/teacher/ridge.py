"""A linear classifier on one view, for all folds of a cross-validation at once.

A row is always scored by a model that did not see it. Otherwise a model with thousands of weights
would only learn its own mistakes by heart.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Matrix, presence, stacked

FOLDS = 8
_PENALTY = 2.0  # For rows of unit length.
_COUNT_SMOOTHING = 2.0
_LEAST_POLARITY = 0.3
_POOLING = 0.5  # How much of a difference between the domains' means the weights have to explain.
_ITERATIONS = 12


class RidgeFit(NamedTuple):
    weights: np.ndarray  # [k - 1, d, folds]
    term_scale: np.ndarray  # [d]: how large a weight each feature was allowed, beside a typical one


class FoldedRidge:
    """Its rows are the source's, of which there may be none, and then the target's.

    The smaller `scale` is, the smaller are the weights, unless the terms are weighed one by one.
    """

    def __init__(self, view: View, folds: np.ndarray, weigh_terms: bool, scale: float = 1) -> None:
        self.view, self.folds = view, folds
        self._source_rows, self.width = view.source.shape
        self._features = stacked(view.source, view.target)
        self._held_out = folds[:, None] == np.arange(FOLDS)
        self._plain_scale = scale
        self._penalty = _PENALTY * _mean_squared_length(self._features)
        self._presence = presence(self._features) if weigh_terms and view.kind == "terms" else None

    def fit(self, members: np.ndarray, weights: np.ndarray) -> RidgeFit:
        """To class memberships `[N + M, k, 1 or folds]`, with the rows' weights `[N + M]`."""
        row_weights = (~self._held_out * weights[:, None]).astype(np.float32)
        scale = self._term_scale(members, row_weights)
        features, rows = self._features, slice(None)
        if not weights[self._source_rows :].any():  # Those rows would only add zeros.
            features, rows = self.view.source, slice(self._source_rows)
        fit = functools.partial(fit_ridge, features, self._source_rows, row_weights[rows], scale)
        # Scores that sum to zero need one regression fewer.
        contrasts = scipy.linalg.helmert(members.shape[1]).astype(np.float32)
        targets = (np.einsum("k,nkf->nf", contrast, members[rows]) for contrast in contrasts)
        fitted = [fit(each, self._penalty, _ITERATIONS) for each in targets]
        return RidgeFit(np.stack(fitted), scale.mean(axis=1) / self._plain_scale)

    def scores(self, fit: RidgeFit, by_fold: bool = False) -> np.ndarray:
        """`[N + M, k - 1, 1]`, out of fold. With `by_fold`, each fold's own scores follow."""

        def of_contrast(weights: np.ndarray) -> np.ndarray:
            # In each domain, every fold's model is moved to the mean of all of them.
            domains = np.split(self._features @ weights, [self._source_rows])
            each = np.vstack([s - s.mean(axis=0) + s.mean() for s in domains if len(s)])
            return np.column_stack([each[self._held_out], each[:, : FOLDS * by_fold]])

        return np.stack([of_contrast(weights) for weights in fit.weights], axis=1)

    def _term_scale(self, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`[d, folds]`: a term may weigh more, the more its frequency differs between classes.

        This is the naive Bayes log-count ratio of Wang and Manning (ACL 2012).
        """
        if self._presence is None:
            return np.full((self.width, FOLDS), self._plain_scale, np.float32)
        domains = np.split(members * weights[:, None], [self._source_rows])
        by_class = np.concatenate([_balanced(domain) for domain in domains]).swapaxes(0, 1)
        counts = np.stack([self._presence.T @ of_class for of_class in by_class]) + _COUNT_SMOOTHING
        log_rates = np.log(counts / counts.sum(axis=1, keepdims=True))
        polarity = np.ptp(log_rates, axis=0) + _LEAST_POLARITY
        return polarity / np.sqrt(np.average(polarity**2, axis=0, weights=counts.sum(axis=0)))


def assign_folds(*domains: Matrix) -> np.ndarray:
    """`[rows]`, at random. Equal rows share a fold, or they would vouch for each other."""
    rng = np.random.default_rng(0)
    direction = rng.standard_normal(domains[0].shape[1])
    # Rounded, since a dense product may add a row's terms in another order than its twin's.
    prints = np.concatenate([rows @ direction for rows in domains]).astype(np.float32)
    distinct, numbers = np.unique(prints, return_inverse=True)
    return rng.permutation(len(distinct))[numbers] % FOLDS


def _balanced(members: np.ndarray) -> np.ndarray:
    """Gives a domain's classes equal mass, or all its own words would lean to its commonest."""
    sizes = members.sum(axis=0) + 1
    return members * (len(sizes) / np.sum(1 / sizes, axis=0) / sizes)


def _mean_squared_length(features: Matrix) -> float:
    """Of the rows; dense ones are first centred, as an offset says nothing of their scale."""
    if scipy.sparse.issparse(features):
        return float(features.data @ features.data) / features.shape[0]
    return float(features.var(axis=0).sum())


def fit_ridge(
    features: Matrix,
    source_rows: int,
    row_weights: np.ndarray,
    scale: np.ndarray,
    targets: np.ndarray,
    penalty: float,
    iterations: int,
) -> np.ndarray:
    """Weights `[d, folds]` for features `[n, d]`, whose first rows are the source's. A fold solves

        min_w  Σ_i row_weights_i (x_i·w + b_i - targets_i)²  +  penalty Σ_j (w_j / scale_j)²

    with `targets` and `row_weights` `[n, folds]`, and `scale` `[d, folds]`. The loss is the mean
    of two: one with an intercept b for each domain, which ignores a shift between them, and one
    with a common intercept, which learns even from a target whose rows are all of one class.
    """
    domains = slice(None, source_rows), slice(source_rows, None)
    sizes = [np.maximum(row_weights[domain].sum(axis=0), 1e-6) for domain in domains]

    def back_project(values: np.ndarray) -> np.ndarray:
        values = row_weights * values
        sums = [values[domain].sum(axis=0) for domain in domains]
        common = sum(sums) / sum(sizes)
        for domain, total, size in zip(domains, sums, sizes, strict=True):
            intercept = _POOLING * common + (1 - _POOLING) * total / size
            values[domain] -= row_weights[domain] * intercept
        return scale * (features.T @ values)

    def normal_equations(scaled: np.ndarray) -> np.ndarray:
        return back_project(features @ (scale * scaled)) + penalty * scaled

    right_side = back_project(targets)
    return scale * _conjugate_gradients(normal_equations, right_side, iterations)


def _conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], b: np.ndarray, iterations: int
) -> np.ndarray:
    """Solves every column's own system in step, as SciPy's cannot: one pass serves all folds."""
    tiny = np.finfo(b.dtype).tiny
    x, residual, direction = np.zeros_like(b), b, b
    error = np.sum(residual**2, axis=0)
    for _ in range(iterations):
        image = multiply(direction)
        step = error / np.maximum(np.sum(direction * image, axis=0), tiny)
        x, residual = x + step * direction, residual - step * image
        error, previous_error = np.sum(residual**2, axis=0), error
        direction = residual + error / np.maximum(previous_error, tiny) * direction
    return x
