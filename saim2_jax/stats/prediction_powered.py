"""Class shares from a few random labels and many predictions, however bad those are.

This is PPI++ (Angelopoulos, Duchi and Zrnic 2023), for the rows at hand and not an endless supply
of such rows, with an interval that suits few labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from saim2_jax.stats.estimates import LEVEL_WITH_LABELS, Estimate

SKIPPED = -1  # The label of a row that was drawn, and left blank.
FEWEST_RANDOM_LABELS = 10  # Fewer say less about the shares than the texts do.
_FEWEST_FOR_A_WEIGHT = 15
_SUSPICIOUS_ERRORS = 4.0  # Standard errors between random rows and all rows.


class Moments(NamedTuple):
    """Of a model's probabilities on the rows of a file."""

    rows: float
    sums: np.ndarray  # [k]
    products: np.ndarray  # [k, k]
    sampling: float = 0  # If only a sample was read, the variance of `mean` over that of one row.

    @classmethod
    def of(cls, probabilities: np.ndarray, weights: np.ndarray | None = None) -> "Moments":
        """The moments of those rows.

        Args:
            probabilities: `[n, k]`.
            weights: `[n]`, for how many rows of the file each one stands. By default 1.
        """
        weights = np.ones(len(probabilities)) if weights is None else weights
        weighted, rows = probabilities.T * weights, weights.sum()
        sampling = weights @ (weights - 1) / max(rows, 1) ** 2
        return cls(rows, weighted.sum(axis=1), weighted @ probabilities, float(sampling))

    @property
    def mean(self) -> np.ndarray:
        """`[k]`."""
        return self.sums / max(self.rows, 1)

    @property
    def covariance(self) -> np.ndarray:
        """Of one row's probabilities, `[k, k]`."""
        return self.products / max(self.rows, 1) - np.outer(self.mean, self.mean)


def prediction_powered_shares(drawn: np.ndarray, labels: np.ndarray, whole: Moments) -> Estimate:
    """The shares `[k]` among the `whole`, with 95% intervals:

        π = mean(y) + λ (mean of f over all rows - mean of f over the drawn rows)

    y are one-hot labels, and f probabilities. λ in [0, 1] minimises the variance, and is 0 for a
    useless model. A skipped row may be of any class, so each end of an interval assumes the worst.

    Args:
        drawn: The f of the random rows, `[n, k]`, from a model that saw none of their labels.
        labels: Of those rows, `[n]`, or `SKIPPED`.
        whole: Of the f of all rows.
    """
    is_skipped, known = (labels == SKIPPED)[:, None], np.eye(drawn.shape[1])[labels]
    (shares, _, _), (_, low, _), (_, _, high) = (
        _powered(drawn, np.where(is_skipped, guess, known), whole) for guess in (drawn, 0, 1)
    )
    shares /= shares.sum()
    low, high = np.minimum(low, shares), np.maximum(high, shares)
    return Estimate(shares, low, high, LEVEL_WITH_LABELS, int((~is_skipped).sum()))


def _powered(drawn: np.ndarray, truth: np.ndarray, whole: Moments) -> tuple[np.ndarray, ...]:
    n, counted = len(truth), truth.mean(axis=0)
    unknown = max(1 - n / whole.rows, 0)
    weight, effective_size = 0.0, np.full(len(counted), float(n))
    if n >= _FEWEST_FOR_A_WEIGHT:
        agreement = np.sum((truth - counted) * drawn) / n
        weight = float(np.clip(agreement / max(whole.covariance.trace(), 1e-9), 0, 1))
    if weight > 1e-6:
        # A few labels may show none of a good model's mistakes, so one more is assumed. Two degrees
        # of freedom went into the mean and the weight.
        squares = n * np.var(truth - weight * drawn, axis=0) + weight**2
        effective_size = np.maximum(truth.var(axis=0) * n * (n - 2) / squares, n)
    least = counted * (1 - unknown)  # If no other row were of the class.
    shares = np.clip(counted + weight * (whole.mean - drawn.mean(axis=0)), least, least + unknown)
    low, high = wilson_interval(shares, effective_size / max(unknown, 1e-12), LEVEL_WITH_LABELS)
    unread = weight * (whole.sampling * whole.covariance.diagonal()).clip(0) ** 0.5
    margin = ndtri((1 + LEVEL_WITH_LABELS) / 2) * unread
    _, low, high, *_ = Estimate(shares, low, high).widened(margin)
    return shares, np.maximum(low, least), np.minimum(high, least + unknown)


def looks_random(drawn: np.ndarray, whole: Moments) -> bool:
    """Whether a model's probabilities on some rows are like those on all rows.

    Args:
        drawn: `[n, k]`, of the rows that are said to be random.
        whole: Of all rows.
    """
    spread = np.maximum(whole.covariance.diagonal(), drawn.var(axis=0)) + 1e-9
    # One odd row is no sign, however rare its like.
    allowed = _SUSPICIOUS_ERRORS * np.sqrt(spread / len(drawn)) + 1 / len(drawn)
    return bool((np.abs(drawn.mean(axis=0) - whole.mean) < allowed).all())


def wilson_interval(
    share: np.ndarray, rows: np.ndarray | int, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of Wilson's interval. Unlike Wald's, it holds near 0 and 1.

    Args:
        share: As counted, from 0 to 1.
        rows: How many random rows were counted.
        level: How often the interval is to hold.
    """
    added = ndtri((1 + level) / 2) ** 2
    centre = (rows * share + added / 2) / (rows + added)
    half = np.sqrt(added * (rows * share * (1 - share) + added / 4)) / (rows + added)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
