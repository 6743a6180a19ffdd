"""Class shares without labels, and how far off they may be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import ndtri

from saim2_jax.stats.calibration import logits_of

LEVEL, LEVEL_WITH_LABELS = 0.9, 0.95
# Texts that mean the opposite of how they sound lie far from the threshold, so every interval gets
# this much more on both sides. It is the share of such texts in either direction.
_LEAST_MARGIN = 0.02
_FEW_ROWS = 50  # From here on, one row is under two points.
# A weak prior on that change: its standard deviation, and the least noise that it is set against.
_USUAL_CHANGE, _LEAST_PULL = 0.5, 0.03


class Estimate(NamedTuple):
    """Each class's share, from 0 to 1, with an interval."""

    shares: np.ndarray  # [k]
    low: np.ndarray  # [k]
    high: np.ndarray  # [k]
    level: float = LEVEL  # how often a class's interval holds its share
    labels: int = 0  # how many random labels it rests on

    @property
    def errors(self) -> np.ndarray:
        """`[k]` standard errors, by each interval's longer side: 0 or 1 may cut the other."""
        margins = np.maximum(self.high - self.shares, self.shares - self.low)
        return margins / ndtri((1 + self.level) / 2)

    def no_surer_than(self, other: "Estimate") -> "Estimate":
        """With an interval that also holds the other's.

        Args:
            other: Of the same shares.
        """
        return self._replace(
            low=np.minimum(self.low, other.low), high=np.maximum(self.high, other.high)
        )

    def among(self, rows: int) -> "Estimate":
        """With its interval out to whole rows, if they are few: a share of two is 0, ½ or 1.

        Args:
            rows: How many the shares are of.
        """
        if not 0 < rows < _FEW_ROWS:
            return self
        low, high = (np.round(rows * end, 6) for end in (self.low, self.high))
        return self._replace(low=np.floor(low) / rows, high=np.ceil(high) / rows)

    def widened(self, margin: np.ndarray | float) -> "Estimate":
        """With a further error, which is independent of its own.

        Args:
            margin: Half the width of that error's interval, for all classes or `[k]`.
        """
        low = self.shares - np.hypot(self.shares - self.low, margin)
        high = self.shares + np.hypot(self.high - self.shares, margin)
        return self._replace(low=low.clip(0), high=high.clip(max=1))


def counted_shares(probabilities: np.ndarray, weights: np.ndarray, margin: float) -> Estimate:
    """The count of predictions. Its interval is the count when the threshold moves either way.

    So a file whose texts lie near the threshold gets a wide interval.

    Args:
        probabilities: `[n, k]`.
        weights: `[n]`, for how many rows of the file each one stands.
        margin: How far the threshold moves between domains, in logits.
    """
    logits, rows = logits_of(probabilities), weights.sum()
    classes = np.eye(probabilities.shape[1])

    def count(offsets: np.ndarray) -> np.ndarray:
        return weights @ classes[np.argmax(logits + offsets, axis=1)] / rows

    shares = count(np.zeros(len(classes)))
    low = np.diag([count(-margin * one) for one in classes]) - _LEAST_MARGIN
    high = np.diag([count(margin * one) for one in classes]) + _LEAST_MARGIN
    # Among few rows the mistakes do not even out, and a sample is not the whole file.
    of_mistakes = weights @ (probabilities * (1 - probabilities) + 2 * _LEAST_MARGIN)
    of_sampling = shares * (1 - shares) * (weights @ (weights - 1))
    error = np.sqrt(of_mistakes + of_sampling) / rows
    return Estimate(shares, low, high).widened(ndtri((1 + LEVEL) / 2) * error)


def adjusted_shares(
    mean: np.ndarray,
    covariance: np.ndarray,
    confusion: np.ndarray,
    known: Estimate,
    change_error: float,
) -> Estimate:
    """The shares π ≥ 0 for which π C is nearest to the mean prediction: the adjusted count.

    C rests on an estimate for the model's own target, so the result is no surer than that.

    Args:
        mean: The model's mean probabilities on the rows, `[k]`.
        covariance: Of that mean, `[k, k]`.
        confusion: C `[k, k]`, its mean probabilities for each class of its own target.
        known: That target's shares.
        change_error: A change from those may be off by this part of itself.
    """
    classes = np.eye(len(mean))
    # Where the model cannot tell two classes apart, a pull keeps their known shares. The noisier
    # the mean, the stronger it is.
    pull = np.hypot(_LEAST_PULL, np.sqrt(covariance.diagonal().mean().clip(0)) / _USUAL_CHANGE)
    system = np.vstack([confusion.T, pull * classes])
    shares, _ = scipy.optimize.nnls(system, np.r_[mean, pull * known.shares])
    shares /= shares.sum()
    inverse = np.linalg.pinv(np.vstack([confusion.T, _LEAST_PULL * classes]))[:, : len(mean)]
    error = np.diag(inverse @ covariance @ inverse.T).clip(0) ** 0.5
    change = shares - known.shares
    moved = Estimate(shares, known.low + change, known.high + change, known.level)
    return moved.widened(np.hypot(ndtri((1 + known.level) / 2) * error, change_error * change))


def joined(parts: Sequence[Estimate], rows: Sequence[float], are_independent: bool) -> Estimate:
    """The shares of several parts of a file together, at the lowest of their levels.

    Args:
        parts: Each part's estimate.
        rows: Each part's size.
        are_independent: Whether their errors are. If not, their margins add up.
    """
    weights, power = np.divide(rows, sum(rows))[:, None], 2 if are_independent else 1
    shares = weights * [part.shares for part in parts]
    below = np.linalg.norm(weights * [part.low for part in parts] - shares, power, axis=0)
    above = np.linalg.norm(weights * [part.high for part in parts] - shares, power, axis=0)
    total, level = shares.sum(axis=0), min(part.level for part in parts)
    return Estimate(total, total - below, total + above, level, sum(part.labels for part in parts))
