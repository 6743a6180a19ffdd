"""The tasks on which settings are chosen. They share no domain with any reported task."""

import functools
from typing import NamedTuple

import numpy as np

from saim2_jax.data.benchmarks.fdu_mtl import FDU_MTL
from saim2_jax.data.benchmarks.locations import DataFiles
from saim2_jax.data.tfidf import fit_tfidf
from saim2_jax.methods.problem import Matrix, Problem

# Each of fdu_mtl's development domains of product reviews is once a source and once a target.
_CYCLE = ("apparel", "music", "baby", "software", "toys_games", "magazines", "camera_photo")
PAIRS = tuple(zip(_CYCLE, _CYCLE[1:] + _CYCLE[:1], strict=True))
_ROWS = 1500  # What every domain has, so that all tasks share their compilations.
_TERMS = 5000  # As in amazon5k.


class DevelopmentTask(NamedTuple):
    problem: Problem
    pool_labels: np.ndarray
    test: Matrix
    test_labels: np.ndarray


@functools.cache
def development_task(source_domain: str, target_domain: str) -> DevelopmentTask:
    """Shaped like amazon5k: the pool is the target's balanced training split, unlabelled."""
    files = DataFiles(FDU_MTL, None)
    source, pool = (
        split.take(np.random.default_rng(0).permutation(split.size)[:_ROWS])
        for split in (files.read(source_domain, "source"), files.read(target_domain, "source"))
    )
    test = files.read(target_domain, "test")
    assert source.labels is not None and pool.labels is not None and test.labels is not None
    tfidf, source_rows, pool_rows = fit_tfidf(source.documents, pool.documents, max_terms=_TERMS)
    problem = Problem(source_rows, source.labels, pool_rows, FDU_MTL.classes)
    return DevelopmentTask(problem, pool.labels, tfidf.transform(test.documents), test.labels)
