"""What a model keeps of the rows that it was fitted on: hashes and sums, and never a text."""

from typing import NamedTuple

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.features.distance import Centroid, distance
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.stats.estimates import Estimate


class TrainingRecord(NamedTuple):
    """Without labels, a file's shares are a count with the `margin`, or corrected by `confusion`.

    With neither, the model holds no estimate of its errors.
    """

    learnt: np.ndarray  # the hashes of other rows whose labels it has learnt, such as the source's
    target: np.ndarray  # the distinct hashes of its target
    rows: int  # of that target
    annotations: Annotations  # of that target
    centroid: Centroid | None = None  # of the target, or else of the source; in the first view
    estimate: Estimate | None = None  # of the target's class shares
    margin: float | None = None  # how far off its threshold may be, in logits
    confusion: np.ndarray | None = None  # [k, k]: its mean probabilities for each class there
    needs_labels: bool = False  # Its features cannot read the target's language.

    def has_learnt(self, hashes: np.ndarray) -> np.ndarray:
        """Which rows cannot score the model, since it has learnt their labels: `[n]`.

        Args:
            hashes: `[n]`.
        """
        labelled = self.annotations.hashes[self.annotations.is_labelled]
        return np.isin(hashes, self.learnt) | np.isin(hashes, labelled)

    def knows_by_heart(self, hashes: np.ndarray) -> bool:
        """Whether it has learnt a sample's labels, and kept no out-of-fold probabilities for them.

        A few of the texts may be like its own by chance.

        Args:
            hashes: Of the sample, `[n]`.
        """
        kept = self.annotations.hashes[~np.isnan(self.annotations.probabilities).any(axis=1)]
        return np.sum(self.has_learnt(hashes) & ~np.isin(hashes, kept)) > 0.1 * len(hashes)

    def first_view(self, features: Matrix) -> Matrix:
        """The columns by which rows are compared.

        Args:
            features: `[n, d]`.
        """
        return features[:, : len(self.centroid.sums)] if self.centroid else features

    def distance_to(self, features: Matrix, kind: Kind | None) -> float | None:
        """How far other rows are from its own: 0 if alike, 1 if unrelated; None if unknown.

        Args:
            features: Of those rows, `[n, d]`.
            kind: What the model's features are.
        """
        if self.centroid is None or kind is None:
            return None
        return distance(self.centroid, Centroid.of(self.first_view(features), kind), kind)
