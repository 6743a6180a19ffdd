"""Class shares without labels, and how far off they may be.

A domain may merely *sound* more positive. So every reading of the shares comes with the noise that
a change of domain brings, and moves a first guess only as far as that noise allows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from saim2_jax.stats.calibration import class_means

LEVEL, LEVEL_WITH_LABELS = 0.9, 0.95
_EVENNESS = 0.2  # No guess rules a class out: its spread is that of shares this much more even.
_LEAST_NOISE = 0.04  # Of any reading, as a part of an even share.


class Estimate(NamedTuple):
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

    def widened(self, margin: np.ndarray | float) -> "Estimate":
        """By an error that is independent of its own."""
        low = self.shares - np.hypot(self.shares - self.low, margin)
        high = self.shares + np.hypot(self.high - self.shares, margin)
        return self._replace(low=low.clip(0), high=high.clip(max=1))


class Reading(NamedTuple):
    """observed = π profiles + ε, with π the shares and ε ~ N(0, noise)."""

    observed: np.ndarray  # [k]
    profiles: np.ndarray  # [k, k]: what would be observed, were all rows of one class
    noise: np.ndarray  # [k, k]


def estimate_shares(
    guess: np.ndarray, readings: Sequence[Reading], trust: float = 0, worth: float = 200
) -> Estimate:
    """The posterior mean of the shares `[k]`. `trust` is the chance that the guess is right.

    It is then `worth` so many rows, and otherwise the k + 1 of a flat Dirichlet.
    With exact readings this is the adjusted count (Forman 2008). A contrast that the readings
    hardly show, such as neutral against the rest, stays near the guess and keeps a wide interval.
    The interval holds whether the guess is right or not.
    """
    (free, covariance, if_vague), (held, _, if_right) = (
        _posterior(guess, rows, readings) for rows in (len(guess) + 1, worth)
    )
    shares = free + expit(logit(trust) + if_right - if_vague) * (held - free)
    shares, free = (np.maximum(each, 0) / np.maximum(each, 0).sum() for each in (shares, free))
    margins = ndtri((1 + LEVEL) / 2) * np.sqrt(covariance.diagonal().clip(0))
    low, high = np.minimum(free - margins, shares), np.maximum(free + margins, shares)
    return Estimate(shares, low.clip(0), high.clip(max=1))


def shares_of_other_rows(
    own: Estimate, profiles: np.ndarray, mean: np.ndarray, noise: np.ndarray, guess: np.ndarray
) -> Estimate:
    """From a model's `mean` probabilities `[k]` on them, at the level of its `own` target's shares.

    `profiles` `[k, k]` are its mean probabilities for each class there. They rest on that
    estimate, so this one is no surer.
    """
    found = estimate_shares(guess, [Reading(mean, profiles, noise)])
    margins = ndtri((1 + own.level) / 2) * found.errors
    low = found.shares - np.hypot(margins, own.shares - own.low)
    high = found.shares + np.hypot(margins, own.high - own.shares)
    return Estimate(found.shares, low.clip(0), high.clip(max=1), own.level)


def joined(parts: Sequence[Estimate], rows: Sequence[int], are_independent: bool) -> Estimate:
    """Of those parts together, at the lowest of their levels."""
    weights, power = np.divide(rows, sum(rows))[:, None], 2 if are_independent else 1
    shares, lows, highs = (weights * [part[end] for part in parts] for end in range(3))
    below, above = (np.linalg.norm(ends - shares, power, axis=0) for ends in (lows, highs))
    total, level = shares.sum(axis=0), min(part.level for part in parts)
    return Estimate(total, total - below, total + above, level, sum(part.labels for part in parts))


def _posterior(
    guess: np.ndarray, worth: float, readings: Sequence[Reading]
) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean `[k]`, the covariance and the log-evidence, by a Kalman update for each reading."""
    evener = guess + _EVENNESS * (1 / len(guess) - guess)
    shares, covariance, evidence = guess, (np.diag(evener) - np.outer(evener, evener)) / worth, 0.0
    least = (_LEAST_NOISE / len(guess)) ** 2 * np.eye(len(guess))
    for observed, profiles, noise in readings:
        total = profiles.T @ covariance @ profiles + noise + least
        gain = np.linalg.solve(total, profiles.T @ covariance).T
        surprise = observed - shares @ profiles
        evidence -= (surprise @ np.linalg.solve(total, surprise) + np.linalg.slogdet(total)[1]) / 2
        shares, covariance = shares + gain @ surprise, covariance - gain @ profiles.T @ covariance
    return shares, covariance, evidence


def read_logits(
    source: np.ndarray, members: np.ndarray, target: np.ndarray, drift: np.ndarray
) -> Reading:
    """The target's mean probabilities, beside those of each of the source's classes.

    `source` `[N, k]` and `target` `[M, k]` are logits, and `members` `[N, k]` the source's classes.
    """
    profiles, probabilities = class_means(softmax(source, axis=1), members), softmax(target, axis=1)
    mean, rows = probabilities.mean(axis=0), len(target)
    # Among few rows, the model's mistakes do not even out.
    chance = (np.diag(mean) - probabilities.T @ probabilities / rows) / rows
    return Reading(mean, profiles, noise_of_drift(target, drift) + chance)


def noise_of_drift(logits: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """`[k, k]`: how the mean probabilities vary, if all logits `[M, k]` move by N(0, drift).

    So a target whose texts sit near a threshold gets a wide interval. The moves are taken in full,
    since a slope would miss a target that has drifted wholly to one side.
    """
    variances, axes = np.linalg.eigh(drift)
    moves = (axes * np.sqrt(variances.clip(0))).T
    means = [softmax(logits + move, axis=1).mean(axis=0) for move in (0, *moves, *-moves)]
    changes = np.array(means[1:]) - means[0]
    return changes.T @ changes / 2
