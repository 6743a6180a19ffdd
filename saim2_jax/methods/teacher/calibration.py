"""Turns scores into probabilities: their spread from labelled rows, their level from shares."""

import numpy as np
import scipy
from scipy.special import log_softmax, softmax

from saim2_jax.features.matrices import Matrix


def offsets_for_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The b `[k]` for which softmax(logits + b) has the mean `shares` over the rows `[n, k]`."""
    by_class = np.ascontiguousarray(logits.T, np.float64)  # Sums over a short last axis are slow.

    def convex_dual(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = by_class + offsets[:, None]
        largest = shifted.max(axis=0)
        odds = np.exp(shifted - largest)
        sums = odds.sum(axis=0)
        return np.mean(largest + np.log(sums)) - shares @ offsets, np.mean(odds / sums, 1) - shares

    return scipy.optimize.minimize(convex_dual, -by_class.mean(1), jac=True, method="L-BFGS-B").x


def with_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Probabilities `[n, k]` that rank rows as `logits` do, and have the mean `shares`."""
    return softmax(logits + offsets_for_shares(logits, shares), axis=1).astype(np.float32)


def shares_for_macro_f1(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The shares^p `[k]` to decide for, with the p in [0, 1] that has the best expected macro-F1.

    `probabilities` `[n, k]` are calibrated, at the class shares `shares`. The less they tell, the
    smaller p must be, or no row would get a rare class.
    """

    def expected_macro_f1(wanted: np.ndarray) -> float:
        decided = np.eye(len(shares))[np.argmax(probabilities * wanted / shares, axis=1)]
        right = np.sum(decided * probabilities, axis=0)
        return float(np.mean(2 * right / np.sum(decided + probabilities, axis=0)))

    return max((shares**power for power in np.linspace(1, 0, 21)), key=expected_macro_f1)


def spread(scores: np.ndarray) -> float:
    """The standard deviation of scores `[n, k]` about their columns' means; never zero."""
    return max(float(np.std(scores - scores.mean(axis=0))), 1e-12)


def standardised(scores: np.ndarray) -> np.ndarray:
    """Scores `[n, k]` with mean 0 in each column, and variance 1 over all."""
    return (scores - scores.mean(axis=0)) / spread(scores)


def class_means(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """`[k, d]`, of rows `[n, d]` among whose labels every class occurs."""
    one_hot = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    return np.asarray(rows.T @ (one_hot / one_hot.sum(axis=0)), np.float64).T


def along_clear_contrasts(scores: np.ndarray, means: np.ndarray, power: float) -> np.ndarray:
    """Scores `[n, k]`, each principal axis of the classes' mean scores times (σ / σ_max)^power.

    Ordered classes lie along one axis. What else parts them in the source, such as the style of
    its neutral texts, seldom holds in another domain. Classes that lie evenly apart keep all axes.
    """
    _, lengths, axes = np.linalg.svd(means - means.mean(axis=0))
    return scores @ axes.T * (lengths / max(lengths[0], 1e-12)) ** power @ axes


def best_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The β for which β · standardised(scores), at the labels' shares, fits the labels best."""
    scores, shares = standardised(scores), np.eye(scores.shape[1])[labels].mean(axis=0)

    def cross_entropy(sharpness: float) -> float:
        logits = sharpness * scores + offsets_for_shares(sharpness * scores, shares)
        return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()

    search = {"bounds": (0, 8), "options": {"xatol": 0.01}}
    return float(scipy.optimize.minimize_scalar(cross_entropy, **search).x)


def calibration_error(probabilities: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, within equal bins of confidence (ECE)."""
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    in_bin = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(in_bin, confidence - correct)).sum() / len(labels))
