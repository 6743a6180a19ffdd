"""Turns scores into probabilities: their spread from labelled rows, their level from shares."""

import numpy as np
import scipy
from scipy.special import log_softmax, softmax

_GUESS_SHARPNESS = 2.5  # About twice what is calibrated, so that each round sharpens the last.
_MOST_SHARPNESS = 8.0
_LEVELLING_ROWS = 4096
_LEAST_SCATTER = 0.02  # Within the classes, as a share of all: no scores are taken for perfect.


def offsets_for_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The b `[k]` for which softmax(logits + b) has the mean `shares` over the rows `[n, k]`."""
    by_class = np.ascontiguousarray(logits.T, np.float64)  # Sums over a short last axis are slow.

    def convex_dual(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = by_class + offsets[:, None]
        largest = shifted.max(axis=0)
        odds = np.exp(shifted - largest)
        sums = odds.sum(axis=0)
        return np.mean(largest + np.log(sums)) - shares @ offsets, np.mean(odds / sums, 1) - shares

    shares = shares / shares.sum()
    return scipy.optimize.minimize(convex_dual, -by_class.mean(1), jac=True, method="L-BFGS-B").x


def with_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Probabilities `[n, k]` that rank rows as `logits` do, and have the mean `shares`."""
    return softmax(logits + offsets_for_shares(logits, shares), axis=1).astype(np.float32)


def sharpened(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Soft labels `[n, k]` to train on, with those class shares."""
    return with_shares(_GUESS_SHARPNESS * logits / spread(logits), shares)


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    """`[n, k]`, summing to zero in each row."""
    logits = np.log(probabilities + 1e-12)
    return logits - logits.mean(axis=1, keepdims=True)


def spread(scores: np.ndarray) -> float:
    """The standard deviation of scores `[n, k]` about their columns' means; never zero."""
    return max(float(np.std(scores - scores.mean(axis=0))), 1e-12)


def class_means(rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`[k, d]`, of rows `[n, d]`, which may be sparse, that weigh `members` `[n, k]` in each."""
    weights = members / np.maximum(members.sum(axis=0), 1e-12)
    return np.asarray(rows.T @ weights.astype(rows.dtype), np.float64).T


def discriminant(scores: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A `[d, k]` and b `[k]`, so that scores A + b is log p(scores | class) up to a constant.

    Each class is a Gaussian, with one covariance Σ for all: A_c = Σ⁻¹ μ_c. Unlike the largest of
    the scores `[n, d]`, this finds a class that lies between two others. `members` `[n, k]` are
    the rows' weights in each class, and a class that has under a few rows is drawn to the centre.
    """
    sizes = members.sum(axis=0) / members.max()
    weights = members @ (1 / np.maximum(members.sum(axis=0), 1e-12)) / np.count_nonzero(sizes)
    centre = weights @ scores
    centred = scores - centre
    means = class_means(centred, members) * (sizes / (sizes + 1))[:, None]
    total = (centred.T * weights) @ centred
    within = total - (1 - _LEAST_SCATTER) * means.T @ means / np.count_nonzero(sizes)
    slopes = np.linalg.solve(within + (1e-4 * total.trace() + 1e-12) * np.eye(len(total)), means.T)
    offsets = -np.sum(slopes * (means / 2 + centre).T, axis=0)
    return slopes - slopes.mean(axis=1, keepdims=True), offsets - offsets.mean()


def best_sharpness(logits: np.ndarray, members: np.ndarray) -> float:
    """The β for which β logits `[n, k]`, at the right level, fit the weighted classes best."""
    shares, weights = members.sum(axis=0) + 1e-6, members.sum(axis=1)
    rng = np.random.default_rng(0)
    rows = rng.choice(len(logits), _LEVELLING_ROWS, p=weights / weights.sum())
    logits, labels = logits[rows], members[rows].argmax(axis=1)

    def cross_entropy(sharpness: float) -> float:
        levelled = sharpness * logits + offsets_for_shares(sharpness * logits, shares)
        return -log_softmax(levelled, axis=1)[np.arange(len(labels)), labels].mean()

    search = {"bounds": (0, _MOST_SHARPNESS / spread(logits)), "options": {"xatol": 0.01}}
    return float(scipy.optimize.minimize_scalar(cross_entropy, **search).x)


def fit_to_labels(
    logits: np.ndarray, shares: np.ndarray, rows: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """The factor near 1 for logits `[n, k]` at those shares that fits a few rows' labels best.

    The second result is those rows' cross-entropies.
    """
    sample = logits[np.random.default_rng(0).permutation(len(logits))[:_LEVELLING_ROWS]]

    def losses(factor: float) -> np.ndarray:
        levelled = factor * logits[rows] + offsets_for_shares(factor * sample, shares)
        return -log_softmax(levelled, axis=1)[np.arange(len(rows)), labels]

    def penalised(exponent: float) -> float:
        return losses(np.exp(exponent)).sum() + 2 * exponent**2

    found = scipy.optimize.minimize_scalar(penalised, bounds=(-3, 2), options={"xatol": 0.02})
    return float(np.exp(found.x)), losses(np.exp(found.x))


def boost_for_macro_f1(probabilities: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """The factors (largest share / share)^p `[k]`, with the p that has the best expected macro-F1.

    The less the calibrated `probabilities` `[n, k]` tell, the larger p must be, or no row would get
    a rare class. A class that may be absent gets no boost, and does not count.
    """
    shares = probabilities.mean(axis=0)
    rarity = np.where(is_present, shares.max() / np.maximum(shares, 1e-6), 1)

    def expected_macro_f1(boost: np.ndarray) -> float:
        decided = np.eye(len(shares))[np.argmax(probabilities * boost, axis=1)]
        right = np.sum(decided * probabilities, axis=0)
        return float(np.sum(is_present * right / (np.sum(decided + probabilities, axis=0) + 1e-9)))

    return max((rarity**power for power in np.linspace(0, 1, 21)), key=expected_macro_f1)


def calibration_error(probabilities: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, within equal bins of confidence (ECE)."""
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    in_bin = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(in_bin, confidence - correct)).sum() / len(labels))
