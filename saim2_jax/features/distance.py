"""What a set of rows is like on average, and how far two such sets are apart.

The distance compares their term frequencies or their mean vectors, beyond what chance would give.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from saim2_jax.features.matrices import Kind, Matrix, values_of

# Domains as unlike as films and drugs are about this far apart, before scaling.
_UNRELATED = {"terms": 0.4, "embeddings": 1.0}
_FEWEST_ROWS = 10
FAR = 0.45  # Two kinds of product are usually further apart, and two samples of one are not.


class Centroid(NamedTuple):
    """The sums from which a set of rows' mean and scatter follow."""

    rows: np.ndarray  # []
    sums: np.ndarray  # [d]; of terms, how many rows have each
    squares: np.ndarray  # []

    @classmethod
    def of(cls, matrix: Matrix, kind: Kind) -> "Centroid":
        """The centroid of those rows.

        Args:
            matrix: `[n, d]`.
            kind: What its columns are.
        """
        matrix = matrix != 0 if kind == "terms" else matrix
        matrix = matrix.astype(np.float64) if scipy.sparse.issparse(matrix) else matrix
        values = values_of(matrix).ravel()
        sums = np.ravel(matrix.sum(axis=0, dtype=np.float64))
        return cls(np.array(matrix.shape[0]), sums, np.einsum("i,i", values, values, dtype="f8"))

    def moved_to(self, mean: np.ndarray) -> "Centroid":
        """The centroid of the same embeddings, all shifted alike.

        Args:
            mean: Their new mean, `[d]`.
        """
        scatter = self.squares - self.sums @ self.sums / self.rows
        return Centroid(self.rows, self.rows * mean, scatter + self.rows * mean @ mean)


def distance(one: Centroid, other: Centroid, kind: Kind) -> float:
    """About 0 for two samples of one domain, whatever their sizes, and 1 for unrelated domains.

    Args:
        one: Of some rows.
        other: Of other rows, with the same columns.
        kind: What those columns are.
    """
    if min(one.rows, other.rows) < _FEWEST_ROWS:
        return 0.0
    measure = _between_terms if kind == "terms" else _between_means
    return max(measure(one, other), 0.0) / _UNRELATED["terms" if kind == "terms" else "embeddings"]


def _between_terms(one: Centroid, other: Centroid) -> float:
    """The total variation between the terms' frequencies, beyond that of a random division."""
    counts = (one.sums + other.sums).astype(np.int64)
    if not (one.sums.any() and other.sums.any()):
        return 1.0

    def overlap(first: np.ndarray) -> float:
        return np.minimum(*(part / max(part.sum(), 1) for part in (first, counts - first))).sum()

    by_chance = np.random.default_rng(0).binomial(counts, one.sums.sum() / counts.sum())
    return float(1 - overlap(one.sums) / max(overlap(by_chance), 1e-12))


def _between_means(one: Centroid, other: Centroid) -> float:
    """‖μ - μ'‖ beyond its sampling error, in units of a row's distance from its own mean."""
    means = [each.sums / each.rows for each in (one, other)]
    scatter = one.squares - one.sums @ means[0] + other.squares - other.sums @ means[1]
    variance = max(scatter / (one.rows + other.rows - 2), 1e-12)
    squared = np.sum((means[0] - means[1]) ** 2) / variance - 1 / one.rows - 1 / other.rows
    return float(np.sqrt(max(squared, 0)))
