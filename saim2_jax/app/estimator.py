"""The scikit-learn estimator, for feature matrices."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from saim2_jax.app.classes import decisions
from saim2_jax.app.conventions import AdaptingClassifier, whole_target
from saim2_jax.app.model import Model
from saim2_jax.app.options import DEFAULT_SEEDS, SAIM2_PLUS
from saim2_jax.app.validation import checked_matrix, split_domains
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.progress import Progress, silent


class SAIM2Classifier(AdaptingClassifier):
    """A classifier that learns from a labelled source domain and adapts to an unlabelled target.

    Args:
        method: The name of the adaptation method, or the path of a Python file that defines one.
        settings: The method's settings that are not to have their defaults, as in `{"tau": 0.9}`.
        seeds: How many networks to train. Their probabilities are averaged.
        random_state: The first network's seed; a `RandomState` or None draws one.
        kind: What the columns are: "terms" such as word counts, or "embeddings", which stands for
            any other numbers. None takes features that are mostly 0 and never negative for terms.
        middle_class: The label of a class between the source's two, which the source lacks.

    Attributes:
        classes_: The labels, sorted. They name the columns of `predict_proba`.
        method_: The method that was used; "source_only" if there was too little to adapt to.
        warnings_: What went less than well, in words. These are logged too.
        findings_: What the method estimated from the data, and with random target labels the
            cross-validated `target_scores`.
        shares_: The target's class shares with their intervals, or None if it had too few rows.
    """

    # With scikit-learn's metadata routing on, as under skada, these arrive without a request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("X_target", "y_target", "hand_picked", "sample_domain", "sample_weight"), True
    )
    __metadata_request__predict: ClassVar = {"sample_domain": True, "allow_source": True}
    __metadata_request__predict_proba: ClassVar = {"sample_domain": True, "allow_source": True}
    __metadata_request__score: ClassVar = dict.fromkeys(
        ("sample_domain", "sample_weight", "allow_source"), True
    )

    def __init__(
        self,
        method: str = SAIM2_PLUS,
        *,
        settings: Mapping[str, Any] | None = None,
        seeds: int = DEFAULT_SEEDS,
        random_state: int | np.random.RandomState | None = 0,
        kind: Kind | None = None,
        middle_class: Any = None,
    ) -> None:
        self.method = method
        self.settings = settings
        self.seeds = seeds
        self.random_state = random_state
        self.kind = kind
        self.middle_class = middle_class

    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        y_target: Any = None,
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        skipped: Any = False,
        uncounted: Any = False,
        sample_domain: Any = None,
        sample_weight: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Trains on a source, and adapts to a target.

        Args:
            X: The source's rows, `[n, d]`. Or, as in skada, those of both domains.
            y: Their labels, `[n]`.
            X_target: The target's rows, `[m, d]`.
            y_target: `[m]`, a label for some of those and None for the others. They count as a
                random sample.
            hand_picked: `[m]`, True for a labelled row that was not drawn at random.
            sifted: Whether rows of no class, such as neutral ones, were left out of that sample
                and not of the target.
            skipped: `[m]`, True for a row that was drawn and left without a label.
            uncounted: `[m]`, True for a row from elsewhere. It teaches the model, and is no part of
                the target's shares.
            sample_domain: `[n]`, a number for each row's source. It is negative on the target's
                rows, whose `y` is never read.
            sample_weight: `[n]`, how often each source row counts.
            progress: Is called with (what, done, total) as the work goes on.
        """
        X_target = whole_target(X, X_target)
        source, y, target, domains = split_domains(
            self, X, y, X_target, sample_domain, sample_weight
        )
        target = source[:0] if target is None else target
        self._had_masked_labels = sample_domain is not None and X_target is None
        return self._fit(
            source,
            y,
            domains,
            target,
            y_target,
            progress,
            hand_picked=hand_picked,
            sifted=sifted,
            skipped=skipped,
            uncounted=uncounted,
        )

    @classmethod
    def of(cls, model: Model) -> Self:
        """The estimator of a model that has no featurizer.

        Args:
            model: A fitted one.
        """
        return cls()._with(model)

    def predict_proba(
        self, X: Any, *, sample_domain: Any = None, allow_source: bool = True
    ) -> np.ndarray:
        """Each row's probabilities, `[n, classes]`.

        Args:
            X: The rows, `[n, d]`.
            sample_domain, allow_source: skada's. One model serves both domains, so they do nothing.
        """
        return self._in_order(self._fitted().predict(self._rows(X, "X")).probabilities)

    def predict(
        self,
        X: Any,
        *,
        unsure_below: float = 0,
        sample_domain: Any = None,
        allow_source: bool = True,
    ) -> np.ndarray:
        """The likeliest label of each row, `[n]`.

        Args:
            X: The rows, `[n, d]`.
            unsure_below: Below this probability, the answer is "unsure".
            sample_domain, allow_source: As for `predict_proba`.
        """
        return decisions(self.predict_proba(X), self.classes_, unsure_below)

    def embed(self, X: Any) -> np.ndarray:
        """The first network's hidden layer, `[n, hidden units]`: where the domains are aligned.

        A model of `self_training` has no such layer, and gives its logits.

        Args:
            X: The rows, `[n, d]`.
        """
        return self._fitted().adapted.embeddings(self._rows(X, "X"))

    def _rows(self, X: Any, name: str) -> Matrix:
        return checked_matrix(self, X, name, reset=False)

    def _become(self, model: Model) -> Self:
        self.n_features_in_ = model.width
        return super()._become(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
