"""Ways to read the target's class shares off its rows, without labels.

A domain may merely *sound* more positive, and each reading is misled by that in its own way.
`class_shares.py` weighs them against each other.
"""

import numpy as np
import scipy.sparse
from scipy.special import softmax

from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Matrix
from saim2_jax.methods.teacher.calibration import (
    best_sharpness,
    class_means,
    offsets_for_shares,
    spread,
)
from saim2_jax.methods.teacher.self_training import RidgeFit, pseudo_labels

_EM_ROUNDS = 50
_GUESS_WEIGHT = 0.05  # A first guess counts as this share of the target's rows.
_EVEN_WEIGHT = 0.01  # And even shares as this, so that no component of a mixture dies.

_FEWEST_AXES, _MOST_AXES = 8, 64
_KEPT_VARIANCE = 0.6  # Of the scores, by the axes.
_TAIL_WIDENING = 2.0  # In variance. A class has longer tails than its Gaussian.

_LEAST_PIVOT_SHARE = 0.003  # Of each domain's rows.
_PIVOT_FACTOR = 3.0

_FEWEST_SOURCE_ROWS = 5
_TOPICS = 20
_POLARITY_SHRINKAGE = 12.0  # In occurrences of a term within a class.
_TARGET_SAY = 0.3  # In how a term leans.
_TOPIC_SHRINKAGE = 30.0  # In occurrences of a term.
_DOMAIN_NOISE = 0.15  # How far a typical term's log-frequency differs between domains.
_OUTLIER_SCALE = 3.0  # In standard errors.
_REGRESSION_ROUNDS = 10


def likelihoods(fit: RidgeFit, labels: np.ndarray) -> np.ndarray:
    """p(target row | class) `[M, k]`, up to a factor for each row, as calibrated on the source."""
    source_shares = np.bincount(labels) / len(labels)
    log_odds = best_sharpness(fit.source_scores, labels) / spread(fit.source_scores)
    offsets = offsets_for_shares(log_odds * fit.source_scores, source_shares)
    return softmax(log_odds * fit.target_scores + offsets - np.log(source_shares), axis=1)


def memberships(likelihood: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """p(class | row) `[M, k]`, by Bayes' rule."""
    return likelihood * shares / (likelihood @ shares)[:, None]


def likeliest_shares(likelihood: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """argmax_π Σ_i log Σ_c π_c likelihood_ic, `[k]`, by the EM of Saerens et al. (2002)."""
    shares = guess
    for _ in range(_EM_ROUNDS):
        shares = _mean_membership(memberships(likelihood, shares), guess, _GUESS_WEIGHT)
    return shares


def along_main_axes(scores: np.ndarray, rows: Matrix) -> np.ndarray:
    """The part of the scores `[M, k]` that the first principal components of `rows` explain.

    The rest is mostly peculiar to the source. If the classes lie elsewhere, nothing is taken away.
    """
    from sklearn.decomposition import PCA  # Slow to import, as below.

    if min(rows.shape) <= _MOST_AXES:
        return scores
    components = PCA(_MOST_AXES, random_state=0).fit_transform(rows)
    axes, centred = np.linalg.qr(components).Q, scores - scores.mean(axis=0)
    parts = axes.T @ centred
    enough = np.cumsum(np.sum(parts**2, axis=1)) > _KEPT_VARIANCE * np.sum(centred**2)
    count = max(_FEWEST_AXES, enough.argmax() + 1)
    return axes[:, :count] @ parts[:count] if enough.any() else scores


def mixture_shares(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights `[k]` of a Gaussian mixture on the target's scores `[M, k]`, by EM.

    It starts at even shares and its means are free, so a shift between the domains does not matter.
    That needs classes which form distinct bumps, as they do in pretrained embeddings. The second
    result says how distinct: it is the least Mahalanobis distance between two means.
    """
    even = np.full(scores.shape[1], 1 / scores.shape[1])
    points, members = scores[:, 1:].astype(np.float64), pseudo_labels(scores, even)
    floor = (1e-3 * points.var(axis=0).mean() + 1e-12) * np.eye(points.shape[1])
    for _ in range(_EM_ROUNDS):
        shares = _mean_membership(members, even, _EVEN_WEIGHT)
        sizes = members.sum(axis=0)[:, None] + 1e-9
        means = members.T @ points / sizes
        covariance = (points.T @ points - means.T @ (sizes * means)) / len(points)
        weights = np.linalg.solve(covariance + floor, means.T)
        log_likelihood = points @ weights - 0.5 * np.sum(means.T * weights, axis=0)
        members = softmax(log_likelihood + np.log(shares), axis=1)
    shares = likeliest_shares(softmax(log_likelihood / _TAIL_WIDENING, axis=1), shares)
    gaps = (means[:, None] - means)[np.triu_indices(len(means), 1)]
    squares = np.sum(gaps.T * np.linalg.solve(covariance + floor, gaps.T), axis=0)
    return shares, float(np.sqrt(squares.min()))


def drift(view: View, labels: np.ndarray, fit: RidgeFit, shares: np.ndarray) -> float:
    """How far the change of domain alone may move a share that is read from `fit`'s scores.

    Feature j moves the mean score by w_j (t_j - s_j), with t the target's mean and s the source's
    at the class shares `shares`. Were the signs at random, the sum would be about
    √Σ_j (w_j (t_j - s_j))². The unit is the gap between the classes' mean scores.
    """
    change = np.ravel(view.target.mean(axis=0)) - shares @ class_means(view.source, labels)
    means = class_means(fit.source_scores, labels)
    gap = float(np.linalg.norm(means - means.mean(axis=0), ord=2))
    return float(np.linalg.norm(fit.weights.mean(axis=2) * change) / max(gap, 1e-12))


def find_pivots(in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
    """The terms that both domains use about as often, from the shares of rows `[d]` with each."""
    rarer, commoner = np.minimum(in_source, in_target), np.maximum(in_source, in_target)
    return np.flatnonzero((rarer > _LEAST_PIVOT_SHARE) & (commoner < _PIVOT_FACTOR * rarer))


def shares_from_frequencies(view: View, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """The π `[k]` that best explains how frequent each term j is in the target:

        log t_j  ≈  log Σ_c π_c m_cj  +  b_0  +  Σ_l b_l topic_jl

    m_cj is the term's mean value in the source's class c. The target's soft labels `guesses`
    `[M, k]` have a say in it, or the loss of the source's own words of praise would look like
    blame. The topics are the ways in which the source's rows differ within a class; they take up
    the change of subject, style and length.
    """
    _, source, target = view
    source_shares = np.bincount(labels) / len(labels)
    in_source, in_target = source.getnnz(axis=0), target.getnnz(axis=0)
    shared = np.flatnonzero((in_source >= _FEWEST_SOURCE_ROWS) & (in_target > 0))
    if not len(shared):
        return source_shares
    in_source, in_target = in_source[shared, None], in_target[shared, None]

    # Everything is relative to the term's mean value in the source.
    overall = np.asarray(source.mean(axis=0), np.float64).T[shared]
    half_a_row = 0.5 / in_source * source.nnz / target.nnz
    observed = np.asarray(target.mean(axis=0)).T[shared] / overall + half_a_row
    by_class = _leanings(source, np.eye(len(source_shares))[labels], shared) ** (1 - _TARGET_SAY)
    by_class *= _leanings(target, guesses, shared) ** _TARGET_SAY
    by_class /= by_class @ source_shares[:, None]
    topics = (source.T @ _topic_scores(source, labels))[shared] / len(labels) / overall
    topics *= in_source / (in_source + _TOPIC_SHRINKAGE)
    error = np.sqrt(_DOMAIN_NOISE**2 + 1 / in_source + 1 / (in_target + 0.5))
    nuisance = np.hstack([np.ones_like(overall), topics])
    return _robust_regression(np.log(observed), by_class, nuisance, error, source_shares)


def _leanings(rows: scipy.sparse.csr_matrix, members: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """`[terms, k]`: a term's mean in each class over its mean in all; nearer to 1 if it is rare."""
    weights = (members / members.sum(axis=0)).astype(np.float32)
    ratios = (rows.T @ weights)[terms] / np.asarray(rows.mean(axis=0), np.float64).T[terms]
    in_class = rows.getnnz(axis=0)[terms, None] / members.shape[1]
    return 1 + (ratios - 1) * in_class / (in_class + _POLARITY_SHRINKAGE)


def _robust_regression(
    observed: np.ndarray,
    by_class: np.ndarray,
    nuisance: np.ndarray,
    error: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """The π `[k]` of observed ≈ log(by_class π) + nuisance b, by Gauss-Newton steps.

    A term that belongs to one domain is an outlier, which the Cauchy loss ignores.
    """
    classes = len(start)
    # Faint priors, so that the problem has one answer however few the terms.
    precision = np.r_[np.full(classes, 2.0**-2), np.full(nuisance.shape[1], 10.0**-2)]
    unknowns = first = np.r_[np.log(start), np.zeros(nuisance.shape[1])]
    for number in range(_REGRESSION_ROUNDS):
        shares = softmax(unknowns[:classes])
        mixed = by_class @ shares[:, None]
        misfit = (observed - np.log(mixed) - nuisance @ unknowns[classes:, None]) / error
        slopes = np.hstack([shares * (by_class / mixed - 1), nuisance]) / error
        weighted = slopes / (1 + (misfit / _OUTLIER_SCALE) ** 2) if number else slopes
        gradient = weighted.T @ misfit[:, 0] - precision * (unknowns - first)
        step = np.linalg.solve(weighted.T @ slopes + np.diag(precision), gradient)
        unknowns = unknowns + step / max(1, np.abs(step[:classes]).max())
    return softmax(unknowns[:classes])


def _topic_scores(source: scipy.sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    """`[N, topics]`: length and the leading singular vectors, with no trace of the class."""
    from sklearn.utils.extmath import randomized_svd

    vectors = randomized_svd(source, min(_TOPICS, *source.shape), n_iter=2, random_state=0)[0]
    scores = np.column_stack([np.log1p(source.getnnz(axis=1)), vectors])
    scores -= class_means(scores, labels)[labels]
    return scores / np.maximum(scores.std(axis=0), 1e-6)


def _mean_membership(members: np.ndarray, guess: np.ndarray, weight: float) -> np.ndarray:
    return (members.mean(axis=0) + weight * guess) / (1 + weight)
