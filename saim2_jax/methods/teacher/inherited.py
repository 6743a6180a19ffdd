"""The teacher of a target whose source is gone: a fitted model's opinion, and the target's own."""

import numpy as np

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Inherited, Problem, TargetLabels
from saim2_jax.features.tfidf import IDF_POWER, smooth_idf, unit_rows
from saim2_jax.methods.teacher import readings
from saim2_jax.methods.teacher.calibration import spread, standardised, with_shares
from saim2_jax.methods.teacher.class_shares import LEVEL, Estimate
from saim2_jax.methods.teacher.few_labels import calibrate
from saim2_jax.methods.teacher.guidance import Guidance
from saim2_jax.methods.teacher.matrices import in_fastest_form, presence
from saim2_jax.methods.teacher.self_training import FoldedRidge, RidgeFit, pseudo_labels

_OWN_SAY = 2.5  # Of the target's own model beside the inherited one, were they in full agreement.
_SAYS_OF_LABELS = 0.25, 0.5, 1.0, 2.0, 4.0
_MOST_SHARPNESS = 2.5
_DISTANCES = 0.2, 0.5, 0.8, 1.1
_MARGINS = 0.0, 0.15, 0.22, 0.45  # What those distances add to the interval of a share.
_WIDENING = 2.0  # In a new domain a model hesitates, for it knows few of the words.
_KNOWN_ROWS = 1500  # What a model knows of its own domain is worth about so many new rows.


def novelty(inherited: Inherited) -> float:
    """0 in the model's own domain, and 1 in another."""
    return float(np.interp(inherited.distance, _DISTANCES[:2], (0, 1)))


def say_of_rows(inherited: Inherited) -> float:
    """α = M / (M + K (1 - novelty)): how far M unlabelled rows may move a model that knows K."""
    rows = len(inherited.probabilities)
    return rows / (rows + _KNOWN_ROWS * (1 - novelty(inherited)))


class InheritedTeacher:
    """As `Teacher`. A ridge classifier learns the target's own words from the inherited labels."""

    source_accuracy = 0.0  # Unknown, as is `reverse_accuracy`.

    def __init__(self, problem: Problem, weigh_terms: bool) -> None:
        assert problem.inherited is not None
        self._inherited, self._kind = problem.inherited, problem.kind
        _, target = in_fastest_form(problem.views[problem.view_name])
        if problem.kind == "terms":  # The model's own weights of terms suit another domain.
            idf = smooth_idf(target.shape[0], target.getnnz(axis=0)) ** IDF_POWER
            target = unit_rows(presence(target).multiply(idf).tocsr())
        view, classes = View(problem.kind, target[:0], target), len(problem.classes)
        self._ridge = FoldedRidge(view, problem.labels, classes, weigh_terms)
        logits = np.log(self._inherited.probabilities + 1e-12)
        logits -= logits.mean(axis=1, keepdims=True)
        widened = spread(logits) * _WIDENING ** novelty(problem.inherited)
        self._scores, self._sharpness = standardised(logits), min(widened, _MOST_SHARPNESS)

    def estimate_shares(self) -> Estimate:
        """The model's own estimate near its domain, and a sturdier one far from it."""
        probabilities, (near, low, high), distance = self._inherited
        far = probabilities.mean(axis=0)
        if self._kind != "terms":
            far, _ = readings.mixture_shares(self._scores)
        shares = near + novelty(self._inherited) * (far - near)
        added = np.interp(distance, _DISTANCES, _MARGINS)
        low, high = shares - np.hypot(near - low, added), shares + np.hypot(high - near, added)
        return Estimate(shares, low.clip(0, 1), high.clip(0, 1), LEVEL)

    def guidance(
        self, shares: np.ndarray, rounds: int, given: TargetLabels | None = None
    ) -> Guidance:
        # Without labels it is the whole model that moves by α, so the say need not shrink too.
        scores, say = self._scores, _OWN_SAY * (say_of_rows(self._inherited) if given else 1)
        for number in range(max(rounds, 1)):
            fit = self._ridge.fit_guesses(pseudo_labels(scores, shares))
            own = standardised(fit.target_scores)
            # Its scores are out of fold. From a few rows they are noise, and agree with nothing.
            agreement = max(float(np.mean(own * self._scores)), 0) if number < rounds else 0
            scores = standardised(self._scores + say * agreement * own)
        logits = self._sharpness * scores
        if given:
            logits = self._with_labels(fit._replace(target_scores=scores), given, shares)
        labels = pseudo_labels(logits, shares)
        if given:
            labels[given.rows] = np.eye(len(shares))[given.labels]
        return Guidance(with_shares(logits, shares), labels, fit.term_scale)

    def reverse_accuracy(self, shares: np.ndarray) -> float:
        return 0.0

    def _with_labels(self, fit: RidgeFit, given: TargetLabels, shares: np.ndarray) -> np.ndarray:
        """Adds a model of the labels alone, with the say that cross-validates best."""
        of_labels = standardised(self._ridge.fit_given(given, 0.0).target_scores)
        mixed = (fit.target_scores + say * of_labels for say in _SAYS_OF_LABELS)
        tried = (
            calibrate(fit._replace(target_scores=scores), given, shares, self._sharpness)
            for scores in mixed
        )
        return min(tried, key=lambda calibrated: calibrated.losses.mean()).logits
