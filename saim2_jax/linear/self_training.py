"""Self-training with linear heads: the default way to classify a new domain's texts.

1. A head learns the labelled rows from an encoder's vectors. Those rows are the seed examples, any
   source, and any labels of the target. When adapting, an earlier model stands in their place.
2. Its predictions become pseudo-labels for the target, and a head on the words learns those too.
   The two heads' logits are added. With words alone, the second head replaces the first, and this
   step is repeated.
3. The threshold is moved for the target's class shares, as `thresholds.py` says.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from saim2_jax.features.matrices import stacked
from saim2_jax.features.problem import Problem, TargetLabels
from saim2_jax.linear import constants, sources
from saim2_jax.linear.heads import FOLDS, Head, assign_folds, fit_head, term_scale
from saim2_jax.linear.thresholds import Priors, Thresholds, first_thresholds
from saim2_jax.linear.views import Part, parts_of
from saim2_jax.stats.calibration import fit_to_labels, spread
from saim2_jax.stats.estimates import Estimate


class Earlier(NamedTuple):
    """What a fitted model makes of the target. It stands in for a source that is gone."""

    logits: np.ndarray  # [M, k]
    effective_rows: float  # What it knows of this domain counts as so many unlabelled rows.


class SelfTrained(NamedTuple):
    """The logits of the new model are `earlier_weight` · those of any earlier one + `head`'s."""

    head: Head
    earlier_weight: float
    probabilities: np.ndarray  # [M, k], of the target; out of fold where a row has a label
    out_of_fold: np.ndarray  # [M, k], the same for every row, as if it were new to the model
    pseudo_labels: np.ndarray  # [M, k], sharper than those; the label where a row has one
    shares: np.ndarray  # [k], which the target was taken to have
    estimate: Estimate  # of those from the data, whatever the user said of them
    margin: float  # how far off the threshold may be without labels, in logits
    source_weights: np.ndarray  # [the user's sources], of one row beside a seed example's 1
    source_factor: float  # by which the target's labels have scaled all other labels' weights


class _Fit(NamedTuple):
    head: Head
    earlier_weight: float
    logits: np.ndarray  # [M, k], of the target; out of fold where the head learnt from a row


def self_train(
    problem: Problem,
    priors: Priors | None = None,
    rounds: int = constants.TERM_ROUNDS,
    earlier: Earlier | None = None,
) -> SelfTrained:
    """Fits a linear classifier to the target.

    Args:
        problem: Its source may have no rows, if there are target labels or an `earlier` model.
        priors: What the user says of the class shares. By default, nothing.
        rounds: Of step 2 with words alone. Any other features get one, unless this is 0.
        earlier: The model that is being adapted.
    """
    given, parts = problem.target_labels, parts_of(problem)
    distances = sources.source_distances(problem, parts[0].view)
    of_sources = sources.source_weights(problem, distances)
    weights = sources.row_weights(problem, of_sources)
    nearest = distances.min() if len(distances) else 0.0
    penalty = _vector_penalty(1.0 if problem.examples or earlier else nearest)
    learner = _Learner(problem, *parts, weights, penalty, rounds, earlier)
    factor, start = learner.best_start(given)
    thresholds = first_thresholds(problem, parts[0].view, distances, start.logits)
    thresholds = thresholds._replace(priors=priors or Priors())
    if earlier:  # Its threshold stays, since an error in moving it would add up month by month.
        mean = softmax(earlier.logits[thresholds.is_counted], axis=1).mean(axis=0)
        thresholds = thresholds._replace(estimate=None, earlier_mean=mean)

    fit = learner.with_pseudo_labels(start, factor, given, thresholds)
    logits = fit.head.logits(problem.target) + learner.earlier_logits(fit.earlier_weight)
    if given:
        logits[given.rows] = learner.cross_validated(logits, factor, given, thresholds)
    level = thresholds.level(logits)
    head = fit.head.times(level.scale)
    probabilities = softmax(level.scale * logits + level.decision_offsets, axis=1)
    return SelfTrained(
        head=head._replace(bias=head.bias + level.decision_offsets),
        earlier_weight=level.scale * fit.earlier_weight,
        probabilities=probabilities,
        out_of_fold=softmax(level.scale * fit.logits + level.decision_offsets, axis=1),
        pseudo_labels=_pseudo_labels(level.scale * logits + level.offsets, given),
        shares=level.shares,
        estimate=thresholds.measure(logits),
        margin=thresholds.margin_at(probabilities),
        source_weights=factor * of_sources,
        source_factor=factor,
    )


def unadapted_head(problem: Problem) -> Head:
    """Step 1 alone, which is what adapting has to beat. It reads no unlabelled row.

    Args:
        problem: The head learns from its own source if it has one, or else from its seed examples,
            or else from its target's labels.
    """
    penalty = _vector_penalty(1.0 if problem.examples else 0.0)
    problem = problem.without_examples()
    weights = sources.balanced(problem.labels, np.ones(len(problem.labels)))
    given = None if len(problem.labels) else problem.target_labels
    return _Learner(problem, *parts_of(problem), weights, penalty, 0, None).start(1, given).head


def feature_scale(problem: Problem, pseudo_labels: np.ndarray) -> np.ndarray:
    """How large a weight each column may have, `[d]`: its `term_scale`, or 1 if it is no term.

    Args:
        problem: With a source.
        pseudo_labels: Of its target, `[M, k]`.
    """
    (_, words), scale = parts_of(problem), np.ones(problem.source.shape[1])
    if words.view.kind == "terms":
        rows = stacked(words.view.source, words.view.target)
        domains = np.eye(len(problem.classes))[problem.labels], pseudo_labels
        scale[words.is_own] = term_scale(rows, np.vstack([_equal_classes(d) for d in domains]))
    return scale


class _Learner(NamedTuple):
    """Steps 1 and 2. The target's labels are an argument, so that some can be held out."""

    problem: Problem
    first: Part
    second: Part
    source_weights: np.ndarray  # [N]
    vector_penalty: float
    rounds: int
    earlier: Earlier | None

    def earlier_logits(self, weight: float) -> np.ndarray | float:
        return weight * self.earlier.logits if self.earlier else 0.0

    def best_start(self, given: TargetLabels | None) -> tuple[float, _Fit]:
        """The source's factor, and step 1 with it.

        It is the largest whose loss on the labels is within a standard error of the least.
        """
        if not (given and (self.earlier or len(self.source_weights))):
            return 1.0, self.start(1.0, given)
        fits = [self.start(factor, given) for factor in constants.SOURCE_FACTORS]
        losses = np.stack([_losses(fit.logits[given.rows], given.labels) for fit in fits])
        excess = losses - losses[losses.mean(axis=1).argmin()]
        best = np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(given.rows)))
        return constants.SOURCE_FACTORS[best], fits[best]

    def start(self, factor: float, given: TargetLabels | None) -> _Fit:
        """Step 1."""
        classes, width = len(self.problem.classes), self.problem.target.shape[1]
        labelled = len(np.unique(given.labels)) if given else 0
        if self.earlier and labelled < classes:
            return _Fit(Head(np.zeros((width, classes)), np.zeros(classes)), 1, self.earlier.logits)
        if labelled == 1 and len(self.source_weights):
            given = None  # That class would come to mean whatever sounds like the target.
        head, logits = self._head(self.first, factor, given, None)
        if not self.earlier:
            return _Fit(head, 0, logits)
        # An earlier model counts as the seed examples would, beside the labels.
        assert given is not None
        rows = factor * self.earlier.effective_rows
        kept = rows / (rows + constants.LABEL_WEIGHT * len(given.rows))
        return _Fit(head.times(1 - kept), kept, (1 - kept) * logits + self.earlier_logits(kept))

    def with_pseudo_labels(
        self, start: _Fit, factor: float, given: TargetLabels | None, thresholds: Thresholds
    ) -> _Fit:
        """Step 2."""
        has_words_alone, fit = self.first.view.kind == "terms", start
        kept, added = (0.0, 1.0) if has_words_alone else (1.0, constants.WORDS_WEIGHT)
        if self.earlier:  # A small file moves the model little, or a run of them would ruin it.
            rows = len(start.logits)
            moved = rows / (rows + start.earlier_weight * self.earlier.effective_rows)
            kept, added = 1 - moved * (1 - kept), moved * added
        for _ in range(self.rounds if has_words_alone else min(self.rounds, 1)):
            level = thresholds.knowing(given).level(fit.logits)
            pseudo_labels = _pseudo_labels(level.scale * fit.logits + level.offsets, given)
            head, logits = self._head(self.second, factor, given, pseudo_labels)
            weights = kept * start.head.weights + added * head.weights
            head = Head(weights, kept * start.head.bias + added * head.bias)
            fit = _Fit(head, kept * start.earlier_weight, kept * start.logits + added * logits)
        # Learning its own guesses makes a model surer than it has become right.
        scale = min(spread(start.logits) / spread(fit.logits), 1)
        if has_words_alone:  # These have gained much, so their spread goes only halfway back.
            scale = scale**0.5
        return _Fit(fit.head.times(scale), scale * fit.earlier_weight, scale * fit.logits)

    def cross_validated(
        self, logits: np.ndarray, factor: float, given: TargetLabels, thresholds: Thresholds
    ) -> np.ndarray:
        """The labelled rows' logits `[L, k]`, each from both steps run without its label.

        Out-of-fold logits of one step would not do: a label reaches them through the pseudo-labels.
        """
        held_out = logits[given.rows]
        folds = assign_folds(self.problem.target[given.rows], given.labels)
        for fold in range(min(FOLDS, folds.max() + 1)):
            others = given.take(folds != fold)
            if not (others or self.earlier or len(self.source_weights)):
                continue  # All labelled rows are one text.
            start = self.start(factor, others)
            fit = self.with_pseudo_labels(start, factor, others, thresholds)
            of_fold = fit.head.logits(self.problem.target) + self.earlier_logits(fit.earlier_weight)
            of_fold += logits.mean(axis=0) - of_fold.mean(axis=0)
            held_out[folds == fold] = of_fold[given.rows[folds == fold]]
        return held_out

    def _head(
        self, part: Part, factor: float, given: TargetLabels | None, guesses: np.ndarray | None
    ) -> tuple[Head, np.ndarray]:
        """Learns the source, the labels and any pseudo-labels. Gives the target's logits."""
        kind, source, target = part.view
        one_hot = np.eye(len(self.problem.classes))
        of_target, weights = np.zeros((target.shape[0], len(one_hot))), np.zeros(target.shape[0])
        if guesses is not None:
            of_target[:], weights[:] = guesses, 1
        if given:
            of_target[given.rows] = one_hot[given.labels]
            of_labels = np.full(len(given.rows), constants.LABEL_WEIGHT)
            weights[given.rows] = sources.balanced(given.labels, of_labels)
        used = np.flatnonzero(weights)
        rows = stacked(source, target[used])
        targets = np.vstack([one_hot[self.problem.labels], of_target[used]])
        weights = np.r_[factor * self.source_weights, weights[used]]

        responsibilities = None
        if self.first.view.kind == "terms":
            by_domain = np.split(targets * weights[:, None], [source.shape[0]])
            responsibilities = np.vstack([_equal_classes(each) for each in by_domain])
        penalty = constants.TERM_PENALTY if kind == "terms" else self.vector_penalty
        head, held_out = fit_head(rows, targets, weights, penalty, responsibilities)
        logits = head.logits(target)
        logits[used] = held_out[source.shape[0] :]
        return part.on_all_columns(head), logits


def _vector_penalty(distance: float) -> float:
    """The farther the labelled rows are from the target, the less of their detail carries over."""
    return max(constants.VECTOR_PENALTY * min(distance, 1) ** 2, constants.LEAST_VECTOR_PENALTY)


def _pseudo_labels(logits: np.ndarray, given: TargetLabels | None) -> np.ndarray:
    labels = softmax(constants.PSEUDO_LABEL_SPREAD * logits / spread(logits), axis=1)
    if given:
        labels[given.rows] = np.eye(logits.shape[1])[given.labels]
    return labels


def _equal_classes(responsibilities: np.ndarray) -> np.ndarray:
    """Gives a domain's classes equal mass, or all its own words would lean to its commonest."""
    sizes = responsibilities.sum(axis=0) + 1
    return responsibilities * len(sizes) / np.sum(1 / sizes) / sizes


def _losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy, at the scale and level that fit the labels best."""
    scale, offsets = fit_to_labels(logits, labels, offset_error=10)
    return -log_softmax(scale * logits + offsets, axis=1)[np.arange(len(labels)), labels]
