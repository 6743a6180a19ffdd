"""Class shares from a few random labels and many predictions, however bad those are.

This is PPI++ (Angelopoulos, Duchi and Zrnic 2023), with an interval that suits few labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from saim2_jax.stats.shares import LEVEL_WITH_LABELS, Estimate

_FEWEST_LABELS = 15  # With fewer, no weight is fitted, and the labels stand alone.
_SUSPICIOUS_ERRORS = 4.0  # Standard errors between random rows and the rest.


class Moments(NamedTuple):
    """Of rows of probabilities. They add up, so rows can stream past."""

    rows: int
    sums: np.ndarray  # [k]
    products: np.ndarray  # [k, k]

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Moments":
        values = probabilities.astype(np.float64)
        return cls(len(values), values.sum(axis=0), values.T @ values)

    def plus(self, other: "Moments", sign: int = 1) -> "Moments":
        sums, products = self.sums + sign * other.sums, self.products + sign * other.products
        return Moments(self.rows + sign * other.rows, sums, products)

    @property
    def mean(self) -> np.ndarray:
        return self.sums / max(self.rows, 1)

    @property
    def covariance(self) -> np.ndarray:
        return self.products / max(self.rows, 1) - np.outer(self.mean, self.mean)


def prediction_powered_shares(
    labelled: np.ndarray, labels: np.ndarray, rest: np.ndarray | Moments
) -> Estimate:
    """The shares `[k]`, with 95% intervals:

        π = mean(y) + λ (mean of f over the rest - mean of f over the labelled rows)

    y are the `labels` `[n]`, one-hot. f are probabilities `[n, k]` and `[N, k]`, of a model that
    saw none of the labels. λ in [0, 1] minimises the variance, and is 0 for a useless model.
    """
    rest = rest if isinstance(rest, Moments) else Moments.of(rest)
    n, truth, own = len(labels), np.eye(labelled.shape[1])[labels], Moments.of(labelled)
    weight, level = 0.0, LEVEL_WITH_LABELS
    if n >= _FEWEST_LABELS and rest.rows:
        agreement = np.sum((truth - truth.mean(axis=0)) * labelled) / n
        spread = (1 + n / rest.rows) * own.plus(rest).covariance.trace()
        weight = float(np.clip(agreement / max(spread, 1e-12), 0, 1))
    estimate = np.maximum(truth.mean(axis=0) + weight * (rest.mean - own.mean), 0)
    estimate /= estimate.sum()
    if not weight:
        return Estimate(estimate, *wilson_interval(estimate, n, level), level, n)
    # A few labels may show none of a good model's mistakes, so one more is assumed. Two degrees
    # of freedom went into the mean and the weight.
    squares = n * np.var(truth - weight * labelled, axis=0) + weight**2
    variance = squares / (n * (n - 2)) + weight**2 * rest.covariance.diagonal() / rest.rows
    worth = np.clip(truth.var(axis=0) / variance, n, n + rest.rows)  # In labels alone.
    return Estimate(estimate, *wilson_interval(estimate, worth, level), level, n)


def doubt_of_randomness(labelled: Moments, everything: Moments) -> list[str]:
    """A warning if the model's view of the labelled rows is too unlike that of all rows."""
    error = np.sqrt(everything.covariance.diagonal() / max(labelled.rows, 1) + 1e-12)
    is_usual = np.abs(labelled.mean - everything.mean) < _SUSPICIOUS_ERRORS * error
    if not labelled.rows or is_usual.all():
        return []
    return [
        "The labelled rows do not look like a random sample of these texts. Unless they are one, "
        "the shares and their intervals may be wrong."
    ]


def wilson_interval(
    share: np.ndarray, rows: np.ndarray | int, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of a share among that many random rows. Unlike Wald's, it holds near 0 and 1."""
    added = ndtri((1 + level) / 2) ** 2
    centre = (rows * share + added / 2) / (rows + added)
    half = np.sqrt(added * (rows * share * (1 - share) + added / 4)) / (rows + added)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
