"""Where the threshold between the classes lies in the target, and how far off that may be.

A head takes all classes to be equally common. Without labels, an encoder's threshold carries over
to a new domain nearly as it is. That of tf-idf does not, so it is set by an estimate of the shares.
Random labels of the target then correct either.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.linear import constants
from saim2_jax.linear.term_shares import shares_from_terms
from saim2_jax.stats.calibration import (
    fit_to_labels,
    logits_of,
    offsets_for_counts,
    offsets_for_shares,
)
from saim2_jax.stats.estimates import LEVEL, Estimate, counted_shares
from saim2_jax.stats.prediction_powered import (
    FEWEST_RANDOM_LABELS,
    Moments,
    looks_random,
    prediction_powered_shares,
)

_RAREST = 1e-4  # No share is taken to be 0, whose logarithm is infinite.


class Priors(NamedTuple):
    """What the user says of the class shares."""

    target: np.ndarray | None = None  # [k]; None estimates them
    decision: np.ndarray | None = None  # [k], of the rows to be predicted, if not the target's
    # Whether each class is predicted as often as it occurs. Bayes' rule predicts a rare one less.
    favour_rare_classes: bool = True


class Level(NamedTuple):
    """softmax(scale · logits + offsets) are the target's probabilities."""

    scale: float
    offsets: np.ndarray  # [k]
    decision_offsets: np.ndarray  # [k], for the rows to be predicted
    shares: np.ndarray  # [k], of the target


class Thresholds(NamedTuple):
    """All that is known of the target's class shares before its logits are."""

    priors: Priors
    estimate: np.ndarray | None  # [k], if there is a better one than the count of predictions
    middle: int | None  # the place of a neutral class
    follows_count: bool  # Whether the count is good enough to move the threshold further.
    margin: float  # How far off the threshold may be without labels, in logits.
    is_counted: np.ndarray  # [M]: False for labelled rows from elsewhere
    random_labels: TargetLabels | None
    earlier_mean: np.ndarray | None = None  # [k], the mean prediction of a model that is adapted

    def knowing(self, given: TargetLabels | None) -> "Thresholds":
        """With only those of its random labels that are among the `given` ones.

        Args:
            given: The labels that are not held out.
        """
        if not (known := self.random_labels):
            return self
        return self._replace(random_labels=given and known.take(np.isin(known.rows, given.rows)))

    def level(self, logits: np.ndarray) -> Level:
        """The scale and the offsets for the target.

        Args:
            logits: The target's, `[M, k]`, of a model that takes the classes to be equally common.
                They are out of fold where a row has a label.
        """
        counted, scale = logits[self.is_counted], 1.0
        known = self.estimate if self.priors.target is None else self.priors.target
        mean = self.earlier_mean if known is None else known
        offsets = self._by_count(counted) if mean is None else offsets_for_shares(counted, mean)
        if (given := self.random_labels) and self.priors.target is None:
            error = self.margin / ndtri((1 + LEVEL) / 2)
            scale, change = fit_to_labels(logits[given.rows] + offsets, given.labels, error)
            offsets = scale * offsets + change
            known = softmax(scale * counted + offsets, axis=1).mean(axis=0)

        shares = (_count_shares(counted + offsets) if known is None else known).clip(_RAREST)
        of_bayes = offsets
        if known is not None and self.priors.favour_rare_classes:
            offsets = offsets_for_counts(scale * counted, shares)
        if self.priors.decision is None:
            return Level(scale, offsets, offsets, shares)
        return Level(scale, offsets, of_bayes + np.log(self.priors.decision / shares), shares)

    def measure(self, logits: np.ndarray) -> Estimate:
        """The target's shares by its random labels, or else by the count of predictions.

        Args:
            logits: As for `level`. What the user says of the shares has no part in the result.
        """
        level, given = self._replace(priors=Priors()).level(logits), self.random_labels
        probabilities = softmax(level.scale * logits + level.offsets, axis=1)
        counted = probabilities[self.is_counted]
        if given and len(given.rows) >= FEWEST_RANDOM_LABELS:
            whole = Moments.of(counted)
            return prediction_powered_shares(probabilities[given.rows], given.labels, whole)
        return counted_shares(counted, np.ones(len(counted)), self.margin_at(counted))

    def margin_at(self, probabilities: np.ndarray) -> float:
        """How far off the threshold may be without labels, in logits.

        If an estimate of the shares has set it, it is no surer than that estimate.

        Args:
            probabilities: The target's, `[n, k]`.
        """
        if self.estimate is None:
            return self.margin
        second, first = np.sort(logits_of(probabilities), axis=1)[:, -2:].T
        return max(self.margin, float(np.quantile(first - second, constants.TERM_SHARE_RANGE)))

    def _by_count(self, logits: np.ndarray) -> np.ndarray:
        """Part of one step of EM, which takes the mean prediction for the shares. More do harm."""
        classes = logits.shape[1]
        is_middle = np.arange(classes) == self.middle
        each_pole = (1 - constants.MIDDLE_SHARE) / 2
        offsets = np.where(is_middle, np.log(constants.MIDDLE_SHARE / each_pole), 0)
        if self.follows_count or not self.priors.favour_rare_classes:
            shares = softmax(logits + offsets, axis=1).mean(axis=0).clip(_RAREST)[~is_middle]
            weight = constants.PRIOR_WEIGHT if self.priors.favour_rare_classes else 1
            offsets[~is_middle] = weight * (np.log(shares) - np.log(shares).mean())
        return offsets


def _count_shares(logits: np.ndarray) -> np.ndarray:
    return np.bincount(logits.argmax(axis=1), minlength=logits.shape[1]) / len(logits)


def first_thresholds(
    problem: Problem, view: View, distances: np.ndarray, logits: np.ndarray
) -> Thresholds:
    """What the first head shows of the target.

    Args:
        problem: For its labels and seed examples.
        view: The features that the first head reads.
        distances: Of the user's sources from the target, `[sources]`.
        logits: The first head's on the target, `[M, k]`; out of fold where a row has a label.
    """
    examples, given = problem.examples, problem.target_labels
    is_counted = problem.is_counted
    in_english = examples is not None and examples.in_english_preset
    estimate, features = None, "other encoders" if examples and not in_english else "english"
    if view.kind == "terms":
        estimate, features = shares_from_terms(problem, view, distances, logits), "terms"

    random_labels = given and given.take(given.is_random)
    probabilities = softmax(logits, axis=1)
    whole = Moments.of(probabilities[is_counted])
    if random_labels and not looks_random(probabilities[random_labels.rows], whole):
        random_labels = None
    has_middle = examples is not None and len(problem.classes) == 3
    factor = constants.MIDDLE_MARGIN if len(problem.classes) > 2 else 1
    return Thresholds(
        priors=Priors(),
        estimate=estimate,
        middle=int(np.argsort(examples.ranks)[1]) if examples and has_middle else None,
        follows_count=in_english or examples is None,
        margin=factor * constants.THRESHOLD_MARGINS[features],
        is_counted=is_counted,
        random_labels=random_labels,
    )
