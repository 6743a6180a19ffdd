"""The scikit-learn estimator, for feature matrices."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from saim2_jax.app.classes import decisions
from saim2_jax.app.contents import DEFAULT_METHOD, DEFAULT_SEEDS
from saim2_jax.app.conventions import AdaptingClassifier, given_of, whole_target
from saim2_jax.app.model import Model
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
        method: str = DEFAULT_METHOD,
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
        """Trains on `X` `[n, d]` and `y` `[n]`, and adapts to `X_target` `[m, d]`.

        Or, as in skada, `X` holds both domains and `sample_domain` is negative on the target's
        rows, whose `y` is never read; each other value is a source of its own.

        `y_target` `[m]` has a label for some target rows and None for the others. They count as a
        random sample, but for those that `hand_picked` `[m]` marks. `sifted` says that rows of no
        class, such as neutral ones, were left out of that sample and not of the target. `skipped`
        `[m]` marks rows of the sample that were left without a label, and `uncounted` `[m]` rows
        from elsewhere, which teach the model and are no part of the target's shares.
        `progress(what, done, total)` is called as training goes on.
        """
        X_target = whole_target(X, X_target)
        source, y, target, domains = split_domains(
            self, X, y, X_target, sample_domain, sample_weight
        )
        target = source[:0] if target is None else target
        given = given_of(y_target, hand_picked, sifted, skipped, uncounted)
        self._had_masked_labels = sample_domain is not None and X_target is None
        return self._become(Model.fit(self._options(), source, y, domains, target, given, progress))

    @classmethod
    def of(cls, model: Model) -> Self:
        """The estimator of a model that has no featurizer."""
        return cls()._with(model)

    def predict_proba(
        self, X: Any, *, sample_domain: Any = None, allow_source: bool = True
    ) -> np.ndarray:
        """`[n, classes]`. One model serves both domains, so skada's arguments change nothing."""
        return self._in_order(self._fitted().predict(self._rows(X, "X")).probabilities)

    def predict(
        self,
        X: Any,
        *,
        unsure_below: float = 0,
        sample_domain: Any = None,
        allow_source: bool = True,
    ) -> np.ndarray:
        """The likeliest label of each row, `[n]`; or "unsure" if it is less likely than that."""
        return decisions(self.predict_proba(X), self.classes_, unsure_below)

    def embed(self, X: Any) -> np.ndarray:
        """The first network's hidden layer, `[n, hidden units]`: where the domains are aligned."""
        return self._fitted().adapted.runner.embeddings(self._rows(X, "X"), 0)

    def _rows(self, X: Any, name: str) -> Matrix:
        return checked_matrix(self, X, name, reset=False)

    def _become(self, model: Model) -> Self:
        self.n_features_in_ = model.width
        return super()._become(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
