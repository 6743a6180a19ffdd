"""What a run records for choosing among settings: the value of each label-free scorer."""

import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax
import numpy as np

from saim2_jax.core.gmm import fit_mixture, support_sets
from saim2_jax.core.networks import Params, classify
from saim2_jax.core.pseudo_dataset import draw_pseudo_dataset
from saim2_jax.datasets.dataset import Split
from saim2_jax.experiments import geometry, scorers
from saim2_jax.experiments.control import has_classifier
from saim2_jax.experiments.geometry import Cloud
from saim2_jax.experiments.own_scorers import Outputs, OwnScorer
from saim2_jax.features.contract import UNLABELLED
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.problem import Problem
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.training.fitting import Ensemble
from saim2_jax.training.loop import Trained
from saim2_jax.training.tuning import domains_of, frozen_features

_HELD_OUT_ONE_IN = 5
_MOST_ROWS = 1000  # Of a domain, where a scorer compares rows with each other.


class Validation(NamedTuple):
    """Labelled rows of the source that a model of `problem` has not seen."""

    problem: Problem
    rows: Matrix
    labels: np.ndarray
    weights: np.ndarray  # importance weights, p_T(x) / p_S(x)


def validation_of(problem: Problem, source_test: Split | None) -> Validation | None:
    """Held-out rows of the source, or None if there are too few.

    Args:
        problem: The run's.
        source_test: The source's test rows, as features. Without them, a fifth of each class is
            taken out of the problem.
    """
    if source_test is None or source_test.labels is None:
        order = np.random.default_rng(0).permutation(problem.own_rows)
        by_class = (order[problem.labels[order] == c] for c in range(len(problem.classes)))
        held = np.concatenate([rows[: len(rows) // _HELD_OUT_ONE_IN] for rows in by_class])
        if not len(held):
            return None
        rows, labels = domains_of(problem)[0][held], problem.labels[held]
        problem = _without(problem, held)
    else:
        rows, labels = source_test.documents, source_test.labels
    source = problem.without_examples().source
    weights = scorers.importance_weights(
        source, problem.target, frozen_features(rows), problem.kind
    )
    return Validation(problem, rows, labels, weights)


def on_the_pool(model: Ensemble, problem: Problem, path: str) -> dict[str, float]:
    """The scorers that read the unlabelled target, each a mean over the seeds.

    Args:
        model: The trained networks.
        problem: The run's.
        path: One of `placement.PATHS`.
    """
    by_seed = model.by_seed(domains_of(problem)[1][_sample(problem.target)], path)
    found = {"entropy": list(map(scorers.entropy, by_seed))}
    if by_seed.shape[1] > 1:
        found["neighbourhood_density"] = list(map(scorers.neighbourhood_density, by_seed))
    return {name: float(np.mean(values)) for name, values in found.items()}


def on_held_out_rows(
    model: Ensemble,
    trained: Trained,
    validation: Validation,
    path: str,
    own: Mapping[str, OwnScorer],
) -> dict[str, float]:
    """The scorers that read held-out source rows, each a mean over the seeds.

    Args:
        model: Gives the method and the scale.
        trained: That method's training on `validation.problem`.
        validation: From `validation_of`.
        path: One of `placement.PATHS`.
        own: The user's scorers, by name.
    """
    model = model._replace(params=trained.params)
    _, rows, labels, weights = validation
    by_seed, uniform = model.by_seed(rows, path), np.ones(len(labels))
    found = {
        "held_out_accuracy": [scorers.weighted_accuracy(p, labels, uniform) for p in by_seed],
        "importance_weighted": [scorers.weighted_accuracy(p, labels, weights) for p in by_seed],
    }
    if has_classifier(model, validation.problem):
        errors = 1 - np.divide(found["held_out_accuracy"], 100)
        found["bound"] = list(_bounds(model, trained, validation.problem, errors, path))
    outputs = _outputs(model, validation, by_seed, path) if own else []
    found |= {name: list(map(scorer.score, outputs)) for name, scorer in own.items()}
    return {name: float(np.mean(values)) for name, values in found.items()}


def _outputs(
    model: Ensemble, validation: Validation, on_source: np.ndarray, path: str
) -> list[Outputs]:
    """What a user's scorer reads, for each seed."""
    problem, rows, labels, weights = validation
    pool = domains_of(problem)[1]
    in_source, in_target = (model.embeddings_by_seed(each, path) for each in (rows, pool))
    on_target = model.by_seed(pool, path)
    return [
        Outputs(on_source[seed], in_source[seed], labels, weights, on_target[seed], in_target[seed])
        for seed in range(len(on_source))
    ]


def _bounds(
    model: Ensemble, trained: Trained, problem: Problem, errors: np.ndarray, path: str
) -> Iterator[float]:
    """Eq. 7 for each seed, with its own pseudo-dataset, or else with one drawn as SAIM² would."""
    # The first row of each class as well, since the mixture needs them all.
    rows = np.union1d(_sample(problem.source), np.unique(problem.labels, return_index=True)[1])
    sources = model.embeddings_by_seed(domains_of(problem)[0][rows], path)
    targets = model.embeddings_by_seed(domains_of(problem)[1][_sample(problem.target)], path)
    for seed, (source, target) in enumerate(zip(sources, targets, strict=True)):
        classifier = {name: array[seed] for name, array in model.params["classifier"].items()}
        pseudo = geometry.kept_pseudo_dataset(trained, seed)
        tau = model.method.tau if pseudo and isinstance(model.method, Saim2) else Saim2.tau
        if not pseudo:
            drawn = _draw(classifier, Cloud(source, problem.labels[rows]), tau)
            pseudo = geometry.pseudo_cloud(*jax.device_get(drawn))
        on_pseudo = geometry.error(classifier, pseudo)
        yield scorers.bound(errors[seed], on_pseudo, source, target, pseudo.points, tau)


def _sample(matrix: Matrix) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(matrix.shape[0])[:_MOST_ROWS])


@jax.jit
def _draw(classifier: Params, source: Cloud, tau: float) -> tuple[jax.Array, ...]:
    logits = functools.partial(classify, {"classifier": classifier})
    points, labels = map(jax.numpy.asarray, source)
    mixture = fit_mixture(points, support_sets(labels, logits(points)))
    size = max(1, _MOST_ROWS // len(mixture.weights))
    return *draw_pseudo_dataset(jax.random.key(0), mixture, logits, tau, size), mixture.weights


def _without(problem: Problem, rows: np.ndarray) -> Problem:
    """The problem without those rows of its source."""
    kept, tuning = np.delete(np.arange(len(problem.labels)), rows), problem.tuning
    first, *others = (
        view if name == UNLABELLED else view._replace(source=view.source[kept])
        for name, view in problem.views.items()
    )
    return problem.replace(
        source=first.source,
        labels=problem.labels[kept],
        other_views=dict(zip(problem.other_views, others, strict=True)),
        tuning=tuning._replace(source=tuning.source[kept]) if tuning else None,
        domains=None if problem.domains is None else np.delete(problem.domains, rows),
    )
