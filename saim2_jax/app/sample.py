"""Labelled rows, known by their fingerprints, and which of them may measure a file's shares."""

from typing import NamedTuple

import numpy as np

from saim2_jax.stats.prediction_powered import SKIPPED

_EVEN_ERRORS = 3.0  # Standard errors.


class Sample(NamedTuple):
    prints: np.ndarray  # [n]
    labels: np.ndarray  # [n]; `SKIPPED` for a row that was drawn and left blank
    probabilities: np.ndarray  # [n, k]: the model's, had it not learnt from the row
    is_random: np.ndarray  # [n]
    is_sifted: np.ndarray  # [n]: from a draw that lost its rows of some kind, such as neutral ones

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample._make(column[rows] for column in self)

    def joined(self, other: "Sample") -> "Sample":
        return Sample._make(map(np.concatenate, zip(self, other, strict=True)))

    @property
    def labelled(self) -> int:
        return int(np.sum(self.labels != SKIPPED))

    def in_place_of(self, prints: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """`[n, k]`, with its own for its rows: a model is too sure of what it has learnt."""
        if not len(self.prints):
            return probabilities
        order = np.argsort(self.prints)
        rows = order[np.searchsorted(self.prints, prints, sorter=order).clip(max=len(order) - 1)]
        is_own = (self.prints[rows] == prints)[:, None]
        return np.where(is_own, self.probabilities[rows], probabilities).astype(probabilities.dtype)

    def beside(self, later: "Sample") -> "Sample":
        """Those of its rows that `later` does not give again, perhaps with another label.

        A short text may be in two samples by chance, and then counts in both.
        """
        is_again = np.isin(self.prints, later.prints)
        share = is_again.sum() / max(min(len(self.prints), len(later.prints)), 1)
        return self.take(~is_again) if share > 0.5 else self


def drawn_from_here(is_found: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`[n]`: the rows that were found in a file, and of whose draw at least half were.

    Another month's sample shares a few texts such as "Great!" with it, and those are no sample.
    """
    found, sizes = np.bincount(draws, is_found), np.bincount(draws)
    return is_found & (2 * found >= sizes)[draws]


def is_even(is_own: np.ndarray, share: float) -> bool:
    """Whether a sample has about its due of a model's own target, which has that `share`."""
    rows = len(is_own)
    return abs(is_own.sum() - rows * share) <= _EVEN_ERRORS * (rows * share * (1 - share)) ** 0.5


def is_by_heart(is_learnt: np.ndarray) -> bool:
    """Whether a model has learnt from this sample, and not just from a few texts like its own."""
    return bool(is_learnt.sum() > 0.1 * len(is_learnt))


def among(prints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """As `np.isin`, but `known` is sorted, and may be long at no cost."""
    return np.searchsorted(known, prints) != np.searchsorted(known, prints, "right")


def as_the_network_would(teacher: np.ndarray, network: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For the `rows` that it was taught, what the network would have said otherwise, `[n, k]`.

    `teacher` `[M, k]` is out of fold on every row. The others show how the network differs from it,
    and a linear map keeps their mean, which is what an estimate of the shares compares.
    """
    others, gaps = teacher[~rows].astype(np.float64), (network - teacher)[~rows]
    change = np.linalg.solve(others.T @ others + 0.01 * np.eye(teacher.shape[1]), others.T @ gaps)
    return np.where(rows[:, None], (teacher + teacher @ change).clip(0, 1), network)
