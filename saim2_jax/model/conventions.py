"""What both estimators do for scikit-learn's and skada's tools."""

import dataclasses
import traceback
import warnings
from collections.abc import Sized
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d

from saim2_jax.errors import InputError

_MOST_REPEATS = 10  # Of a row, on average.


@dataclasses.dataclass(frozen=True)
class Unsplit:
    """Wraps `X_target`, `y_target` or `hand_picked`, so that every fold gets all of it.

    scikit-learn's cross-validation cuts any argument that happens to be as long as `X`.
    """

    rows: Any


def unwrapped(argument: Any) -> Any:
    return argument.rows if isinstance(argument, Unsplit) else argument


def whole_target(argument: Any, source_rows: int) -> Any:
    shape = getattr(argument, "shape", None) or [
        len(argument) if isinstance(argument, Sized) else 0
    ]
    # Only the caller's name can tell a target that was cut from one that is as long by chance.
    if shape[0] == source_rows and any(
        f.name == "_fit_and_score" for f in traceback.extract_stack()
    ):
        warnings.warn(
            "X_target is as long as this fold of X, so cross-validation has probably cut it too. "
            "Give X_target=saim2_jax.Unsplit(...) to adapt to all of it.",
            stacklevel=3,
        )
    return unwrapped(argument)


def weighted_rows(sample_weight: Any, is_source: np.ndarray) -> np.ndarray:
    """The source's rows, repeated by their weights: exactly for small whole numbers."""
    weights = np.asarray(sample_weight, np.float64)
    weights = weights[is_source] if weights.shape == is_source.shape else np.array([np.nan])
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must be {len(is_source)} finite numbers, none below 0.")
    if not weights.any():
        raise InputError("sample_weight is zero everywhere, and some weight must be above zero.")
    if (weights % 1).any() or weights.mean() > _MOST_REPEATS:
        weights = weights * (2 / weights.mean())
    return np.repeat(
        np.arange(len(weights)), np.diff(np.floor(weights.cumsum() + 0.5), prepend=0).astype(int)
    )


class AdaptingClassifier(ClassifierMixin, BaseEstimator):
    settings: Any

    def set_params(self, **params: Any) -> Self:
        """Also takes one setting at a time, as in `settings__tau=0.9`."""
        prefix = "settings__"
        single = {
            name.removeprefix(prefix): params.pop(name)
            for name in [*params]
            if name.startswith(prefix)
        }
        super().set_params(**params)
        if single:
            self.settings = {**(self.settings or {}), **single}
        return self

    def predict_log_proba(self, X: Any, **options: Any) -> np.ndarray:
        """`[n, classes]`."""
        return np.log(np.maximum(self.predict_proba(X, **options), np.finfo(float).tiny))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sample_domain: Any = None,
        allow_source: bool = True,
    ) -> float:
        """Accuracy, from 0 to 1, on the rows that have labels.

        Beside source rows, those with a negative `sample_domain` have none. Nor, after a fit with
        `sample_domain`, have rows whose `y` is no class.
        """
        predicted, y = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight, sample_domain)
        scored = np.ones(len(y), bool)
        if sample_domain is not None and (is_source := column_or_1d(sample_domain) >= 0).any():
            scored = is_source
        elif getattr(self, "_had_masked_labels", False):
            classes = set(self.classes_.tolist())
            scored = scored & [label in classes for label in y.tolist()]
        if not scored.any():
            raise InputError("y has no label of a class to score by.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        from sklearn.metrics import accuracy_score  # Slow to import.

        return accuracy_score(y[scored].tolist(), predicted[scored].tolist(), sample_weight=weights)
