"""Reads a target's class shares off the frequencies of its terms, with no classifier between."""

import numpy as np
import scipy.sparse
from scipy.special import softmax

from saim2_jax.features.contract import View
from saim2_jax.stats.calibration import class_means

_FEWEST_SOURCE_ROWS = 5
_TOPICS = 20
_POLARITY_SHRINKAGE = 12.0  # In occurrences of a term within a class.
_TARGET_SAY = 0.3  # In how a term leans.
_TOPIC_SHRINKAGE = 30.0  # In occurrences of a term.
_DOMAIN_NOISE = 0.15  # How far a typical term's log-frequency differs between domains.
_OUTLIER_SCALE = 3.0  # In standard errors.
_REGRESSION_ROUNDS = 10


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
    scores -= class_means(scores, np.eye(labels.max() + 1)[labels])[labels]
    return scores / np.maximum(scores.std(axis=0), 1e-6)
