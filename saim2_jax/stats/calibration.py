"""Turns logits into probabilities: their level from class shares, their scale from labels."""

import numpy as np
import scipy
from scipy.special import log_softmax

_NEARLY_HARD = 30  # At logits with this spread, a softmax is all but an argmax.


def offsets_for_shares(logits: np.ndarray, shares: np.ndarray, penalty: float = 0) -> np.ndarray:
    """The b `[k]` for which the mean of softmax(logits + b) over the rows is `shares`.

    Args:
        logits: `[n, k]`.
        shares: `[k]`, with a sum of 1.
        penalty: With it, the mean is `shares` - penalty · b, so that b stays small.
    """
    by_class = np.ascontiguousarray(logits.T, np.float64)  # Sums over a short last axis are slow.

    def convex_dual(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = by_class + offsets[:, None]
        largest = shifted.max(axis=0)
        odds = np.exp(shifted - largest)
        sums = odds.sum(axis=0)
        value = np.mean(largest + np.log(sums)) + (penalty * offsets / 2 - shares) @ offsets
        return value, np.mean(odds / sums, axis=1) + penalty * offsets - shares

    shares = shares / shares.sum()
    return scipy.optimize.minimize(convex_dual, -by_class.mean(1), jac=True, method="L-BFGS-B").x


def offsets_for_counts(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The b `[k]` for which each class is the argmax of logits + b in about its share of the rows.

    Args:
        logits: `[n, k]`.
        shares: `[k]`, with a sum of 1.
    """
    inverse_temperature = _NEARLY_HARD / spread(logits)
    return offsets_for_shares(inverse_temperature * logits, shares) / inverse_temperature


def fit_to_labels(
    logits: np.ndarray, labels: np.ndarray, offset_error: float
) -> tuple[float, np.ndarray]:
    """The likeliest inverse temperature β and offsets b `[k]`, for softmax(β logits + b).

    The priors are log β ~ N(0, 1/4) and b ~ N(0, offset_error²), so few labels change little.

    Args:
        logits: `[n, k]`, of a model that saw none of the labels.
        labels: `[n]`.
        offset_error: How far off the logits' level may be.
    """
    one_hot = np.eye(logits.shape[1])[labels]
    precision = np.r_[4, np.full(logits.shape[1], offset_error**-2)]

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(unknowns[0]) * logits
        log_probabilities = log_softmax(scaled + unknowns[1:], axis=1)
        errors = np.exp(log_probabilities) - one_hot
        value = precision @ unknowns**2 / 2 - np.sum(one_hot * log_probabilities)
        return value, precision * unknowns + np.r_[np.sum(errors * scaled), errors.sum(axis=0)]

    found = scipy.optimize.minimize(loss, np.zeros(len(precision)), jac=True, method="L-BFGS-B").x
    return float(np.exp(found[0])), found[1:]


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    """Logits `[n, k]` that sum to zero in each row.

    Args:
        probabilities: `[n, k]`.
    """
    logits = np.log(probabilities + 1e-12)
    return logits - logits.mean(axis=1, keepdims=True)


def spread(logits: np.ndarray) -> float:
    """The standard deviation of logits about their rows' and columns' means; never zero.

    Args:
        logits: `[n, k]`.
    """
    centred = logits - logits.mean(axis=0)
    return max(float(np.std(centred - centred.mean(axis=1, keepdims=True))), 1e-6)


def class_means(rows: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """Each class's weighted mean row, `[k, d]`.

    Args:
        rows: `[n, d]`, sparse or dense.
        responsibilities: `[n, k]`, each row's weight in each class.
    """
    weights = responsibilities / np.maximum(responsibilities.sum(axis=0), 1e-12)
    return np.asarray(rows.T @ weights.astype(rows.dtype), np.float64).T


def calibration_error(probabilities: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy (ECE).

    Args:
        probabilities: `[n, k]`.
        labels: `[n]`.
        bins: How many equal bins of confidence the rows are averaged in.
    """
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    in_bin = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(in_bin, confidence - correct)).sum() / len(labels))
