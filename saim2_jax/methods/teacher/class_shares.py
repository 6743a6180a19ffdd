"""Estimates the target's class shares without its labels, and says how far off they may be.

Each kind of features has two readings: a precise one for domains that are alike, and a sturdy one
for those that are not. `python -m benchmarks.shares` measures the errors and the coverage.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from saim2_jax.features.contract import View
from saim2_jax.methods.teacher import readings
from saim2_jax.methods.teacher.matrices import presence
from saim2_jax.methods.teacher.self_training import FoldedRidge, RidgeFit, pseudo_labels

LEVEL = 0.9
_LEAST_SHARE = 0.08  # No class is trained on as absent. It is divided by the number of classes.
# Domains are alike up to the first value, and unlike from the second.
_TERM_DISTANCES = 0.40, 0.52  # Total variation between the terms' frequencies.
EMBEDDING_DRIFTS = 0.06, 0.14
_SEPARATIONS = 3.0, 3.8  # One class that is cut in two has less than the first.
# Drift hardly moves the free mixture, unless its bumps run together.
_BLURRED, _MOST_MIXTURE_DRIFTS = (2.0, 3.5), (0.25, 0.08)
_LEAST_STURDY_WEIGHT = 0.2
_MARGIN = 1.4  # In drifts.
_WIDEST_MARGIN = 0.35  # Even a reading that says nothing is seldom further off.
_CAUTION = 100.0  # A class of 10% trains as 12% if its error is 10 points, and as 30% if 20.


class Estimate(NamedTuple):
    shares: np.ndarray  # [k]
    low: np.ndarray  # [k]
    high: np.ndarray  # [k]
    level: float  # how often a class's interval holds its share
    rests_on: Literal["texts", "labels"] = "texts"
    is_hedged: bool = False  # The shares lean towards even ones already.

    @property
    def error(self) -> float:
        """A share's standard error, by its interval's longer side: 0 or 1 may cut the other."""
        margins = np.maximum(self.high - self.shares, self.shares - self.low)
        return float(margins.mean() / ndtri((1 + self.level) / 2))


def unknown_shares(classes: int) -> Estimate:
    return Estimate(np.full(classes, 1 / classes), np.zeros(classes), np.ones(classes), LEVEL)


def shares_from_terms(view: View, labels: np.ndarray, fit: RidgeFit) -> Estimate:
    """From the frequencies of all shared terms, and from a classifier on the pivots alone."""
    _, source, target = view
    source_shares = np.bincount(labels) / len(labels)
    even = np.full_like(source_shares, 1 / len(source_shares))
    rates = [rows.getnnz(axis=0) / rows.shape[0] for rows in (source, target)]
    pivots = readings.find_pivots(*rates)
    if not len(pivots):
        return Estimate(source_shares, 0 * even, 0 * even + 1, LEVEL)
    distance = 1 - np.minimum(*(rate / rate.sum() for rate in rates)).sum()
    unlike = float(np.interp(distance, _TERM_DISTANCES, (0, 1)))

    present = View("terms", presence(source[:, pivots]), presence(target[:, pivots]))
    on_pivots = FoldedRidge(present, labels, len(even), weigh_terms=True).fit_source()
    # The source's shares say nothing of a domain that is unlike it.
    guess = source_shares + unlike * (even - source_shares)
    sturdy = readings.likeliest_shares(readings.likelihoods(on_pivots, labels), guess)
    precise = readings.shares_from_frequencies(
        view, labels, pseudo_labels(fit.target_scores, sturdy)
    )
    drift = readings.drift(present, labels, on_pivots, source_shares)
    return _weighed(precise, sturdy, source_shares, unlike, drift)


def shares_from_embeddings(view: View, labels: np.ndarray, fit: RidgeFit) -> Estimate:
    """From the scores of the source's classifier `fit`: as calibrated, and as a free mixture."""
    source_shares = np.bincount(labels) / len(labels)
    likelihood = readings.likelihoods(fit, labels)
    predicted = readings.memberships(likelihood, source_shares).mean(axis=0)
    precise = readings.likeliest_shares(likelihood, predicted)
    scores = readings.along_main_axes(fit.target_scores, view.target)
    sturdy, separation = readings.mixture_shares(scores)
    if len(sturdy) > 2:  # A class between two others seldom has a bump of its own.
        sturdy = (sturdy + readings.memberships(likelihood, np.ones_like(sturdy)).mean(axis=0)) / 2
    drift = readings.drift(view, labels, fit, sturdy)
    # Clear bumps make the mixture the better reading even between like domains.
    clear = np.interp(separation, _SEPARATIONS, (0, 1))
    unlike = float(max(np.interp(drift, EMBEDDING_DRIFTS, (0, 1)), clear))
    most_drift = np.interp(separation, _BLURRED, _MOST_MIXTURE_DRIFTS)
    return _weighed(precise, sturdy, source_shares, unlike, min(drift, most_drift))


def _weighed(
    precise: np.ndarray, sturdy: np.ndarray, source_shares: np.ndarray, unlike: float, drift: float
) -> Estimate:
    """Two readings `[k]` as one estimate, for domains that are from 0 (alike) to 1 `unlike`.

    The interval grows with the drift and with the readings' disagreement.
    """
    drift *= np.sqrt(len(source_shares) / 2)  # More classes lie closer together.
    reading = precise + np.interp(unlike, (0, 1), (_LEAST_STURDY_WEIGHT, 1)) * (sturdy - precise)
    # Like domains often have like shares, so there a change that drift explains counts less.
    change = np.abs(reading - source_shares).max()
    doubt = (1 - unlike) / (1 + (change / max(drift, 1e-6)) ** 2)
    shares = reading + doubt * (source_shares - reading)
    margin = np.minimum(np.hypot(_MARGIN * drift, sturdy - precise), _WIDEST_MARGIN)
    low, high = np.minimum(shares, reading) - margin, np.maximum(shares, reading) + margin
    return Estimate(shares, low.clip(0, 1), high.clip(0, 1), LEVEL)


def safe_to_force(estimate: Estimate) -> np.ndarray:
    """The shares `[k]` to train with: the wider the intervals, the nearer to even ones.

    Taking a rare class for rarer than it is costs far more than the opposite.
    """
    if estimate.is_hedged:
        return floored(estimate.shares)
    shares = estimate.shares + np.hypot(estimate.shares, _CAUTION * estimate.error**3)
    return floored(shares / shares.sum())


def floored(shares: np.ndarray) -> np.ndarray:
    shares = np.maximum(shares, _LEAST_SHARE / len(shares))
    return shares / shares.sum()
