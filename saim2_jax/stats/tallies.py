"""Weighted counts of yes and no in groups of sampled rows, such as those that speak of a theme."""

from typing import NamedTuple, Self

import numpy as np

from saim2_jax.stats.prediction_powered import wilson_interval


class Tally(NamedTuple):
    """Sums `[G, t]` over the rows that count, for G groups and t questions."""

    hits: np.ndarray  # Σ w y
    weights: np.ndarray  # Σ w
    squares: np.ndarray  # Σ w²

    @classmethod
    def of(
        cls,
        is_hit: np.ndarray,
        is_counted: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        count: int,
    ) -> Self:
        """From n rows.

        Args:
            is_hit: The y, `[n, t]`.
            is_counted: `[n, t]` or `[n, 1]`, whether a question is asked of a row.
            weights: The w, `[n]`: for how many rows each one stands.
            groups: `[n]`, from 0.
            count: G.
        """
        counted = np.broadcast_to(weights[:, None] * is_counted, is_hit.shape)
        sums = np.zeros((3, count, is_hit.shape[1]))
        for total, values in zip(sums, (counted * is_hit, counted, counted**2), strict=True):
            np.add.at(total, groups, values)
        return cls(*sums)

    @property
    def shares(self) -> np.ndarray:
        """0 where no row counts."""
        return (self.hits / self.weights.clip(1e-9)).clip(0, 1)

    @property
    def rows(self) -> np.ndarray:
        """Kish's effective sample sizes (Σ w)² / Σ w²; 0 where no row counts."""
        return np.where(self.weights > 1e-6, self.weights**2 / self.squares.clip(1e-9), 0)

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's at that `level`. It is from 0 to 1 where no row counts."""
        return wilson_interval(self.shares, self.rows.clip(1e-9), level)
