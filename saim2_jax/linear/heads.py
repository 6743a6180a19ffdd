"""A linear head: ridge regression onto the classes, turned into logits by its held-out scores.

All folds of a cross-validation are solved at once, so each training row also gets logits from a
model that did not see it. The head itself is the mean of the folds' models.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from saim2_jax.features.matrices import Matrix, presence
from saim2_jax.linear import constants
from saim2_jax.stats.calibration import class_means

FOLDS = 5
_ABSENT_LOGIT = -30.0  # Of a class without rows, which is then never predicted.
_ITERATIONS = 12  # Of conjugate gradients. More change no prediction at these penalties.


class Head(NamedTuple):
    """The logits x W + b."""

    weights: np.ndarray  # W, [d, k]
    bias: np.ndarray  # b, [k]

    def logits(self, rows: Matrix) -> np.ndarray:
        """`[n, k]`.

        Args:
            rows: `[n, d]`, sparse or dense.
        """
        return rows @ self.weights + self.bias

    def times(self, factor: float) -> "Head":
        """The head with larger or smaller logits.

        Args:
            factor: By which they are multiplied.
        """
        return Head(factor * self.weights, factor * self.bias)

    def grown(self, width: int, classes: int) -> "Head":
        """The head that predicts as this one, from more features and among more classes.

        Args:
            width: The new d. A new feature has no weight.
            classes: The new k. A new class gets the others' mean logit, and so never wins.
        """
        rows, columns = (0, width - len(self.weights)), (0, classes - len(self.bias))
        weights = np.pad(np.pad(self.weights, (rows, (0, 0))), ((0, 0), columns), "mean")
        return Head(weights, np.pad(self.bias, columns, "mean"))


def fit_head(
    rows: Matrix,
    targets: np.ndarray,
    row_weights: np.ndarray,
    penalty: float,
    responsibilities: np.ndarray | None = None,
) -> tuple[Head, np.ndarray]:
    """Fits a head whose logits take all classes to be equally common. Each fold solves

        min_W,b  Σ_i w_i ‖x_i W + b - y_i‖²  +  penalty · r² Σ_j ‖W_j / scale_j‖²

    where r is the length of a typical row, so that the features' unit does not matter.

    Args:
        rows: The x, `[n, d]`, sparse or dense.
        targets: The y, `[n, k]`: one-hot labels, or probabilities.
        row_weights: The w, `[n]`.
        penalty: On the squared weights.
        responsibilities: `[n, k]`, from which each fold takes its `term_scale`. Without them,
            every scale is 1.

    Returns:
        The head, and the rows' out-of-fold logits `[n, k]`.
    """
    folds = assign_folds(rows, targets.argmax(axis=1))
    is_trained_on = folds[:, None] != np.arange(FOLDS)
    fold_weights, scale = is_trained_on * row_weights[:, None], np.ones((rows.shape[1], 1))
    if responsibilities is not None:
        of_folds = (responsibilities * is_kept[:, None] for is_kept in is_trained_on.T)
        scale = np.column_stack([term_scale(rows, each) for each in of_folds])
    penalty *= _squared_radius(rows, row_weights)
    # The targets sum to 1, so the scores of k - 1 contrasts between the classes hold them all.
    contrasts = targets @ scipy.linalg.helmert(targets.shape[1]).T
    by_contrast = [_ridge(rows, y, fold_weights, penalty, scale) for y in contrasts.T]
    weights = np.stack(by_contrast, axis=1)  # [d, k - 1, folds]

    scores = (rows @ weights.reshape(len(weights), -1)).reshape(len(targets), -1, FOLDS)
    # Each fold's intercept is the one that gives all rows the same mean score in every fold.
    scores += np.average(scores.mean(axis=2, keepdims=True) - scores, axis=0, weights=row_weights)
    held_out = scores[np.arange(len(targets)), :, folds]
    slopes, bias = _discriminant(held_out, scores.mean(axis=2), targets * row_weights[:, None])
    return Head(weights.mean(axis=2) @ slopes, bias), held_out @ slopes + bias


def assign_folds(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """A fold for each row, `[n]`, with each class spread evenly over the folds.

    Equal rows share a fold, or each would give away the other's label.

    Args:
        rows: `[n, d]`.
        labels: `[n]`.
    """
    rng = np.random.default_rng(0)
    # Rounded, since a dense product may add a row's terms in another order than its twin's.
    hashes = np.float32(rows @ rng.standard_normal(rows.shape[1]))
    _, first_rows, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first_rows)), labels[first_rows]))
    return np.argsort(order)[distinct] % FOLDS


def term_scale(terms: Matrix, responsibilities: np.ndarray) -> np.ndarray:
    """How large a weight each term may have, `[d]`: larger, the more it differs between classes.

    This is the log-count ratio of naive Bayes (Wang and Manning, ACL 2012), with a mean square of
    1 over the terms' occurrences.

    Args:
        terms: `[n, d]`, sparse.
        responsibilities: `[n, k]`, each row's weight in each class.
    """
    counts = presence(terms).T @ responsibilities + 2  # Laplace's smoothing.
    log_rates = np.log(counts / counts.sum(axis=0))
    polarity = np.ptp(log_rates, axis=1) + constants.POLARITY_FLOOR
    return polarity / np.sqrt(counts.sum(axis=1) @ polarity**2 / max(counts.sum(), 1) + 1e-30)


def _squared_radius(rows: Matrix, weights: np.ndarray) -> float:
    """The weighted mean squared distance of a row from the mean."""
    squares = rows.power(2) if scipy.sparse.issparse(rows) else np.square(rows, dtype=np.float64)
    shares = weights / weights.sum()
    return max(float(np.sum(squares.T @ shares) - np.sum((rows.T @ shares) ** 2)), 1e-30)


def _ridge(
    rows: Matrix, targets: np.ndarray, fold_weights: np.ndarray, penalty: float, scale: np.ndarray
) -> np.ndarray:
    """Weights `[d, folds]` for targets `[n]`, given each fold's row weights and scale."""
    fold_weights, scale = fold_weights.astype(rows.dtype), scale.astype(rows.dtype)
    totals = fold_weights.sum(axis=0).clip(min=1e-30)

    def correlate(values: np.ndarray) -> np.ndarray:
        """Xᵀ w values. Centring the values fits the intercept and leaves X sparse."""
        centred = values - np.sum(fold_weights * values, axis=0) / totals
        return scale * (rows.T @ (fold_weights * centred)) / penalty

    def normal_equations(weights: np.ndarray) -> np.ndarray:
        return correlate(rows @ (scale * weights)) + weights

    right_side = correlate(targets.astype(rows.dtype)[:, None])
    return scale * _conjugate_gradients(normal_equations, right_side).astype(np.float64)


def _conjugate_gradients(multiply: Callable[[np.ndarray], np.ndarray], b: np.ndarray) -> np.ndarray:
    """Solves A x = b for every column at once, which SciPy cannot: one pass serves all folds."""
    tiny = np.finfo(b.dtype).tiny
    x, residual, direction = np.zeros_like(b), b, b
    error = np.sum(residual**2, axis=0)
    for _ in range(_ITERATIONS):
        image = multiply(direction)
        step = error / np.maximum(np.sum(direction * image, axis=0), tiny)
        x, residual = x + step * direction, residual - step * image
        error, last_error = np.sum(residual**2, axis=0), error
        direction = residual + error / np.maximum(last_error, tiny) * direction
    return x


def _discriminant(
    held_out: np.ndarray, fitted: np.ndarray, responsibilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A `[k - 1, k]` and b `[k]`, so that scores A + b is log p(scores | class), up to a constant.

    This is linear discriminant analysis of the held-out scores. Unlike the largest score, it finds
    a class that lies between two others. Held-out scores of a tiny class may point the wrong way,
    so the `fitted` scores count too, as one more row of each class.
    """
    is_present = responsibilities.sum(axis=0) > 0
    shares = responsibilities[:, is_present] / responsibilities.sum(axis=0)[is_present]
    sizes = 1 / np.sum(shares**2, axis=0)  # Effective sample sizes.
    scores = np.vstack([held_out, fitted])
    shares = np.vstack([shares * sizes, shares]) / (sizes + 1)

    means = class_means(scores, shares)
    centre = means.mean(axis=0)
    total = ((scores - centre).T * shares.mean(axis=1)) @ (scores - centre)
    between = (means - centre).T @ (means - centre) / len(means)
    # The floor keeps the logits finite if the classes do not overlap at all.
    within = total - between + (0.01 * total.trace() / len(total) + 1e-30) * np.eye(len(total))
    slopes, bias = np.zeros((len(total), len(is_present))), np.full(len(is_present), _ABSENT_LOGIT)
    slopes[:, is_present] = np.linalg.solve(within, (means - centre).T)
    bias[is_present] = -np.sum(slopes[:, is_present] * (means + centre).T / 2, axis=0)
    return slopes, bias
