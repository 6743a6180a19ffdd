"""What both estimators share: a `Model` behind the ways of scikit-learn and skada."""

import copy
import dataclasses
import traceback
from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.classes import one_column
from saim2_jax.app.counting import count_shares, predict_sample, with_probabilities
from saim2_jax.app.making import adapted_model, new_model
from saim2_jax.app.model import Model, Prediction
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.results import Shares
from saim2_jax.app.scoring import score_model
from saim2_jax.app.shares import Predictions
from saim2_jax.errors import InputError
from saim2_jax.io.crossed_groups import Grouping
from saim2_jax.io.documents import Documents, non_blank_rows, size_of, take
from saim2_jax.progress import Progress, silent
from saim2_jax.stats.evaluation import Evaluation

_MOST_REPEATS = 10  # Of a row, on average.


@dataclasses.dataclass(frozen=True)
class Unsplit:
    """Wraps `X_target`, or what goes with its rows, so that every fold gets all of it.

    scikit-learn's cross-validation cuts any argument that happens to be as long as `X`.
    """

    rows: Any


def unwrapped(argument: Any) -> Any:
    """The rows themselves.

    Args:
        argument: An `Unsplit`, or anything else.
    """
    return argument.rows if isinstance(argument, Unsplit) else argument


def whole_target(X: Any, X_target: Any) -> Any:
    """`X_target`, unless cross-validation has cut it, as it cuts all that is as long as `X`.

    Args:
        X: As `fit` got it.
        X_target: As `fit` got it.
    """
    if X_target is not None and _length(X_target) == _length(X) and _is_in_cross_validation():
        raise InputError(
            "X_target is as long as X, so cross-validation cuts it into folds too. Give "
            "X_target=saim2_jax.Unsplit(...), and y_target likewise, to adapt to all of it."
        )
    return unwrapped(X_target)


def _is_in_cross_validation() -> bool:
    """scikit-learn tells an estimator nothing of its folds, so only the callers can show it."""
    from sklearn.model_selection import cross_validate  # Slow to import.

    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return cross_validate.__module__ in callers


def grouped(
    by: Any, rows: int, period: str | None, day_first: bool | None, finds_dates: bool = False
) -> tuple[Grouping | None, list[Hashable] | None]:
    """The grouping and each row's key, or None for both.

    Args:
        by: A column, or a dictionary or a frame of two.
        rows: How long a column must be.
        period: For a column of dates.
        day_first: Whether 01/02/2024 is in February; None if the dates must show it.
        finds_dates: Whether dates go by month without a `period`, as in the commands. Otherwise
            the groups' names are the values as they were given, by which a program looks them up.
    """
    if by is None and period is None:
        return None, None
    columns = by if isinstance(by, Mapping) or hasattr(by, "columns") else {"group": by}
    cells = {} if by is None else {str(n): one_column(columns[n], "by", rows) for n in columns}
    grouping = Grouping.as_given(list(cells))
    if period or finds_dates:
        grouping = Grouping.of(cells, period, day_first)
    return grouping, list(map(grouping.key, zip(*cells.values(), strict=True)))


def _length(argument: Any) -> int | None:
    shape = getattr(argument, "shape", None)
    return shape[0] if shape else len(argument) if isinstance(argument, Sized) else None


def weighted_rows(sample_weight: Any, is_source: np.ndarray) -> np.ndarray:
    """The source's rows, repeated by their weights: exactly for small whole numbers.

    Args:
        sample_weight: One for each row.
        is_source: For each row, whether it is of the source.
    """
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
    """A subclass says what its rows are, and how it is fitted."""

    settings: Any
    model_: Model
    _had_masked_labels = False

    def _rows(self, X: Any, name: str) -> Documents:
        """Checked, for the fitted model."""
        raise NotImplementedError

    def _prediction(self, X: Any, progress: Progress) -> Prediction:
        return self._fitted().predict(self._rows(X, "X"), progress)

    def _become(self, model: Model) -> Self:
        """The estimator that was fitted so."""
        self.model_, self.classes_ = model, np.sort(model.classes)
        self.method_, self.shares_ = model.adapted.method, model.target_shares
        self.findings_, self.warnings_ = model.findings, model.warnings
        return self

    def _with(self, model: Model) -> Self:
        """A copy, with that model and its options."""
        options = {name: getattr(model.options, name) for name in self.get_params()}
        return copy.copy(self).set_params(**options)._become(model)

    def _fit(
        self,
        source: Documents,
        y: np.ndarray,
        domains: np.ndarray,
        target: Documents,
        y_target: Any,
        progress: Progress,
        **how_chosen: Any,
    ) -> Self:
        """From checked rows. `how_chosen` are the last arguments of `Annotations.of`."""
        options = ModelOptions(**self.get_params())
        given = {name: unwrapped(value) for name, value in how_chosen.items()}
        model = new_model(
            options, source, y, domains, target, progress, unwrapped(y_target), **given
        )
        return self._become(model)

    def _predict_sample(
        self,
        rows: Documents,
        keys: Sequence[Hashable] | None,
        y: Any = None,
        skipped: Any = False,
        progress: Progress = silent,
    ) -> Predictions:
        """As `counting.predict_sample`, of checked rows that may be empty texts."""
        model, kept = self._fitted(), non_blank_rows(rows)
        given = Annotations.of(rows, y, model.classes, "y", skipped=skipped).among(kept)
        rows, keys = take(rows, kept), keys and [keys[row] for row in kept]
        given = with_probabilities(model, given, rows)
        return predict_sample(model, [(rows, keys)], given, progress)

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _in_order(self, probabilities: np.ndarray) -> np.ndarray:
        """The model's columns, as `classes_` has them."""
        return probabilities[:, np.argsort(self.model_.classes)]

    def adapt(
        self,
        X_target: Any,
        y_target: Any = None,
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        skipped: Any = False,
        uncounted: Any = False,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """A new classifier for `X_target`, from this one alone. This one stays as it is.

        Args:
            X_target: The new domain's rows, 20 or more.
            y_target, hand_picked, sifted, skipped, uncounted, progress: As for `fit`.
            settings: Of `self_training`, which adapts a model of any method.
        """
        model = adapted_model(
            self._fitted(),
            self._rows(X_target, "X_target"),
            settings,
            progress,
            unwrapped(y_target),
            hand_picked=unwrapped(hand_picked),
            sifted=sifted,
            skipped=unwrapped(skipped),
            uncounted=unwrapped(uncounted),
        )
        return self._with(model)

    def unadapted(self) -> Self:
        """The fitted classifier that learnt from the source alone: what adaptation has to beat."""
        return self._with(self._fitted().unadapted())

    def predict_rating(self, X: Any) -> np.ndarray:
        """The expected rating of each row, `[n]`, if the classes are numbers such as stars.

        It is NaN for a text that gets no class.

        Args:
            X: The rows.
        """
        found = self._prediction(X, silent)
        ratings = self._fitted().ratings(found.probabilities)
        return np.where(found.screened.is_answered, ratings, np.nan)

    def shares(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = None,
        period: str | None = None,
        day_first: bool | None = None,
        skipped: Any = False,
    ) -> Shares:
        """Each class's share of the rows, with an interval. Empty texts are not counted.

        Args:
            X: The rows.
            y: Labels for a random sample of them, and None for the others.
            by: Each row's group; or a dictionary or a frame of two such columns.
            period: By which a column of dates is grouped, as in `saim2 shares`.
            day_first: Whether 01/02/2024 is in February; None if the dates must show it.
            skipped: As for `fit`.
        """
        model, rows = self._fitted(), self._rows(X, "X")
        grouping, keys = grouped(by, size_of(rows), period, day_first)
        return count_shares(model, self._predict_sample(rows, keys, y, skipped), grouping)

    def evaluate(self, X: Any, y: Any, *, progress: Progress = silent) -> Evaluation:
        """Scores it beside the unadapted model, on the rows whose labels it has not learnt.

        Args:
            X: The rows.
            y: A label or None for each.
            progress: As for `fit`.
        """
        return score_model(self._fitted(), self._rows(X, "X"), y, progress)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def set_params(self, **params: Any) -> Self:
        """Also takes one setting at a time, as in `settings__tau=0.9`.

        Args:
            params: By their names.
        """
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
        """The logarithm of `predict_proba`, `[n, classes]`.

        Args:
            X: The rows.
            options: As for `predict_proba`.
        """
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
        """Accuracy, from 0 to 1, on the rows that have labels. One that gets no class is wrong.

        Args:
            X: The rows.
            y: Their labels. After a fit with `sample_domain`, one that is no class is left out.
            sample_weight: Of each row.
            sample_domain: If any row's is 0 or more, those with a negative one are left out.
            allow_source: skada gives it, and it changes nothing.
        """
        predicted, y = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight, sample_domain)
        scored = np.ones(len(y), bool)
        if sample_domain is not None and (is_source := column_or_1d(sample_domain) >= 0).any():
            scored = is_source
        elif self._had_masked_labels:
            classes = set(self.classes_.tolist())
            scored = scored & [label in classes for label in y.tolist()]
        if not scored.any():
            raise InputError("y has no label of a class to score by.")
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        is_answered = scored & [label is not None for label in predicted.tolist()]
        if not is_answered.any():
            return 0.0
        from sklearn.metrics import accuracy_score  # Slow to import.

        both = y[is_answered].tolist(), predicted[is_answered].tolist()
        right = accuracy_score(*both, normalize=False, sample_weight=weights[is_answered])
        return float(right / weights[scored].sum())
