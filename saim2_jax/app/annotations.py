"""What the user says of some rows of a file: their labels, and how they were chosen."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from saim2_jax.app.classes import class_places, one_column
from saim2_jax.app.hashes import NOT_FOUND, hashes_of
from saim2_jax.features.problem import TargetLabels
from saim2_jax.io.documents import Documents, size_of, take
from saim2_jax.stats.prediction_powered import SKIPPED

_EVEN_ERRORS = 3.0  # Standard errors.


class Annotations(NamedTuple):
    """A table of the annotated rows. Each column is `[n]` but the last."""

    rows: np.ndarray  # places among the documents that came with the table, or `NOT_FOUND`
    hashes: np.ndarray
    labels: np.ndarray  # places among the classes; `SKIPPED` for a row that was left blank
    is_random: np.ndarray  # Only rows that were drawn at random may measure anything.
    is_sifted: np.ndarray  # Its draw lost the rows of some kind, such as the neutral ones.
    is_counted: np.ndarray  # False for a row from elsewhere, which only teaches
    draws: np.ndarray  # Rows that were drawn together have the same number.
    # [n, k], of a model that has not learnt the row's label; NaN if there is no such model.
    probabilities: np.ndarray

    @classmethod
    def of(
        cls,
        documents: Documents,
        y: Any,
        classes: Sequence[Any],
        name: str = "y_target",
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        skipped: Any = False,
        uncounted: Any = False,
    ) -> "Annotations":
        """The table that an estimator's arguments stand for.

        Args:
            documents: The rows, annotated or not.
            y: A label or None for each row; or None for all.
            classes: What the labels may be.
            name: Of the labels' argument, for a message.
            hand_picked: For all rows or for each, whether it was not drawn at random.
            sifted: Whether rows of no class were left out of the sample.
            skipped: For each row, whether it was drawn and left without a label.
            uncounted: For each row, whether it is from elsewhere.
        """
        size = size_of(documents)

        def mask(values: Any, name: str) -> np.ndarray:
            values = values if np.isscalar(values) else one_column(values, name, size)
            return np.broadcast_to(np.array(values, bool), size)

        labels = np.full(size, SKIPPED) if y is None else class_places(y, name, size, classes)
        is_counted = ~mask(uncounted, "uncounted")
        is_random = (labels != SKIPPED) | mask(skipped, "skipped")
        is_random &= is_counted & ~mask(hand_picked, "hand_picked")
        rows = np.flatnonzero((labels != SKIPPED) | is_random | ~is_counted)
        return cls(
            rows=rows,
            hashes=hashes_of(take(documents, rows)),
            labels=labels[rows].astype(np.int32),
            is_random=is_random[rows],
            is_sifted=is_random[rows] & sifted,
            is_counted=is_counted[rows],
            draws=np.zeros(len(rows), int),
            probabilities=np.full((len(rows), len(classes)), np.nan),
        )

    @classmethod
    def none(cls, classes: int) -> "Annotations":
        """An empty table.

        Args:
            classes: How many there are.
        """
        return cls.of([], None, range(classes))

    @property
    def is_labelled(self) -> np.ndarray:
        """`[n]`."""
        return self.labels != SKIPPED

    @property
    def label_count(self) -> int:
        """How many rows have a label."""
        return int(self.is_labelled.sum())

    def take(self, chosen: np.ndarray) -> "Annotations":
        """Some of its rows.

        Args:
            chosen: Their places in the table, or a mask.
        """
        return Annotations._make(column[chosen] for column in self)

    def joined(self, other: "Annotations") -> "Annotations":
        """Both tables, this one first.

        Args:
            other: With the same classes.
        """
        return Annotations._make(map(np.concatenate, zip(self, other, strict=True)))

    def among(self, kept: np.ndarray) -> "Annotations":
        """The table for some of the documents.

        Args:
            kept: The places of the documents that stay, in rising order.
        """
        staying = self.take(np.isin(self.rows, kept))
        return staying._replace(rows=np.searchsorted(kept, staying.rows))

    def only_teaching(self) -> Self:
        """The same labels, of which none measures anything."""
        return self._replace(is_random=np.zeros_like(self.is_random))

    def target_labels(self) -> TargetLabels | None:
        """What a method may learn from, if there is any label."""
        every_row = TargetLabels(self.rows.astype(np.int32), self.labels, self.is_random)
        return every_row.take(self.is_labelled)

    def not_in(self, later: "Annotations") -> "Annotations":
        """Those of its rows that are not given again, perhaps with another label.

        A short text may be in two samples by chance, and then counts in both.

        Args:
            later: The table that may repeat this one.
        """
        is_again = np.isin(self.hashes, later.hashes)
        share = is_again.sum() / max(min(len(self.hashes), len(later.hashes)), 1)
        return self.take(~is_again) if share > 0.5 else self

    def drawn_from_here(self, places: np.ndarray) -> np.ndarray:
        """Which rows were found in a file, along with at least half of their draw: `[n]`.

        Another month's sample shares a few texts such as "Great!" with it, and those are no sample.

        Args:
            places: Of its rows in the file, from `locate`.
        """
        is_found = places != NOT_FOUND
        found, sizes = np.bincount(self.draws, is_found), np.bincount(self.draws)
        return is_found & (2 * found >= sizes)[self.draws]

    def out_of_fold(self, hashes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """A model's probabilities with the table's for its rows, since it is too sure of those.

        Args:
            hashes: Of some rows, `[m]`.
            probabilities: The model's on them, `[m, k]`.
        """
        known = self.take(~np.isnan(self.probabilities).any(axis=1))
        order, is_known = np.argsort(known.hashes), np.isin(hashes, known.hashes)
        places = order[np.searchsorted(known.hashes, hashes[is_known], sorter=order)]
        replaced = probabilities.astype(np.float64)
        replaced[is_known] = known.probabilities[places]
        return replaced


def is_even(is_inside: np.ndarray, share: float) -> bool:
    """Whether a sample has about its due of one part of a file.

    Args:
        is_inside: For each row of the sample, whether it is of that part.
        share: The part's share of the file.
    """
    rows, share = len(is_inside), min(share, 1)
    error = (rows * share * (1 - share)) ** 0.5
    return abs(is_inside.sum() - rows * share) <= _EVEN_ERRORS * error + 1e-6
