"""The teacher: it estimates the target's class shares, and labels its rows."""

from typing import NamedTuple

import numpy as np

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.features.profile import Profile, distance
from saim2_jax.methods.teacher.calibration import (
    along_clear_contrasts,
    best_sharpness,
    class_means,
    spread,
    with_shares,
)
from saim2_jax.methods.teacher.class_shares import (
    EMBEDDING_DRIFTS,
    Estimate,
    shares_from_embeddings,
    shares_from_terms,
    unknown_shares,
)
from saim2_jax.methods.teacher.few_labels import calibrate, choose_source_weight
from saim2_jax.methods.teacher.matrices import in_fastest_form
from saim2_jax.methods.teacher.readings import drift
from saim2_jax.methods.teacher.self_training import FoldedRidge, RidgeFit, pseudo_labels

# Learning from its own labels makes the teacher surer than it has become right, so its log-odds
# may spread only this much wider than before.
_MOST_WIDENING = 1.3
_LEAST_SOURCE_ROWS = 200
_SOURCE_REACH = 0.3  # A source that is this much further than the nearest counts 1/e as much.


class Guidance(NamedTuple):
    """What the teacher tells the network."""

    probabilities: np.ndarray  # [M, k]: of the target's rows, out of fold and calibrated
    labels: np.ndarray  # [M, k]: the same, sharpened, to train on; or the label that was given
    term_scale: np.ndarray  # [d]
    source_weight: float = 1.0


def weights_of_sources(problem: Problem) -> np.ndarray:
    """`[sources]`: exp(-(d_s - min d) / reach), with d_s a source's distance from the target."""
    assert problem.domains is not None
    target, kind = Profile.of(problem.target, problem.kind), problem.kind
    sources = [problem.domains == number for number in range(problem.domains.max() + 1)]
    distances = np.array(
        [distance(Profile.of(problem.source[rows], kind), target, kind) for rows in sources]
    )
    # A few rows always seem near, so they may not make the others seem far.
    sizes = np.bincount(problem.domains)
    nearest = distances[sizes >= min(_LEAST_SOURCE_ROWS, sizes.max())].min()
    return np.exp(-np.maximum(distances - nearest, 0) / _SOURCE_REACH)


class Teacher:
    """Begins as a linear classifier that knows the source alone."""

    def __init__(self, problem: Problem, weigh_terms: bool = True) -> None:
        self._view = View(problem.kind, *in_fastest_form(problem.views[problem.view_name]))
        self._labels, self._source_shares = problem.labels, problem.source_shares
        weights = None if problem.domains is None else weights_of_sources(problem)[problem.domains]
        classes, self._has_stand_ins = len(problem.classes), bool(problem.lacking)
        self._ridge = FoldedRidge(self._view, self._labels, classes, weigh_terms, weights)
        self._unadapted = self._ridge.fit_source()
        # A unit of score is taken to be worth the same log-odds in the target as in the source.
        scores = self._unadapted.source_scores
        self._log_odds = best_sharpness(scores, self._labels) / spread(scores)
        self.source_accuracy = self._balanced_accuracy(self._unadapted)

    def estimate_shares(self) -> Estimate:
        """From the target's rows alone, whatever labels they have."""
        if self._has_stand_ins:  # They do not say what their class looks like.
            return unknown_shares(len(self._source_shares))
        if self._view.kind == "terms":
            return shares_from_terms(self._view, self._labels, self._unadapted)
        return shares_from_embeddings(self._view, self._labels, self._unadapted)

    def guidance(
        self, shares: np.ndarray, rounds: int, given: TargetLabels | None = None
    ) -> Guidance:
        """After `rounds` of self-training on a target that has those class shares."""
        if given:
            return self._guidance_given(given, shares, rounds)
        fit = self._ridge.self_train(self._unadapted, shares, rounds)
        widening = spread(fit.target_scores) / spread(self._unadapted.target_scores)
        scores = self._trusted(fit.target_scores, shares)
        logits = self._log_odds * min(1, _MOST_WIDENING / widening) * scores
        return Guidance(with_shares(logits, shares), pseudo_labels(scores, shares), fit.term_scale)

    def _trusted(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The further the embeddings have drifted, the less their faint contrasts count."""
        if self._view.kind == "terms" or len(shares) == 2:
            return scores
        moved = drift(self._view, self._labels, self._unadapted, shares)
        means = class_means(self._unadapted.source_scores, self._labels)
        return along_clear_contrasts(scores, means, np.interp(moved, EMBEDDING_DRIFTS, (0, 2)))

    def _guidance_given(self, given: TargetLabels, shares: np.ndarray, rounds: int) -> Guidance:
        """The same, with labelled target rows. No model saw the label of a row that it scores.

        Each fold then learns from its own guesses, so a second round would teach it nothing new.
        """
        sharpness = self._log_odds * spread(self._unadapted.target_scores)
        source_weight, fit = choose_source_weight(self._ridge, given, shares, sharpness)
        if rounds:
            guesses = self._ridge.guesses_by_fold(fit, shares)
            fit = self._ridge.fit_given(given, source_weight, guesses)
        logits = calibrate(fit, given, shares, sharpness).logits
        labels = pseudo_labels(fit.target_scores, shares)
        labels[given.rows] = np.eye(len(shares))[given.labels]
        return Guidance(with_shares(logits, shares), labels, fit.term_scale, source_weight)

    def reverse_accuracy(self, shares: np.ndarray) -> float:
        """Reverse validation (Zhong et al., ECML 2010): the balanced accuracy on the source of a
        model that learnt only from the target, as the unadapted teacher labels it."""
        return self._balanced_accuracy(self._ridge.fit_reverse(self._unadapted, shares))

    def _balanced_accuracy(self, fit: RidgeFit) -> float:
        predicted = pseudo_labels(fit.source_scores, self._source_shares).argmax(axis=1)
        correct = np.bincount(self._labels, predicted == self._labels)
        return float(np.mean(correct / np.bincount(self._labels)))
