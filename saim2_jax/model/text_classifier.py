"""The estimator for lists of strings: features and classifier in one, which can be saved."""

import copy
import logging
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from saim2_jax.data.corpus import Corpus
from saim2_jax.data.documents import Document, is_blank
from saim2_jax.data.labels import label_text, unify_labels
from saim2_jax.data.tables.table import MAX_TEXT_CHARACTERS
from saim2_jax.errors import InputError
from saim2_jax.features.contract import TFIDF, FeatureRequest
from saim2_jax.features.joined import views_of
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.registry import fit_features
from saim2_jax.features.tfidf import Tfidf
from saim2_jax.model import measuring, serialization, storage
from saim2_jax.model.classes import decisions
from saim2_jax.model.conventions import AdaptingClassifier, weighted_rows, whole_target
from saim2_jax.model.estimator import DEFAULT_METHOD, DEFAULT_SEEDS, Given, SAIM2Classifier
from saim2_jax.model.evaluation import Evaluation
from saim2_jax.model.predictor import Predictor
from saim2_jax.model.seen import fingerprints
from saim2_jax.model.shares import Shares
from saim2_jax.model.target_labels import one_column
from saim2_jax.progress import Progress, silent

_log = logging.getLogger(__name__)


class SAIM2TextClassifier(AdaptingClassifier):
    """`SAIM2Classifier` on texts. `saim2 fit` saves one of these, and `load` reads it.

    Args:
        features: "tfidf"; a pretrained encoder: "english", "english-large", "multilingual", or a
            model's name or folder; or several, as in "tfidf+english".
        prefix: Put before each text that an encoder reads. None is the encoder's usual one.
        method, settings, seeds, random_state, middle_class: As for `SAIM2Classifier`.

    Attributes:
        classes_, method_, shares_, findings_, warnings_: As for `SAIM2Classifier`.
        classifier_: The fitted `SAIM2Classifier`.
        featurizer_: Its `transform(texts)` gives the rows that `classifier_` takes.
        metadata_: A dictionary of JSON values that is saved and loaded with the model.
    """

    def __init__(
        self,
        features: str = TFIDF,
        method: str = DEFAULT_METHOD,
        *,
        settings: Mapping[str, Any] | None = None,
        seeds: int = DEFAULT_SEEDS,
        random_state: int | np.random.RandomState | None = 0,
        prefix: str | None = None,
        middle_class: Any = None,
    ) -> None:
        self.features = features
        self.method = method
        self.settings = settings
        self.seeds = seeds
        self.random_state = random_state
        self.prefix = prefix
        self.middle_class = middle_class

    def fit(
        self,
        X: Iterable[Document],
        y: Iterable[Any],
        X_target: Iterable[Document] | None = None,
        y_target: Iterable[Any] | None = None,
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        sample_domain: Any = None,
        sample_weight: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Trains on the texts `X` with labels `y`, and adapts to the texts `X_target`.

        `y_target` has a label for some of those, and None for the others. They count as a random
        sample, but for those that `hand_picked` marks. `sifted` is as for `SAIM2Classifier`.
        `sample_domain` numbers each text's source, from 0 or 1, if there are several.
        """
        classifier = SAIM2Classifier(**_shared_parameters(self))
        method = classifier.checked_method()  # A wrong setting should not wait for the embeddings.
        texts, labels = self._texts(X, "X"), _labels(y)
        if not texts or len(texts) != len(labels):
            raise InputError(f"X has {len(texts)} texts and y has {len(labels)} labels.")
        domains = _domains(sample_domain, len(texts))
        X_target = whole_target(X_target, len(texts))
        target = [] if X_target is None else self._texts(X_target, "X_target")
        if X_target is not None and not target:
            raise InputError("X_target has no rows. Leave it out to train without adaptation.")
        if sample_weight is not None:
            rows = weighted_rows(sample_weight, np.ones(len(texts), bool))
            texts, labels, domains = [texts[row] for row in rows], labels[rows], domains[rows]
        request = FeatureRequest(self.features, method.token_limits(), prefix=self.prefix)
        featurizer, view = fit_features(request, texts, target, progress, "X")
        classifier.set_params(kind=view.kind)
        classifier.fit_views(
            views_of(featurizer, view),
            labels,
            domains,
            (texts, target),
            Given(y_target, hand_picked, sifted),
            progress,
        )
        self.featurizer_, self.classifier_ = featurizer, classifier
        self.metadata_: dict[str, Any] = {}
        return self

    def adapt(
        self,
        X_target: Iterable[Document],
        y_target: Iterable[Any] | None = None,
        *,
        hand_picked: Any = False,
        sifted: bool = False,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """A new model for the texts `X_target`, from this one alone. This one stays as it is.

        `settings` are saim2_plus's, and the other arguments are as for `fit`.
        """
        check_is_fitted(self)
        texts, new = self._texts(X_target, "X_target"), copy.copy(self)
        if isinstance(self.featurizer_, Tfidf):
            new.featurizer_ = self.featurizer_.extended(predictor_of(self).checked_words(texts))
        new.classifier_ = self.classifier_.adapt_rows(
            new.featurizer_.transform(texts, progress),
            fingerprints(texts),
            Given(y_target, hand_picked, sifted),
            settings,
            progress,
        )
        new.metadata_ = copy.deepcopy(self.metadata_)
        return new.set_params(**_shared_parameters(new.classifier_))

    def __getattr__(self, name: str) -> Any:
        if name in ("classes_", "method_", "shares_", "findings_", "warnings_"):
            return getattr(self.classifier_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict_proba(self, X: Iterable[Document], *, progress: Progress = silent) -> np.ndarray:
        """`[texts, classes]`. It warns of texts in which the model knows no word."""
        probabilities, is_known = self.predict_known(X, progress=progress)
        if unknown := np.sum(~is_known):
            _log.warning(
                "%s texts have no word that the model knows, so their predictions mean nothing.",
                f"{unknown:,}",
            )
        return probabilities

    def predict_known(
        self, X: Iterable[Document], *, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """`predict_proba`, and in place of its warning whether each text has a known word."""
        return predictor_of(self).predict(self._texts(X, "X"), progress)

    def predict(
        self, X: Iterable[Document], *, unsure_below: float = 0, progress: Progress = silent
    ) -> np.ndarray:
        """The likeliest label of each text; or "unsure" if it is less likely than that."""
        probabilities = self.predict_proba(X, progress=progress)
        return decisions(probabilities, self.classes_, unsure_below)

    def predict_rating(self, X: Iterable[Document]) -> np.ndarray:
        """The expected rating of each text, if the classes are numbers such as stars."""
        probabilities = self.predict_proba(X)
        return self.classifier_.ratings_from(probabilities)

    def explain(self, X: Iterable[Document]) -> list[list[str]]:
        """For each text, the few words that did most for its prediction, the strongest first."""
        return predictor_of(self).explain(self._texts(X, "X"))

    def shares(self, X: Iterable[Document], y: Any = None, *, by: Any = None) -> Shares:
        """Each class's share of the texts, with an interval; and of each group that `by` names.

        `y` has labels for a random sample of the texts, and None for the others. Empty texts are
        not counted.
        """
        texts = self._texts(X, "X")
        kept = [row for row, text in enumerate(texts) if not is_blank(text)]
        y, by = (
            None
            if column is None
            else np.fromiter(one_column(column, name, len(texts)), object)[kept]
            for name, column in (("y", y), ("by", by))
        )
        texts, matrix = self._features([texts[row] for row in kept], silent)
        fitted, seen = self.classifier_.fitted_, self.classifier_.seen_
        return measuring.shares_of(
            fitted, seen, self.classifier_.kind_, matrix, fingerprints(texts), y, by
        )

    def evaluate(self, X: Iterable[Document], y: Any, *, progress: Progress = silent) -> Evaluation:
        """Scores it beside the unadapted model, on the texts whose labels it has not learnt."""
        texts, matrix = self._features(X, progress)
        fitted, seen = self.classifier_.fitted_, self.classifier_.seen_
        return measuring.evaluation_of(fitted, seen, matrix, fingerprints(texts), y)

    def report(self, X: Iterable[Document], y: Iterable[Any], X_target: Iterable[Document]) -> str:
        """The HTML page that `saim2 fit` writes, from the texts that were given to `fit`."""
        from saim2_jax.model.report import render_report  # It imports this module.

        source = Corpus(self._texts(X, "X"), list(map(str, _labels(y))))
        return render_report(self, source, Corpus(self._texts(X_target, "X_target")))

    def unadapted(self) -> Self:
        """The fitted classifier that learnt from the source only: what adaptation has to beat."""
        check_is_fitted(self)
        other = copy.copy(self)
        other.classifier_ = self.classifier_.unadapted()
        return other.set_params(**_shared_parameters(other.classifier_))

    def save(
        self, folder: str | Path, *, overwrite: bool = False, report: str | None = None
    ) -> None:
        """Writes the model as a folder, whole or not at all, with the HTML `report` if given."""
        check_is_fitted(self)
        description, arrays = serialization.to_stored(self.featurizer_, self.classifier_)
        description = {
            "features": self.features,
            "prefix": self.prefix,
            "metadata": self.metadata_,
            **description,
        }
        storage.write_model(folder, description, arrays, report, overwrite)

    @classmethod
    def load(cls, folder: str | Path, *, method: str | Path | None = None) -> Self:
        """The model that `save` or `saim2 fit` wrote. It predicts exactly as it did.

        A network of your own needs its file as `method`: no code is run that you do not name.
        """
        description, arrays = storage.read_model(folder)
        featurizer, classifier = serialization.from_stored(folder, description, arrays, method)
        model = cls(
            description["features"],
            prefix=description.get("prefix"),
            **_shared_parameters(classifier),
        )
        model.featurizer_, model.classifier_ = featurizer, classifier
        model.metadata_ = description["metadata"]
        return model

    def _features(self, X: Iterable[Document], progress: Progress) -> tuple[list[Document], Matrix]:
        check_is_fitted(self)
        texts = self._texts(X, "X")
        return texts, self.featurizer_.transform(texts, progress)

    def _texts(self, X: Iterable[Document], name: str) -> list[Document]:
        # A string or a data frame can be iterated too, and would give letters or column names.
        if isinstance(X, str | bytes | Mapping) or getattr(X, "ndim", 1) != 1:
            raise InputError(f"{name} must be a list of texts, not one {type(X).__name__}.")
        texts = list(X)
        for index, text in enumerate(texts):
            if not isinstance(text, Document):
                raise InputError(
                    f'{name}[{index}] is {type(text).__name__}, not a text. Put "" for a missing'
                    " one; for feature matrices use SAIM2Classifier."
                )
            if isinstance(text, str) and len(text) > MAX_TEXT_CHARACTERS:
                raise InputError(
                    f"{name}[{index}] is over the limit of {MAX_TEXT_CHARACTERS:,} characters."
                )
        return texts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def predictor_of(model: SAIM2TextClassifier) -> Predictor:
    check_is_fitted(model)
    fitted = model.classifier_.fitted_
    network, classes = fitted.adapted.probabilities, list(fitted.classes)
    return Predictor(model.featurizer_, network, classes, fitted.findings, model.metadata_)


def _shared_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    names = "method", "settings", "seeds", "random_state", "middle_class"
    return {name: getattr(estimator, name) for name in names}


def _domains(sample_domain: Any, rows: int) -> np.ndarray:
    numbers = (
        [0] * rows if sample_domain is None else one_column(sample_domain, "sample_domain", rows)
    )
    if not all(isinstance(number, Real) and number >= 0 for number in numbers):  # type: ignore[operator]
        raise InputError("sample_domain must be numbers from 0 up. Give the target as X_target.")
    return np.array(numbers)


def _labels(y: Iterable[Any]) -> np.ndarray:
    """Numbers and booleans as they are; strings in one spelling for each class."""
    labels = one_column(y, "y")
    spelt = [label_text(label) for label in labels]
    for index, label in enumerate(labels):
        if not spelt[index] or not np.isscalar(label):
            raise InputError(f"y[{index}] is {label!r}, not a label. Leave that row out.")
    if not labels:
        return np.array([])
    unified = unify_labels(spelt, lambda index: f"y[{index}]", in_python=True)
    return np.array(unified if any(isinstance(label, str) for label in labels) else labels)
