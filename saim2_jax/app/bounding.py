"""The rows that an encoder reads in `fit` and `adapt`, so that its work is bounded.

The sample is the start of `shuffled`, and the report looks at a shorter start of the same order.
"""

import logging

import numpy as np

from saim2_jax.app.marks import Marks
from saim2_jax.app.seen import fingerprints
from saim2_jax.io.documents import Documents

MOST_SOURCE_ROWS, MOST_TARGET_ROWS = 6_000, 10_000
_ROWS_OF_A_KIND = 100  # Of each class in each source, so that no rare one is lost.
_log = logging.getLogger(__name__)


def shuffled(rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)


def source_sample(labels: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """Places among the `[N]` rows, in their order."""
    order = shuffled(len(labels))
    kinds = np.unique(np.column_stack([labels, domains]), axis=0, return_inverse=True)[1][order]
    of_kinds = [order[kinds == kind][:_ROWS_OF_A_KIND] for kind in np.unique(kinds)]
    rows = np.unique(np.concatenate([order[:MOST_SOURCE_ROWS], *of_kinds]))
    _announce("source", len(rows), len(labels))
    return rows


def target_sample(texts: Documents, marks: Marks) -> tuple[Documents, Marks, np.ndarray]:
    """Random rows and all labelled ones; and the fingerprints of those that they stand for."""
    is_random = marks.is_drawn.copy()
    is_random[shuffled(len(texts))[:MOST_TARGET_ROWS]] = True
    rows = np.flatnonzero(is_random | marks.is_labelled)
    others = fingerprints([texts[row] for row in np.flatnonzero(marks.is_counted & ~is_random)])
    marks = marks._replace(is_counted=marks.is_counted & is_random)
    _announce("target", len(rows), len(texts))
    return [texts[row] for row in rows], marks.take(rows), others


def _announce(domain: str, sampled: int, rows: int) -> None:
    if sampled < rows:
        _log.info("The encoder reads %s of the %s's %s rows.", f"{sampled:,}", domain, f"{rows:,}")
