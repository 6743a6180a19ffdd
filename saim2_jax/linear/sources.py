"""How much each labelled row counts: by how near its domain is to the target, and by its class."""

import numpy as np
import scipy.optimize

from saim2_jax.features.contract import View
from saim2_jax.features.distance import Centroid, distance
from saim2_jax.features.problem import Problem
from saim2_jax.linear import constants
from saim2_jax.stats.calibration import class_means

_EXAMPLES = -1  # The domain of the seed examples.


def source_domains(problem: Problem) -> np.ndarray:
    """Each source row's domain, `[N]`, with -1 for the seed examples.

    Args:
        problem: Its source's own rows come first, and then any seed examples.
    """
    own = np.zeros(problem.own_rows, int) if problem.domains is None else problem.domains
    return np.r_[own, np.full(len(problem.labels) - len(own), _EXAMPLES)]


def source_distances(problem: Problem, view: View) -> np.ndarray:
    """How far each of the user's sources is from the target, `[sources]`.

    Args:
        problem: For its labels and domains.
        view: The features by which the domains are compared.
    """
    domains, target = source_domains(problem), Centroid.of(view.target, view.kind)
    distances = []
    for domain in range(domains.max(initial=_EXAMPLES) + 1):
        rows, labels = view.source[domains == domain], problem.labels[domains == domain]
        source = Centroid.of(rows, view.kind)
        if view.kind != "terms":  # Other class shares move the mean vector too, and do not count.
            source = source.moved_to(_nearest_mix(rows, labels, target.sums / target.rows))
        distances.append(distance(source, target, view.kind))
    return np.array(distances)


def effective_weight(
    rows: np.ndarray | int, distance: np.ndarray | float, limit: float
) -> np.ndarray:
    """The weight of one row of a domain, w = 1 / (1 + n d² / limit).

    An estimate from n rows has a variance of 1 / n, and from another domain a squared bias of
    d² / limit as well. It is as good as one from n w rows of the target.

    Args:
        rows: The n.
        distance: The d, from the target.
        limit: The effective sample size of an endless domain at the distance 1.
    """
    return 1 / (1 + np.multiply(rows, np.square(distance)) / limit)


def source_weights(problem: Problem, distances: np.ndarray) -> np.ndarray:
    """The weight of one row of each of the user's sources, `[sources]`. A seed example weighs 1.

    Args:
        problem: For its sources' sizes, and its seed examples.
        distances: From `source_distances`.
    """
    sizes, examples = np.bincount(source_domains(problem)[: problem.own_rows]), problem.examples
    in_english = examples is not None and examples.in_english_preset
    adds_little = in_english and len(problem.classes) == 2  # Neutral is as the source has it.
    limit = constants.SOURCE_ROWS_IN_ENGLISH if adds_little else constants.SOURCE_ROWS
    weights = effective_weight(sizes, distances, limit)
    # Other encoders learn less from the seed examples, so the nearest source counts in full.
    if in_english or (examples and problem.kind == "terms"):
        return weights
    return weights / weights.max(initial=0)


def row_weights(problem: Problem, of_sources: np.ndarray) -> np.ndarray:
    """Each source row's weight, `[N]`, such that the classes weigh alike.

    That holds among the seed examples and among the other rows, so that no class comes to mean
    either kind of text.

    Args:
        problem: For its labels and domains.
        of_sources: From `source_weights`.
    """
    weights, own = np.r_[of_sources, 1][source_domains(problem)], problem.own_rows
    parts = slice(None, own), slice(own, None)
    return np.concatenate([balanced(problem.labels[part], weights[part]) for part in parts])


def balanced(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights `[n]` with the same sum, shared equally by the classes that have rows.

    Args:
        labels: `[n]`.
        weights: `[n]`, above zero.
    """
    of_classes = np.bincount(labels, weights)
    return weights * weights.sum() / max(np.count_nonzero(of_classes), 1) / of_classes[labels]


def _nearest_mix(rows: np.ndarray, labels: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The mixture of the classes' means that is nearest to the point."""
    means = class_means(rows, labels[:, None] == np.unique(labels))
    # The last equation makes the shares sum to 1, up to a factor.
    system = np.vstack([(means - point).T, np.ones(len(means))])
    shares, _ = scipy.optimize.nnls(system, np.r_[np.zeros(len(point)), 1])
    return shares @ means / shares.sum()
