"""The teacher: it estimates the target's class shares, and gives every row its probabilities.

It starts from the labelled rows, with one linear classifier for each view, or from a fitted model.
One view, the target's words if there are any, then learns from the teacher's own guesses.
"""

import functools
from typing import NamedTuple

import numpy as np

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import in_fastest_form
from saim2_jax.features.problem import Problem
from saim2_jax.methods.teacher.readings import estimate_from_model, estimate_from_source
from saim2_jax.methods.teacher.ridge import FoldedRidge, assign_folds
from saim2_jax.methods.teacher.sources import choices_of_weights, row_weights, weigh_sources
from saim2_jax.stats.calibration import (
    best_sharpness,
    discriminant,
    fit_to_labels,
    logits_of,
    offsets_for_shares,
    sharpened,
    spread,
)
from saim2_jax.stats.shares import Estimate

_DENSE_SCALE = 0.8  # Embeddings, whose every feature is in every row, want smaller weights.
_SCALE_BY_GAP = 0.355
_SAY_OF_WORDS = 0.7  # Beside an encoder.
_SAY_OF_NEW_WORDS = 2.5  # Beside a fitted model that has no other view.
# What parts sentiments other than their order, such as the style of the neutral texts, seldom holds
# in another domain.
_DOUBT_OF_STYLE = 0.5
# Learning from its own guesses makes the teacher surer than it has become right, so its logits may
# spread only this much wider than before.
_MOST_WIDENING = 1.3
_GIVEN_WEIGHT = 3.0  # Of a target row whose label is given, in source rows.
_HEDGE = 1.6  # In standard errors: the least share that a class is trained with, in a far domain.
_RAREST = 1e-3


class _Opinion(NamedTuple):
    # [N + M, k, 1], out of fold. With target labels, each fold's own follow on the last axis.
    logits: np.ndarray
    term_scale: np.ndarray  # [d]


class Lesson(NamedTuple):
    """What the teacher tells the network."""

    logits: np.ndarray  # [N + M, k]: out of fold, and calibrated for the target's shares
    labels: np.ndarray  # [M, k]: the target's, sharpened, to train on; or the label that was given
    term_scale: np.ndarray  # [d]: how large a weight each of the network's features may have
    source_factor: float  # by which the target's labels have scaled all other labels' weights
    source_weights: np.ndarray  # [the user's sources]: of one row


class Teacher:
    """If the problem has other views, the network's must be those side by side."""

    def __init__(self, problem: Problem, weigh_terms: bool = True) -> None:
        self._problem, self._first = problem, len(problem.labels)  # The target's first row.
        self._one_hot = np.eye(len(problem.classes), dtype=np.float32)
        views = [
            View(view.kind, *in_fastest_form(*view))
            for view in (problem.other_views or problem.views).values()
        ]
        folds = assign_folds(views[0].source, views[0].target)
        is_terms = [view.kind == "terms" for view in views]
        self._ridges = [FoldedRidge(v, folds, weigh_terms, _scale(problem, v)) for v in views]
        self._learner, self._lead = int(np.argmax(is_terms)), self._ridges[np.argmin(is_terms)]
        self._sources = weigh_sources(problem, self._lead.view)

    @functools.cached_property
    def estimate(self) -> Estimate:
        """From the target's rows alone, whatever labels they have."""
        problem, (weights, distance, _) = self._problem, self._sources
        if problem.inherited:
            return estimate_from_model(problem.inherited, self._lead.view.kind)
        members = self._one_hot[problem.labels] * row_weights(problem, weights)[:, None]
        return estimate_from_source(problem, self._ridges, members, distance)

    def shares_to_train_with(self) -> np.ndarray:
        """`[k]`: the estimate, pooled with any random labels for what it is worth beside them.

        Taking a rare class for rarer than it is costs far more than the opposite, so a share is
        hedged by its own error. An estimate with the error e is worth π (1 - π) / e² labels.
        """
        errors, given = self.estimate.errors, self._problem.target_labels
        hedge = _hedge(self._problem, self._lead.view) * self._sources.remoteness * errors
        shares = np.hypot(self.estimate.shares, np.maximum(hedge, _RAREST))
        shares /= shares.sum()
        if given is None or not given.is_random.any():
            return shares
        worth = np.mean(shares * (1 - shares)) / max(errors.mean(), 0.05) ** 2
        counts = np.bincount(given.labels[given.is_random], minlength=len(shares))
        return (counts + worth * shares) / (counts.sum() + worth)

    def teach(self, shares: np.ndarray, rounds: int) -> Lesson:
        """After `rounds` of self-training on a target that has those class shares.

        With labels, each fold learns from its own guesses. Through shared ones, a held-out row's
        label would reach the model that is scored on it. A second round would then teach nothing.
        """
        given, first = self._problem.target_labels, self._first
        factor, source_weights, opinions = self._start(shares)
        weights = factor * row_weights(self._problem, source_weights)
        total = start = self._sum(opinions, factor)
        for _ in range(min(rounds, 1) if given else rounds):
            by_fold = np.moveaxis(total[first:, :, bool(given) :], 2, 0)
            guesses = np.stack([sharpened(each, shares) for each in by_fold], axis=2)
            opinions[self._learner] = self._opinion(self._learner, weights, guesses)
            total = self._sum(opinions, factor)
        logits = self._calibrated(total[..., 0], start[..., 0], weights, shares)
        labels = sharpened(logits[first:], shares)
        if given:
            labels[given.rows] = self._one_hot[given.labels]
        scales = [
            opinions[number].term_scale if number in opinions else np.ones(ridge.width)
            for number, ridge in enumerate(self._ridges)
        ]
        return Lesson(logits, labels, np.concatenate(scales), factor, factor * source_weights)

    def _start(self, shares: np.ndarray) -> tuple[float, np.ndarray, dict[int, _Opinion]]:
        """A factor for all labels but the target's, the sources' weights, and the views' opinions.

        Labels choose among several: the first whose loss is within a standard error of the least.
        """
        problem, given = self._problem, self._problem.target_labels
        views = range(len(self._ridges) if given or not problem.inherited else 0)
        tried = [
            (
                factor,
                weights,
                {v: self._opinion(v, factor * row_weights(problem, weights)) for v in views},
            )
            for factor, weights in choices_of_weights(problem, self._sources.weights)
        ]
        if given is None:
            return tried[0]
        sums = (self._sum(opinions, factor)[self._first :, :, 0] for factor, _, opinions in tried)
        losses = np.stack([fit_to_labels(s, shares, given.rows, given.labels)[1] for s in sums])
        excess = losses - losses[losses.mean(axis=1).argmin()]
        return tried[np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / len(given.rows) ** 0.5)]

    def _opinion(
        self, view: int, of_source: np.ndarray, guesses: np.ndarray | None = None
    ) -> _Opinion:
        """From the source, any labelled target rows, and any guesses `[M, k, 1 or folds]`.

        Its logits are as sure as its scores agree with those, so a view that knows less says less.
        """
        problem, given, ridge = self._problem, self._problem.target_labels, self._ridges[view]
        members, weights = self._labelled(of_source, guesses)
        fit = ridge.fit(members, weights)
        scores = ridge.scores(fit, by_fold=given is not None)
        slopes, _ = discriminant(scores[..., 0], members.mean(axis=2) * weights[:, None])
        if problem.examples and not given:
            order = problem.examples.ranks - problem.examples.ranks.mean()
            along = np.outer(slopes @ order, order) / (order @ order)
            slopes -= _DOUBT_OF_STYLE * self._sources.remoteness * (slopes - along)
        return _Opinion(np.einsum("ncf,ck->nkf", scores, np.float32(slopes)), fit.term_scale)

    def _sum(self, opinions: dict[int, _Opinion], factor: float) -> np.ndarray:
        inherited = self._problem.inherited
        parts = [factor**0.5 * logits_of(inherited.probabilities)[..., None]] if inherited else []
        say = _SAY_OF_WORDS if len(self._ridges) > 1 else _SAY_OF_NEW_WORDS if inherited else 1
        parts += [(say if v == self._learner else 1) * each.logits for v, each in opinions.items()]
        return functools.reduce(np.add, parts)

    def _calibrated(
        self, logits: np.ndarray, start: np.ndarray, weights: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """`[N + M, k]`, as sure as the start deserves to be, and with the target at the shares."""
        problem, first, given = self._problem, self._first, self._problem.target_labels
        widest = 1 if problem.inherited else _MOST_WIDENING  # Or each adaptation would add to it.
        logits = logits * min(1, widest * spread(start[first:]) / spread(logits[first:]))
        members, weights = self._labelled(weights)
        if not problem.inherited:
            logits *= best_sharpness(start, members[..., 0] * weights[:, None])
        if given:
            logits *= fit_to_labels(logits[first:], shares, given.rows, given.labels)[0]
        return logits + offsets_for_shares(logits[first:], shares)

    def _labelled(
        self, of_source: np.ndarray, guesses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """All rows' classes `[N + M, k, 1 or folds]` and weights. With no class, a row has none."""
        problem, first = self._problem, self._first
        folds = 1 if guesses is None else guesses.shape[2]
        members = np.zeros((len(self._lead.folds), len(self._one_hot), folds), np.float32)
        weights = np.pad(of_source, (0, len(members) - first))
        members[:first] = self._one_hot[problem.labels, :, None]
        if guesses is not None:
            members[first:], weights[first:] = guesses, _trust(guesses)
        if given := problem.target_labels:
            members[first + given.rows] = self._one_hot[given.labels, :, None]
            weights[first + given.rows] = _GIVEN_WEIGHT
        return members, weights


def _scale(problem: Problem, view: View) -> float:
    """Of a view's weights: the wider an encoder parts the examples' sentiments, the smaller.

    Little but that gap then carries over to another domain, and small weights follow it.
    """
    if view.kind == "terms":
        return 1
    if not (problem.examples and isinstance(view.source, np.ndarray)):
        return _DENSE_SCALE
    rows, ranks = view.source[problem.own_rows :], problem.examples.ranks
    side = np.sign(ranks - ranks.mean())[problem.labels[problem.own_rows :]]
    gap = np.linalg.norm(rows[side > 0].mean(axis=0) - rows[side < 0].mean(axis=0))
    return float(min(_SCALE_BY_GAP * rows.var(axis=0).sum() ** 0.5 / max(gap, 1e-9), 1))


def _hedge(problem: Problem, view: View) -> float:
    """A class that the user asked for is there. One that merely came with a source may not be.

    Terms tell too little to heed that, but without the examples they do best with half a hedge too.
    """
    if view.kind == "terms":
        return _HEDGE if problem.examples else _HEDGE / 2
    return _HEDGE / 2 if problem.own_rows and not problem.lacking else _HEDGE


def _trust(guesses: np.ndarray) -> float:
    """1 for even classes, and less as one takes over: a rare class's labels are often wrong."""
    shares = guesses.mean(axis=(0, 2))
    return float(shares @ (1 - shares)) * len(shares) / (len(shares) - 1)
