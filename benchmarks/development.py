"""The tasks on which settings are chosen. They share no domain with any reported task."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.metrics import f1_score

from saim2_jax.datasets.dataset import Role
from saim2_jax.datasets.fdu_mtl import FDU_MTL
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.features.contract import MSDA, TFIDF, FeatureRequest, Featurizer
from saim2_jax.features.joined import Joined
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.msda import Msda
from saim2_jax.features.registry import fit_features
from saim2_jax.features.tfidf import fit_tfidf
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.methods.problem import Problem

# Each of fdu_mtl's development domains of product reviews is once a source and once a target.
_CYCLE = ("apparel", "music", "baby", "software", "toys_games", "magazines", "camera_photo")
PAIRS = tuple(zip(_CYCLE, _CYCLE[1:] + _CYCLE[:1], strict=True))
# Methods that read words in order need a pool as large as raw_text's, so domains join to make one.
POOLED = {
    "music": ("baby", "toys_games", "apparel", "camera_photo"),
    "toys_games": ("music", "magazines", "software"),
}
TWO_VIEWS = f"{TFIDF}+{MSDA}"
_ROWS = 1500  # What every domain has, so that all tasks share their compilations.
_TERMS = 5000  # As in amazon5k.
_SCORED_ROWS = 2000
_SKEWED_POOL_ROWS = 800
_LABELLED: tuple[Role, ...] = ("source", "test")


class DevelopmentTask(NamedTuple):
    problem: Problem
    pool_labels: np.ndarray
    test: Matrix
    test_labels: np.ndarray


@functools.cache
def development_task(
    source_domain: str, target_domain: str, features: str = TFIDF, idf_power: float = 1.0
) -> DevelopmentTask:
    """Shaped like amazon5k: the pool is the target's balanced training split, unlabelled."""
    files = DataFiles(FDU_MTL, None)
    source, pool = (
        split.take(np.random.default_rng(0).permutation(split.size)[:_ROWS])
        for split in (files.read(source_domain, "source"), files.read(target_domain, "source"))
    )
    test = files.read(target_domain, "test")
    assert source.labels is not None and pool.labels is not None and test.labels is not None
    featurizer: Featurizer
    featurizer, view = fit_tfidf(
        source.documents, pool.documents, max_terms=_TERMS, idf_power=idf_power
    )
    if features == MSDA:
        featurizer, view = Msda.on_terms(featurizer, view)
    views = {featurizer.name: view}
    if features == TWO_VIEWS:
        featurizer, views = Joined.of((featurizer, view), Msda.on_terms(featurizer, view))
    problem = Problem.of(views, source.labels, FDU_MTL.classes)
    return DevelopmentTask(problem, pool.labels, featurizer.transform(test.documents), test.labels)


@functools.cache
def pooled_task(
    source_domain: str, token_limits: TokenLimits | None, pool_rows: int | None = None
) -> tuple[Problem, Matrix, np.ndarray]:
    """Shaped like raw_text: a problem, then the pool's first rows and their labels, to score on."""
    files = DataFiles(FDU_MTL, None)
    source = files.read(source_domain, "source")
    splits = [files.read(name, role) for name in POOLED[source_domain] for role in _LABELLED]
    texts = [text for split in splits for text in split.documents]
    order = np.random.default_rng(0).permutation(len(texts))
    pool, scored = ([texts[row] for row in order[:rows]] for rows in (pool_rows, _SCORED_ROWS))
    featurizer, view = fit_features(
        FeatureRequest(token_limits=token_limits, is_private=False), source.documents, pool
    )
    assert source.labels is not None
    problem = Problem.of({featurizer.name: view}, source.labels, FDU_MTL.classes)
    labels = np.hstack([np.asarray(split.labels) for split in splits])[order[:_SCORED_ROWS]]
    return problem, featurizer.transform(scored), labels


class SkewedTask(NamedTuple):
    problem: Problem
    test: Matrix
    test_labels: np.ndarray
    test_weights: np.ndarray  # They give the test rows the pool's class shares.
    pool_labels: np.ndarray

    def macro_f1(self, probabilities: np.ndarray) -> float:
        """In percent, of `[seeds, rows, classes]` averaged over the seeds."""
        predicted = probabilities.mean(axis=0).argmax(axis=1)
        weights = self.test_weights
        return 100 * f1_score(self.test_labels, predicted, average="macro", sample_weight=weights)


def skewed_task(pair: tuple[str, str], share: float) -> SkewedTask:
    """With that share of positive rows. Rows that the pool does not take join the test rows."""
    task = development_task(*pair)
    target = task.problem.target
    positives = round(share * _SKEWED_POOL_ROWS)
    wanted = _SKEWED_POOL_ROWS - positives, positives
    pool = np.concatenate(
        [np.flatnonzero(task.pool_labels == label)[:size] for label, size in enumerate(wanted)]
    )
    rest = np.setdiff1d(np.arange(len(task.pool_labels)), pool)
    test_labels = np.concatenate([task.test_labels, task.pool_labels[rest]])
    weights = (np.array([1 - share, share]) / np.bincount(test_labels))[test_labels]
    problem = task.problem.replace(target=target[pool])
    return SkewedTask(
        problem,
        scipy.sparse.vstack([task.test, target[rest]]),
        test_labels,
        weights,
        task.pool_labels[pool],
    )
