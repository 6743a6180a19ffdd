"""A slow model's mean probabilities in groups of rows, from a sample of those and quick guesses.

All rows have a guess g, and a random sample has the probabilities f too. With B the regression of
f on g, a group's sum is Σ g B over all its rows, plus what its own sampled rows show of f - g B.
This is the regression estimator of survey sampling: poor guesses widen it, and do not bias it.
"""

from typing import NamedTuple

import numpy as np

_ROWS_WITHOUT_ERROR = 1  # A group's errors are taken for 0 with the weight of so many rows.
_ROWS_OF_USUAL_SCATTER = 5  # And they are taken to scatter as those of all groups do.


class Extrapolated(NamedTuple):
    sums: np.ndarray  # [G, k]
    doubts: np.ndarray  # [G, k, k]: the covariance of each group's mean; 0 if all of it was read


def extrapolate(
    rows: np.ndarray, sums: np.ndarray, homes: np.ndarray, guesses: np.ndarray, read: np.ndarray
) -> Extrapolated:
    """The groups have `rows` `[G]`, and those `sums` `[G, k]` of guesses.

    The sampled rows are in the groups `homes` `[n]`, with `guesses` and `read` `[n, k]`.
    """
    slopes = np.linalg.lstsq(guesses, read, rcond=1e-4)[0]
    errors = read - guesses @ slopes
    sampled = np.bincount(homes, minlength=len(rows))
    shown = np.zeros_like(sums)
    np.add.at(shown, homes, errors)
    others, worth = rows - sampled, sampled + _ROWS_WITHOUT_ERROR
    estimated = sums @ slopes + shown * (1 + others / worth)[:, None]

    usual = errors.T @ errors / len(errors)
    squares = np.bincount(homes, np.sum(errors**2, axis=1), len(rows)) / max(usual.trace(), 1e-12)
    scatter = (squares + _ROWS_OF_USUAL_SCATTER) / (sampled + _ROWS_OF_USUAL_SCATTER)
    factors = scatter * (others**2 / worth + others) / rows.clip(1) ** 2
    return Extrapolated(estimated, factors[:, None, None] * usual)
