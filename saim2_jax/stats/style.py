"""How far each group's way of writing is from that of all rows, apart from their classes.

A model errs alike in groups that write alike, such as two months of one shop. The further apart
they are, the more of a gap in its predictions may be style alone.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

_WIDTH = 256  # Of a sketch. Ten thousand groups then take 20 MB.


def sketch(features: Any) -> np.ndarray:
    """`[n, width]`, with about the distances of the rows `[n, d]` (Charikar's count sketch)."""
    rows = features @ _folding(features.shape[1])
    return rows.toarray() if scipy.sparse.issparse(rows) else np.asarray(rows)


@functools.cache
def _folding(width: int) -> scipy.sparse.csr_array:
    columns, signs = np.arange(width), np.random.default_rng(0).choice([-1.0, 1.0], width)
    return scipy.sparse.csr_array((signs, (columns, columns % _WIDTH)))


class Styles(NamedTuple):
    """Sums over the rows' sketches x and their probabilities f."""

    sums: np.ndarray  # [groups, width]: Σ x
    squares: float  # Σ ‖x‖²
    with_scores: np.ndarray  # [k, width]: Σ f xᵀ

    def distances(self, rows: np.ndarray, scores: np.ndarray, products: np.ndarray) -> np.ndarray:
        """`[groups]`, given their `rows`, their Σ f `[groups, k]` and Σ f fᵀ over all `[k, k]`.

        It is ‖mean of x - B f in the group, less that in all rows‖, beyond its sampling error, in
        units of a row's distance from its own group. B is the regression within the groups.
        """
        means, mean_scores = self.sums / rows[:, None], scores / rows[:, None]
        across = self.with_scores - scores.T @ means
        ridge = 1e-4 * rows.sum() * np.eye(len(products))  # Probabilities add up to 1.
        slopes = np.linalg.solve(products - scores.T @ mean_scores + ridge, across)
        scatter = self.squares - np.sum(self.sums * means) - np.sum(slopes * across)
        variance = max(scatter, 1e-12) / max(rows.sum() - len(rows), 1)
        apart = means - mean_scores @ slopes
        apart -= rows @ apart / rows.sum()
        squared = np.sum(apart**2, axis=1) / variance - (1 / rows - 1 / rows.sum())
        return np.sqrt(squared.clip(0, 4))
