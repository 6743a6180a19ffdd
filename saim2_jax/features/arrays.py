"""Rows that are features already, taken as they are."""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from saim2_jax.features.contract import FeatureRequest, View
from saim2_jax.features.matrices import kind_of_numbers
from saim2_jax.io.documents import ARRAYS
from saim2_jax.progress import Progress, silent


@dataclasses.dataclass(frozen=True, eq=False)
class Arrays:
    """The featurizer that changes nothing."""

    name: ClassVar = "arrays"
    reads: ClassVar = ARRAYS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        """Whether the rows are arrays of numbers, and no other features were asked for.

        Args:
            request: The features that were asked for.
            form: The documents' form, as `form_of` names it.
        """
        return form == ARRAYS and request.is_default

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: np.ndarray, target: np.ndarray, progress: Progress
    ) -> tuple[Self, View]:
        """The featurizer, and both domains as they are.

        Args:
            request: Not used.
            source: `[N, d]`, the source's rows.
            target: `[M, d]`, the target's.
            progress: Not used.
        """
        return cls(), View(kind_of_numbers(source, target), source, target)

    def transform(self, rows: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """Returns the rows unchanged.

        Args:
            rows: `[n, d]`.
            progress: Not used.
        """
        return rows

    def describe(self) -> str:
        """The features, as a message names them."""
        return "the given features"
