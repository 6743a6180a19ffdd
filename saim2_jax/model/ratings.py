"""The expected rating, where the classes are numbers such as stars."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from saim2_jax.data.labels import label_key, label_text
from saim2_jax.data.tables.table import as_number
from saim2_jax.errors import InputError


def ratings_of(classes: Sequence[Any]) -> np.ndarray | None:
    """`[k]`, if the classes are three numbers or more. Two are mostly codes, such as 0 and 1."""
    numbers = [as_number(label_key(label_text(name))) for name in classes]
    return None if len(numbers) < 3 or None in numbers else np.array(numbers, np.float64)


def expected_ratings(
    probabilities: np.ndarray, classes: Sequence[Any], findings: Mapping[str, Any]
) -> np.ndarray:
    """Σ_c p(c | row) · c, `[n]`, from probabilities `[n, k]` in the order of `classes`."""
    if (ratings := ratings_of(classes)) is None:
        raise InputError("A rating takes three classes or more that are numbers, such as stars.")
    offsets = [findings.get("rating_offsets", {}).get(str(name), 0) for name in classes]
    weighted = probabilities * np.exp(offsets)
    return weighted @ ratings / weighted.sum(axis=1)
