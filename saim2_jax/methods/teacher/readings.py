"""What a view, or a fitted model, says of the target's class shares. `stats.shares` weighs it.

With tf-idf alone, the words that both domains use are read too, and so is each word's frequency.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Kind, presence
from saim2_jax.features.problem import Inherited, Problem
from saim2_jax.methods.teacher.frequencies import shares_from_frequencies
from saim2_jax.methods.teacher.ridge import FoldedRidge
from saim2_jax.stats.calibration import class_means, discriminant, logits_of, sharpened
from saim2_jax.stats.shares import (
    Estimate,
    Reading,
    estimate_shares,
    noise_of_drift,
    read_logits,
    shares_of_other_rows,
)

# From the first distance to the second, a domain's shares cease to say anything of the target's.
_UNLIKE = 0.7, 0.9
_TRUST = 0.5  # That a domain which is alike has the target's shares.
# What its shares are then worth, in rows. An encoder can tell that they are a few points off.
_WORTH = {"terms": 200, "embeddings": 80}
_USUAL_MIDDLE = 0.15  # The share of neutral texts, until the target shows another.
# A feature's change moves the logits in a random direction, but not quite. A domain's own words
# mostly pull one way, which pivots avoid.
_DRIFTS = {"terms": 6.0, "pivots": 2.0, "embeddings": 1.0}
_THRESHOLD_DOUBT = 0.46  # In logits: people draw the line between the classes elsewhere.
_SURE_MISTAKES = 0.085  # For each logit of that, so many texts mean the opposite of how they sound.
_OWN_DOMAIN_DOUBT = 0.3  # The share of that which is left at a distance of 0.
_INHERITED_DRIFT = {"terms": 1.0, "embeddings": 0.4}  # In logits, at a distance of 1.
_FREQUENCY_ERRORS = (0.85, 1.0), (0.12, 1.0)  # At those distances between the domains.
_ENOUGH_TERMS = 500  # With fewer, the frequencies' errors do not even out.
_SHARED_ERROR = 0.2  # At a distance of 1: readings of the same terms tend to err the same way.
_LEAST_PIVOT_SHARE = 0.003  # Of each domain's rows.
_PIVOT_FACTOR = 3.0
_RAREST_PRIOR = 0.05
_ROUNDS = 3


class _Scorer(NamedTuple):
    """A linear classifier of the source, with logits that are calibrated for even shares."""

    members: np.ndarray  # [N, k]: the source's weighted classes
    source: np.ndarray  # [N, k], out of fold
    target: np.ndarray  # [M, k]
    weights: np.ndarray  # [d, k], times their factor in `_DRIFTS`
    class_means: np.ndarray  # [k, d], of the source's features
    target_mean: np.ndarray  # [d]

    @classmethod
    def of(cls, ridge: FoldedRidge, members: np.ndarray, kind: str) -> "_Scorer":
        _, source, target = ridge.view
        all_rows = np.pad(members, ((0, target.shape[0]), (0, 0)))
        fit = ridge.fit((all_rows[..., None] > 0).astype(np.float32), all_rows.sum(axis=1))
        scores = ridge.scores(fit)[..., 0]
        slopes, offsets = discriminant(scores[: len(members)], members)
        of_source, of_target = np.split(scores @ slopes + offsets, [len(members)])
        weights = _DRIFTS[kind] * fit.weights.mean(axis=2).T @ slopes
        means = class_means(source, members), np.ravel(target.mean(axis=0))
        return cls(members, of_source, of_target, weights, *means)

    def read(self, shares: np.ndarray, doubt: float) -> Reading:
        """For a target of about those shares, at which the probabilities tell most.

        Feature j moves the logits by w_j (t_j - s_j), with t the target's mean and s the source's
        at those shares. The drift is the sum of those moves' squares, and the variance `doubt`.
        """
        moves = self.weights * (self.target_mean - shares @ self.class_means)[:, None]
        drift = moves.T @ moves + doubt * _contrasts(len(shares))
        prior = np.log(np.maximum(shares, _RAREST_PRIOR))
        reading = read_logits(self.source + prior, self.members, self.target + prior, drift)
        return reading._replace(
            noise=reading.noise + _SURE_MISTAKES**2 * doubt * _contrasts(len(shares))
        )


def usual_shares(problem: Problem) -> np.ndarray:
    """`[k]`: those of a target of which nothing is known."""
    if problem.examples and len(problem.classes) == 3:
        return np.where(problem.examples.ranks == 1, _USUAL_MIDDLE, (1 - _USUAL_MIDDLE) / 2)
    return np.full(len(problem.classes), 1 / len(problem.classes))


def estimate_from_source(
    problem: Problem, ridges: Sequence[FoldedRidge], members: np.ndarray, distance: float
) -> Estimate:
    """By each view. `members` `[N, k]` are the weighted classes of a source at that distance."""
    usual, alike = usual_shares(problem), 0 if problem.lacking else _likeness(distance)
    guess = usual + alike * (problem.without_examples().source_shares - usual)
    # A middle class has two thresholds, and both are less agreed on.
    doubt = min(len(guess) - 1, 2) * (_THRESHOLD_DOUBT * min(1, _OWN_DOMAIN_DOUBT + distance)) ** 2
    scorers = [_Scorer.of(ridge, members, ridge.view.kind) for ridge in ridges]
    view = ridges[0].view
    has_terms_alone = len(ridges) == 1 and view.kind == "terms"
    worth = _WORTH["terms" if has_terms_alone else "embeddings"]
    if has_terms_alone and len(pivots := _pivots(view)):
        present = View("terms", *(presence(rows[:, pivots]) for rows in view[1:]))
        scorers.append(_Scorer.of(FoldedRidge(present, ridges[0].folds, True), members, "pivots"))

    def estimate(trust: float, *more: Reading) -> Estimate:
        found = estimate_shares(guess, more)
        for _ in range(_ROUNDS):
            readings = [
                scorer.read(found.shares, 0 if has_terms_alone else doubt) for scorer in scorers
            ]
            found = estimate_shares(guess, [*more, *readings], trust, worth)
        return found

    if not has_terms_alone or distance >= _FREQUENCY_ERRORS[0][-1]:
        return estimate(alike * _TRUST)
    own, guesses = problem.own_rows, sharpened(scorers[0].target, estimate(0).shares.clip(0.01))
    observed = shares_from_frequencies(
        view._replace(source=view.source[:own]), problem.labels[:own], guesses
    )
    noise = np.interp(distance, *_FREQUENCY_ERRORS) ** 2 * np.eye(len(guess))
    noise *= max(1, _ENOUGH_TERMS / view.source.shape[1])
    found = estimate(alike * _TRUST, Reading(observed, np.eye(len(guess)), noise))
    return found.widened(_SHARED_ERROR * distance)


def estimate_from_model(inherited: Inherited, kind: Kind) -> Estimate:
    probabilities, profiles, own, distance, _ = inherited
    even = 1 / len(profiles)
    drift = (_INHERITED_DRIFT[kind] * distance) ** 2 * _contrasts(len(profiles))
    noise = noise_of_drift(logits_of(probabilities), drift)
    noise += np.cov(probabilities.T) / len(probabilities)
    guess = even + _likeness(distance) * (own.shares - even)
    return shares_of_other_rows(own, profiles, probabilities.mean(axis=0), noise, guess)


def _likeness(distance: float) -> float:
    return float(np.interp(distance, _UNLIKE, (1, 0)))


def _contrasts(classes: int) -> np.ndarray:
    return np.eye(classes) - 1 / classes


def _pivots(view: View) -> np.ndarray:
    """The terms that both domains use about as often."""
    rates = [rows.getnnz(axis=0) / rows.shape[0] for rows in view[1:]]
    rarer, commoner = np.minimum(*rates), np.maximum(*rates)
    return np.flatnonzero((rarer > _LEAST_PIVOT_SHARE) & (commoner < _PIVOT_FACTOR * rarer))
