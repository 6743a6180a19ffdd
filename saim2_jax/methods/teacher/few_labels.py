"""What the teacher makes of a few labelled target rows."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import log_softmax

from saim2_jax.features.problem import TargetLabels
from saim2_jax.methods.teacher.calibration import offsets_for_shares, standardised
from saim2_jax.methods.teacher.class_shares import Estimate, floored, safe_to_force
from saim2_jax.methods.teacher.prediction_powered import prediction_powered_shares
from saim2_jax.methods.teacher.self_training import FoldedRidge, RidgeFit

LEVEL = 0.95
FEWEST_RANDOM_LABELS = 10  # Fewer say less about the shares than the texts do.
_SOURCE_WEIGHTS = 1.0, 0.3, 0.1, 0.03
_LIGHTEST_SOURCE = 60  # In rows. A large source gets weights that reach down to this.
_SHARPNESS_DOUBT = 0.5  # How far the target's sharpness may be from what the source suggests.
_LEAST_SHARPNESS, _MOST_SHARPNESS = 0.1, 8.0
_LEVELLING_ROWS = 2048


class Calibrated(NamedTuple):
    logits: np.ndarray  # [M, k], out of fold, up to an offset for each class
    losses: np.ndarray  # [L], the cross-entropy of each labelled row


def best_estimate(
    from_texts: Estimate, given: TargetLabels | None, probabilities: np.ndarray
) -> Estimate:
    """From the random labels and out-of-fold probabilities `[M, k]`, if there are enough labels."""
    if given is None or given.is_random.sum() < FEWEST_RANDOM_LABELS:
        return from_texts
    rows, labels = given.rows[given.is_random], given.labels[given.is_random]
    rest = np.delete(probabilities, rows, axis=0)
    shares, low, high = prediction_powered_shares(probabilities[rows], labels, rest, LEVEL)
    return Estimate(shares, low, high, LEVEL, "labels")


def shares_to_train_with(from_texts: Estimate, given: TargetLabels | None) -> np.ndarray:
    """`[k]`: any random labels' shares, pooled with the texts' for what those are worth.

    An estimate with the error e is worth π (1 - π) / e² labels, which is seldom more than twenty.
    """
    shares = safe_to_force(from_texts)
    if given is None or not given.is_random.any():
        return shares
    worth = np.mean(shares * (1 - shares)) / max(from_texts.error, 0.05) ** 2
    counts = np.bincount(given.labels[given.is_random], minlength=len(shares))
    return floored((counts + worth * shares) / (counts.sum() + worth))


def source_weights(source_rows: int) -> list[float]:
    """Those to choose from, largest first."""
    stretch = max(1, np.log(_LIGHTEST_SOURCE / source_rows) / np.log(_SOURCE_WEIGHTS[-1]))
    return [float(f"{weight**stretch:.2g}") for weight in _SOURCE_WEIGHTS]


def choose_source_weight(
    ridge: FoldedRidge, given: TargetLabels, shares: np.ndarray, sharpness: float
) -> tuple[float, RidgeFit]:
    """The largest weight whose cross-validated loss is within a standard error of the least."""
    weights = source_weights(ridge.source_rows)
    fits = [ridge.fit_given(given, weight) for weight in weights]
    losses = np.stack([calibrate(fit, given, shares, sharpness).losses for fit in fits])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    chosen = np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(given.rows)))
    return weights[chosen], fits[chosen]


def calibrate(
    fit: RidgeFit, given: TargetLabels, shares: np.ndarray, expected: float
) -> Calibrated:
    """β · standardised(scores), with the β near `expected` that fits the labels best."""
    scores = standardised(fit.target_scores)
    sample = scores[np.random.default_rng(0).permutation(len(scores))[:_LEVELLING_ROWS]]

    def losses(sharpness: float) -> np.ndarray:
        logits = sharpness * scores[given.rows] + offsets_for_shares(sharpness * sample, shares)
        return -log_softmax(logits, axis=1)[np.arange(len(logits)), given.labels]

    def penalised(sharpness: float) -> float:
        return losses(sharpness).sum() + 0.5 * ((sharpness - expected) / _SHARPNESS_DOUBT) ** 2

    search = {"bounds": (_LEAST_SHARPNESS, _MOST_SHARPNESS), "options": {"xatol": 0.02}}
    sharpness = scipy.optimize.minimize_scalar(penalised, **search).x
    return Calibrated(sharpness * scores, losses(sharpness))
