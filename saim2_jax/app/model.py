"""The one model, of which the estimators and the commands are thin shells.

Its rows are checked documents, or a matrix if it has no featurizer. Nothing that this file imports
may load JAX or scikit-learn at its top, since those take longer than most predictions.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from saim2_jax.app.annotations import Annotations
from saim2_jax.app.cascade import SURE_OF_ENDS, Cascade
from saim2_jax.app.classes import ratings_of
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.predictor import Predictor
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.results import Shares
from saim2_jax.app.screening import Screen, Screened
from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.matrices import Kind, Matrix, has_entries
from saim2_jax.io.documents import Documents, is_blank, size_of, take
from saim2_jax.progress import Progress, silent


class Prediction(NamedTuple):
    """What a model says of some rows."""

    probabilities: np.ndarray  # [n, k]
    is_known: np.ndarray  # [n]: whether a row has an answer that means something
    features: Matrix | None  # [n, d], unless some rows left the cascade early
    screened: Screened  # A row without an answer has even probabilities.

    @property
    def classes(self) -> np.ndarray:
        """The place of each row's likeliest class, or -1 if it has no answer: `[n]`."""
        return np.where(self.screened.is_answered, self.probabilities.argmax(axis=1), -1)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """A featurizer and a classifier. `learning.py` makes one, and `serialization.py` stores it."""

    options: ModelOptions
    featurizer: Featurizer | None  # None if its rows are features already
    kind: Kind | None  # of the features, if that is known
    width: int  # of the features
    classes: tuple[Any, ...]  # in the order of the probabilities
    adapted: Predictor
    baseline: Predictor  # It learnt from the source alone.
    record: TrainingRecord
    findings: Mapping[str, Any]  # JSON, for the user to read
    warnings: list[str]
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)  # the user's own JSON
    cascade: Cascade | None = None
    screen: Screen | None = None  # Without one, it answers every row.
    rating_weights: np.ndarray | None = None  # [k], on the probabilities within a rating

    @property
    def was_adapted(self) -> bool:
        """False if it is its own baseline."""
        return self.adapted.method != self.baseline.method

    @property
    def target_shares(self) -> Shares | None:
        """Of the target that it was fitted on, if that could be counted."""
        if not (estimate := self.record.estimate):
            return None
        basis = "labels" if estimate.labels else "texts"
        return dataclasses.replace(
            Shares.of(estimate, self.classes, self.record.rows, basis),
            without_opinion=self.findings.get("without_opinion", 0),
            not_understood=self.findings.get("not_understood", 0),
        )

    def unadapted(self) -> Self:
        """The model that learnt from the source alone: what adaptation has to beat."""
        options, network = self.options, self.baseline.network
        if self.was_adapted or not str(options.method).endswith(".py"):
            is_default = self.was_adapted and self.baseline.method == "source_only"
            settings = None if is_default or not network else dict(network.settings)
            options = options._replace(method=self.baseline.method, settings=settings)
        annotations = self.record.annotations
        record = self.record._replace(
            learnt=np.union1d(self.record.learnt, annotations.hashes[annotations.is_labelled]),
            annotations=Annotations.none(len(self.classes)),
            estimate=None,
            margin=None,
            confusion=None,
        )
        return dataclasses.replace(
            self,
            options=options,
            adapted=self.baseline,
            record=record,
            findings={},
            warnings=[],
            cascade=None,
            rating_weights=None,
        )

    def features(self, rows: Documents, progress: Progress = silent) -> Matrix:
        """`[n, d]`.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        return self.featurizer.transform(rows, progress) if self.featurizer else rows

    def predict(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """Through the cascade, if it has one: an encoder reads only what the words leave to it.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        if not (self.cascade and len(rows)):
            return self.read(rows, progress)
        screened = self.screened(rows, progress)
        probabilities, exits = self.cascade.early_exits(screened.texts)
        is_known = np.ones(len(rows), bool)
        left = np.flatnonzero(~exits & screened.is_answered)
        if ends := self.cascade.ends(take(screened.texts, left), probabilities[left]):
            tried, (of_ends, _, _) = left[list(ends)], self._classify(list(ends.values()), progress)
            agrees = of_ends.argmax(axis=1) == probabilities[tried].argmax(axis=1)
            stands = agrees & (of_ends.max(axis=1) >= SURE_OF_ENDS)
            probabilities[tried[stands]], left = of_ends[stands], np.setdiff1d(left, tried[stands])
        if len(left):
            probabilities[left], is_known[left], _ = self._classify(
                take(screened.texts, left), progress
            )
        return self._answers(probabilities, is_known, None, screened)

    def read(self, rows: Documents, progress: Progress = silent) -> Prediction:
        """With all features of every row.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        screened = self.screened(rows, progress)
        return self._answers(*self._classify(screened.texts, progress), screened)

    def screened(self, rows: Documents, progress: Progress = silent) -> Screened:
        """Which rows it answers, as far as that is known before their features are.

        Args:
            rows: `n` documents.
            progress: Is told how the work goes.
        """
        if self.screen is None:
            return Screened.passing(rows, size_of(rows))
        return self.screen.apply(rows, progress)

    def _classify(
        self, rows: Documents, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray, Matrix]:
        features = self.features(rows, progress)
        is_known = has_entries(features)
        if self.featurizer:
            is_known &= ~np.array([is_blank(row) for row in rows], bool)
        return self.adapted.probabilities(features), is_known, features

    def _answers(
        self,
        probabilities: np.ndarray,
        is_known: np.ndarray,
        features: Matrix | None,
        screened: Screened,
    ) -> Prediction:
        if self.screen:
            screened = screened.with_unknown(~is_known)
            is_known = screened.is_answered
            probabilities[~is_known] = 1 / len(self.classes)
        return Prediction(probabilities, is_known, features, screened)

    def ratings(self, probabilities: np.ndarray) -> np.ndarray:
        """Σ_c p(c | row) · c, `[n]`, if the classes are numbers.

        Args:
            probabilities: `[n, k]`.
        """
        if (ratings := ratings_of(self.classes)) is None:
            raise InputError(
                "A rating takes three classes or more that are numbers, such as stars."
            )
        if self.rating_weights is not None:
            probabilities = probabilities * self.rating_weights
        return probabilities @ ratings / probabilities.sum(axis=1)
