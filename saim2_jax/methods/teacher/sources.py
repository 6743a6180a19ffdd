"""How much each labelled row counts: by how near its domain is to the target, and by its class."""

from typing import NamedTuple

import numpy as np
import scipy

from saim2_jax.features.contract import View
from saim2_jax.features.problem import Problem
from saim2_jax.features.profile import Profile, distance
from saim2_jax.stats.calibration import class_means

_LEAST_SOURCE_ROWS = 200
_SOURCE_REACH = 0.3  # A source that is this much further than the nearest counts 1/e as much.
# At this distance a source's row counts 1/e as much as an example. A few hundred examples teach an
# encoder nearly all, and a vocabulary little.
_REACH_BESIDE_EXAMPLES = {"terms": 2.0, "embeddings": 0.45}
# Where the lines run between the sentiments is a domain's own habit, which the examples
# cannot know. So a source of the target's domain counts this much more, for 2, 3, 4 and 5 classes.
_OWN_LINES = 1, 4, 16, 36
_REMOTE = {"terms": 0.55, "embeddings": 0.7}  # From this distance on, a domain is simply another.
_FACTORS = 0.3, 0.1, 0.03  # By which the target's labels may scale all others.
_LIGHTEST_SOURCE = 60  # In rows. A large source gets factors that reach down to this.
_LARGEST_FAR_SOURCE = 2000  # In rows. More of them make a far source no more like the target.


class Sources(NamedTuple):
    weights: np.ndarray  # [the user's sources]: of one row
    distance: float  # of the nearest of them, or of a fitted model's own target
    remoteness: float  # the same from 0 to 1: how little its shares and lines can be relied on


def weigh_sources(problem: Problem, view: View) -> Sources:
    """exp(-(d - d') / reach), with d a source's distance from the target and d' the nearest's.

    Beside the examples, which weigh 1, all that times exp(-(d' / reach')²).
    """
    if not problem.own_rows:
        apart = problem.inherited.distance if problem.inherited else np.inf
        return Sources(np.zeros(0), apart, _remoteness(apart, view))
    domains, target = _domains(problem)[: problem.own_rows], Profile.of(view.target, view.kind)
    sizes = np.bincount(domains)
    sources = (np.flatnonzero(domains == number) for number in range(len(sizes)))
    distances = np.array([_distance(view, rows, problem.labels[rows], target) for rows in sources])
    # A few rows always seem near, so they may not make the others seem far.
    nearest = float(distances[sizes >= min(_LEAST_SOURCE_ROWS, sizes.max())].min())
    weights = np.exp(-np.maximum(distances - nearest, 0) / _SOURCE_REACH)
    if problem.examples:
        nearness = np.exp(-(min(nearest / _REACH_BESIDE_EXAMPLES[view.kind], 4) ** 2))
        weights *= nearness * min(1, _LARGEST_FAR_SOURCE / (weights @ sizes)) ** (1 - nearness)
        own_lines = _OWN_LINES[: len(problem.classes) - 1][-1]
        weights *= 1 + own_lines * (1 - _remoteness(nearest, view)) ** 2
    return Sources(weights, nearest, _remoteness(nearest, view))


def choices_of_weights(problem: Problem, near: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Pairs of a factor for all the source's rows and the sources' weights, the likeliest first."""
    if not problem.target_labels:
        return [(1.0, near)]
    in_full = [(1.0, near / near.max())] if 0 < near.max(initial=0) < 1 else []
    stretch = np.log(_LIGHTEST_SOURCE / max(len(problem.labels), 1)) / np.log(_FACTORS[-1])
    factors = (float(f"{factor ** max(1, stretch):.2g}") for factor in _FACTORS)
    return [(1.0, near), *in_full, *((factor, near) for factor in factors)]


def row_weights(problem: Problem, of_sources: np.ndarray) -> np.ndarray:
    """`[N]`. The classes count alike, or a rare one would be learnt last and least.

    That holds among the examples and among the other rows, so that no class comes to mean either.
    """
    weights = np.r_[of_sources, 1][_domains(problem)]
    for rows in slice(problem.own_rows), slice(problem.own_rows, None):
        sizes = np.bincount(problem.labels[rows], weights[rows])
        weights[rows] *= (
            sizes.sum() / max(np.count_nonzero(sizes), 1) / (sizes[problem.labels[rows]] + 1e-30)
        )
    return weights


def _distance(view: View, rows: np.ndarray, labels: np.ndarray, target: Profile) -> float:
    """Of those source rows. Other class shares move the mean embedding too, and do not count."""
    source = Profile.of(view.source[rows], view.kind)
    if view.kind != "terms":
        means = class_means(
            view.source[rows], np.eye(labels.max() + 1)[labels][:, np.unique(labels)]
        )
        # The mix of the classes' means that is nearest to the target's: min ‖π offsets‖, Σ π = 1.
        offsets = means - target.sums / target.rows
        mix, _ = scipy.optimize.nnls(
            np.vstack([offsets.T, np.ones(len(means))]), np.r_[0 * means[0], 1]
        )
        source = source.moved_to(mix @ means / mix.sum())
    return distance(source, target, view.kind)


def _remoteness(apart: float, view: View) -> float:
    return min(apart / _REMOTE[view.kind], 1) ** 2


def _domains(problem: Problem) -> np.ndarray:
    """`[N]`, with -1 for the examples."""
    own = np.zeros(problem.own_rows, int) if problem.domains is None else problem.domains
    return np.r_[own, np.full(len(problem.labels) - len(own), -1)]
