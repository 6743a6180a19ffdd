"""How far each group's way of writing is from that of all rows, apart from their classes.

A model errs alike in groups that write alike, such as two months of one shop. The further apart
they are, the more of a gap in its predictions may be style alone.
"""

from typing import Any

import numpy as np
import scipy.sparse

_WIDTH = 256  # Of a sketch of the features. Ten thousand groups then take 20 MB.


def style_distances(features: Any, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """‖the mean of x - f B in a group, less that in all rows‖, for each group: `[G]`.

    B is the regression of x on f within the groups. Only what exceeds the sampling error counts,
    in units of a row's distance from its own group.

    Args:
        features: The x, `[n, d]`, sparse or dense.
        probabilities: The f, `[n, k]`.
        groups: Each row's group from 0, `[n]`. Every group has a row.
    """
    sketches, rows = _sketch(features), np.bincount(groups)
    means, mean_scores = (
        sum_by(groups, each) / rows[:, None] for each in (sketches, probabilities)
    )
    sketches -= means[groups]
    scores = probabilities - mean_scores[groups]
    across = scores.T @ sketches
    ridge = 1e-4 * len(groups) * np.eye(scores.shape[1])  # Probabilities add up to 1.
    slopes = np.linalg.solve(scores.T @ scores + ridge, across)
    scatter = np.einsum("ij,ij", sketches, sketches, dtype=np.float64) - np.sum(slopes * across)
    variance = max(scatter, 1e-12) / max(len(groups) - len(rows), 1)
    apart = means - mean_scores @ slopes
    apart -= rows @ apart / len(groups)
    squared = np.sum(apart**2, axis=1) / variance - (1 / rows - 1 / len(groups))
    return np.sqrt(squared.clip(0, 4))


def sum_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each group's sum, `[G, d]`.

    Args:
        groups: Each row's group from 0, `[n]`.
        values: `[n, d]`.
    """
    rows = np.arange(len(groups))
    return scipy.sparse.csr_array((np.ones(len(groups)), (groups, rows))) @ values


def _sketch(features: Any) -> np.ndarray:
    """`[n, width]`, with about the distances of the rows `[n, d]` (Charikar's count sketch)."""
    columns = np.arange(features.shape[1])
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(columns))
    rows = features @ scipy.sparse.csr_array((signs, (columns, columns % _WIDTH)))
    return rows.toarray() if scipy.sparse.issparse(rows) else np.asarray(rows)
