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
    name: ClassVar = "arrays"
    reads: ClassVar = ARRAYS

    @staticmethod
    def serves(request: FeatureRequest, form: str) -> bool:
        return form == ARRAYS and request.is_default

    @classmethod
    def fit(
        cls, request: FeatureRequest, source: np.ndarray, target: np.ndarray, progress: Progress
    ) -> tuple[Self, View]:
        return cls(), View(kind_of_numbers(source, target), source, target)

    def transform(self, rows: np.ndarray, progress: Progress = silent) -> np.ndarray:
        return rows

    def describe(self) -> str:
        return "the given features"
