"""The target's class shares from word counts alone, which a count of predictions gets wrong.

A domain's own words mostly pull a tf-idf classifier one way, so its threshold does not carry over.
The pivots, which both domains use about as often, pull far less.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.special import softmax

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Matrix, presence
from saim2_jax.features.problem import Problem
from saim2_jax.linear import constants
from saim2_jax.linear.heads import fit_head
from saim2_jax.linear.sources import balanced, source_domains
from saim2_jax.stats.calibration import class_means, offsets_for_shares, spread
from saim2_jax.stats.prediction_powered import FEWEST_RANDOM_LABELS

_PASSES = 4  # After so many, the shares no longer move.
_RAREST = 0.05  # Logits that were moved for a rarer class would hardly ever predict it.


class _Guess(NamedTuple):
    shares: np.ndarray  # [k]
    spread: float  # Of its head's logits on the target, which is how much it can tell there.


def shares_from_terms(
    problem: Problem, view: View, distances: np.ndarray, logits: np.ndarray
) -> np.ndarray | None:
    """The shares `[k]`, by the labelled rows that have every class; None if none have.

    Args:
        problem: For its labels.
        view: Its terms.
        distances: Of the user's sources from the target, `[sources]`.
        logits: The first head's on the target, `[M, k]`; out of fold where a row has a label.
    """
    both = _by_source(problem, view, distances), _by_other_labels(problem, logits)
    if not (estimates := [each for each in both if each is not None]):
        return None
    shares = np.mean(estimates, axis=0)  # The first is biased, and the second noisy.
    # An estimate may not move the threshold far, or it would overrule a head that is sure.
    counted = logits[problem.is_counted]
    offsets = offsets_for_shares(counted, shares, constants.OFFSET_PENALTY)
    return softmax(counted + offsets, axis=1).mean(axis=0)


def _has_every_class(problem: Problem, labels: np.ndarray, rows: int) -> bool:
    return np.bincount(labels, minlength=len(problem.classes)).min() >= rows


def _by_other_labels(problem: Problem, logits: np.ndarray) -> np.ndarray | None:
    """By labelled rows that are not of the target, such as last month's sample."""
    given = problem.target_labels
    others = given and given.take(~problem.is_counted[given.rows])
    if not (others and _has_every_class(problem, others.labels, FEWEST_RANDOM_LABELS)):
        return None
    rows, labels, _ = others
    return adjusted_count(logits[rows], labels, logits[problem.is_counted])


def _by_source(problem: Problem, view: View, distances: np.ndarray) -> np.ndarray | None:
    """By the user's sources and the seed examples."""

    def has_every_class(labels: np.ndarray, rows: int = FEWEST_RANDOM_LABELS) -> bool:
        return _has_every_class(problem, labels, rows)

    target, own = view.target[problem.is_counted], problem.own_rows
    of_source = None
    if not problem.lacking and has_every_class(problem.labels[:own], rows=1):
        # Unrelated sources serve only if there is no other.
        is_related = np.isin(source_domains(problem), np.flatnonzero(distances < 1))
        rows = is_related if has_every_class(problem.labels[is_related]) else np.arange(own)
        source, of_target = _pivots(view.source[rows], target)
        of_source = _by_new_head(source, problem.labels[rows], of_target)
    elif not problem.examples and has_every_class(problem.labels, rows=1):
        of_source = _by_new_head(view.source, problem.labels, target)
    if not problem.examples:
        return of_source.shares if of_source else None

    of_examples = _by_new_head(view.source[own:], problem.labels[own:], target)
    if not (of_source and has_every_class(problem.labels[:own])):
        return of_examples.shares
    if of_source.spread > constants.SURER * of_examples.spread:
        return of_source.shares
    # The examples are of many domains, so the farther the source is, the more they count.
    weight = min(distances.min(), 1)
    return weight * of_examples.shares + (1 - weight) * of_source.shares


def adjusted_count(logits: np.ndarray, labels: np.ndarray, of_target: np.ndarray) -> np.ndarray:
    """The shares π `[k]` for which π C is the target's mean prediction (Bella et al. 2010).

    C is the soft confusion matrix: each class's mean prediction. Each pass first moves the logits
    to the last one's shares, where the probabilities tell most.

    Args:
        logits: Out of fold, `[n, k]`.
        labels: Of those rows, `[n]`.
        of_target: The target's logits, `[M, k]`.
    """
    one_hot, offsets = np.eye(logits.shape[1])[labels], np.zeros(logits.shape[1])
    for _ in range(_PASSES):
        confusion = class_means(softmax(logits + offsets, axis=1), one_hot)
        mean = softmax(of_target + offsets, axis=1).mean(axis=0)
        shares = _likeliest_shares(confusion, mean, min(len(labels), len(of_target)))
        offsets = np.log(shares.clip(_RAREST))
    return shares


def _likeliest_shares(confusion: np.ndarray, mean: np.ndarray, rows: int) -> np.ndarray:
    """Each class has a pseudo-count, so a head that tells nothing gives even shares."""

    def loss(log_shares: np.ndarray) -> float:
        shares = softmax(log_shares)
        log_prior = constants.PSEUDO_COUNT * np.log(shares + 1e-12).sum()
        return -rows * mean @ np.log(shares @ confusion + 1e-12) - log_prior

    return softmax(scipy.optimize.minimize(loss, np.zeros(len(mean)), method="L-BFGS-B").x)


def _pivots(source: Matrix, target: Matrix) -> tuple[Matrix, Matrix]:
    """Where each pivot occurs in the two domains; or all terms, if there is no pivot."""
    rates = [(rows.getnnz(axis=0) + 0.5) / max(rows.nnz, 1) for rows in (source, target)]
    is_pivot = np.maximum(*rates) < constants.PIVOT_RATIO * np.minimum(*rates)
    is_pivot &= target.getnnz(axis=0) > 0
    if not is_pivot.any():
        return source, target
    return presence(source)[:, is_pivot], presence(target)[:, is_pivot]


def _by_new_head(source: Matrix, labels: np.ndarray, target: Matrix) -> _Guess:
    one_hot, weights = np.eye(labels.max() + 1)[labels], balanced(labels, np.ones(len(labels)))
    responsibilities = one_hot * weights[:, None]
    head, logits = fit_head(source, one_hot, weights, constants.TERM_PENALTY, responsibilities)
    of_target = head.logits(target)
    return _Guess(adjusted_count(logits, labels, of_target), spread(of_target))
